"""The columns that a model uses and their types: settled once, then found in every table."""

from collections.abc import Mapping
from dataclasses import dataclass

from app.errors import Invalid, Notice
from app.tables.encoding.base import Batch
from app.tables.encoding.column_types import COLUMN_TYPES
from app.tables.encoding.columns import ChosenType, Kind
from app.tables.parsing.cells import counted, quote_list
from app.tables.parsing.names import holds_epoch_milliseconds, kind_by_name
from app.tables.parsing.plain_numbers import plain_numbers, read_plain_together
from app.tables.parsing.type_inference import kind_of
from app.tables.table import Reader, Table

_PROBED_COLUMNS = 500  # a wider table holds measurements, and a look at each would cost too much
# For columns whose cells alone would have been numbers.
_RETYPED = {
    "category": ("codes_as_categories", "Read as codes, so each value is a category: {}."),
    "date": ("numbers_as_dates", "Read as dates, counted as programs and spreadsheets do: {}."),
}


@dataclass(frozen=True)
class Schema:
    kinds: dict[str, Kind]  # in input order
    readers: dict[str, Reader]  # of the columns that need one
    matrix_width: int | None  # of the training rows, if they came as lists
    missing: list[str] | None
    notices: list[Notice]


def infer_schema(table: Table, names: list[str], types: Mapping[str, ChosenType]) -> Schema:
    """Decide what each of these columns holds, where `types` does not say."""
    given = {table.require(name, "types"): kind for name, kind in types.items()}
    wanted, numeric = set(names), table.store.numeric_names
    read_plain_together([table.column(name) for name in names if name not in numeric])

    def inferred(name: str) -> Kind:
        if kind := kind_by_name(name, table.column):
            return kind
        if len(names) <= _PROBED_COLUMNS and holds_epoch_milliseconds(table.column(name)):
            return "date"
        if name in numeric:
            return "number"
        claims = (kind for kind, each in COLUMN_TYPES.items() if each.claims(table.column(name)))
        return next(claims, None) or kind_of(table.column(name))

    kinds: dict[str, Kind] = {
        name: given.get(name) or (inferred(name) if table.named else "number")
        for name in filter(wanted.__contains__, table.names)
    }
    notices = []
    if identifiers := [name for name, kind in kinds.items() if kind == "identifier"]:
        message = (
            f"Left out as identifiers, which only label the rows: {quote_list(identifiers)}. "
            "To use one, give its type in `types`."
        )
        notices.append(Notice("identifier_dropped", message))
    for new_kind, (code, message) in _RETYPED.items():
        found = (name for name, kind in kinds.items() if kind == new_kind and name not in given)
        if retyped := [name for name in found if plain_numbers(table.column(name)) is not None]:
            remedy = " To keep one a number, say so in `types`."
            notices.append(Notice(code, message.format(quote_list(retyped)) + remedy))

    kinds = {name: kind for name, kind in kinds.items() if kind != "identifier"}
    readers = {
        name: reader
        for name, kind in kinds.items()
        if not (kind == "number" and name in numeric)
        and (reader := COLUMN_TYPES[kind].infer_reader(table.column(name)))
    }
    missing = table.origin.options.missing
    width = None if table.named else len(table.names)
    return Schema(kinds, readers, width, None if missing is None else list(missing), notices)


def locate(table: Table, names: list[str], matrix_width: int | None) -> Batch:
    """Find each column in the table: by position if its rows came as lists."""
    if not table.named and len(table.names) == len(names):
        return Batch(table, dict(zip(names, table.names, strict=True)))
    if not table.named and names and len(table.names) != matrix_width:
        raise Invalid(
            f"Each row has {counted(len(table.names), 'value')} but the model takes "
            f"{len(names):,}: {quote_list(names)}. Send those, in that order."
        )
    if (spelled := list(map(table.index.__getitem__, names))) == names:
        return Batch(table, dict(zip(names, names, strict=True)))
    found = {name: its for name, its in zip(names, spelled, strict=True) if its is not None}
    if len(set(found.values())) < len(found):  # `a` must not also stand in for `A`
        found = {name: its for name, its in found.items() if its == name}
    if absent := [name for name in names if name not in found]:
        raise Invalid(
            f"The model needs {counted(len(absent), 'column')} that no row has: "
            f"{quote_list(absent)}. {table.suggestion(absent[0])}"
        )
    return Batch(table, found)
