"""Free text gives TF-IDF weights of the character n-grams in its words.

Words repeat, so n-grams are cut once for each distinct word. The counts of a text are then
a sparse product: (texts × words) @ (words × n-grams).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.tables.column import Column, cached
from app.tables.encoding.categories import summed
from app.tables.limits import MAX_NGRAMS, check_sparse_size
from app.tables.parsing.cells import Floats, key_of, quote

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SHORTEST, LONGEST = 2, 4
# A tally holds more than will be kept, so that partitions still agree on the commonest.
_TALLIED = 10 * MAX_NGRAMS


@dataclass(frozen=True)
class NgramTally:
    """The weight of the rows that hold each n-gram; two merge with `+`."""

    weights: dict[str, float]
    total: float

    @classmethod
    def of(cls, column: Column, weights: Floats) -> NgramTally:
        words_in_texts, ngrams_in_words, ngrams = _cut(column)
        present = words_in_texts @ ngrams_in_words
        present.data[:] = 1.0
        held = np.bincount(column.distinct[1], weights, present.shape[0]) @ present
        tally = dict(zip(ngrams, held.tolist(), strict=True))
        return cls(_commonest(tally, _TALLIED), float(weights.sum()))

    def __add__(self, other: NgramTally) -> NgramTally:
        tally = summed(chain(self.weights.items(), other.weights.items()))
        return NgramTally(_commonest(tally, _TALLIED), self.total + other.total)

    def ngrams(self) -> Ngrams:
        ngrams = sorted(_commonest(self.weights, MAX_NGRAMS))
        idf = 1 + np.log(self.total) - np.log([self.weights[ngram] for ngram in ngrams])
        return Ngrams(ngrams, idf)


@dataclass(frozen=True)
class Ngrams:
    """A feature is (1 + log count) · idf, and each row is then scaled to length 1."""

    ngrams: list[str]
    idf: Floats

    @property
    def labels(self) -> list[str]:
        return [f"~{ngram}" for ngram in self.ngrams]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {ngram: position for position, ngram in enumerate(self.ngrams)}

    def encode(self, column: Column) -> csr_array:
        words_in_texts, ngrams_in_words, ngrams = _cut(column)
        positions = np.fromiter(map(self._positions.get, ngrams, repeat(-1)), np.int32, len(ngrams))
        known = np.flatnonzero(positions >= 0)
        renumbering = _counts(known, positions[known], (len(ngrams), len(self.ngrams)))
        features = words_in_texts @ (ngrams_in_words @ renumbering)
        features.sort_indices()
        features.data = (1 + np.log(features.data)) * self.idf[features.indices]
        sizes = np.diff(features.indptr)
        squares = np.add.reduceat(features.data**2, features.indptr[:-1][sizes > 0])
        features.data /= np.repeat(np.sqrt(squares), sizes[sizes > 0])
        return features[column.distinct[1]]

    def describe(self) -> dict[str, Any]:
        return {"ngrams": self.ngrams, "idf": self.idf.tolist()}


@cached
def _cut(column: Column) -> tuple[csr_array, csr_array, list[str]]:
    """Counts of (distinct texts × words) and (words × n-grams), and those n-grams."""
    values, codes = column.distinct
    keys = [key_of(value) for value in values]
    n_characters = int(np.array([len(key) for key in keys], dtype=np.int64)[codes].sum())
    check_sparse_size(
        n_characters * (LONGEST - SHORTEST + 1), f"The text of column {quote(column.name)}"
    )
    texts = [key.split() for key in keys]
    words = list(chain.from_iterable(texts))
    position = {word: i for i, word in enumerate(dict.fromkeys(words))}
    words_in_texts = _counts(
        np.repeat(np.arange(len(texts)), [len(text) for text in texts]),
        np.fromiter(map(position.__getitem__, words), np.int32, len(words)),
        (len(texts), len(position)),
    )
    return words_in_texts, *_ngrams_in(list(position))


def _ngrams_in(words: list[str]) -> tuple[csr_array, list[str]]:
    """Each word has a space on both sides, so n-grams show where it starts and ends."""
    padded = "".join(f" {word} " for word in words) + " " * LONGEST
    characters = np.frombuffer(padded.encode("utf-32-le"), dtype="<u4")
    lengths = np.array([len(word) + 2 for word in words], dtype=np.int64)
    word_at = np.repeat(np.arange(len(words)), lengths)
    starts = np.arange(len(word_at))
    room = lengths.cumsum()[word_at] - starts
    ids = characters[starts].astype(np.int64)
    rows, columns, ngrams = [], [], list[str]()
    for n in range(SHORTEST, LONGEST + 1):
        # An n-gram is the (n-1)-gram at the same start, and one more 21-bit character.
        fits = room[starts] >= n
        starts = starts[fits]
        unique, ids = np.unique(ids[fits] << 21 | characters[starts + n - 1], return_inverse=True)
        examples = np.empty(len(unique), dtype=np.intp)
        examples[ids] = starts
        rows.append(word_at[starts])
        columns.append(ids + len(ngrams))
        ngrams += sliding_window_view(characters, n)[examples].view(f"<U{n}").ravel().tolist()
    return _counts(np.concatenate(rows), np.concatenate(columns), (len(words), len(ngrams))), ngrams


def _counts(rows: Any, columns: Any, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows)), places), shape)


def _commonest(weights: dict[str, float], limit: int) -> dict[str, float]:
    """Ties go by spelling, so that the order of the rows does not matter."""
    if len(weights) <= limit:
        return weights
    ranked = sorted(sorted(weights), key=weights.__getitem__, reverse=True)
    return {ngram: weights[ngram] for ngram in ranked[:limit]}
