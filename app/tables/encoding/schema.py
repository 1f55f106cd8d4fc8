"""The columns that a model uses and their types: settled once, then found in every table."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from app.errors import Invalid, Notice
from app.tables.encoding.calendar import trend
from app.tables.encoding.scalars import read_booleans
from app.tables.options import ColumnType
from app.tables.parsing.cells import Floats, counted, quote_list
from app.tables.parsing.dates import read_dates
from app.tables.parsing.numbers import has_percent_signs, read_numbers, read_plain_together
from app.tables.parsing.type_inference import Kind, is_identifier_by_name, kind_of
from app.tables.table import Table


@dataclass(frozen=True)
class Schema:
    kinds: dict[str, Kind]  # in input order
    decimals: dict[str, str] = field(default_factory=dict)
    date_formats: dict[str, str] = field(default_factory=dict)
    matrix_width: int | None = None  # of the training rows, if they came as lists
    notices: list[Notice] = field(default_factory=list)

    def names_of(self, *kinds: Kind) -> list[str]:
        """The columns of these kinds, kind by kind."""
        return [name for kind in kinds for name, its in self.kinds.items() if its == kind]

    @property
    def scalar_names(self) -> list[str]:
        return self.names_of("number", "boolean", "date")

    def locate(self, table: Table) -> dict[str, str]:
        """The table's name for each column: by position if its rows came as lists."""
        names = list(self.kinds)
        if not table.named and len(table.names) == len(names):
            return dict(zip(names, table.names, strict=True))
        if not table.named and names and len(table.names) != self.matrix_width:
            raise Invalid(
                f"Each row has {counted(len(table.names), 'value')} but the model takes "
                f"{len(names):,}: {quote_list(names)}. Send those, in that order."
            )
        found = {name: its for name in names if (its := table.find(name)) is not None}
        if len(set(found.values())) < len(found):  # `a` must not also stand in for `A`
            found = {name: its for name, its in found.items() if its == name}
        if absent := [name for name in names if name not in found]:
            raise Invalid(
                f"The model needs {counted(len(absent), 'column')} that no row has: "
                f"{quote_list(absent)}. {table.suggestion(absent[0])}"
            )
        return found

    def read_scalars(
        self, table: Table, found: dict[str, str], spare: int = 0
    ) -> tuple[Floats, bool]:
        """Numbers, booleans and date trends, in the manner of `Table.number_block`."""
        decimals = {found[name]: mark for name, mark in self.decimals.items() if name in found}
        numbers = [found[name] for name in self.names_of("number")]
        others = [read_booleans(table.column(found[name])) for name in self.names_of("boolean")]
        others += [trend(self.seconds(table, found, name)) for name in self.names_of("date")]
        block, has_empty = table.number_block(numbers, decimals, len(others) + spare)
        for position, values in enumerate(others, start=len(numbers)):
            block[:, position] = values
        return block, has_empty or any(np.isnan(values).any() for values in others)

    def seconds(self, table: Table, found: dict[str, str], name: str) -> Floats:
        return read_dates(table.column(found[name]), self.date_formats.get(name))[0]

    def percent_notices(self, table: Table, found: dict[str, str]) -> list[Notice]:
        """A spreadsheet stores 12% as 0.12, so the user should know which was meant."""
        numeric = table.store.numeric_names
        spelled = [found[name] for name in self.names_of("number") if found[name] not in numeric]
        if names := [name for name in spelled if has_percent_signs(table.column(name))]:
            message = (
                f"Percent signs were dropped in {quote_list(names)}: 12% counts as 12, not 0.12."
            )
            return [Notice("percent_signs", message)]
        return []


def infer_schema(table: Table, names: list[str], types: Mapping[str, ColumnType]) -> Schema:
    """Decide what each of these columns holds, where `types` does not say."""
    given = {table.require(name, "types"): kind for name, kind in types.items()}
    wanted, numeric = set(names), table.store.numeric_names
    read_plain_together([table.column(name) for name in names if name not in numeric])
    kinds: dict[str, Kind] = {}
    for name in filter(wanted.__contains__, table.names):
        if name in given or not table.named:
            kinds[name] = given.get(name, "number")
        elif is_identifier_by_name(name, table.column):
            kinds[name] = "identifier"
        else:
            kinds[name] = "number" if name in numeric else kind_of(table.column(name))

    schema = Schema(
        {name: kind for name, kind in kinds.items() if kind != "identifier"},
        matrix_width=None if table.named else len(table.names),
    )
    for name, kind in kinds.items():
        if kind == "number" and name not in numeric:
            if decimal := read_numbers(table.column(name), None)[1]:
                schema.decimals[name] = decimal
        elif kind == "date" and (date_format := read_dates(table.column(name), None)[1]):
            schema.date_formats[name] = date_format
    if identifiers := [name for name, kind in kinds.items() if kind == "identifier"]:
        message = (
            f"Left out as identifiers, which only label the rows: {quote_list(identifiers)}. "
            "To use one, give its type in `types`."
        )
        schema.notices.append(Notice("identifier_dropped", message))
    schema.notices.extend(schema.percent_notices(table, {name: name for name in kinds}))
    return schema
