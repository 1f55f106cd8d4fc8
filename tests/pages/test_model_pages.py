"""Predicting, and managing versions, in a browser."""

import csv
import io

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.pages.steps import HOUSES, PHONE, choose, fit_file, press, upload
from tests.support.fitting import answer, diagnostics, fit


@pytest.fixture(scope="module")
def houses(client):
    return fit_file(client, HOUSES.read_text(), target="price", name="pages-houses")


def figure(locator):
    return float(locator.inner_text().replace(",", "").replace("−", "-"))


def downloaded(page):
    press(page, "Predict the rows")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the predictions").click()
    content = download.value.path().read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"))))


def test_the_download_keeps_the_ids_as_text(page, client, houses):
    header, *lines = HOUSES.read_text().splitlines()[:3]
    ids = ["007", "=1+größe"]
    rows = [f"{its},{line.partition(',')[2]},old" for its, line in zip(ids, lines, strict=True)]
    text = "\n".join([f"{header},prediction", *rows])
    page.goto("/models/pages-houses/predict")
    upload(page, "new.csv", text)
    table = downloaded(page)

    form = {"model": "pages-houses", "interval": 0.9}
    expected = client.post("/predict", files={"file": ("new.csv", text)}, data=form).json()
    assert [row["id"] for row in table] == ["007", "'=1+größe"]
    assert [float(row["prediction"]) for row in table] == pytest.approx(expected["predictions"])
    assert [float(row["upper"]) for row in table] == pytest.approx(expected["upper"])
    expect(page.locator("#rows .result")).to_contain_text("the place of your own prediction")


def test_one_row_starts_from_a_real_one_and_its_reasons_add_up(page, client, houses):
    page.goto("/models/pages-houses/predict")
    cells = page.locator("#row [data-column]").evaluate_all("all => all.map(c => c.value)")
    written = ",".join(cells).replace("true", "yes").replace("false", "no")
    assert f",{written}," in HOUSES.read_text()

    page.get_by_label("area_m2").fill("150")
    press(page, "Predict this row")
    expect(page.locator("#answer")).to_be_focused()
    row = diagnostics(client, houses)["example"] | {"area_m2": 150}
    reply = answer(client, houses, [row], interval=0.9, explain=True)
    assert figure(page.locator(".figure")) == round(reply["predictions"][0])
    expect(page.locator("#answer")).to_contain_text(f"between {reply['lower'][0]:,.0f} and")
    reasons = map(figure, page.locator(".reasons td:last-child").all())
    assert reply["base"] + sum(reasons) == pytest.approx(reply["predictions"][0], abs=7)

    page.get_by_label("area_m2").fill("15000")
    expect(page.locator("#answer")).to_contain_text("outside the training range")
    page.get_by_label("bedrooms").fill("")  # It counts as the mean, but for rounding.
    expect(page.locator(".reasons tr", has_text="bedrooms").locator("td").last).to_have_text("0")


def test_a_threshold_goes_from_the_report_to_the_predictions(page, client):
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    late = np.where(x + random.normal(size=400) > 1, "yes", "no")
    record = fit(client, {"x": x, "late": late}, target="late")
    page.goto(f"/models/{record['model']}/report")
    recall = record["validation"]["metrics"]["recall"]["yes"]
    expect(page.locator("#recall")).to_have_text(f"{recall:.1%}")
    page.get_by_role("slider").fill("10")
    assert float(page.locator("#recall").inner_text()[:-1]) > 100 * recall + 20

    page.get_by_role("link", name="Use this threshold").click()
    page.get_by_label("x", exact=True).fill("0.3")
    press(page, "Predict this row")
    expect(page.locator(".figure")).to_have_text("yes")
    upload(page, "rows.csv", "x\n0.3\n")
    (row,) = downloaded(page)
    assert row["prediction"] == "yes"
    assert 0.1 < float(row["probability_yes"]) < 0.5


def test_versions_are_compared_promoted_checked_and_deleted(page, client):
    text = HOUSES.read_text()
    fit_file(client, text, target="price", name="pages-versions", features="bedrooms")
    fit_file(client, text, target="price", name="pages-versions", tags='{"by": "<b>"}')
    page.goto("/models/pages-versions/versions")
    newest = page.locator("#versions tbody tr").first
    expect(newest).to_contain_text("Typically off by 24,766")
    expect(newest).to_contain_text("by: <b>")

    choose(page.locator("#compare"), HOUSES)
    press(page, "Compare")
    expect(page.locator("#compare tbody tr").last).to_contain_text("Version 2Better")
    upload(page.locator("#drift"), "recent.csv", text.replace(",good,", ",ruined,"))
    press(page, "Check")
    expect(page.locator("#drift tr", has_text="condition")).to_contain_text("Drifted")
    expect(page.locator("#drift tr", has_text="area_m2")).to_contain_text("Steady")

    press(page, "Promote version 2")
    page.keyboard.press("Enter")
    expect(page.locator("#outcome")).to_have_text("pages-versions@prod is now version 2.")
    expect(newest.locator(".chip")).to_contain_text("prod")
    expect(page.get_by_role("button", name="Promote version 2")).to_be_focused()
    assert client.get("/models/pages-versions@prod").json()["version"] == 2

    press(page, "Delete version 2")
    press(page, "Delete")
    expect(page.get_by_role("alert")).to_contain_text("The alias prod points at it")
    press(page, "Leave as it is")
    press(page, "Remove the alias prod")
    press(page, "Remove")
    expect(newest.locator(".chip")).to_have_count(0)
    for version in (2, 1):
        press(page, f"Delete version {version}")
        press(page, "Delete")
        expect(page.get_by_role("link", name=f"Version {version}", exact=True)).to_have_count(0)
    page.wait_for_url("/")
    assert client.get("/models/pages-versions").status_code == 404


def test_the_remedies_of_a_comparison_have_controls(page, houses):
    page.goto("/models/pages-houses/versions")
    form = page.locator("#compare")
    upload(form, "sold.csv", HOUSES.read_text().replace("price", "sold for") + "1,2\n")
    press(form, "Compare")
    press(form, "Skip bad rows")
    page.keyboard.press("Space")
    press(form, "Compare")
    press(form, "True column")
    page.keyboard.type("sold for\n")
    expect(form.locator(".result p")).to_have_text("Scored on 600 rows.")
    expect(form.locator("thead th")).to_have_text(["Model", "Mean error", "Root mean square error"])


def test_the_pages_fit_a_phone_and_the_report_keeps_its_directions_there_and_on_paper(page, houses):
    page.set_viewport_size(PHONE)
    tabs = [f"/models/pages-houses/{tab}" for tab in ("predict", "versions", "report")]
    for path in ("/", *tabs):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    slope = page.get_by_text(f"+{houses['coefficients'][0]:,.0f} per unit")
    expect(slope).to_be_visible()
    page.set_viewport_size({"width": 718, "height": 1047})  # A4, within its margins
    page.emulate_media(media="print")
    expect(slope).to_be_visible()
    expect(page.locator(".effect").first).to_contain_text("the prediction rises from")
