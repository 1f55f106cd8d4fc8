"""Counts of the character n-grams in some texts.

Words repeat, so n-grams are cut once for each distinct word. The counts of a text are then
a sparse product: (texts × words) @ (words × n-grams).
"""

from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Strings = NDArray[np.str_]


class NgramCounts(NamedTuple):
    words_in_texts: csr_array
    ngrams_in_words: csr_array
    ngrams: Strings


def count_ngrams(texts: list[str], shortest: int, longest: int) -> NgramCounts:
    split = [text.split() for text in texts]
    words = list(chain.from_iterable(split))
    position = {word: i for i, word in enumerate(dict.fromkeys(words))}
    words_in_texts = count_pairs(
        np.repeat(np.arange(len(texts)), [len(text) for text in split]),
        np.fromiter(map(position.__getitem__, words), np.int32, len(words)),
        (len(texts), len(position)),
    )
    return NgramCounts(words_in_texts, *_ngrams_in(list(position), shortest, longest))


def count_pairs(rows: Any, columns: Any, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    places = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows)), places), shape)


def _ngrams_in(words: list[str], shortest: int, longest: int) -> tuple[csr_array, Strings]:
    """Each word has a space on both sides, so n-grams show where it starts and ends."""
    padded = "".join(f" {word} " for word in words) + " " * longest
    characters = np.frombuffer(padded.encode("utf-32-le"), dtype="<u4")
    lengths = np.array([len(word) + 2 for word in words], dtype=np.int64)
    word_at = np.repeat(np.arange(len(words), dtype=np.int32), lengths)
    starts = np.arange(len(word_at))
    room = lengths.cumsum()[word_at] - starts
    ids = characters[starts].astype(np.int64)
    rows, columns, ngrams = [], [], list[Strings]()
    for n in range(2, longest + 1):
        # An n-gram is the (n-1)-gram at the same start, and one more 21-bit character.
        fits = room[starts] >= n
        starts = starts[fits]
        unique, ids = np.unique(ids[fits] << 21 | characters[starts + n - 1], return_inverse=True)
        if n >= shortest:
            examples = np.empty(len(unique), dtype=np.intp)
            examples[ids] = starts
            rows.append(word_at[starts])
            columns.append((ids + sum(map(len, ngrams))).astype(np.int32))
            ngrams.append(sliding_window_view(characters, n)[examples].view(f"<U{n}").ravel())
    shape = len(words), sum(map(len, ngrams))
    return count_pairs(np.concatenate(rows), np.concatenate(columns), shape), np.concatenate(ngrams)
