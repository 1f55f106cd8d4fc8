"""Every kind of model has a report, whose curl line predicts with it."""

import json
import shutil
import subprocess

import numpy as np
import pytest
from bs4 import BeautifulSoup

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
CLASSES = {"Confusion matrix", "Scores by actual class"}
KINDS = {
    "matrix": (MATRIX, ERRORS | CURVES | SPECTRUM | {"Column effects"}),
    "table": (TABLE, ERRORS | CURVES | SPECTRUM | {"Column effects"}),
    "least squares": (MATRIX | {"alpha": 0}, ERRORS),
    "unvalidated": (MATRIX | {"alpha": 1, "cv": "none"}, SPECTRUM),
    "held out": (TABLE | {"test_size": 0.2, "order_by": "day", "target_transform": "log"}, ERRORS),
    "targets": (MATRIX | {"y": np.outer(y, range(1, 8)).tolist()}, ERRORS | CURVES),
    "two classes": (MATRIX | {"y": (y > 6).tolist()}, CLASSES),
    "many classes": (MATRIX | {"y": [f"c{i % 15}" for i in range(60)]}, CLASSES),
    "kernel": (TABLE | {"kernel": "rbf"}, ERRORS | CURVES | SPECTRUM),
    "nystrom": (MATRIX | {"kernel": "rbf", "solver": "nystrom", "n_centers": 20}, ERRORS),
    "chi2": (MATRIX | {"kernel": "chi2"}, ERRORS),
    "precomputed": (MATRIX | {"X": (X @ X.T).tolist(), "kernel": "precomputed"}, ERRORS),
    "basis": (MATRIX | {"basis": "fourier"}, ERRORS),
    "descent": (MATRIX | {"solver": "gd"}, {"Descent"}),
    "absolute": (MATRIX | {"loss": "absolute"}, ERRORS),
    "text": ({"X": {"note": NOTES}, "y": y.tolist()}, ERRORS),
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


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on PATH.")
@pytest.mark.parametrize("kind", KINDS)
def test_the_report_has_its_figures_and_its_line_predicts(client, kind, tmp_path):
    body, figures = KINDS[kind]
    record = fit(client, body)
    report = report_of(client, record)
    assert figures <= {title.text for title in report.select("figure h3")}
    assert not {"None", "nan", "inf"} & set(report.main.get_text(" ").split())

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
    ticks = [(float(tick["x"]), float(tick.text)) for tick in plot.select(".axis.x text")]
    scale = np.polynomial.Polynomial.fit(*zip(*ticks, strict=True), deg=1)
    assert [scale(float(dot["cx"])) for dot in plot.select(".dot")] == pytest.approx(actual)


def test_the_confusion_matrix_is_the_validated_one(client):
    record = fit(client, MATRIX | {"y": ["high" if value > 6.5 else "low" for value in y]})
    rows = report_of(client, record).select("#confusion tr")[1:]
    cells = [[float(cell.text) for cell in row.select("td")] for row in rows]
    assert [row.th.text for row in rows] == record["classes"]
    assert cells == record["validation"]["metrics"]["confusion_matrix"]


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
