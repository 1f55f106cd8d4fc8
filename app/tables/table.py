"""The one table type, in which every format meets."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.errors import Invalid, Notice
from app.tables.column import Column, Origin
from app.tables.limits import check_width
from app.tables.names import NameIndex, index_of
from app.tables.parsing.cells import Floats, Indices, counted, key_of, normalize, quote, quote_list
from app.tables.parsing.date_reader import DateReader
from app.tables.parsing.number_reader import PLAIN, NumberReader
from app.tables.parsing.numbers import EXACT_INTEGERS, is_number
from app.tables.parsing.plain_numbers import plain_numbers, read_plain_together
from app.tables.parsing.type_inference import has_leading_zeros, kind_of
from app.tables.stores import ListStore, MatrixStore, Store, side_by_side

Reader = NumberReader | DateReader

_NO_FILE = Origin()
_HEADER_NOTICES = ("no_header", "numeric_header")


class NeedsReading(Exception):
    """Rows that are `hurried` have cells that would take long."""


@lru_cache(maxsize=64)
def positional_names(prefix: str, width: int) -> list[str]:
    check_width(width)
    return [f"{prefix}{position}" for position in range(width)]


@dataclass(eq=False)
class Table:
    """Raw cells under names. What they mean is for the encoder to settle."""

    store: Store
    names: list[str]
    rows: range | Indices  # where each row stood in the origin
    origin: Origin = _NO_FILE
    named: bool = True  # False when the rows came as lists
    notices: list[Notice] = field(default_factory=list)
    is_hurried: bool = False
    _columns: dict[str, Column] = field(default_factory=dict, init=False, repr=False)
    _index: NameIndex | None = field(default=None, init=False, repr=False)

    @classmethod
    def from_matrix(cls, X: NDArray[Any], names: list[str] | None = None) -> Table:
        """Without names this is a bare matrix, which the caller vouches is finite."""
        labels = names or positional_names("x", X.shape[1])
        store = MatrixStore(np.asarray(X, dtype=np.float64), labels)
        return cls(store, labels, range(len(X)), named=names is not None)

    @classmethod
    def from_columns(cls, columns: Mapping[str, Any], origin: Origin = _NO_FILE) -> Table:
        """Each column is a list of cells or a one-dimensional array."""
        check_width(len(columns))
        n_rows = len(next(iter(columns.values()), ()))
        held = dict(columns)
        for name, cells in columns.items():
            if len(cells) != n_rows:
                raise Invalid(
                    f"Column {quote(name)} has {counted(len(cells), 'value')} but column "
                    f"{quote(next(iter(columns)))} has {n_rows:,}. Give each one a value per row."
                )
            if type(cells) is not list and cells.dtype.kind not in "fiu":
                held[name] = cells.tolist()
        return cls(ListStore(held), list(held), range(n_rows), origin)

    @property
    def n_rows(self) -> int:
        return len(self.rows)

    @property
    def is_bare(self) -> bool:
        """A matrix of finite numbers without names, which is taken as it is."""
        return not self.named and isinstance(self.store, MatrixStore)

    @property
    def index(self) -> NameIndex:
        if self._index is None:
            self._index = index_of(self.names)
        return self._index

    def find(self, name: str) -> str | None:
        """The column of this name: exactly, or else ignoring case and outer spaces."""
        return self.index[name]

    def require(self, name: str, option: str) -> str:
        found = self.find(name)
        if found is None:
            raise Invalid(
                f"`{option}` names the column {quote(name)}, which the table does not have. "
                + self.suggestion(name)
            )
        return found

    def suggestion(self, name: str) -> str:
        """A sentence for someone who asked for a column that is not here."""
        folded = [each for each in self.index.by_key if len(each) <= 100][:2_000]
        if near := get_close_matches(normalize(name)[:100], folded, cutoff=0.7):
            return f"Did you mean {quote_list([self.index.by_key[each][0] for each in near])}?"
        if any(map(is_number, self.names[:20])):
            return f"Its first row, which must name the columns, is {quote_list(self.names)}."
        columns = f"Its columns are {quote_list(self.names) or 'none'}."
        if not self.origin.all_text:
            return columns
        said = [each.message for each in self.notices if each.code in _HEADER_NOTICES]
        return " ".join([columns, *said, "If the names are in another row, or none, set `header`."])

    def place(self, row: int) -> str:
        """Where a row stood in its file or body, for a message."""
        return self.origin.place(int(self.rows[row]) + 1)

    def take(self, rows: Indices | slice) -> Table:
        kept = self.rows[rows] if isinstance(rows, slice) else self._row_array[rows]
        return replace(self, store=self.store.take(rows), rows=kept)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            if self.is_hurried:
                raise NeedsReading
            self._columns[name] = Column(name, self.store.cells(name), self.origin, self.rows)
        return self._columns[name]

    def with_missing(self, marks: list[str] | None) -> Table:
        """With a model's stored `missing` marks added to those of the request."""
        options = self.origin.options
        if marks is None or (options.missing is not None and {*marks} <= {*options.missing}):
            return self
        options = options.model_copy(update={"missing": (*marks, *(options.missing or ()))})
        return replace(self, origin=replace(self.origin, options=options))

    def numbers(self, name: str) -> Floats:
        """(n,), NaN where empty."""
        return NumberReader.infer(self.column(name)).read(self.column(name))

    def number_block(
        self, names: list[str], readers: Mapping[str, NumberReader], spare: int = 0
    ) -> tuple[Floats, bool]:
        """Number columns as (n, k), NaN where empty, and whether any cell is empty.

        `readers` has those of the columns that need one. `spare` more columns of zeros leave room
        for other features. A block with no empty cell and no spare may be the table's own memory.
        """

        def read(name: str) -> Floats:
            return readers.get(name, PLAIN).read(self.column(name))

        if not names or not self.store.numeric_names.issuperset(names):
            read_plain_together([self.column(name) for name in names])
            block = side_by_side(map(read, names), (self.n_rows, len(names) + spare))
            return block, bool(np.isnan(block.max(initial=0)))
        block = self.store.block(names, spare)
        is_shared = isinstance(self.store, MatrixStore)
        if readers or self.origin.marks.numbers:
            block, is_shared = block.copy() if is_shared else block, False
            for position, name in enumerate(names):
                if name in readers or self.origin.marks.numbers:
                    block[:, position] = read(name)
        # One fast pass shows that no value is missing, infinite or too large to be exact.
        flat = block.ravel(order="K")
        with np.errstate(over="ignore", invalid="ignore"):
            if flat @ flat < EXACT_INTEGERS**2:
                return block, False
        if max(np.fmax.reduce(flat), -np.fmin.reduce(flat)) >= EXACT_INTEGERS:
            for position in np.flatnonzero((np.abs(block) >= EXACT_INTEGERS).any(axis=0)).tolist():
                read(names[position])  # refuses a cell that is at fault
        has_empty = bool(np.isnan(block.max(initial=0)))
        return (block.copy() if has_empty and is_shared else block), has_empty

    def ordinals(self, name: str, settled: Reader | None = None) -> Floats:
        """A number or date column as floats that sort as it does, by its `settled` reader."""
        column = self.column(name)
        reader = settled or self.order_reader(name)
        if isinstance(reader, DateReader):
            values = reader.read(column).instants
        else:
            values = reader.read(column)
        if np.isnan(values).any():
            raise column.error_at(
                np.isnan(values),
                "gives its row no place in `order_by`. Fill it in or drop the row.",
            )
        return values

    def order_reader(self, name: str) -> Reader:
        """For `ordinals` of the other partitions, when the column is no feature."""
        column = self.column(name)
        kind = "number" if plain_numbers(column) is not None else kind_of(column)
        if kind not in ("number", "date") and not has_leading_zeros(column):
            raise Invalid(
                f"`order_by` names {quote(name)}, which holds neither numbers nor dates. Name "
                "another column, or give the pattern of its dates as `date_format`."
            )
        return DateReader.infer(column) if kind == "date" else NumberReader.infer(column)

    def group_keys(self, name: str) -> NDArray[np.uint64]:
        """A key for each row that depends on its value alone, so partitions agree on it."""
        values, codes = self.column(name).distinct
        digests = (blake2b(key_of(value).encode(), digest_size=8).digest() for value in values)
        keys: NDArray[np.uint64] = np.frombuffer(b"".join(digests), dtype="<u8")[codes]
        return keys

    @cached_property
    def _row_array(self) -> Indices:
        rows = self.rows
        return np.arange(rows.start, rows.stop, rows.step) if isinstance(rows, range) else rows


@dataclass
class Dataset:
    """Rows, with the targets and weights that came beside them rather than among their columns."""

    X: Table
    y: Table | None = None
    weights: Floats | None = None

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Meanwhile, a column that needs reading raises `NeedsReading`."""
        tables = [self.X] if self.y is None else [self.X, self.y]
        for table in tables:
            table.is_hurried = True
        try:
            yield
        finally:
            for table in tables:
                table.is_hurried = False

    def weights_from(self, column: str | None) -> Floats | None:
        """Those in `column`, or else those that came beside the rows."""
        w = self.X.numbers(self.X.require(column, "sample_weight")) if column else self.weights
        if w is not None and (bad := np.flatnonzero(~(np.isfinite(w) & (w >= 0)))).size:
            raise Invalid(
                f"`sample_weight` is empty or negative in {self.X.place(int(bad[0]))}. "
                "Every row needs a weight of 0 or more."
            )
        return w
