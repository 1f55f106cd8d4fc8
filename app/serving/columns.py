"""A look at a file's columns before fitting it, as a worker takes it."""

from pydantic import BaseModel, ConfigDict, Field

from app.errors import Invalid
from app.requests.payload import Payload
from app.requests.validation import validated
from app.tables.encoding.columns import Kind
from app.tables.options import TrainingReadOptions
from app.tables.parsing.type_inference import kind_of
from app.tables.table import Table
from app.workers.monitor import BudgetedMonitor

# Of a file that takes more memory than about this, the first part is enough.
LOOK_BYTES = 128 * 2**20


class ColumnsOptions(TrainingReadOptions):
    model_config = ConfigDict(extra="forbid")


class ColumnGuess(BaseModel):
    name: str
    type: Kind | None = Field(description="Null if the column cannot be used.")


class Columns(BaseModel):
    columns: list[ColumnGuess]


def describe_columns(monitor: BudgetedMonitor, payload: Payload) -> Columns:
    data, fields = payload.open(monitor)
    options = validated(ColumnsOptions, fields)
    table = payload.parts(data, options, monitor, at_once=LOOK_BYTES)[0].read().X
    return Columns(columns=[ColumnGuess(name=n, type=_kind(table, n)) for n in table.names])


def _kind(table: Table, name: str) -> Kind | None:
    try:
        return kind_of(table.column(name))
    except Invalid:
        return None
