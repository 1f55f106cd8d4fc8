"""The fit form: its preview, its state, its names and its jobs."""

import os
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from app.training.options import FitOptions
from tests.pages.steps import HOUSES, PHONE, choose, fit_file, fit_with_ridge, press, upload
from tests.support.server import wait_until

LINE = "a,b,c\n" + "".join(f"{i},{2 * i + i % 3},{i * i % 7}\n" for i in range(20))
SLOW = "a,b,c,y\n" + "\n".join(
    ",".join(map(str, row)) for row in np.random.default_rng(0).normal(size=(20_000, 4)).round(4)
)
# What a page hears of an upload that stalls.
ONE_REPORT_OF_PROGRESS = """() => {
    const { send } = XMLHttpRequest.prototype;
    XMLHttpRequest.prototype.send = function (body) {
        this.upload.addEventListener("progress", () => (this.upload.onprogress = null));
        send.call(this, body);
    };
}"""


@pytest.fixture
def page(page):
    page.goto("/")
    return page


def first_row(page):
    return page.locator("#grid tbody tr").first.locator("td")


def test_every_option_that_a_message_could_name_has_a_control(page):
    upload(page, "any.csv", LINE)
    expect(first_row(page)).to_have_count(3)
    named = page.locator("[data-option]").evaluate_all("all => all.map(c => c.dataset.option)")
    assert set(" ".join(named).split()) == set(FitOptions.model_fields) - {"source"}


def test_the_choices_in_the_preview_reach_the_fit(page, client):
    rows = "".join(
        f'{i + 1},2024-01-{i + 1:02},s{i % 6},"1,{i:03}.5",{i % 4},{i % 5},{i * 2},{i % 7}\n'
        for i in range(30)
    )
    upload(page, "pages-choices.csv", f"id,day,[1],amount,code,junk,[2024],other\n{rows}1,2\n")
    page.get_by_role("alert").get_by_role("button", name="Skip bad rows").click()
    expect(page.get_by_label("Skip bad rows")).to_be_focused()
    page.keyboard.press("Space")
    expect(first_row(page)).to_have_text(["1", "2024-01-01", "s0", "1000.5", "0", "0", "0", "0"])
    expect(page.get_by_label("Type of id").locator(":checked")).to_have_text("Identifier")

    page.get_by_label("Column to predict").select_option("[2024]")
    page.get_by_label("Use of other").select_option("Predict")
    page.get_by_label("Use of junk").select_option("Leave out")
    page.get_by_label("Group column").select_option("[1]")
    page.get_by_label("Type of code").focus()
    with page.expect_response("/preview"):
        page.get_by_label("Type of code").select_option("Category")
    expect(page.get_by_role("progressbar")).to_be_hidden()
    expect(page.get_by_label("Type of code")).to_be_focused()
    fit_with_ridge(page, "pages-choices:1")

    record = client.get("/models/pages-choices").json()
    types = {column["name"]: column["type"] for column in record["columns"]}
    assert types == {"day": "date", "amount": "number", "code": "category"}
    assert (record["targets"], record["n_samples"]) == (["[2024]", "other"], 30)
    assert record["validation"]["method"] == "group_kfold"


def test_on_a_phone_a_refusal_is_in_view_and_leads_to_its_remedy(page, client):
    page.set_viewport_size(PHONE)
    rows = "".join(f"0{1 + i % 9}/0{1 + i // 9}/2024,{i}\n" for i in range(30))
    upload(page, "Pages Ambiguous.csv", f"day,sales\n{rows}")
    expect(page.locator("#preview-notes")).to_contain_text("Set Date format to")
    page.get_by_label("Method").select_option("ridge")
    page.get_by_label("Time column").select_option("day")
    page.get_by_label("Model name").press("Enter")
    alert = page.get_by_role("alert")
    expect(alert).to_be_focused()
    expect(alert).to_be_in_viewport(ratio=1)
    assert "`" not in alert.inner_text()

    press(alert, "Date format")
    expect(page.get_by_label("Date format")).to_be_in_viewport()
    page.keyboard.type("%d/%m/%Y")
    page.keyboard.press("Enter")
    page.wait_for_url("/models/pages-ambiguous:1/report")
    assert client.get("/models/pages-ambiguous").json()["validation"]["method"] == "forward"


