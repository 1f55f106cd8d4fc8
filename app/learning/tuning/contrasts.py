"""Differences between number columns that are nearly copies of one another.

Where a trip starts and ends, or a price before and after, differ by so little beside their
spread that no distance sees it, though the difference may be what matters. It joins as a number.
"""

import numpy as np

from app.learning.arrays import Array

LEAST_CORRELATION = 0.95  # of ranks; below it, the mix can reach the difference by itself
MOST_CONTRASTS = 8
MOST_ROWS, MOST_COLUMNS = 2000, 1000  # that are compared
KEPT_SHARE = 0.8  # of the rows, in a trimmed fit: a few mistyped ones must not tilt the line
TRIMMINGS = 4


def contrasts(numbers: Array) -> tuple[Array, Array]:
    """Pairs of columns (a, b), as rows, and for each the ratio that makes a − ratio·b smallest."""
    numbers = numbers[:MOST_ROWS, :MOST_COLUMNS]
    ranks = np.empty(numbers.shape)
    for j, (x, ordered) in enumerate(zip(numbers.T, np.sort(numbers.T), strict=True)):
        ranks[:, j] = ordered.searchsorted(x) + ordered.searchsorted(x, "right") - len(x)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=0), 1)
    closeness = np.tril(np.abs(ranks.T @ ranks), -1).round(9)
    best = closeness.max(axis=1, initial=0)
    pairs, ratios = [], []
    for a in np.argsort(-best, kind="stable")[: 4 * MOST_CONTRASTS]:
        b = closeness[a].argmax()
        if best[a] > LEAST_CORRELATION and (ratio := _trimmed_slope(numbers[:, a], numbers[:, b])):
            pairs.append((a, b))
            ratios.append(ratio)
    kept = slice(min(MOST_CONTRASTS, numbers.shape[1] // 2))
    return np.array(pairs[kept], np.intp).reshape(-1, 2), np.array(ratios[kept])


def _trimmed_slope(a: Array, b: Array) -> float:
    """Of a on b, by least trimmed squares. It is 0 if that line leaves nothing but rounding."""
    units = np.ptp(a), np.ptp(b)
    a, b = (a - np.median(a)) / units[0], (b - np.median(b)) / units[1]
    misses = np.abs(b) + np.abs(a)
    for _ in range(TRIMMINGS):
        kept = misses <= np.quantile(misses, KEPT_SHARE) * (1 + 1e-6) + 1e-12
        a, b = a - a[kept].mean(), b - b[kept].mean()
        slope = a[kept] @ b[kept] / (b[kept] @ b[kept] + 1e-20)
        misses = np.abs(a - slope * b)
    return float(slope * units[0] / units[1]) if np.median(misses) > 1e-6 else 0.0
