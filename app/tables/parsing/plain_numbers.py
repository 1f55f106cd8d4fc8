"""The fast path for numbers: cells that are numbers already, or that Polars can read at once."""

from typing import TYPE_CHECKING

from app.tables.column import Column, Origin, cached
from app.tables.parsing.cells import Floats, is_empty
from app.tables.parsing.numbers import is_number

if TYPE_CHECKING:
    import polars as pl

_PROBED_CELLS, _MANY_CELLS = 32, 5_000
_MANY_COLUMNS = 64


def plain_numbers(column: Column) -> Floats | None:
    """NaN where empty. None if any cell is more than bare digits and the file's decimal mark."""
    native = column.native_numbers
    return _from_text(column) if native is None else native


def plain_mark(origin: Origin) -> str:
    """The decimal mark under which text takes this path."""
    return "," if _marks(origin) == "," else "."


def read_plain_together(columns: list[Column]) -> None:
    """Spare a wide table of text a trip to Polars for each column of plain numbers."""
    if len(columns) < _MANY_COLUMNS:
        return
    texts = [(c, s) for c in columns if not c.readings and (s := c.text_series) is not None]
    texts = [(c, s) for c, s in texts if len(s) and (is_empty(s[0]) or is_number(s[0]))]
    for start in range(0, len(texts), _MANY_COLUMNS):
        import polars as pl

        batch, cells = zip(*texts[start : start + _MANY_COLUMNS], strict=True)
        values = _cast(pl.concat(cells, rechunk=True), batch[0].origin)
        if values is not None:
            for column, its in zip(batch, values.reshape(len(batch), -1), strict=True):
                column.cache(_from_text, its)


@cached
def _from_text(column: Column) -> Floats | None:
    text = column.text_series
    if text is None or not all(map(is_number, column.first)):
        return None
    if len(text) > _MANY_CELLS and _cast(text.head(_PROBED_CELLS), column.origin) is None:
        return None
    return _cast(text, column.origin)


def _marks(origin: Origin) -> str:
    return origin.options.decimal or "".join(origin.decimal_marks)


def _cast(text: pl.Series, origin: Origin) -> Floats | None:
    marks = _marks(origin)
    if "," in marks and text.str.contains(".", literal=True).any():
        return None
    if marks == ",":
        text = text.str.replace(",", ".", literal=True)
    values = text.str.strip_chars().cast(float, strict=False)
    unread = text.filter(values.is_null()).unique()
    return values.to_numpy() if all(map(origin.marks.is_empty, unread)) else None
