"""Adds rows to a dense ridge model, from its stored factor, under its encoder and alpha."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from app.errors import Invalid, Notice
from app.learning.arrays import require_finite
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.functions.base import DecisionFunction, Function
from app.learning.links.regression import BoxCox
from app.learning.solvers.linear.problem import LinearProblem
from app.learning.solvers.linear.qr import QRFactor, SufficientStatistics
from app.learning.solvers.linear.svd import SVD
from app.model.evaluate import error_metrics, labels_in
from app.model.fingerprint import Fingerprint, schema_of
from app.model.model import Model
from app.model.record import Diagnostics
from app.system import progress
from app.system.monitor import Monitor
from app.tables.io.notices import merge_notices
from app.tables.io.parts import Part
from app.tables.table import Dataset
from app.training import policy
from app.training.data.roles import LabelledRows, require_rows, unlabelled_notices
from app.training.options import UpdateOptions
from app.training.prequential import Prequential
from app.training.report.record import described

MAX_WARNINGS = 50


def update(model: Model, parts: Sequence[Part], options: UpdateOptions, monitor: Monitor) -> Model:
    started, kept, record = time.perf_counter(), model.statistics, model.record
    if kept is None:
        raise Invalid(
            "Only a ridge model with squared loss and the direct solver, whose factor holds at "
            f"most {policy.MAX_STATISTICS:,} values, can be updated. Fit this one on all the rows."
        )
    width, intercept = len(kept.scale), record.params["fit_intercept"]
    factor_bytes = 80 * width * min(width, 2 * record.n_samples)
    factor, scored, notices = kept.factor, Prequential(model, len(parts)), list[Notice]()
    encoder, n_unlabelled, never_negative = model.encoder, 0, model.never_negative
    background = model.background
    fingerprint = None if model.fingerprint is None else Fingerprint(model.fingerprint)
    with (
        np.errstate(all="ignore"),
        progress.reporting_to(monitor.report),
        progress.stage("updating", 0, 1),
    ):
        for index, part in enumerate(parts):
            progress.advance(index / len(parts))
            data = part.read()
            target_bytes = 40 * data.X.n_rows * model.function.n_outputs
            monitor.reserve(factor_bytes + target_bytes + model.encoder.encoding_bytes(data.X))
            labelled = _labelled(model, data, options.sample_weight)
            encoded = model.encoder.encode(labelled.table)
            rows = Rows.of(Features(encoded.dense, encoded.sparse), labelled.Y, labelled.w)
            if len(rows):
                scored.add(rows)
                if fingerprint is not None:
                    read = labelled.table, model.targets, labelled.Y, labelled.w
                    fingerprint += Fingerprint.of(schema_of(model.encoder), *read)
                background = background and background.with_rows(rows)
                encoder = encoder.widened(encoded.dense)
                fitted = replace(rows, Y=model.link.transform(rows.Y))
                problem = LinearProblem(fitted, model.input_map, model.loss, intercept, kept.scale)
                factor = factor.joined(QRFactor.of(problem), intercept)
                never_negative &= bool(rows.Y.min() >= 0)
            notices += [*labelled.notices, *encoded.notices]
            n_unlabelled += labelled.n_unlabelled
        require_rows(scored.n_rows)
        function = factor.function(SVD.of(factor, kept.scale).coefficients(kept.alphas))
        kept = replace(kept, factor=factor)
        risks, diagnostics = _risks(model, kept, function)
        validation, link, intervals = scored.validation(), scored.link(), scored.intervals()
    solver = {"rank": len(factor.R), "seconds": time.perf_counter() - started}
    risk = risks["empirical_risk"]
    changed = {
        **dict.fromkeys(["candidates", "test", "relevance"]),
        **described(DecisionFunction(model.input_map, function), model.encoder),
        **risks,
        "validation": validation,
        "generalization_gap": None if risk is None or not validation else validation.risk - risk,
        "tags": record.tags | (options.tags or {}),
        "data_sha256": fingerprint and fingerprint.sha256,
        "n_samples": record.n_samples + scored.n_rows,
        "solver": record.solver.model_copy(update=solver),
        "warnings": [*merge_notices(notices), *unlabelled_notices(n_unlabelled)][:MAX_WARNINGS],
    }
    return replace(
        model,
        encoder=encoder,
        function=function,
        link=link if never_negative else link.without_floor(),
        intervals=intervals,
        statistics=kept,
        record=record.model_copy(update=changed),
        diagnostics=diagnostics.model_copy(update={"residuals": scored.residuals()}),
        never_negative=never_negative,
        background=background,
        fingerprint=None if fingerprint is None else fingerprint.sums,
    )


def _labelled(model: Model, data: Dataset, weight: str | None) -> LabelledRows:
    if labels_in(data, model) is None:
        raise Invalid(
            f"The new rows have no target. Send `y`, or add the column {model.targets.names[0]!r} "
            "if the model has no feature of that name."
        )
    params = model.record.params
    if weight is None and data.weights is None:
        weight = params.get("sample_weight")
    labelled = LabelledRows.of(data, weight, model.targets)
    labelled.require_domain(
        model.loss.name, model.loss.least_target, params.get("target_transform")
    )
    if isinstance(link := model.link, BoxCox):
        has_no_log = (link.power == 0) & (labelled.Y + link.shift <= 0)
        labelled.refuse(has_no_log, "This model fits a logarithm, which needs targets above 0")
    return labelled


def _risks(
    model: Model, kept: SufficientStatistics, function: Function
) -> tuple[dict[str, Any], Diagnostics]:
    """What the factor still tells: sums of squares, and those only on the fitted scale."""
    factor, coefficients = kept.factor, function.coefficients
    rss = require_finite(factor.rss(coefficients))
    penalty = kept.alphas[0] @ np.square(coefficients * kept.scale[:, None]).sum(axis=0)
    example = model.diagnostics.example
    diagnostics = Diagnostics(rss=None, objective=rss.sum() + penalty, example=example)
    if isinstance(model.link, BoxCox):
        return dict.fromkeys(["empirical_risk", "baseline_risk", "metrics"]), diagnostics
    diagnostics.rss, variance = rss.sum(), 0 * rss
    if has_intercept := model.record.params["fit_intercept"]:
        variance = factor.rss(np.zeros_like(coefficients)) / factor.weight
    metrics = error_metrics(rss / factor.weight, None, variance, model.targets)
    baseline = float(variance.mean()) if has_intercept else None
    risks = {"empirical_risk": metrics.mse, "baseline_risk": baseline, "metrics": metrics}
    return risks, diagnostics
