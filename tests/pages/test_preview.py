"""`/preview` reads a table as `/fit` does."""

from tests.pages.steps import fit_file

TABLE = "id;day;price;zip;note;mixed\n" + "".join(
    f"{i + 1};{13 + i % 9}/02/2024;{'' if i == 1 else f'1.{i:03},5'};0{2100 + i % 3};n{i % 2};"
    f"{'oops' if i == 7 else i % 5}\n"
    for i in range(40)
)


def preview(client, text, **options):
    reply = client.post("/preview", files={"file": ("table.csv", text)}, data=options)
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_cells_and_types_are_those_of_a_fit(client):
    found = preview(client, TABLE)
    columns = {column["name"]: column for column in found["columns"]}
    assert found["n_rows"] == 40
    assert columns["day"]["cells"][:2] == ["2024-02-13", "2024-02-14"]
    assert columns["price"]["cells"][:3] == [1000.5, None, 1002.5]
    assert columns["zip"]["cells"][0] == "02100"
    assert columns["id"]["type"] == "identifier"
    record = fit_file(client, TABLE, target="note", ignore="mixed")
    assert all(columns[each["name"]]["type"] == each["type"] for each in record["columns"])
    assert len(record["columns"]) == 3


def test_a_bad_column_is_told_of_and_hides_no_other(client):
    *others, mixed = preview(client, TABLE)["columns"]
    assert [column["problem"] for column in others] == [None] * 5
    assert mixed["type"] is None
    assert "'oops'" in mixed["problem"]
    for remedy in ({"types": '{"mixed": "category", "gone": "date"}'}, {"missing": "oops"}):
        assert preview(client, TABLE, **remedy)["columns"][-1]["problem"] is None


def test_it_warns_as_a_fit_would_of_how_categories_are_read(client):
    regions = ["NA", "EU", "eu", "", "AS"] * 8
    text = "region,y\n" + "".join(f"{region},{i}\n" for i, region in enumerate(regions))
    reply = client.post("/preview", files={"file": ("regions.csv", text)}).json()
    assert {each["code"] for each in reply["warnings"]} == {"na_category", "merged_categories"}
    assert reply["columns"][0]["cells"][:3] == ["NA", "EU", "eu"]
