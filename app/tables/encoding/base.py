"""What every type of column provides, and what it is given to work on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from app.tables.column import Column
from app.tables.encoding.findings import Findings
from app.tables.encoding.sparse import SparsePart
from app.tables.parsing.cells import Floats
from app.tables.table import Reader, Table

Cells = Mapping[str, Any]  # a list of JSON values for each column
Flags = list[tuple[str, str, int]]  # a field of `Findings`, a column and a row


class FeatureNames(NamedTuple):
    """Each is a column, and what follows its name."""

    dense: Sequence[tuple[str, str]] = ()
    sparse: Sequence[tuple[str, str]] = ()
    n_scalable: int = 0  # the first so many dense features have a unit


@dataclass
class Batch:
    """A table's rows under the model's names for the columns."""

    table: Table
    found: dict[str, str]
    may_look_up: bool = False  # whether a look-up may stand in for reading a plain cell

    def plain_cells(self, name: str) -> list[Any] | None:
        return self.table.store.plain_cells(self.found[name]) if self.may_look_up else None

    def column(self, name: str) -> Column:
        return self.table.column(self.found[name])


@dataclass
class Output:
    """The features of a batch, which the encoders append in turn."""

    n_rows: int
    width: int  # of `dense`, which may leave room for indicators
    check: bool  # whether to look for unusual rows
    findings: Findings = field(default_factory=Findings)
    sparse: list[SparsePart] = field(default_factory=list)
    dense: Floats | None = None
    n_written: int = 0

    def append(self, values: Floats) -> None:
        """Dense features, as (n,) or (n, k)."""
        if self.dense is None:
            self.dense = np.zeros((self.n_rows, self.width), order="F")
        if values.ndim == 1:
            self.dense[:, self.n_written] = values
            self.n_written += 1
        else:
            start, self.n_written = self.n_written, self.n_written + values.shape[1]
            self.dense[:, start : self.n_written] = values


class Statistics(Protocol):
    """What an encoder learns from some rows. Those of two partitions merge with `+`."""

    def __add__(self, other: Self) -> Self: ...

    def encoder(self, findings: Findings) -> ColumnEncoder | None:
        """None if there are only empty cells."""


class ColumnEncoder(ABC):
    """A frozen dataclass, whose fields are stored and hold all that decides its features."""

    name: ClassVar[str]  # of the type, and of its module
    rank: ClassVar[int] = 100  # Dense features come by rank, and then sparse ones.

    @staticmethod
    def claims(column: Column) -> bool:
        """Whether to infer this type, before `kind_of` chooses among the usual ones."""
        return False

    @staticmethod
    def infer_reader(column: Column) -> Reader | None:
        """How the cells are written, if that needs settling."""
        return None

    @classmethod
    @abstractmethod
    def survey(
        cls, batch: Batch, columns: list[str], readers: Mapping[str, Any], weights: Floats | None
    ) -> Sequence[Statistics]:
        """Of all the columns of this type: one each, or one for all."""

    if TYPE_CHECKING:  # a field or a property

        @property
        def columns(self) -> list[str]: ...

    @abstractmethod
    def feature_names(self) -> FeatureNames: ...

    @abstractmethod
    def encode(self, batch: Batch, output: Output) -> None: ...

    def encode_row(self, cells: Cells, row: int, dense: list[Any], flags: Flags) -> int:
        """The twin of `encode` in plain Python, which is quicker for a few rows.

        Appends the dense features, and returns the position of its one sparse indicator, or -1.
        It gives up on a cell that needs reading, by a KeyError, TypeError or ValueError.
        """
        raise ValueError

    @abstractmethod
    def describe(self) -> dict[str, dict[str, Any]]:
        """For each of its columns, what is needed to compute the features, and its profile."""


@dataclass(frozen=True)
class SingleColumnEncoder(ColumnEncoder):
    """One that takes a column at a time, as all do but that of numbers."""

    column: str

    @staticmethod
    @abstractmethod
    def statistics(name: str, column: Column, reader: Any, weights: Floats | None) -> Statistics:
        """`reader` is what `infer_reader` gave."""

    @classmethod
    def survey(
        cls, batch: Batch, columns: list[str], readers: Mapping[str, Any], weights: Floats | None
    ) -> list[Statistics]:
        return [cls.statistics(n, batch.column(n), readers.get(n), weights) for n in columns]

    @property
    def columns(self) -> list[str]:
        return [self.column]


def column_totals(column: Column, weights: Floats | None) -> Floats:
    """The weight of each distinct cell."""
    values, codes = column.distinct
    return np.bincount(codes, weights, len(values)).astype(np.float64)
