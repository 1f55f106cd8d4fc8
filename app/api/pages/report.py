"""One model's report: gathers what its template shows."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from starlette.responses import Response

from app.api.pages.classes import classes_of, probability_plots, threshold_plot
from app.api.pages.controls import COLUMN_ROLES
from app.api.pages.effects import effect_cards
from app.api.pages.example import curl_line
from app.api.pages.figures import fit_plots, is_transformed, residual_plots, whole_spectrum
from app.api.pages.render import page, percent
from app.model import describe
from app.model.diagnostics import diagnostics_of
from app.model.record import Diagnostics, FitRecord
from app.model.verdict import MAX_TARGETS_SHOWN, error_rates, target_verdicts, verdict
from app.registry.store import StoredModel

MAX_SHARES = 12
LONGEST_SETTING = 200


@dataclass(frozen=True)
class Contest:
    """The model against a plain guess, on the same unseen rows. Less is better."""

    measure: str
    model: float
    guess: float
    written: Callable[[float], str] = describe.number


def report_page(stored: StoredModel, origin: str, needs_key: bool) -> Response:
    record, diagnostics = stored.model.record, diagnostics_of(stored.model)
    effects = effect_cards(stored.model)
    # Release 0.1 let the target with the largest unit decide each column's share.
    is_pooled = len(record.targets) > 1 and not (record.metrics and record.metrics.by_target)
    shares = [] if is_pooled else describe.effects(record, MAX_SHARES)
    is_alone = len(record.columns) == 1 and not any(each.slope for each in shares)  # It has 100%.
    return page(
        "report.html",
        version=stored.version,
        origin=stored.provenance,
        record=record,
        diagnostics=diagnostics,
        description=describe.description(record),
        verdict=verdict(record),
        target_verdicts=list(islice(target_verdicts(record).items(), MAX_TARGETS_SHOWN)),
        contests=list(_contests(record)),
        refit=refit_query(stored),
        shares=[] if is_alone else shares,
        effects=effects,
        directions={
            card.column: card.direction
            for cards in effects.values()
            for card in cards
            if len(effects) == 1
        },
        classes=classes_of(record),
        error_plots=probability_plots(record.classes, diagnostics)
        if record.classes
        else list(residual_plots(record, diagnostics)),
        threshold_plot=threshold_plot(diagnostics),
        fit_plots=list(fit_plots(record, diagnostics)),
        settings={name: _setting(v) for name, v in record.params.items() if v is not None},
        solution=_solution(record, diagnostics),
        curl=curl_line(stored, origin, needs_key),
    )


def refit_query(stored: StoredModel) -> list[tuple[str, str]]:
    """What starts the fit form on a new version of this model."""
    targets = stored.model.targets.names[:MAX_TARGETS_SHOWN]
    is_whole = targets == stored.model.targets.names and stored.model.encoder.matrix_width is None
    params = stored.model.record.params
    return [
        ("name", stored.version.name),
        *(("target", name) for name in targets if is_whole),
        *((role, params[role]) for role in COLUMN_ROLES if isinstance(params.get(role), str)),
    ]


def _contests(record: FitRecord) -> Iterator[Contest]:
    validation, loss = record.validation, describe.loss_of(record)
    if validation is None or validation.baseline_risk is None or len(record.targets) > 1:
        return
    if record.classes:
        yield Contest("Wrong class", *error_rates(validation.metrics), percent)
        if validation.metrics.log_loss is not None and validation.baseline_log_loss is not None:
            yield Contest("Log loss", validation.metrics.log_loss, validation.baseline_log_loss)
        return
    for errors in (validation.by_target or {}).values():
        yield Contest("Median error", errors.median_error, errors.baseline_median_error)
    if loss == "squared":
        yield Contest("Root mean square error", validation.risk**0.5, validation.baseline_risk**0.5)
    else:
        yield Contest(f"Mean {describe.MEASURES[loss]}", validation.risk, validation.baseline_risk)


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
    solver, spectrum = record.solver, whole_spectrum(record, diagnostics.spectrum)
    figures = {
        "Iterations": solver.iterations,
        "Seconds": solver.seconds,
        "Condition number": spectrum.condition_number if spectrum else None,
    }
    outcome = "exact" if solver.exact else "approximate" if solver.converged else "stopped short"
    facts = {"Solver": f"{solver.name}, {outcome}"}
    measure = {}
    if len(record.targets) == 1:  # A sum over different units would be true of none.
        # A transformed target's objective is on another scale than the risks beside it.
        figures["Objective"] = None if is_transformed(record) else diagnostics.objective
        figures |= describe.risks(record)
        measure = {"Measure": describe.meaning_of_risk(record)}
    facts |= {name: describe.number(value) for name, value in figures.items() if value is not None}
    return facts | measure
