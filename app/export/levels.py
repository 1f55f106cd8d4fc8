"""Finds a category's level from a string, as leniently as ONNX's few string operators allow.

The graph folds spaces and the case of ASCII letters. Other usual spellings are listed in it.
"""

import re
import unicodedata
from collections.abc import Iterator

from app.export.graph import BOOL, Tensor, branch, look_up, loop, op, ops, where
from app.tables.encoding.base import Batch, Output
from app.tables.encoding.columns.category import CategoryEncoder
from app.tables.encoding.sparse import Indicators
from app.tables.parsing.cells import EMPTY_MARKS
from app.tables.table import Table

SPACES = "\t\r\n\xa0 "  # the plain one last: each of the others is first turned into it
SPARE_WORDS = 20


def level_positions(encoder: CategoryEncoder, cells: Tensor, missing: list[str] | None) -> Tensor:
    """(n,), and one past the last for an unseen level."""
    unseen = len(encoder.levels)
    texts = [*encoder.levels, *(EMPTY_MARKS if missing is None else missing)]
    known = _positions(encoder, [each for text in texts for each in _spellings(text)], missing)
    exact = look_up(cells, {text: known[text] for text in texts}, unseen)
    folded = {_folded(text): position for text, position in known.items()}
    n_words = max(key.count(" ") for key in folded)
    is_unmatched = exact.equals(unseen)

    def leniently() -> Tensor:
        distinct, _, inverse = ops("Unique", 3, where(is_unmatched, cells, ""))
        found = look_up(_fold(distinct, n_words), folded, unseen)
        return where(is_unmatched, found.take(inverse), exact)

    return branch(is_unmatched.nonzero().size().cast(BOOL), leniently, exact)


def _spellings(text: str) -> Iterator[str]:
    yield text
    if re.fullmatch(r"-?\d+", text):
        yield f"{text}.0"
    if not text.isascii():
        plain = " ".join(text.split())
        for cased in (plain, plain.lower(), plain.upper(), plain.title(), plain.capitalize()):
            yield from (unicodedata.normalize(form, cased) for form in ("NFC", "NFD", "NFKC"))


def _positions(
    encoder: CategoryEncoder, texts: list[str], missing: list[str] | None
) -> dict[str, int]:
    """As the service reads each text."""
    table = Table.from_columns({encoder.column: texts}).with_missing(missing)
    output = Output(len(texts), 0, check=False)
    encoder.encode(Batch(table, {encoder.column: encoder.column}), output)
    (found,) = output.sparse
    assert isinstance(found, Indicators)
    return dict(zip(texts, (found.positions % (found.width + 1)).tolist(), strict=True))


def _folded(text: str) -> str:
    """What `_fold` makes of it: each word in lower case, with one space after it."""
    words = re.findall(f"[^{SPACES}]+", text.encode().lower().decode())
    return "".join(f"{word} " for word in words)


def _fold(cells: Tensor, n_words: int) -> Tensor:
    """A cell of far more than `n_words` words is no level, so its rest is not split."""
    # The default locale, en_US, is not installed everywhere, and the file would then not load.
    cells = op("StringNormalizer", cells, case_change_action="LOWER", locale="C")
    for space in SPACES:
        cells = _rejoined(cells, space.strip(" "), n_words + SPARE_WORDS)
    return cells


def _rejoined(cells: Tensor, delimiter: str, n_splits: int) -> Tensor:
    """With a space after each piece. The empty delimiter stands for any run of spaces."""
    pieces, counts = ops("StringSplit", 2, cells, delimiter=delimiter, maxsplit=n_splits)

    def add_piece(number: Tensor, joined: Tensor) -> list[Tensor]:
        piece = op("StringConcat", pieces.take(number, axis=1), " ")
        return [where(counts > number, op("StringConcat", joined, piece), joined)]

    return loop(pieces.size(1), [op("Expand", "", op("Shape", cells))], add_piece)[0]
