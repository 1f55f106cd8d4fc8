"""How some columns of numbers were spread in training, and what lies well outside that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.system.sweep import slices, sweep
from app.tables.encoding.findings import Mask
from app.tables.parsing.cells import Floats

LEVELS = np.linspace(0, 1, 11)
_MARGIN = 0.25  # of the range: a value further past its end is well outside
_TAIL = 9  # values kept at each end, so that a few typing errors do not widen the range
_SLAB_VALUES = 2**14  # fit in a core's cache
_SLABS_A_TURN = 32  # are still in the shared cache when they are read for the other end
_SAMPLED_VALUES, _FEWEST_SAMPLED, _MOST_SAMPLED = 100_000, 16, 4_096
_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Profile:
    quantiles: Floats  # (k, LEVELS), from the least value to the greatest
    limits: Floats  # (2, k): a value beyond them is well outside the range
    empty: Floats  # (k,) shares of the weight

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats]:
        return self.limits[:1], self.limits[1:]

    def outside(self, block: Floats) -> dict[int, Mask]:
        """The rows of (n, k) that lie beyond the limits, by the position of their column."""
        low, high = self._bounds
        ends = block if block.size <= _SLAB_VALUES else np.vstack(_fold(block))
        if 1 not in (ends < low).tobytes() and 1 not in (ends > high).tobytes():  # beats `any`
            return {}
        columns = np.flatnonzero(((ends < low) | (ends > high)).any(axis=0)).tolist()
        return {j: (block[:, j] < low[0, j]) | (block[:, j] > high[0, j]) for j in columns}

    @np.errstate(over="ignore")
    def widened(self, block: Floats) -> Profile:
        """With the range of these rows too. The inner quantiles stay."""
        quantiles, ends = self.quantiles.copy(), np.stack([block.min(axis=0), block.max(axis=0)])
        low, high = np.minimum(quantiles[:, 0], ends[0]), np.maximum(quantiles[:, -1], ends[1])
        is_past = np.stack([low < quantiles[:, 0], high > quantiles[:, -1]])
        quantiles[:, 0], quantiles[:, -1] = low, high
        past = np.nan_to_num(ends + _MARGIN * np.outer([-1, 1], high - low))
        lower, upper = np.minimum(self.limits[0], past[0]), np.maximum(self.limits[1], past[1])
        wider = np.stack([lower, upper])
        return replace(self, quantiles=quantiles, limits=np.where(is_past, wider, self.limits))

    def describe(self) -> list[dict[str, Any]]:
        rows = zip(
            self.quantiles.tolist(), self.limits.T.tolist(), self.empty.tolist(), strict=True
        )
        return [{"quantiles": q, "limits": limits, "missing": share} for q, limits, share in rows]


@dataclass(frozen=True)
class Tails:
    """The most extreme values of each column; two merge with `+`."""

    values: Floats  # (2, k, _TAIL): the least, and the greatest negated; rising, then NaN

    @classmethod
    def of(cls, block: Floats) -> Tails:
        least, greatest = _fold(block)
        return cls._cut(
            np.stack([least.T, -greatest.T]), np.full((2, block.shape[1], _TAIL), np.nan)
        )

    def __add__(self, other: Tails) -> Tails:
        return self._cut(self.values, other.values)

    @property
    def low(self) -> Floats:
        return self.values[0, :, 0]

    @property
    def high(self) -> Floats:
        return -self.values[1, :, 0]

    @np.errstate(over="ignore", invalid="ignore")
    def limits(self, n_filled: Floats) -> Floats:
        """A quarter of the range past each end, and more where few rows show that range."""
        # Up to a row in 1,000 may be a typing error, if it lies two ranges from all the others.
        trimmed = np.minimum((n_filled + 800) // 1000, _TAIL - 1).astype(np.intp)
        inner = self.values[:, np.arange(len(trimmed)), trimmed]
        width = -inner.sum(axis=0)
        fence = np.where(width > 0, inner - 2 * width, -np.inf)
        ends = np.fmin.reduce(
            np.where(self.values >= fence[..., None], self.values, np.nan), axis=2
        )
        width = -ends.sum(axis=0)
        ends -= np.where(width > 0, width * (_MARGIN + 5 / n_filled), 1e-6 * np.abs(ends))
        limits: Floats = np.nan_to_num(ends * [[1], [-1]])
        return limits

    @classmethod
    def _cut(cls, first: Floats, second: Floats) -> Tails:
        values = np.ascontiguousarray(np.concatenate([first, second], axis=2))
        values.sort()
        return cls(values[:, :, :_TAIL].copy())


@dataclass(frozen=True)
class Sample:
    """All the rows of a small table, or some that stand for them; two merge with `+`."""

    rows: Floats
    weights: Floats

    @classmethod
    def of(cls, block: Floats, weights: Floats | None, size: int = 0) -> Sample:
        n, width = block.shape
        size = size or max(_SAMPLED_VALUES // width, n // 50, _FEWEST_SAMPLED)
        size = min(size, _MOST_SAMPLED)
        if n <= size:
            return cls(block.copy(), np.ones(n) if weights is None else weights)
        # One row from each stretch, at a place that follows no period of the data.
        shares = (np.arange(size) + np.arange(1, size + 1) * _GOLDEN % 1) / size
        if weights is None:
            return cls(block[(shares * n).astype(np.intp)], np.full(size, n / size))
        ends = weights.cumsum()
        chosen = np.searchsorted(ends[:-1], shares * ends[-1])
        return cls(block[chosen], np.full(size, ends[-1] / size))

    def __add__(self, other: Sample) -> Sample:
        size = max(_SAMPLED_VALUES // self.rows.shape[1], len(self.rows), len(other.rows))
        weights = np.concatenate([self.weights, other.weights])
        return Sample.of(np.vstack([self.rows, other.rows]), weights, size)

    def quantiles(self) -> Floats:
        """(k, LEVELS): the first value by which each share of the filled weight is reached."""
        columns = np.array(self.rows.T, order="C")
        levels = LEVELS - 1e-9  # so that rounding does not decide a tie
        if (self.weights == self.weights[0]).all():
            columns.sort()
            n_filled = np.count_nonzero(columns == columns, axis=1)
            return np.take_along_axis(columns, np.outer(n_filled, levels).astype(np.intp), axis=1)
        order = columns.argsort()
        columns = np.take_along_axis(columns, order, axis=1)
        reached = np.where(np.isnan(columns), 0, self.weights[order]).cumsum(axis=1)
        at = [np.count_nonzero(reached < level * reached[:, -1:], axis=1) for level in levels]
        return np.take_along_axis(columns, np.transpose(at), axis=1)


def _fold(block: Floats) -> tuple[Floats, Floats]:
    """Two short blocks, which hold each column's least and greatest values."""
    step = max(_SLAB_VALUES // max(block.shape[1], 1), _TAIL)
    if len(block) <= step:
        return block, block
    n_whole = len(block) // step * step
    slabs, rest = block[:n_whole].reshape(n_whole // step, step, block.shape[1]), block[n_whole:]
    least, greatest = sweep(
        lambda turn: (np.fmin.reduce(slabs[turn]), np.fmax.reduce(slabs[turn])),
        slices(len(slabs), _SLABS_A_TURN),
        lambda ours, theirs: (np.fmin(ours[0], theirs[0]), np.fmax(ours[1], theirs[1])),
    )
    np.fmin(least[: len(rest)], rest, out=least[: len(rest)])
    np.fmax(greatest[: len(rest)], rest, out=greatest[: len(rest)])
    return least, greatest
