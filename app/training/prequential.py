"""New rows, scored before they are learned: they carry on validation, intervals and calibration.

Each is pooled with what the model had, by the number of rows behind each.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.inspection.intervals import MAX_ROWS, Intervals
from app.learning.links.base import Link
from app.learning.links.regression import BoxCox
from app.learning.metrics import Scorer, Sums, log_losses
from app.learning.selection.search import standard_error
from app.model.evaluate import Ranking, add_confusion, metrics_of, risk_of, sums_of
from app.model.model import Model
from app.model.record import Metrics, Residuals, Validation
from app.training.report.diagnostics import RESIDUALS_SHOWN, residual_sample
from app.training.report.validation import entropy

FEWEST_TO_CALIBRATE = 10  # rows. Fewer are left to the link that the model has


class Prequential:
    def __init__(self, model: Model, n_parts: int) -> None:
        self._model, self._scorer = model, Scorer(model.loss, model.link)
        self._per_part = -(-MAX_ROWS // n_parts)
        self._sums: list[Sums] = []
        self._kept: list[Rows] = []
        self._origin: Array | None = None

    def add(self, rows: Rows) -> None:
        self._origin = rows.Y[0] if self._origin is None else self._origin
        scores = self._model.decision_function(rows.X)
        self._sums.append(sums_of(self._scorer, rows.Y, rows.w, scores, self._origin))
        chosen = np.random.default_rng(0).permutation(len(rows))[: self._per_part]
        self._kept.append(rows[chosen])

    @property
    def n_rows(self) -> int:
        return sum(sums.n_rows for sums in self._sums)

    def validation(self) -> Validation | None:
        """None for a model that was not validated: a few rows alone would tell too little."""
        if (old := self._model.record.validation) is None:
            return None
        model, rows, sums = self._model, self._rows, sum(self._sums[1:], self._sums[0])
        ranking = None
        if model.has_probabilities:
            ranking = Ranking(rows.Y, model.link(self._scores), rows.w)
        losses = self._scorer.risk(rows.Y, self._scores).mean(axis=1)
        new = Validation(
            method="prequential",
            risk=risk_of(sums),
            std_error=standard_error(rows, losses, self.n_rows),
            baseline_risk=float((sums.variance + np.square(sums.mean("y") - self._guess)).mean()),
            metrics=metrics_of(sums, model.targets, ranking),
            n_samples=self.n_rows,
        )
        if ranking is not None:
            by_row = log_losses(rows.Y, ranking.probabilities)
            new.log_loss_std_error = standard_error(rows, by_row, self.n_rows)
            new.baseline_log_loss = self._baseline_log_loss()
        return self._pooled(old, new)

    def link(self) -> Link:
        link, rows = self._model.link, self._rows
        if not link.needs_calibration or len(rows) < FEWEST_TO_CALIBRATE:
            return link
        return link.pooled(link.calibrated(self._scores, rows.Y, rows.w), self._share)

    def intervals(self) -> Intervals | None:
        model, rows = self._model, replace(self._rows, Y=self._model.link.transform(self._rows.Y))
        if model.intervals is None:
            return None
        return model.intervals.with_more_rows(
            model.decision_function, rows, self._scores, self._share
        )

    def residuals(self) -> Residuals | None:
        if (old := self._model.diagnostics.residuals) is None:
            return None
        new = residual_sample(self._scorer, self._rows, self._scores)
        n_new = max(round(self._share * RESIDUALS_SHOWN), RESIDUALS_SHOWN - len(old.actual))
        return Residuals(
            **{name: (v[:n_new] + getattr(old, name))[:RESIDUALS_SHOWN] for name, v in new}
        )

    @cached_property
    def _rows(self) -> Rows:
        rows = Rows.stack(self._kept)
        return replace(rows, split_key=np.arange(len(rows)) / len(rows))

    @cached_property
    def _scores(self) -> Array:
        return self._model.decision_function(self._rows.X)

    @property
    def _share(self) -> float:
        old = self._model.record.validation
        return self.n_rows / (self.n_rows + (old or self._model.record).n_samples)

    @property
    def _guess(self) -> Array:
        """The earlier rows' mean target, less the origin of the sums."""
        kept, link = self._model.statistics, self._model.link
        assert kept is not None and self._origin is not None
        mean = kept.factor.y_mean
        guess: Array = link(mean[None])[0] if isinstance(link, BoxCox) else mean
        return guess - self._origin

    def _baseline_log_loss(self) -> float:
        """Of the earlier rows' class frequencies, where their mean targets tell those."""
        rows = self._rows
        if not self._model.record.params["fit_intercept"]:
            return entropy(rows)
        assert self._origin is not None
        shares = (1 + self._guess + self._origin) / 2
        shares = np.append(1 - shares, shares) if len(shares) == 1 else shares
        return float(rows.w @ log_losses(rows.Y, np.tile(shares, (len(rows), 1))) / rows.w.sum())

    def _pooled(self, old: Validation, new: Validation) -> Validation:
        share = self._share
        pooled = Validation(
            **_means(old, new, share, "risk", "baseline_risk", "baseline_log_loss"),
            method="prequential",
            std_error=_pooled_error(old.std_error, new.std_error, share),
            log_loss_std_error=_pooled_error(old.log_loss_std_error, new.log_loss_std_error, share),
            metrics=Metrics(**_errors(old.metrics, new.metrics, share)),
            n_samples=old.n_samples + new.n_samples,
        )
        pooled.horizon = old.horizon
        if old.baseline != "constant":  # The rows that it would repeat are not kept.
            pooled.baseline, pooled.baseline_risk = old.baseline, old.baseline_risk
        metrics, before, after = pooled.metrics, old.metrics, new.metrics
        metrics.log_loss, metrics.auc = _means(before, after, share, "log_loss", "auc").values()
        if before.by_target and after.by_target:
            metrics.by_target = {
                name: type(own)(**_errors(own, after.by_target[name], share))
                for name, own in before.by_target.items()
            }
        if before.confusion_matrix and after.confusion_matrix:
            matrix = np.add(before.confusion_matrix, after.confusion_matrix)
            add_confusion(metrics, matrix, self._model.targets)
        return pooled


def _means(old: Any, new: Any, share: float, *names: str) -> dict[str, Any]:
    """A figure that the new rows cannot give, such as the AUC of one class, stays as it was."""
    pairs = {name: (getattr(old, name), getattr(new, name)) for name in names}
    return {k: a if a is None or b is None else a + share * (b - a) for k, (a, b) in pairs.items()}


def _errors(old: Any, new: Any, share: float) -> dict[str, Any]:
    errors = _means(old, new, share, "mse", "mae")
    # Against the earlier rows' variance, since a few new rows tell little of their own.
    r2 = old.r2 if old.r2 is None or not old.mse else 1 - (1 - old.r2) * errors["mse"] / old.mse
    return errors | {"rmse": errors["mse"] ** 0.5, "r2": r2}


def _pooled_error(old: float | None, new: float | None, share: float) -> float | None:
    if old is None or new is None:
        return old
    return float(np.hypot((1 - share) * old, share * new))
