"""Free text gives TF-IDF weights of the character n-grams in its words."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import TYPE_CHECKING, Any, ClassVar
from zlib import crc32

import numpy as np

from app.tables.column import Column, cached
from app.tables.encoding.base import (
    Batch,
    FeatureNames,
    Output,
    SingleColumnEncoder,
    column_totals,
)
from app.tables.encoding.findings import Findings
from app.tables.encoding.ngrams import NgramCounts, Strings, count_ngrams, count_pairs
from app.tables.encoding.sparse import BLOCK_VALUES
from app.tables.limits import MAX_NGRAMS, check_sparse_size
from app.tables.parsing.cells import Floats, Indices, level_key, quote

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SHORTEST, LONGEST = 2, 4
_PER_CHARACTER = LONGEST - SHORTEST + 1
# More are counted than will be kept, so that partitions still agree on the commonest.
_COUNTED = 10 * MAX_NGRAMS


@dataclass(frozen=True)
class TextEncoder(SingleColumnEncoder):
    """A feature is (1 + log count) · idf, and each row is then scaled to length 1."""

    name: ClassVar[str] = "text"
    rank: ClassVar[int] = 4

    ngrams: list[str]  # sorted
    idf: Floats
    shortest: int
    longest: int
    empty: float | None = None  # the share in training

    @staticmethod
    def statistics(
        name: str, column: Column, reader: None, weights: Floats | None
    ) -> TextStatistics:
        return TextStatistics.of(name, column, weights)

    def feature_names(self) -> FeatureNames:
        return FeatureNames(sparse=[(self.column, f"~{ngram}") for ngram in self.ngrams])

    def encode(self, batch: Batch, output: Output) -> None:
        column = batch.column(self.column)
        if self.empty == 0 and (empty := _sizes(column) == 0).any():
            output.findings.unseen[self.column] = empty[column.distinct[1]]
        output.sparse.append(_TextFeatures(self, column))

    def describe(self) -> dict[str, dict[str, Any]]:
        profile = {} if self.empty is None else {"missing": self.empty}
        return {self.column: {"ngrams": self.ngrams, "idf": self.idf.tolist(), **profile}}

    def weigh(self, counts: NgramCounts) -> csr_array:
        positions = np.searchsorted(self._sorted[:-1], counts.ngrams)
        known = np.flatnonzero(self._sorted[positions] == counts.ngrams)
        renumbering = count_pairs(known, positions[known], (len(positions), len(self.ngrams)))
        features = counts.words_in_texts @ (counts.ngrams_in_words @ renumbering)
        features.sort_indices()
        features.data = (1 + np.log(features.data)) * self.idf[features.indices]
        sizes = np.diff(features.indptr)
        squares = np.add.reduceat(features.data**2, features.indptr[:-1][sizes > 0])
        features.data /= np.repeat(np.sqrt(squares), sizes[sizes > 0])
        return features

    @cached_property
    def _sorted(self) -> Strings:
        return np.array(self.ngrams)


@dataclass(frozen=True)
class _TextFeatures:
    encoder: TextEncoder
    column: Column

    @property
    def width(self) -> int:
        return len(self.encoder.ngrams)

    def sizes(self) -> Indices:
        return _sizes(self.column)[self.column.distinct[1]]

    def rows(self, rows: slice) -> csr_array:
        texts, codes = np.unique(self.column.distinct[1][rows], return_inverse=True)
        counts = _count(self.column, texts, self.encoder.shortest, self.encoder.longest)
        return self.encoder.weigh(counts)[codes]


@dataclass(frozen=True)
class TextStatistics:
    column: str
    ngrams: Strings  # sorted
    weights: Floats  # of the rows that hold each
    total: float
    empty: float

    @classmethod
    def of(cls, name: str, column: Column, weights: Floats | None) -> TextStatistics:
        sizes, totals = _sizes(column), column_totals(column, weights)
        check_sparse_size(int(sizes[column.distinct[1]].sum()), f"The text of column {quote(name)}")

        def part(texts: Indices) -> TextStatistics:
            words_in_texts, ngrams_in_words, ngrams = _count(column, texts, SHORTEST, LONGEST)
            present = words_in_texts @ ngrams_in_words
            present.data[:] = 1.0
            return cls(name, ngrams, totals[texts] @ present, 0.0, 0.0)

        blocks = [np.arange(len(sizes))]
        if sizes.sum() > BLOCK_VALUES:  # in an order of their own, whatever that of the rows
            cells = list(map(str, column.distinct[0]))
            order = np.array(sorted(range(len(cells)), key=lambda i: crc32(cells[i].encode())))
            blocks = np.split(
                order, np.flatnonzero(np.diff(sizes[order].cumsum() // BLOCK_VALUES)) + 1
            )
        start = cls(name, np.array([], str), np.zeros(0), totals.sum(), totals[sizes == 0].sum())
        return reduce(add, map(part, map(np.sort, blocks)), start)

    def __add__(self, other: TextStatistics) -> TextStatistics:
        ngrams, codes = np.unique(np.concatenate([self.ngrams, other.ngrams]), return_inverse=True)
        weights: Any = np.bincount(
            codes, np.concatenate([self.weights, other.weights]), len(ngrams)
        )
        total, empty = self.total + other.total, self.empty + other.empty
        return TextStatistics(self.column, ngrams, weights, total, empty)._commonest(_COUNTED)

    def encoder(self, findings: Findings) -> TextEncoder | None:
        if not len(self.ngrams):
            return None
        message = (
            "Read as free text, by its commonest character n-grams: {columns}. "
            "`types` can make a column a category, and `ignore` leaves it out."
        )
        findings.remark("free_text", message, self.column)
        kept = self._commonest(MAX_NGRAMS)
        idf = 1 + np.log(self.total) - np.log(kept.weights)
        empty = float(self.empty / self.total)
        return TextEncoder(self.column, kept.ngrams.tolist(), idf, SHORTEST, LONGEST, empty)

    def _commonest(self, limit: int) -> TextStatistics:
        """Ties go by spelling, so that the order of the rows does not matter."""
        kept = np.sort(np.argsort(-self.weights, kind="stable")[:limit])
        return replace(self, ngrams=self.ngrams[kept], weights=self.weights[kept])


@cached
def _sizes(column: Column) -> Indices:
    """The most n-grams that each distinct text can have."""
    is_empty = column.origin.marks.is_empty
    lengths = [0 if is_empty(cell) else _length(str(cell)) for cell in column.distinct[0]]
    return np.array(lengths, dtype=np.int64) * _PER_CHARACTER


def _length(text: str) -> int:
    """Folding can lengthen what is not ASCII, as ß to ss."""
    return len(text if text.isascii() else level_key(text))


def _text_of(column: Column) -> Any:
    is_empty = column.origin.marks.is_empty
    return lambda cell: "" if is_empty(cell) else level_key(cell)


def _count(column: Column, texts: Indices, shortest: int, longest: int) -> NgramCounts:
    """Of these distinct texts. A column of one block is cut once, to survey and to encode."""
    cells = column.distinct[0]
    if len(texts) == len(cells):
        return _count_all(column, shortest, longest)
    return count_ngrams([*map(_text_of(column), map(cells.__getitem__, texts))], shortest, longest)


@cached
def _count_all(column: Column, shortest: int, longest: int) -> NgramCounts:
    return count_ngrams(list(map(_text_of(column), column.distinct[0])), shortest, longest)