def test_the_target_outlasts_a_change_of_delimiter(page, client):
    upload(page, "pages-delimiter.csv", LINE)
    target = page.get_by_label("Column to predict")
    target.select_option("b")
    page.get_by_text("If the file is misread").click()
    page.get_by_label("Delimiter").fill("|")
    expect(target.locator(":checked")).to_have_text("b (not in the table)")
    page.get_by_label("Delimiter").fill(",")
    fit_with_ridge(page, "pages-delimiter:1")
    assert client.get("/models/pages-delimiter").json()["targets"] == ["b"]


def test_neither_back_nor_another_file_keeps_a_setting(page):
    def choose_a_decimal_comma():
        upload(page, "comma.csv", "x;y\n" + "".join(f"{i},5;{i},25\n" for i in range(9)))
        page.get_by_label("Model name").fill("pages-comma")
        page.get_by_text("If the file is misread").click()
        page.get_by_label("Decimal mark").select_option(",")

    def expect_a_fresh_start():
        upload(page, "pages-point.csv", "x,y\n" + "".join(f"1.{i}25,{i}\n" for i in range(9)))
        expect(first_row(page)).to_have_text(["1.025", "0"])
        expect(page.get_by_label("Decimal mark")).to_have_value("")
        expect(page.get_by_label("Model name")).to_have_value("pages-point")

    choose_a_decimal_comma()
    fit_with_ridge(page, "pages-comma:1")
    page.go_back()
    expect(page.get_by_role("button", name="Fit")).to_be_enabled()
    expect(page.locator("[type=file]")).to_have_value("")
    expect_a_fresh_start()
    choose_a_decimal_comma()
    expect_a_fresh_start()


def test_back_shows_the_list_as_it_is_now(page, client):
    page.goto("/?after=pages-later")
    page.get_by_role("link", name="API").click()
    fit_file(client, LINE, target="c", name="pages-later-on")
    page.go_back()
    expect(page.get_by_role("link", name="pages-later-on")).to_be_visible()


def save(path, text, minute):
    """A browser tells an edit by the file's time, and may not see one within the same second."""
    path.write_text(text)
    os.utime(path, (1.7e9 + 60 * minute,) * 2)


def test_an_edited_file_is_named_as_the_cause_and_keeps_its_choices(page, client, tmp_path):
    path = tmp_path / "pages-edited.csv"
    save(path, LINE, minute=0)
    choose(page, path)
    page.get_by_label("Column to predict").select_option("b")
    save(path, LINE + "20,41,1\n", minute=1)
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("changed or moved since you chose it")
    expect(page.locator("[type=file]")).to_be_focused()

    choose(page, path)
    expect(page.locator("#preview")).to_contain_text("21 rows")
    save(path, LINE + "20,41,1\n21,42,0\n", minute=2)
    choose(page, path)
    expect(page.locator("#preview")).to_contain_text("22 rows")
    fit_with_ridge(page, "pages-edited:1")
    assert client.get("/models/pages-edited").json()["targets"] == ["b"]


def test_a_name_never_passes_to_another_target_unasked(page, client):
    fit_file(client, LINE, target="c", name="pages-taken")
    upload(page, "pages-taken.csv", LINE)
    name = page.get_by_label("Model name")
    expect(name).to_have_accessible_description("Stored as a new version of pages-taken.")
    page.get_by_label("Column to predict").select_option("b")
    expect(name).to_have_value("pages-taken-b")

    name.fill("Pages Taken")
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("The model pages-taken predicts c.")
    assert client.get("/models/pages-taken").json()["version"] == 1
    page.get_by_label("all the same").check()
    fit_with_ridge(page, "pages-taken:2")


def test_a_late_suggestion_does_not_run_into_the_name_that_is_typed(page):
    def answer_once_the_name_has_the_focus(route):
        name.focus()
        route.continue_()

    name = page.get_by_label("Model name")
    page.route("/preview", answer_once_the_name_has_the_focus)
    upload(page, "pages-suggested.csv", LINE)
    expect(page.locator("#fit-name-hint")).to_contain_text("pages-suggested")
    page.keyboard.type("mine")
    expect(name).to_have_value("mine")


