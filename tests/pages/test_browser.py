"""The way through all the pages: with a key, under a prefix, and with hostile text."""

import json
import subprocess

from playwright.sync_api import expect

from tests.pages.steps import HOUSES, choose, fit_with_ridge, press, upload
from tests.support.proxy import PREFIX, proxied

MARKUP = """<img src=x onerror="document.title='run'"></svg></pre>`cv`<script>"""


def test_from_signing_in_to_a_report_and_its_command(open_page, start_server):
    server = start_server(RIDGED_API_KEY="sesame")
    stranger = open_page(server.url, http_credentials={"username": "", "password": "wrong"})
    assert stranger.goto("/models/houses/report").status == 401
    expect(stranger.get_by_role("heading")).to_have_text("Sign in to go on")
    expect(stranger.get_by_role("link", name="Sign in")).to_have_css("font-weight", "600")

    page = open_page(server.url, http_credentials={"username": "", "password": "sesame"})
    assert page.goto("/models/houses/report").status == 404
    expect(page.locator(".lead")).to_have_text("There is no model named 'houses'.")
    page.get_by_role("link", name="See all models").click()
    expect(page.get_by_text("None yet")).to_be_visible()
    choose(page, HOUSES)
    expect(page.get_by_label("Column to predict")).to_have_value("price")
    fit_with_ridge(page, "houses:1")
    expect(page.locator("#verdict")).to_contain_text("Far better than guessing")
    expect(page.locator("#warnings")).to_contain_text("give its type in Column type")
    expect(page.locator("#effects th").first).to_have_text("area_m2")
    assert page.get_by_role("img", name="Predicted against actual").locator(".dot").count() == 600

    line = page.locator("#curl").inner_text()
    assert "sesame" not in page.content()
    reply = subprocess.check_output(["sh", "-c", line], env={"RIDGED_API_KEY": "sesame"})
    assert 100_000 < json.loads(reply)["predictions"][0] < 600_000

    server.client.put("/models/houses/aliases/prod", json={"version": 1})
    page.get_by_role("link", name="Models").click()
    page.get_by_role("link", name="prod → 1").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("houses version 1")


def test_markup_in_a_table_stays_text(page):
    cell = '"{}"'.format(MARKUP.replace('"', '""'))
    rows = "".join(f"{i if i else ''},{i % 2},{cell if i < 15 else 'plain'}\n" for i in range(30))
    page.goto("/")
    upload(page, "pages-markup.csv", f"{cell},odd,label\n{rows}")
    expect(page.locator("#grid th").first).to_have_text(MARKUP)
    expect(page.locator("#grid tbody td:last-child span").first).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0
    fit_with_ridge(page, "pages-markup:1")
    expect(page.locator("#effects th").first).to_have_text(MARKUP)
    expect(page.locator("#confusion th[scope=row]").first).to_have_text(MARKUP)
    assert page.locator("main img, main script").count() == 0

    page.get_by_role("link", name="Predict", exact=True).click()
    expect(page.locator("#answer .figure")).to_have_text(MARKUP)
    expect(page.locator(".reasons th").first).to_contain_text(MARKUP)
    assert page.locator("main img, main script").count() == 0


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
        press(page, "Fit")
        page.wait_for_url(f"{PREFIX}/models/pages-prefix:1/report")
        for then in ("Predict", "Versions", "Models", "API"):
            links = page.locator("a").evaluate_all("links => links.map(link => link.href)")
            assert links and all(link.startswith(f"{origin}{PREFIX}/") for link in links)
            page.get_by_role("link", name=then, exact=True).click()
        expect(execute(try_out(page, "/health"))).to_contain_text('"status": "ok"')
