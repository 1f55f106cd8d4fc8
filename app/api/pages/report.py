"""One model's report: gathers what its template shows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from starlette.responses import Response

from app.api.pages.example import curl_line
from app.api.pages.figures import error_plots, fit_plots
from app.api.pages.render import page
from app.model import describe
from app.model.diagnostics import diagnostics_of
from app.model.record import Diagnostics, FitRecord, Label
from app.model.verdict import verdict
from app.registry.store import StoredModel

MAX_EFFECTS = 12
LONGEST_SETTING = 200


@dataclass(frozen=True)
class Confusion:
    """The commonest classes' part of the confusion matrix."""

    classes: Sequence[Label]
    rows: list[list[float]]
    totals: list[float]


def report_page(stored: StoredModel, origin: str, needs_key: bool) -> Response:
    record, diagnostics = stored.model.record, diagnostics_of(stored.model)
    return page(
        "report.html",
        version=stored.version,
        origin=stored.provenance,
        record=record,
        description=describe.description(record),
        verdict=verdict(record),
        risks=describe.risks(record),
        meaning_of_risk=describe.meaning_of_risk(record),
        effects=describe.effects(record, MAX_EFFECTS),
        class_figures=describe.class_figures(record),
        confusion=_confusion(record),
        error_plots=error_plots(record, diagnostics),
        fit_plots=list(fit_plots(record, diagnostics)),
        settings={name: _setting(v) for name, v in record.params.items() if v is not None},
        solution=_solution(record, diagnostics),
        curl=curl_line(stored, origin, needs_key),
    )


def _confusion(record: FitRecord) -> Confusion | None:
    metrics = record.validation.metrics if record.validation else record.metrics
    if not (record.classes and metrics and (matrix := metrics.confusion_matrix)):
        return None
    totals = [sum(row) for row in matrix]
    shown = sorted(
        sorted(range(len(totals)), key=lambda i: -totals[i])[: describe.MAX_CLASSES_SHOWN]
    )
    return Confusion(
        [record.classes[i] for i in shown],
        [[matrix[i][j] for j in shown] for i in shown],
        [totals[i] for i in shown],
    )


def _setting(value: object) -> str:
    match value:
        case float():
            return describe.number(value)
        case str():
            return value
        case list():
            text = ", ".join(map(_setting, value))
        case dict():
            text = ", ".join(f"{key}: {_setting(item)}" for key, item in value.items())
        case _:
            return json.dumps(value)
    return text if len(text) <= LONGEST_SETTING else f"{text[:LONGEST_SETTING]}…"


def _solution(record: FitRecord, diagnostics: Diagnostics) -> dict[str, str]:
    solver, spectrum = record.solver, diagnostics.spectrum
    figures = {
        "Iterations": solver.iterations,
        "Seconds": solver.seconds,
        "Condition number": spectrum.condition_number if spectrum else None,
        "Sum of squares": diagnostics.rss,
        "Objective": diagnostics.objective,
        "Generalisation gap": record.generalization_gap,
    }
    outcome = "exact" if solver.exact else "approximate" if solver.converged else "stopped short"
    return {
        "Solver": f"{solver.name}, {outcome}",
        **{name: describe.number(value) for name, value in figures.items() if value is not None},
    }
