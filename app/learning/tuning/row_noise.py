"""How the noise differs among rows while a kernel is tuned: exp(tilt·x)/w, log-linear in x.

Without it, the likelihood explains noisy regions by stretching them and roughening the kernel,
which spoils the mean. The final solve, whose objective has the user's weights, does not use it.
"""

import numpy as np

from app.learning.arrays import Array
from app.learning.tuning.evidence import Evidence, rounded
from app.learning.tuning.variational import Prior

TILT = 0.6  # the usual prior deviation of a row's log noise, from all its columns together
MAX_TILT = 5.0  # no row is trusted, or ignored, without limit
RANKS = 64  # numbers enter by rank, which has no units and no outliers


class RowNoise:
    def __init__(self, evidence: Evidence, is_tilted: bool = True) -> None:
        self.mean_weight = float(evidence.w.mean())
        self._by_weight = rounded(np.log(self.mean_weight / evidence.w))
        used = slice(None if is_tilted else 0)
        numbers = np.flatnonzero(evidence.is_number)[used]
        ranks = np.empty((len(evidence.w), len(numbers)), np.float32)
        for j, feature in enumerate(numbers):
            x = evidence.X.dense[:, feature].copy()
            marks = np.quantile(x[:2000], np.linspace(0, 1, RANKS), method="nearest")
            ranks[:, j] = marks.searchsorted(x) + marks.searchsorted(x, "right")
        self._ranks = (ranks - ranks.mean(axis=0)) * (3**0.5 / RANKS)  # of deviation 1
        features, indicators = evidence.indicators()
        features, self._indicators = features[used], indicators[:, used]
        self._frequencies = np.asarray(self._indicators.mean(axis=0))
        n_columns = len(numbers) + len(np.unique(evidence.column_of[features]))
        self.prior = Prior(np.zeros(len(numbers) + len(features)), TILT / max(n_columns, 1) ** 0.5)

    def __call__(self, tilt: Array, rows: Array) -> Array:
        """Each row's noise, as a multiple of that of a usual row of mean weight."""
        by_rank, by_indicator = tilt[: self._ranks.shape[1]], tilt[self._ranks.shape[1] :]
        logs = self._ranks[rows] @ by_rank + self._indicators[rows] @ by_indicator
        logs -= self._frequencies @ by_indicator
        multiples: Array = np.exp(logs.clip(-MAX_TILT, MAX_TILT) + self._by_weight[rows])
        return multiples

    def pullback(self, gradient: Array, rows: Array) -> Array:
        """From the gradient in the rows' log noise to that in the tilt, as if none were clipped."""
        by_indicator = self._indicators[rows].T @ gradient - self._frequencies * gradient.sum()
        return np.append(gradient @ self._ranks[rows], by_indicator)
