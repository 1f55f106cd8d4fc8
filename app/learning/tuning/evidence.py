"""The sample of rows on which a kernel is tuned, and what puts it in standard form."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features

MAX_ROWS = 50_000  # the search reads about this many, whatever the table holds
MAX_CELLS = 10_000_000  # bounds its memory on a wide table
MIN_ROWS = 1000
BITS = 16  # of a standardised value that a search sees
FINE_BITS = 20  # where a fit may be nearly exact

CODE_WIDTH = 24  # this many random signs keep the distances between levels within about a tenth
MAX_CODE_WIDTH = 256  # for all columns together
DENSE_WIDTH = 128  # of indicators
MAX_LEVELS = 4000  # the commonest; a search meets the others too seldom to learn them


def rows_wanted(n_dense: int) -> int:
    return int(np.clip(MAX_CELLS // max(n_dense, 1), MIN_ROWS, MAX_ROWS))


def tuning_bytes(n_rows: int, n_dense: int, n_features: int, n_targets: int) -> int:
    """About what a search holds at its peak."""
    rows, coded = min(n_rows, rows_wanted(n_dense)), min(n_features, n_dense + MAX_CODE_WIDTH)
    by_feature = 16 * min(n_features, MAX_CODE_WIDTH) + 8000 * n_dense // max(n_features, 1)
    blocks = 150 * min(rows, 512) ** 2
    return rows * (30 * n_dense + 45 * coded + 40 * n_targets) + n_features * by_feature + blocks


@dataclass(frozen=True)
class Evidence:
    """Rows in the order of their draws, and what their features are."""

    X: Features
    Y: Array  # (n, targets)
    w: Array
    column_of: Array  # by feature
    is_number: Array  # by dense feature
    is_text: Array  # by feature
    groups: Array | None = None  # rows with equal values share a random effect
    shift: Array | None = None  # by target, if a Box–Cox power of Y + shift is to be tuned
    has_labels: bool = False  # whether Y stands for classes
    seed: int = 0

    def without(self, column: int) -> Evidence:
        """With that column's features at 0, so that nothing is learned from them."""
        dense, sparse, kept = self.X.dense, self.X.sparse, self.column_of != column
        if sparse is not None:
            sparse = sparse.multiply(kept[dense.shape[1] :]).tocsr()
            sparse.eliminate_zeros()
        return replace(self, X=Features(dense * kept[: dense.shape[1]], sparse))

    def indicators(self) -> tuple[Array, Any]:
        """The features that vary and are neither numbers nor text; and their values."""
        from scipy.sparse import csr_array, hstack

        dense, sparse = self.X.dense, self.X.sparse
        features = np.flatnonzero(~self.is_number & (np.ptp(dense, axis=0) > 0))
        values = csr_array(dense[:, features])
        if sparse is not None:
            counts = np.bincount(sparse.indices, minlength=sparse.shape[1])
            counts[self.is_text[dense.shape[1] :] | (counts == len(dense))] = 0
            commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
            levels = np.sort(commonest[counts[commonest] > 0])
            features = np.append(features, dense.shape[1] + levels)
            values = hstack([values, sparse[:, levels]], format="csr")
        return features, side_by_side(values)


def side_by_side(*parts: Any) -> Any:
    """In float32, and dense if narrow: picking a block's rows from CSR costs a tenth of a step."""
    from scipy.sparse import csr_array, hstack

    whole = hstack([csr_array(part) for part in parts], format="csr", dtype=np.float32)
    return whole.toarray() if whole.shape[1] <= DENSE_WIDTH else whole


def rounded(values: Array, bits: int = BITS) -> Array:
    """Drops the last digits, where a change of units shows, before a search can amplify them."""
    coarse: Array = np.rint(values * 2.0**bits) / 2.0**bits
    return coarse


def codes(column_of: Array, power: int, random: np.random.Generator) -> Array:
    """A row for each indicator, as far from the others as in one-hot form: Σ|Δ|^power = 2.

    A column of few levels keeps an axis for each. One of many gets random signs on fewer axes.
    """
    from scipy.linalg import block_diag

    def signs(count: int, width: int) -> Array:
        size = float((4 / width) ** (1 / power)) / 2
        return random.choice([-size, size], (count, width))

    counts = np.unique(column_of, return_counts=True)[1].tolist()
    if np.minimum(counts, CODE_WIDTH).sum() > MAX_CODE_WIDTH:
        return signs(len(column_of), MAX_CODE_WIDTH).astype(np.float32)
    blocks = [
        np.eye(count) if count <= CODE_WIDTH else signs(count, CODE_WIDTH) for count in counts
    ]
    by_column: Array = block_diag(np.empty((0, 0)), *blocks).astype(np.float32)
    return by_column[np.argsort(np.argsort(column_of, kind="stable"))]


def principal_axes(A: Any, count: int, random: np.random.Generator) -> Array:
    """Up to `count` orthonormal directions in which A's rows vary most, first the most.

    Halko, Martinsson and Tropp's subspace iteration. A may be sparse, and stays so.
    """
    mean = np.asarray(A.mean(axis=0))
    axes = np.eye(A.shape[1]) if A.shape[1] <= 2 * count else None
    if axes is None:
        axes = random.standard_normal((A.shape[1], 2 * count))
        for _ in range(3):
            axes = np.linalg.qr(A.T @ (A @ axes - mean @ axes))[0]
    scores = A @ axes - mean @ axes
    ordered: Array = axes @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :count]
    return ordered


def first_log_lengths(numbers: Array, column_of: Array, Y: Array, n_columns: int) -> Array:
    """By column, 0; but more for a number that tells alone, which many others could drown.

    It tells if the target's mean differs among six bins of it by more than chance would
    give the best of these columns: χ² with five degrees of freedom.
    """
    numbers, Y = numbers[:2000], Y[:2000, :8]
    Y = (Y - Y.mean(axis=0)) / (Y.std(axis=0) + 1e-300)
    bins = np.array_split(np.argsort(numbers, axis=0, kind="stable"), min(6, len(Y)))
    chi_squared = [sum(y[rows].sum(axis=0) ** 2 / len(rows) for rows in bins) for y in Y.T]
    by_chance = 12 + 2.5 * np.log(max(numbers.shape[1], 1))
    excess = np.maximum(np.max(chi_squared, axis=0) - by_chance, 0)
    strength = np.sqrt(np.bincount(column_of, excess, n_columns))
    lengths: Array = np.log1p(n_columns * strength / (strength.sum() + 1e-300)) / 2
    return lengths
