"""Adds rows to a dense ridge model, from its stored factor, under its encoder and alpha."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from app.errors import Invalid, Notice
from app.learning import progress
from app.learning.arrays import require_finite
from app.learning.data.rows import Rows
from app.learning.functions import PrimalFunction
from app.learning.solvers.linear.problem import Primal
from app.learning.solvers.linear.qr import Factor, Summary
from app.learning.solvers.linear.svd import Spectrum
from app.model.model import Model
from app.model.record import Diagnostics, Metrics
from app.system.monitor import Monitor
from app.tables.io.partitions import Partition
from app.tables.table import Dataset
from app.training.data.roles import Usable, features_of, require_rows, unlabelled_notices
from app.training.report.record import LARGEST_SUMMARY, described


def update(
    model: Model, data: Dataset | list[Partition], sample_weight: str | None, monitor: Monitor
) -> Model:
    started, summary, function = time.perf_counter(), model.summary, model.function
    if summary is None or not isinstance(function, PrimalFunction):
        raise Invalid(
            "Only a ridge model with squared loss and the direct solver, whose factor holds at "
            f"most {LARGEST_SUMMARY:,} values, can be updated. Fit this one again on all the rows."
        )
    monitor.reserve(80 * len(summary.unit) * min(len(summary.unit), 2 * model.record.n_samples))
    intercept = model.record.params["fit_intercept"]
    factor, n_samples = summary.factor, model.record.n_samples
    notices: list[Notice] = []
    parts: Sequence[Dataset | Partition] = [data] if isinstance(data, Dataset) else data
    with (
        np.errstate(all="ignore"),
        progress.reporting_to(monitor.report),
        progress.stage("updating", 0, 1),
    ):
        for index, part in enumerate(parts):
            progress.advance(index / len(parts))
            rows, more = _rows(
                model, part if isinstance(part, Dataset) else Dataset(part.read()), sample_weight
            )
            if len(rows):
                added = Factor.of(Primal(rows, function.basis, summary.unit, intercept))
                factor = factor.joined(added, intercept)
            n_samples, notices = n_samples + len(rows), notices + more
        require_rows(n_samples - model.record.n_samples)
        coefficients = Spectrum.of(factor, summary.unit).coefficients(summary.alphas)
        function, summary = (
            factor.function(function.basis, coefficients),
            replace(summary, factor=factor),
        )
        risks, findings = _risks(model, summary, function)
    solver = {"rank": len(factor.R), "seconds": time.perf_counter() - started}
    record = model.record.model_copy(
        update=dict.fromkeys(["validation", "generalization_gap", "test", "relevance"])
        | described(function, model.encoder)
        | risks
        | {
            "n_samples": n_samples,
            "solver": model.record.solver.model_copy(update=solver),
            "warnings": list(dict.fromkeys(notices))[:50],
        }
    )
    return replace(
        model, function=function, summary=summary, intervals=None, record=record, findings=findings
    )


def _rows(model: Model, data: Dataset, weight: str | None) -> tuple[Rows, list[Notice]]:
    if data.y is None and not model.targets.present_in(data.X):
        raise Invalid(
            f"The new rows have no target. Add the column {model.targets.names[0]!r}, or `y`."
        )
    if weight is None and data.weights is None:
        weight = model.record.params.get("sample_weight")
    usable = Usable.of(data, weight, model.targets, model.scoring.transform)
    encoded = model.encoder.encode(usable.table)
    unplaced = np.zeros(len(usable.w))
    rows = Rows(features_of(encoded, model.encoder.n_dense), usable.Y, usable.w, unplaced, unplaced)
    return rows, [*data.X.notices, *unlabelled_notices(usable.n_unlabelled), *encoded.notices]


def _risks(
    model: Model, summary: Summary, function: PrimalFunction
) -> tuple[dict[str, Any], Diagnostics]:
    """What the factor still tells: sums of squares, and those only on the fitted scale."""
    factor = summary.factor
    rss = require_finite(factor.rss(function.coefficients))
    penalty = summary.alphas[0] @ np.square(function.coefficients * summary.unit[:, None]).sum(
        axis=0
    )
    findings = Diagnostics(rss=None, objective=rss.sum() + penalty)
    if model.scoring.transform:
        return dict.fromkeys(["empirical_risk", "baseline_risk", "metrics"]), findings
    findings.rss, mse = rss.sum(), rss / factor.weight
    variance, r2 = None, None
    if model.record.params["fit_intercept"]:
        variance = factor.rss(np.zeros_like(function.coefficients)) / factor.weight
        r2 = 1 - (mse / variance).mean() if variance.all() else None
    metrics = Metrics(mse=mse.mean(), rmse=np.sqrt(mse.mean()), mae=None, r2=r2)
    baseline = None if variance is None else float(variance.mean())
    return {"empirical_risk": metrics.mse, "baseline_risk": baseline, "metrics": metrics}, findings
