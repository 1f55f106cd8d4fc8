"""What a person does on the pages."""

from tests.support.server import ROOT

HOUSES = ROOT / "examples/houses.csv"
PHONE = {"width": 360, "height": 640}


def choose(within, path):
    within.locator("[type=file]").set_input_files(path)


def upload(within, name, text):
    choose(within, {"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def fit_with_ridge(page, ref):
    page.get_by_label("Method").select_option("ridge")
    press(page, "Fit")
    page.wait_for_url(f"**/models/{ref}/report")


def fit_file(client, text, **options):
    reply = client.post("/fit", files={"file": ("table.csv", text)}, data=options)
    assert reply.status_code == 201, reply.text
    return reply.json()
