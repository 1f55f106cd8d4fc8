import json
import re
import subprocess

import numpy as np
from playwright.sync_api import expect

from tests.support.proxy import PREFIX, proxied
from tests.support.server import ROOT

HOUSES = ROOT / "examples/houses.csv"
MARKUP = """<img src=x onerror="document.title='run'"></svg></pre><script>"""


def upload(page, name, text):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("[type=file]").set_input_files(file)


def test_from_a_file_to_a_report_to_a_prediction_with_a_key(open_page, start_server):
    server = start_server(RIDGED_API_KEY="sesame")
    page = open_page(server.url, http_credentials={"username": "", "password": "sesame"})
    page.goto("/")
    expect(page.get_by_text("None yet")).to_be_visible()

    page.locator("[type=file]").set_input_files(HOUSES)
    target = page.get_by_label("Column to predict")
    expect(target).to_have_value("price")
    assert target.locator("option").count() == 9
    page.get_by_role("button", name="Fit").click()
    expect(page.get_by_role("progressbar")).to_be_visible()

    page.wait_for_url("/models/houses:1/report")
    expect(page.locator("#verdict")).to_contain_text("Far better than guessing")
    expect(page.locator("#warnings")).to_contain_text("year_built")
    expect(page.locator("#effects th").first).to_have_text("area_m2")
    assert page.get_by_role("img", name="Predicted against actual").locator(".dot").count() > 100

    line = page.locator("#curl").inner_text()
    assert "sesame" not in page.content()
    reply = subprocess.check_output(["sh", "-c", line], env={"RIDGED_API_KEY": "sesame"})
    assert 200_000 < json.loads(reply)["predictions"][0] < 600_000

    server.client.put("/models/houses/aliases/prod", json={"version": 1})
    page.get_by_role("link", name="Models").click()
    page.get_by_role("link", name="prod → 1").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("houses version 1")


def test_a_refusal_is_shown_and_the_form_can_mend_it(page):
    page.goto("/")
    rows = "".join(f"0{1 + i % 9}/0{1 + i // 9}/2024,{i}\n" for i in range(30))
    upload(page, "Pages Ambiguous.csv", f"day,sales\n{rows}")
    page.get_by_label("Method").select_option("ridge")
    expect(page.get_by_label("Column to predict")).to_have_value("sales")
    page.get_by_role("button", name="Fit").click()
    expect(page.get_by_role("alert")).to_contain_text("date_format")

    page.get_by_text("If the file is misread").click()
    page.get_by_label("Date format").fill("%d/%m/%Y")
    page.get_by_role("button", name="Fit").click()
    page.wait_for_url("/models/pages-ambiguous:1/report")


def test_a_fit_can_be_cancelled(page, client):
    rows = np.random.default_rng(0).normal(size=(20_000, 4)).round(4)
    page.goto("/")
    upload(page, "pages-slow.csv", "a,b,c,y\n" + "\n".join(",".join(map(str, r)) for r in rows))
    expect(page.get_by_label("Column to predict")).to_have_value("y")
    page.get_by_label("Method").select_option("kernel_ridge")
    with page.expect_response(re.compile("/jobs/")):
        page.get_by_role("button", name="Fit").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was stored")
    assert client.get("/models/pages-slow").status_code == 404


def test_markup_in_a_table_stays_text(page):
    cell = '"{}"'.format(MARKUP.replace('"', '""'))
    rows = "".join(f"{i},{cell if i < 15 else 'plain'}\n" for i in range(30))
    page.goto("/")
    upload(page, "pages-markup.csv", f"{cell},label\n{rows}")
    expect(page.locator("[name=target] option").first).to_contain_text(MARKUP)
    page.get_by_label("Method").select_option("ridge")
    page.get_by_role("button", name="Fit").click()

    page.wait_for_url("**/report")
    expect(page.locator("#effects th")).to_have_text(MARKUP)
    expect(page.locator("#confusion th[scope=row]").first).to_have_text(MARKUP)
    expect(page.locator(".legend").first).to_contain_text("<img src=x")
    assert page.locator("main img, main script").count() == 0


def test_the_pages_fit_a_phone(open_page, server, client):
    client.post(
        "/fit?target=price&name=pages-phone",
        content=HOUSES.read_bytes(),
        headers={"Content-Type": "text/csv"},
    ).raise_for_status()
    page = open_page(server.url, viewport={"width": 360, "height": 700})
    for path in ("/", "/models/pages-phone/report"):
        page.goto(path)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def try_out(page, path):
    operation = page.locator(".opblock", has=page.locator(f"[data-path='{path}']"))
    operation.locator(".opblock-summary-path").click()
    operation.get_by_role("button", name="Try it out").click()
    return operation


def execute(operation):
    operation.get_by_role("button", name="Execute").click()
    return operation.locator(".live-responses-table")


def test_the_api_browser_uploads_a_form_with_its_other_fields_untouched(page):
    page.goto("/docs")
    steps = [
        ("/columns", {}, '"neighbourhood"'),
        (
            "/fit",
            {"target": "price", "ignore": '["garage", "id"]', "name": "pages-swagger"},
            '"pages-swagger:1"',
        ),
        ("/predict", {"model": "pages-swagger"}, '"predictions"'),
    ]
    for path, fields, expected in steps:
        operation = try_out(page, path)
        operation.get_by_label("Request content type").select_option("multipart/form-data")
        operation.locator("[data-property-name=file] [type=file]").set_input_files(HOUSES)
        for name, text in fields.items():
            operation.locator(f"[data-property-name={name}] [type=text]").fill(text)
        page.wait_for_timeout(500)  # Swagger UI takes typed text in after a pause.
        reply = execute(operation)
        expect(reply).to_be_visible()
        assert expected in reply.inner_text()


def test_the_pages_work_under_a_proxys_prefix(open_page, server):
    with proxied(server, {}) as origin:
        page = open_page(origin)
        page.goto(f"{PREFIX}/")
        upload(page, "pages-prefix.csv", "a,b\n0,1\n1,3\n2,4\n3,7\n")
        expect(page.get_by_label("Column to predict")).to_have_value("b")
        page.get_by_label("Method").select_option("ridge")
        page.get_by_role("button", name="Fit").click()
        page.wait_for_url(f"{PREFIX}/models/pages-prefix:1/report")
        for then in ("Models", "API"):
            links = page.locator("a").evaluate_all("links => links.map(link => link.href)")
            assert links and all(link.startswith(f"{origin}{PREFIX}/") for link in links)
            page.get_by_role("link", name=then, exact=True).click()
        expect(execute(try_out(page, "/health"))).to_contain_text('"status": "ok"')
