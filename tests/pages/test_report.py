"""Every kind of model has a report, whose curl line predicts with it."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from bs4 import BeautifulSoup

from app.api.pages.render import percent
from tests.support.fitting import linear_data, predict
from tests.support.server import ROOT

rng = np.random.default_rng(0)
X = rng.uniform(size=(60, 3))
y = X @ [3, -2, 1] + 5 + rng.normal(scale=0.1, size=60)
MATRIX = {"X": X.tolist(), "y": y.tolist()}
TABLE = {
    "X": {
        'it\'s $(touch run) `a` \\ "b"\n!': X[:, 0].tolist(),
        "größe": ["klein" if x < 0.5 else "groß" for x in X[:, 1]],
        "flag": (X[:, 2] > 0.5).tolist(),
        "day": [f"2024-{1 + i % 12:02}-{1 + i % 28:02}" for i in range(60)],
        "y": y.tolist(),
    },
    "target": "y",
}
NOTES = [f"note {i} says {'well done' if value > 6 else 'try again'}" for i, value in enumerate(y)]

ERRORS = {"Predicted against actual", "Residuals"}
CURVES = {"Risk against alpha", "Learning curve"}
SPECTRUM = {"Spectrum", "Filter factors"}
CLASSES = {"Confusion matrix", "Class by class"}
EFFECTS = {"Column effects", "größe", "flag", "day"}
KINDS = {
    "matrix": (MATRIX, ERRORS | CURVES | SPECTRUM | {"Column effects"}),
    "table": (TABLE, ERRORS | CURVES | SPECTRUM | EFFECTS),
    "least squares": (MATRIX | {"alpha": 0}, ERRORS),
    "unvalidated": (MATRIX | {"alpha": 1, "cv": "none"}, SPECTRUM),
    "held out": (TABLE | {"test_size": 0.2, "order_by": "day", "target_transform": "log"}, ERRORS),
    "targets": (MATRIX | {"y": np.outer(y, range(1, 8)).tolist()}, {"Residuals: y1", "x0"}),
    "two classes": (MATRIX | {"y": (y > 6).tolist()}, CLASSES | {"Calibration", "Threshold"}),
    "many classes": (MATRIX | {"y": [f"c{i % 15}" for i in range(60)]}, CLASSES),
    "kernel": (TABLE | {"kernel": "rbf"}, ERRORS | CURVES | SPECTRUM | EFFECTS),
    "nystrom": (MATRIX | {"kernel": "rbf", "solver": "nystrom", "n_centers": 20}, ERRORS),
    "chi2": (MATRIX | {"kernel": "chi2"}, ERRORS),
    "precomputed": (MATRIX | {"X": (X @ X.T).tolist(), "kernel": "precomputed"}, ERRORS),
    "basis": (MATRIX | {"basis": "fourier"}, ERRORS),
    "descent": (MATRIX | {"solver": "gd"}, {"Descent"}),
    "absolute": (MATRIX | {"loss": "absolute"}, ERRORS),
    "text": ({"X": {"note": NOTES}, "y": y.tolist()}, ERRORS | {"note"}),
    "poisson": (MATRIX | {"y": y.round().tolist(), "loss": "poisson"}, ERRORS | {"x0"}),
    "no columns": (TABLE | {"features": []}, set()),
    "constant target": (MATRIX | {"y": [7] * 60}, set()),
    "one row": ({"X": [[1]], "y": [2], "alpha": 1, "cv": "none"}, set()),
    "huge": (MATRIX | {"y": (y * 1e70).tolist()}, ERRORS),
    "tiny": (MATRIX | {"y": (y * 1e-70).tolist()}, ERRORS),
    "wide": (
        {
            "X": [{f"a long name {j}": j % i for j in range(6000)} for i in (2, 3, 5)],
            "y": [1, 2, 4],
        },
        set(),
    ),
}


def fit(client, body, route="/fit"):
    reply = client.post(route, json=body)
    assert reply.status_code == 201, reply.text
    return reply.json()


def report_of(client, record) -> BeautifulSoup:
    reply = client.get(f"/models/{record['model']}/report")
    assert reply.status_code == 200, reply.text
    assert "default-src 'none'" in reply.headers["Content-Security-Policy"]
    return BeautifulSoup(reply.text, "html.parser")


def assert_sound(client, ref):
    for tab in ("report", "predict", "versions"):
        reply = client.get(f"/models/{ref}/{tab}").raise_for_status()
        page = BeautifulSoup(reply.text, "html.parser")
        assert not {"None", "nan", "inf", "nan%"} & set(page.main.get_text(" ").split())
        for plot in page.select(".pair .plot"):
            assert plot.select(".dot") or len(plot.select("polyline")[-1]["points"].split()) > 1


def titles(report):
    return {title.text for title in report.select("figure h3")}


def text_of(report, selector):
    return " ".join(report.select_one(selector).get_text(" ").split())


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH.")
@pytest.mark.parametrize("kind", KINDS)
def test_the_report_has_its_figures_and_its_line_predicts(client, kind, tmp_path):
    body, figures = KINDS[kind]
    record = fit(client, body)
    report = report_of(client, record)
    assert figures <= titles(report)
    assert_sound(client, record["model"])

    line = report.find(id="curl").text.encode()
    reply = json.loads(subprocess.check_output(["sh"], input=line, cwd=tmp_path))
    assert (reply.get("model"), reply.get("warnings")) == (record["model"], []), reply
    assert len(reply["predictions"]) == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("options", [{}, {"target_transform": "log"}, {"fit_intercept": False}])
@pytest.mark.parametrize("cv", ["auto", "none"])
def test_an_updated_model_claims_validation_only_if_its_parent_did(client, options, cv):
    parent = fit(client, MATRIX | options | {"cv": cv, "alpha": 1})
    report = report_of(client, fit(client, MATRIX, f"/models/{parent['model']}/update"))
    assert (report.select_one("#verdict h2").text == "Not checked on new rows") == (cv == "none")
    assert report.find("a", string=parent["model"])


def test_an_update_and_its_parent_are_listed_in_one_measure(client):
    parent = fit(client, MATRIX)
    more = {"X": (X / 2).tolist(), "y": y.tolist()}
    update = fit(client, more, f"/models/{parent['model']}/update")
    listed = client.get(f"/models/{parent['name']}/versions").text
    for record in (parent, update):
        assert f"Off by {record['validation']['metrics']['mae']:.3g} on average" in listed


def test_noise_is_not_praised(client):
    record = fit(client, MATRIX | {"y": np.random.default_rng(1).normal(size=60).tolist()})
    verdict = report_of(client, record).select_one("#verdict h2")
    assert verdict.text in ("No better than guessing", "Not clearly better than guessing")


def test_a_classifier_of_a_rare_class_is_judged_by_its_probabilities(client):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    rare = X[:, 0] + X[:, 1] > 2.7
    report = report_of(client, fit(client, {"X": X[:, :1].tolist(), "y": rare.tolist()}))
    # Even the true probabilities leave three quarters of the baseline's log loss.
    assert report.select_one("#verdict h2").text == "A little better than guessing"
    assert "log loss" in report.select_one("#verdict p").text


def test_dots_lie_where_the_axis_says(client):
    record = fit(client, MATRIX)
    actual = client.get(f"/models/{record['model']}/diagnostics").json()["residuals"]["actual"]
    plot = report_of(client, record).find("svg", {"aria-label": "Predicted against actual"})
    ticks = [(float(tick["x"][:-1]), float(tick.text)) for tick in plot.select(".axis.x text")]
    scale = np.polynomial.Polynomial.fit(*zip(*ticks, strict=True), deg=1)
    drawn = [scale(float(dot["cx"][:-1])) for dot in plot.select(".dot")]
    assert drawn == pytest.approx(actual, abs=np.ptp(actual) / 5000)


def test_the_confusion_matrix_is_the_validated_one(client):
    record = fit(client, MATRIX | {"y": ["high" if value > 6.5 else "low" for value in y]})
    rows = report_of(client, record).select("#confusion tr")[1:]
    cells = [[int(cell.text.split()[0]) for cell in row.select("small")] for row in rows]
    assert [row.th.text for row in rows] == record["classes"]
    assert cells == record["validation"]["metrics"]["confusion_matrix"]


def test_weights_are_not_called_rows(client):
    record = fit(client, MATRIX | {"y": (y > 6).tolist(), "sample_weight": [1, 3] * 30})
    words = text_of(report_of(client, record), "#confusion")
    assert "by its weight" in words
    assert not re.search(r"\d rows?", words)


def test_ten_classes_are_named_once_and_judged_as_classes(client):
    labels = [f"a long name {i % 10}" for i in range(60)]
    report = report_of(client, fit(client, MATRIX | {"y": labels}))
    assert [th.text for th in report.select("#confusion [scope=col]")] == [*map(str, range(1, 11))]
    assert max(len(cell.text) for cell in report.select("#confusion td")) <= 3
    assert "off by" not in report.text


def test_one_wild_row_neither_sets_the_typical_error_nor_flips_the_verdict(client):
    X, y = linear_data(600, 3, noise=0.3)
    y[0] += 60 * y.std()
    words = text_of(report_of(client, fit(client, {"X": X.tolist(), "y": y.tolist()})), "#verdict")
    assert words.startswith("Far better than guessing, but for a few rows")
    assert float(re.search(r"typically off by ([\d.]+)", words)[1]) < 0.5


def test_a_wild_row_does_not_make_noise_look_good(client):
    random = np.random.default_rng(0)
    for _ in range(5):
        body = {
            "X": random.normal(size=(200, 5)).tolist(),
            "y": random.standard_cauchy(200).tolist(),
        }
        assert "poor" in report_of(client, fit(client, body)).select_one("#verdict")["class"]


def test_each_target_has_its_own_verdict_and_its_own_columns(client):
    noise = np.random.default_rng(1).normal(size=60)
    Y = np.column_stack([1e6 * X[:, 0] + 1e4 * noise[::-1], X[:, 1] + noise / 50, noise])
    report = report_of(client, fit(client, MATRIX | {"y": Y.tolist()}))
    assert text_of(report, "#verdict h2") == "Better than guessing for 2 of 3 targets"
    assert [card["class"][-1] for card in report.select("#targets .card")] == [
        "good",
        "good",
        "poor",
    ]
    assert [cards.h3.text for cards in report.select(".trio")][:2] == ["x0", "x1"]
    shares = {row.th.text: row.select("td")[1].text for row in report.select("#effects tr")}
    assert float(shares["x1"][:-1]) > 30
    assert "Objective" not in report.text


@pytest.mark.parametrize("transform", ["none", "log", "log1p"])
def test_slopes_and_advice_suit_the_transform(client, transform):
    record = fit(client, MATRIX | {"target_transform": transform})
    report = report_of(client, record)
    before, after = predict(client, record, [[0, 0.5, 0.5], [1, 0.5, 0.5]])
    expected = {
        "none": f"+{after - before:.3g} per unit",
        "log": f"+{100 * (after / before - 1):.3g}% per unit",
        "log1p": "more raises it",
    }
    assert text_of(report, "#effects small") == expected[transform]
    assert ("suggests a log transform" in report.text) == (transform == "none")
    assert ("Objective" in report.text) == (transform == "none")


def test_a_hump_is_told_as_one_and_a_lone_column_has_no_share(client):
    x = np.linspace(-1, 1, 41)
    body = {"X": x[:, None].tolist(), "y": (5 - 2 * x**2).tolist(), "basis": "polynomial"}
    report = report_of(client, fit(client, body))
    assert "rises from 3 to 5, then falls to 3." in text_of(report, ".effect")
    assert "Column effects" not in titles(report)


def test_of_many_levels_the_highest_and_the_lowest_are_in_view(client):
    table = {"town": [f"t{i % 20}" for i in range(60)], "y": (y / 9 + np.arange(60) % 20).tolist()}
    card = report_of(client, fit(client, {"X": table, "target": "y"})).select_one(".effect")
    in_view = [name.text for name in card.select(":scope > table th")]
    assert in_view == [f"t{i}" for i in (19, 18, 17, 16, 3, 2, 1, 0)]
    assert len(card.select("details th")) == 12


@pytest.mark.parametrize(("longest", "heading"), [("excellent", "excellent"), ("exceptional", "1")])
def test_class_names_too_long_for_a_phone_give_way_to_numbers(client, longest, heading):
    labels = [longest, "fair", "good", "poor"] * 15
    report = report_of(client, fit(client, MATRIX | {"y": labels}))
    assert text_of(report, "#confusion th") == heading


def test_a_near_certainty_is_not_rounded_to_one():
    shares = [0, 0.0004, 0.25, 0.9996, 1]
    assert [*map(percent, shares)] == ["0.0%", "<0.1%", "25.0%", ">99.9%", "100.0%"]


def test_a_fixed_alpha_draws_no_curve_of_alphas(client):
    assert "Risk against alpha" not in titles(report_of(client, fit(client, MATRIX | {"alpha": 1})))


def test_the_words_for_an_option_leave_a_users_backticks_alone(client):
    table = {"a `cv` <b>": [None, *range(59)], "id": list(range(60)), "y": y.tolist()}
    words = text_of(report_of(client, fit(client, {"X": table, "target": "y"})), "#warnings")
    assert "give its type in Column type" in words
    assert "'a `cv` <b>'" in words


def test_models_of_format_1_have_their_pages_without_its_false_figures(start_server, tmp_path):
    registry = shutil.copytree(ROOT / "tests/registry/format_1/models", tmp_path / "models")
    client = start_server(RIDGED_MODELS_DIR=registry).client
    for entry in client.get("/models").json()["models"]:
        assert_sound(client, entry["name"])
    report = report_of(client, {"model": "ridge"})
    assert "Learning curve" not in titles(report)
    assert "Column effects" not in titles(report_of(client, {"model": "targets"}))
    assert "Training" not in [label.text for label in report.select(".legend li")]
    assert re.search(r'"bedrooms": \d,', report.find(id="curl").text)


def test_the_list_has_pages_and_outlives_a_damaged_name(start_server):
    server = start_server()
    fit(server.client, MATRIX | {"name": "m"})
    copies = [f"m{number:02}" for number in range(60)]
    for name in copies:
        shutil.copytree(server.models_dir / "m", server.models_dir / name)
    (server.models_dir / "m07/name.json").write_text("{")

    first = BeautifulSoup(server.client.get("/").text, "html.parser")
    more = first.find("a", string="More models")["href"]
    second = BeautifulSoup(server.client.get(more).text, "html.parser")
    names = [name.text for page in (first, second) for name in page.select("#models tbody th")]
    assert names == ["m", *copies]
    assert first.text.count("Damaged on disk") == 1


@pytest.mark.parametrize(
    "path", ["/models/pages-absent/report", "/static/absent.css", "/static/%00"]
)
def test_what_does_not_exist_is_a_404(client, path):
    assert client.get(path).status_code == 404


@pytest.mark.parametrize(
    ("path", "accept", "media_type"),
    [
        ("/models/pages-absent/report", "text/html", "text/html"),
        ("/models/pages-absent/report", "*/*", "application/problem+json"),
        ("/absent", "text/html,application/xhtml+xml,*/*;q=0.8", "text/html"),
        ("/models/pages-absent", "text/html, image/gif, */*; q=.2", "application/problem+json"),
    ],
)
def test_only_a_browser_gets_a_failure_as_a_page(client, path, accept, media_type):
    reply = client.get(path, headers={"Accept": accept})
    assert (reply.status_code, reply.headers["Content-Type"].split(";")[0]) == (404, media_type)
