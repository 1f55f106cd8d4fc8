"""Sparse features, built a block of rows at a time.

An unseen level spreads over all the levels of its column, and a character gives three n-grams.
So these features can be far larger than their table, and are only built when they are asked for.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from app.tables.limits import check_sparse_size
from app.tables.parsing.cells import Floats, Indices

if TYPE_CHECKING:
    from scipy.sparse import csr_array

BLOCK_VALUES = 1_500_000
VALUE_BYTES = 12  # a float64 and its column
_WORKING_BYTES = 56  # for each value of the block that is being built
_PROBES = 16


class SparsePart(Protocol):
    @property
    def width(self) -> int: ...

    def sizes(self) -> Indices | int:
        """The most values that each row can have."""

    def rows(self, rows: slice) -> csr_array: ...


@dataclass(slots=True)
class Indicators:
    positions: Indices  # (n,), -1 for a row that has none
    width: int
    fallback: Floats | None = None  # what such a row takes instead, if there is one
    is_complete: bool = False  # True vouches that every row has one

    def sizes(self) -> Indices | int:
        return 1 if self.fallback is None else np.where(self.positions < 0, self.width, 1)

    def rows(self, rows: slice) -> csr_array:
        return _side_by_side([self], rows)


def write_indicators(parts: list[Any], block: Floats) -> None:
    """Into (n, their widths) zeros, which for a few rows is quicker than a sparse matrix."""
    rows, start = np.arange(len(block)), 0
    for part in parts:
        own = block[:, start : start + part.width]
        own[rows, part.positions] = 1.0
        if not part.is_complete:
            own[part.positions < 0] = 0.0 if part.fallback is None else part.fallback
        start += part.width


@dataclass
class SparseFeatures:
    parts: list[SparsePart]
    n_rows: int

    @cached_property
    def _ends(self) -> Indices:
        """How many values there can be up to the end of each row."""
        sizes = sum(part.sizes() for part in self.parts)
        return np.broadcast_to(sizes, self.n_rows).cumsum()

    @cached_property
    def max_values(self) -> int:
        sizes = [part.sizes() for part in self.parts]
        return sum(s * self.n_rows if isinstance(s, int) else int(s.sum()) for s in sizes)

    def likely_values(self) -> int:
        """From a few stretches of rows, since a text repeats n-grams and has unknown ones."""
        if self.max_values <= BLOCK_VALUES:
            return self.max_values
        marks = np.linspace(0, self.max_values, _PROBES, endpoint=False)
        starts = np.searchsorted(self._ends, marks)
        stops = np.searchsorted(self._ends, marks + BLOCK_VALUES / _PROBES / 4) + 1
        probes = [slice(*pair) for pair in zip(starts.tolist(), stops.tolist(), strict=True)]
        sizes = np.diff(self._ends, prepend=0)
        share = np.mean([self.rows(rows).nnz / max(sizes[rows].sum(), 1) for rows in probes])
        return int(min(1.1 * float(share), 1) * self.max_values)

    def working_bytes(self) -> int:
        """What building one block takes, beside its result."""
        return _WORKING_BYTES * min(self.max_values, BLOCK_VALUES)

    def blocks(self) -> list[slice]:
        check_sparse_size(self.max_values, "The text and unseen categories of these rows")
        if self.max_values <= BLOCK_VALUES:
            return [slice(0, self.n_rows)]
        cuts = np.searchsorted(self._ends, np.arange(0, self.max_values, BLOCK_VALUES))
        return [slice(*pair) for pair in pairwise([*np.unique(cuts).tolist(), self.n_rows])]

    def rows(self, rows: slice) -> csr_array:
        from scipy.sparse import hstack

        blocks: list[csr_array] = []
        for are_indicators, group in groupby(self.parts, lambda part: type(part) is Indicators):
            parts: list[Any] = list(group)
            blocks += (
                [_side_by_side(parts, rows)] if are_indicators else [p.rows(rows) for p in parts]
            )
        return blocks[0] if len(blocks) == 1 else hstack(blocks, "csr")

    def whole(self) -> csr_array:
        from scipy.sparse import csr_array

        if all(isinstance(part.sizes(), int) for part in self.parts) or len(self.blocks()) == 1:
            return self.rows(slice(0, self.n_rows))
        # Pages that are never written take no memory, so the upper bound costs nothing.
        data, columns = np.empty(self.max_values), np.empty(self.max_values, np.int32)
        starts = np.zeros(self.n_rows + 1, np.int32)
        for rows in self.blocks():
            block, first = self.rows(rows), starts[rows.start]
            starts[rows.start : rows.stop + 1] = first + block.indptr
            data[first : first + block.nnz] = block.data
            columns[first : first + block.nnz] = block.indices
        for array in (data, columns):  # in place, where SciPy would copy
            array.resize(starts[-1], refcheck=False)
        width = sum(part.width for part in self.parts)
        return csr_array((data, columns, starts), (self.n_rows, width))


def _side_by_side(parts: list[Indicators], rows: slice) -> csr_array:
    from scipy import sparse

    starts = list(accumulate((part.width for part in parts), initial=0))
    width, n_rows = starts[-1], len(parts[0].positions[rows])
    # A row without an indicator in part j first gets a spare one, at width + j.
    positions = np.empty((n_rows, len(parts)), dtype=np.int32)
    for j, part in enumerate(parts):
        own = part.positions[rows]
        np.add(own, starts[j], out=positions[:, j], casting="unsafe")
        if not part.is_complete:
            positions[own < 0, j] = width + j
    has_spare = positions.max(initial=0) >= width
    row_starts = np.arange(0, positions.size + 1, len(parts), dtype=np.int32)
    entries = np.ones(positions.size), positions.ravel(), row_starts
    indicators = sparse.csr_array(entries, (n_rows, width + len(parts) * has_spare))
    if not has_spare:
        return indicators
    shares = np.concatenate(
        [np.zeros(p.width) if p.fallback is None else p.fallback for p in parts]
    )
    columns = np.arange(width, dtype=np.int32)
    spread = sparse.csr_array((shares, columns, np.array(starts, np.int32)), (len(parts), width))
    spread.eliminate_zeros()
    indicators = indicators @ sparse.vstack([sparse.eye_array(width, format="csr"), spread])
    indicators.sort_indices()
    return indicators
