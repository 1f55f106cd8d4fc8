"""How a classifier's out-of-sample probabilities hold up, and what each threshold would do."""

import numpy as np

from app.learning.arrays import Array
from app.model.record import Calibration, Thresholds

ROWS_PER_BIN = 25  # at the least
THRESHOLDS = np.arange(1, 100) / 100


def calibration(classes: Array, probabilities: Array, w: Array) -> Calibration:
    """Of the second of two classes, or else of the likeliest."""
    judged = np.ones_like(classes) if probabilities.shape[1] == 2 else probabilities.argmax(axis=1)
    stated = probabilities[np.arange(len(w)), judged]
    bins = np.searchsorted(_edges(np.sort(stated)), stated, "right")
    weight, expected, observed = (np.bincount(bins, w * v) for v in (1, stated, classes == judged))
    used = weight > 0
    return Calibration(
        probability=(expected[used] / weight[used]).tolist(),
        frequency=(observed[used] / weight[used]).tolist(),
    )


def thresholds(classes: Array, probabilities: Array, w: Array) -> Thresholds | None:
    if probabilities.shape[1] != 2:
        return None
    n_passed = np.searchsorted(THRESHOLDS, probabilities[:, 1], "right")

    def reaching(label: int) -> Array:
        """The share of the weight that has this class and passes each threshold."""
        by_count = np.bincount(n_passed, w * (classes == label), len(THRESHOLDS) + 1) / w.sum()
        shares: Array = by_count[::-1].cumsum()[::-1]
        return shares

    hits, false_alarms = reaching(1), reaching(0)
    return Thresholds(
        threshold=THRESHOLDS.tolist(),
        true_positives=hits[1:].tolist(),
        false_positives=false_alarms[1:].tolist(),
        positives=hits[0],
    )


def _edges(rising: Array) -> list[float]:
    """At tenths of probability, and at fifths of the rows for a class that is seldom likely."""
    edges, start = [], 0
    for edge in np.union1d(np.arange(1, 10) / 10, rising[len(rising) * np.arange(1, 5) // 5]):
        end = int(np.searchsorted(rising, edge))
        if min(end - start, len(rising) - end) >= ROWS_PER_BIN:
            edges.append(edge)
            start = end
    return list(map(float, edges))
