"""Scores predictions against true values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.errors import Notice
from app.learning.arrays import Array, require_finite
from app.learning.links.classification import Classifier, class_of
from app.learning.metrics import Scorer, Sums, area_under_roc, confusion_matrix, summed
from app.model.model import Model, chosen_classes
from app.model.record import Metrics, TargetMetrics
from app.tables.encoding.targets import Targets
from app.tables.io.notices import Skipped
from app.tables.parsing.cells import canonical_text
from app.tables.table import Dataset, Table


@dataclass(frozen=True)
class Evaluation:
    risk: float | None  # None if no row has a true value
    metrics: Metrics | None
    warnings: list[Notice]


@dataclass(frozen=True)
class Ranking:
    """The class and the probabilities of some rows: an AUC cannot be summed block by block."""

    Y: Array
    probabilities: Array
    w: Array


@dataclass(frozen=True)
class Labelled:
    """The rows that have a usable true value, with the model's scores for them."""

    Y: Array
    w: Array
    scores: Array
    warnings: list[Notice]

    @np.errstate(all="ignore")
    def risk_sums(self, model: Model) -> Sums:
        """These add up over blocks of rows, for `risk_of`."""
        risks = Scorer(model.loss, model.link).errors(self.Y, self.scores)["risk"]
        return summed({"risk": risks}, self.w)


def labels_in(data: Dataset, model: Model) -> Table | None:
    """The table that holds true values, if any does. A feature is never taken for one."""
    table = data.X
    if data.y is not None or not (table.named and model.targets.present_in(table)):
        return data.y
    features = {table.find(name) for name, _ in model.encoder.columns}
    return table if features.isdisjoint(map(table.find, model.targets.names)) else None


@np.errstate(all="ignore")
def labelled(model: Model, data: Dataset, scores: Array) -> Labelled | None:
    """Of the model's `scores` for the rows. None if the request has no place for true values."""
    if (labels := labels_in(data, model)) is None:
        return None
    Y = model.targets.encode(labels, strict=False)
    w = np.ones(len(Y)) if data.weights is None else data.weights
    is_usable = (model.loss.least_target <= Y).all(axis=1)
    used = is_usable & (w > 0)
    return Labelled(Y[used], w[used], scores[used], left_out_of_risk(labels, ~is_usable & (w > 0)))


def left_out_of_risk(table: Table, rows: Array) -> list[Notice]:
    """Tells of the `rows`, a mask, that have no usable true value."""
    if not (count := int(np.count_nonzero(rows))):
        return []
    wording = (
        "Left {rows} out of the risk, from {first}: the true value is empty, or not one that "
        "could be predicted."
    )
    return Skipped("missing_target", wording, count, [table.place(int(rows.argmax()))]).notices()


@np.errstate(all="ignore")
def evaluate(
    model: Model, data: Dataset, scores: Array, threshold: float | None = None
) -> Evaluation | None:
    """None if the request has no place for true values. `threshold` decides the labels."""
    if (rows := labelled(model, data, scores)) is None:
        return None
    Y, w, scores, warnings = rows.Y, rows.w, rows.scores, rows.warnings
    if not len(w):
        return Evaluation(None, None, warnings)
    scorer = Scorer(model.loss, model.link)
    sums = sums_of(scorer, Y, w, scores, Y[0])
    ranking = Ranking(Y, model.link(scores), w) if model.has_probabilities else None
    if ranking is not None and threshold is not None:
        sums["confusion"] = confusion_of(Y, ranking.probabilities, w, threshold)
    return Evaluation(risk_of(sums), metrics_of(sums, model.targets, ranking), warnings)


def sums_of(scorer: Scorer, Y: Array, w: Array, scores: Array, origin: Array) -> Sums:
    sums = summed(scorer.by_row(Y, scores, origin), w)
    if isinstance(scorer.link, Classifier):
        sums["confusion"] = confusion_of(Y, scorer.link(scores), w)
    return sums


def confusion_of(Y: Array, probabilities: Array, w: Array, threshold: float | None = None) -> Array:
    predicted = chosen_classes(probabilities, threshold)
    return confusion_matrix(class_of(Y), predicted, w, probabilities.shape[1])[None]


def risk_of(sums: Sums) -> float:
    return float(require_finite(sums.mean("risk")).mean())


def metrics_of(sums: Sums, targets: Targets, ranking: Ranking | None = None) -> Metrics:
    mse, variance = require_finite(sums.mean("squared")), require_finite(sums.variance)
    metrics = error_metrics(mse, sums.mean("absolute"), variance, targets)
    if "confusion" in sums:
        add_confusion(metrics, sums["confusion"].sum(axis=0), targets)
    if ranking is not None:
        metrics.log_loss = float(sums.mean("log_loss"))
        metrics.auc = area_under_roc(class_of(ranking.Y), ranking.probabilities, ranking.w)
    return metrics


def error_metrics(mse: Array, mae: Array | None, variance: Array, targets: Targets) -> Metrics:
    """From the figures of each target."""

    def of(chosen: slice) -> dict[str, Any]:
        return _errors(mse[chosen], None if mae is None else mae[chosen], variance[chosen])

    metrics = Metrics(**of(slice(None)))
    if len(targets.names) > 1:
        by_name = enumerate(targets.names)
        metrics.by_target = {name: TargetMetrics(**of(slice(k, k + 1))) for k, name in by_name}
    return metrics


def add_confusion(metrics: Metrics, matrix: Array, targets: Targets) -> None:
    right = dict(
        zip(map(canonical_text, targets.classes or []), np.diag(matrix).tolist(), strict=True)
    )
    metrics.confusion_matrix = matrix.tolist()
    metrics.error_rate = max(float(1 - np.trace(matrix) / matrix.sum()), 0)
    metrics.precision, metrics.recall = (
        {
            label: right[label] / n if n else None
            for label, n in zip(right, totals.tolist(), strict=True)
        }
        for totals in (matrix.sum(axis=0), matrix.sum(axis=1))
    )


def _errors(mse: Array, mae: Array | None, variance: Array) -> dict[str, float | None]:
    varies, mean = variance > 0, float(mse.sum()) / len(mse)
    return {
        "mse": mean,
        "rmse": mean**0.5,
        "mae": None if mae is None else float(mae.sum()) / len(mae),
        "r2": 1 - float((mse[varies] / variance[varies]).mean()) if varies.any() else None,
    }
