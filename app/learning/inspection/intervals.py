"""Quantiles of a prediction's error: a model of its scale, and the errors seen over that scale.

The scale follows the prediction and the features where out-of-sample errors do, and grows with a
row's distance from the training data. A cell that is unknown, or lies where training had none,
adds the variance of its column's effect. All of it is on the scale that is fitted.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.functions.base import DecisionFunction
from app.learning.inspection.noise import NoiseModel, fit_noise, independent_share
from app.learning.inspection.novelty import Gaps, Novelty

MAX_ROWS = 5000
MAX_COVARIATES = 64  # the features that move the predictions most
FEWEST_FOR_SKEW = 200  # errors. With fewer, both tails are read from all of them
UNUSUAL_SHARE = 0.02  # of the training rows, which are farther than the usual distance
MAX_REMEMBERED = 16  # lists of levels


@dataclass(frozen=True)
class Effects:
    """What the model makes of each input column."""

    variance: Array  # (columns, t): of the change in the scores when the column is unknown
    untold: Array  # by column: the share of that which the errors seen do not already hold
    column_of: Array  # by feature
    is_number: Array  # by dense feature


@dataclass(frozen=True)
class Intervals:
    novelty: Novelty
    usual_distance: float
    noise: list[NoiseModel]  # by target
    spread: Array  # each target's mean absolute deviation
    scores: Array  # (n, t): evenly spaced quantiles of the errors over their scales
    is_symmetric: bool  # whether those are of the errors' sizes
    unknown_variance: Array | None = None  # (columns, t)
    gaps: Gaps | None = None
    gap_variance: Array | None = None  # (its features, t), a deviation into a gap

    @classmethod
    def calibrate(
        cls,
        decide: DecisionFunction,
        rows: Rows,
        estimates: Array,
        novelty: Novelty,
        effects: Effects,
    ) -> Intervals:
        """From out-of-sample estimates. Each half of them is scaled by the other half's model."""
        rows, estimates = rows[:MAX_ROWS], estimates[:MAX_ROWS]
        errors, dense, w = rows.Y - estimates, rows.X.dense, rows.w
        _, distance = novelty(decide, rows.X, unseen=True)
        usual = float(np.sort(distance)[-1 - int(UNUSUAL_SHARE * len(distance))]) or 1.0
        by_feature = effects.variance[effects.column_of[: dense.shape[1]]]
        shares = (by_feature / (effects.variance.sum(axis=0) + 1e-300)).sum(axis=1)
        features = np.argsort(-shares, kind="stable")[:MAX_COVARIATES]

        halves = [slice(0, None, 2), slice(min(len(rows) - 1, 1), None, 2)]
        growth = novelty.widened(np.ones_like(errors), distance[:, None], usual, np.zeros(1))
        sizes, share = np.abs(errors) / growth, independent_share(errors, rows.split_key)
        models = [
            fit_noise(sizes[h], w[h], estimates[h], distance[h], dense[h], features, share)
            for h in halves
        ]
        if not any(len(model.covariates) for half in models for model in half):
            # A constant cannot flatter.
            models = [list(map(NoiseModel.averaged, *models, strict=True))] * 2
        spread = w @ np.abs(rows.Y - w @ rows.Y / w.sum()) / w.sum()
        intervals = cls(
            novelty,
            usual,
            models[0],
            spread,
            errors,
            True,
            effects.variance * effects.untold[:, None],
        )
        scale = np.empty_like(errors)
        for half, other in zip(halves, models[::-1], strict=True):
            by_other = replace(intervals, noise=other)
            scale[half] = by_other._scale(estimates[half], distance[half], dense[half])
        intervals = replace(intervals, noise=list(map(NoiseModel.averaged, *models, strict=True)))
        if not decide.function.is_linear:
            numbers = features[effects.is_number[features] & ~novelty.accounts_for(features)]
            gaps = Gaps.of(rows.X, numbers)
            intervals = replace(intervals, gaps=gaps, gap_variance=by_feature[numbers])
        is_symmetric = share * _effective(w) < FEWEST_FOR_SKEW
        return intervals._with_scores(errors / scale, w, is_symmetric)._floored(dense, estimates)

    def with_more_rows(
        self, decide: DecisionFunction, rows: Rows, estimates: Array, share: float
    ) -> Intervals:
        """Adds the errors of rows that were not yet learned, as `share` of all that were scored."""
        rows, estimates = rows[:MAX_ROWS], estimates[:MAX_ROWS]
        _, distance = self.novelty(decide, rows.X)
        scores = (rows.Y - estimates) / self._scale(estimates, distance, rows.X.dense)
        earlier = np.full(len(self.scores), (1 - share) / len(self.scores))
        w = np.append(earlier, share * rows.w / rows.w.sum())
        return self._with_scores(np.vstack([self.scores, scores]), w, self.is_symmetric)

    def offsets(
        self,
        X: Features,
        estimates: Array,
        distance: Array,
        unknown: dict[int, Array],
        levels: list[float],
    ) -> Array:
        """(n, levels, t): what to add to the estimates. `unknown` has those rows by column."""
        scale = self._scale(estimates, distance, X.dense)
        offsets: Array = scale[:, None] * self._quantiles(tuple(levels))
        depths = self.gaps.squared_depths(X) if self.gaps else None
        if depths is None and not unknown:
            return offsets
        variance = np.zeros_like(estimates)
        if depths is not None and self.gap_variance is not None:
            variance += depths @ self.gap_variance
        if self.unknown_variance is not None:
            for column, rows in unknown.items():
                variance[rows] += self.unknown_variance[column]
        if not variance.any():
            return offsets
        median = scale[:, None] * self._quantile(0.5)
        normal = np.array([[NormalDist().inv_cdf(level)] for level in levels])
        width = np.sqrt(np.square(offsets - median) + normal**2 * variance[:, None])
        wider: Array = median + np.sign(normal) * width
        return wider

    def _with_scores(self, scores: Array, w: Array, is_symmetric: bool) -> Intervals:
        scores = np.abs(scores) if is_symmetric else scores
        if np.ptp(w) == 0:
            return replace(self, scores=np.sort(scores, axis=0), is_symmetric=is_symmetric)
        count = min(round(_effective(w)), MAX_ROWS)
        levels = (np.arange(count) + 0.5) / count
        quantiles = np.quantile(scores, levels, axis=0, weights=w, method="inverted_cdf")
        return replace(self, scores=quantiles, is_symmetric=is_symmetric)

    def _floored(self, dense: Array, estimates: Array) -> Intervals:
        """No narrower than the model expects, on average over these rows. They may be lucky."""
        if (deviation := self.novelty.least_deviation()) is None:
            return self
        scale = self._scale(estimates, np.ones(len(dense)), dense).mean(axis=0)
        width = scale * (self._quantile(0.95) - self._quantile(0.05))
        wanted = 2 * NormalDist().inv_cdf(0.95) * deviation
        return replace(self, scores=self.scores * np.maximum(wanted / (width + 1e-150), 1))

    @cached_property
    def _remembered(self) -> dict[tuple[float, ...], Array]:
        return {}

    def _quantiles(self, levels: tuple[float, ...]) -> Array:
        """(levels, t). Clients ask for the same few again and again."""
        if (found := self._remembered.get(levels)) is None:
            if len(self._remembered) >= MAX_REMEMBERED:
                self._remembered.clear()
            found = self._remembered[levels] = np.array(list(map(self._quantile, levels)))
        return found

    def _quantile(self, level: float) -> Array:
        """The conformal one. Past what n errors can vouch for, the tail is taken to be normal."""
        n, sign, normal = len(self.scores), np.sign(level - 0.5), NormalDist().inv_cdf
        outer = max(level, 1 - level)
        if self.is_symmetric:
            median, ordered, last = 0, sign * self.scores, (n + 0.5) / (n + 1)
            rank = max(math.ceil((n + 1) * round(2 * outer - 1, 12)), 1)
        else:
            median, last = self.scores[n // 2], n / (n + 1)
            ordered, rank = self.scores[:: int(sign) or 1], math.ceil((n + 1) * outer)
        stretch = 1.0 if rank <= n else normal(min(level, 1 - level)) / normal(1 - last)
        quantile: Array = median + (ordered[min(rank, n) - 1] - median) * stretch
        return quantile

    def _scale(self, estimates: Array, distance: Array, dense: Array) -> Array:
        if len(dense) == 1:
            far, own = distance[0], zip(self.noise, estimates.tolist()[0], strict=True)
            scale = np.array([[max(n.scale_of_row(e, far, dense), 1e-150) for n, e in own]])
        else:
            far, own = distance[:, None], zip(self.noise, estimates.T, strict=True)
            scale = np.column_stack([n.scale(e, distance, dense) for n, e in own]).clip(1e-150)
        return self.novelty.widened(scale, far, self.usual_distance, self.spread)


def _effective(w: Array) -> float:
    """How many equal rows would tell as much."""
    shares = w / w.sum()
    return float(1 / (shares @ shares))