def test_cancel_stores_nothing_however_late_it_comes(page, client):
    def answer_once_it_is_done(route):
        job = client.post("/fit?target=c&name=pages-late", **csv).json()
        wait_until(lambda: client.get(f"/jobs/{job['id']}").json()["model"], "the fit")
        press(page, "Cancel")
        route.fulfill(status=202, json=job)

    headers = {"Content-Type": "text/csv", "Prefer": "respond-async"}
    csv = {"content": LINE, "headers": headers}
    upload(page, "pages-late.csv", LINE)
    page.route("/fit", answer_once_it_is_done)
    press(page, "Fit")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was stored")
    expect(page.get_by_role("button", name="Fit")).to_be_focused()
    assert client.get("/models/pages-late").status_code == 404


def test_cancel_breaks_off_a_long_upload_even_if_it_has_stalled(page, client):
    upload(page, "pages-long.csv", SLOW)
    expect(page.get_by_label("Model name")).to_have_value("pages-long")
    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    limits = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": len(SLOW) / 30}
    devtools.send("Network.emulateNetworkConditions", {"offline": False, **limits})
    page.evaluate(ONE_REPORT_OF_PROGRESS)
    press(page, "Fit")
    expect(page.get_by_role("status")).to_have_text("Uploading")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/fit")):
        press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was stored")
    expect(page.get_by_role("button", name="Fit")).to_be_focused()
    assert "pages-long" not in [job["name"] for job in client.get("/jobs").json()["jobs"]]
    assert client.get("/models/pages-long").status_code == 404


def test_a_file_chosen_before_the_scripts_have_arrived_is_read(page):
    held = []
    page.route("/static/fit.js", lambda route: held.append(route))
    with page.expect_request("/static/fit.js"):
        page.goto("/", wait_until="commit")
    choose(page, HOUSES)
    held[0].continue_()
    expect(page.get_by_label("Column to predict")).to_have_value("price")


def test_a_new_version_of_a_forecast_starts_as_a_forecast(page, client):
    fit_file(client, LINE, name="pages-forecast", target="b", order_by="a")
    page.goto("/models/pages-forecast/versions")
    page.get_by_role("link", name="Fit a new version").click()
    upload(page, "newer.csv", LINE)
    expect(first_row(page)).to_have_count(3)
    expect(page.get_by_label("Time column")).to_have_value("a")


def test_a_job_outlasts_an_outage_and_a_reload_and_can_be_cancelled(page, client):
    page.set_viewport_size(PHONE)
    upload(page, "pages-slow.csv", SLOW)
    page.get_by_label("Method").select_option("kernel_ridge")
    page.get_by_label("Model name").press("Enter")
    page.wait_for_url(re.compile("job="))
    expect(page.locator("#fit progress")).to_be_in_viewport()
    page.context.set_offline(True)
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    page.context.set_offline(False)
    expect(page.get_by_role("status")).not_to_have_text("Reconnecting")

    page.reload()
    cancel = page.locator("#fit").get_by_role("button", name="Cancel")
    expect(cancel).to_be_focused()
    expect(page.get_by_role("status")).not_to_have_text("Working")
    expect(cancel).to_be_in_viewport()
    cancel.click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was stored")
    assert client.get("/models/pages-slow").status_code == 404
    assert "job=" not in page.url


def test_a_broken_upload_is_sent_again_under_the_same_key(page, client):
    def break_the_first(route):
        keys.append(route.request.headers["idempotency-key"])
        route.abort() if len(keys) == 1 else route.continue_()

    keys = []
    choose(page, HOUSES)
    page.get_by_label("Model name").fill("pages-retried")
    page.route("/fit", break_the_first)
    fit_with_ridge(page, "pages-retried:1")
    assert len(keys) == 2
    assert keys[0] == keys[1]


def test_anyones_running_fit_is_listed_with_cancel(page, client):
    headers = {"Content-Type": "text/csv", "Prefer": "respond-async"}
    path = "/fit?target=y&method=kernel_ridge&name=pages-listed"
    job = client.post(path, content=SLOW, headers=headers).json()
    page.reload()
    press(page, "Cancel pages-listed")
    expect(page.get_by_role("link", name="pages-listed")).to_have_count(0)
    assert client.get(f"/jobs/{job['id']}").json()["status"] == "cancelled"
