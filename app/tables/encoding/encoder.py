"""The stored recipe that turns a table into features, the same in training and ever after."""

import struct
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

import numpy as np

from app.errors import Notice
from app.tables.encoding.base import Batch, Cells, ColumnEncoder, Flags, Output
from app.tables.encoding.columns import Kind
from app.tables.encoding.columns.number import NumberEncoder
from app.tables.encoding.encoded import Encoded
from app.tables.encoding.findings import Findings
from app.tables.encoding.schema import Schema, infer_schema, locate
from app.tables.encoding.sparse import VALUE_BYTES, Indicators, SparseFeatures, write_indicators
from app.tables.encoding.survey import EncoderStatistics, survey
from app.tables.parsing.cells import Floats, quote_list
from app.tables.parsing.missing import marks_of
from app.tables.table import Table

__all__ = ["Encoded", "Encoder", "EncoderStatistics", "Schema", "infer_schema", "survey"]

# Up to these, plain Python beats arrays for each column, and dense indicators beat sparse ones.
_FEW_ROWS, _FEW_VALUES = 20, 30_000


@dataclass(eq=False)
class Encoder:
    """The dense features of each part in turn, and then their sparse ones."""

    kinds: dict[str, Kind]  # in input order
    parts: list[ColumnEncoder]
    matrix_width: int | None = None  # of the training rows, if they came as lists
    missing: list[str] | None = None
    notices: list[Notice] = field(default_factory=list)
    dense_order: list[int] | None = None  # where the dense features are not in that turn

    def __post_init__(self) -> None:
        self.columns: list[tuple[str, Any]] = list(self.kinds.items())
        self._positions = {name: position for position, name in enumerate(self.kinds)}
        names = [part.feature_names() for part in self.parts]
        dense = [label for each in names for label in each.dense]
        self.scalable = np.zeros(len(dense), dtype=bool)
        for start, each in zip(accumulate((len(n.dense) for n in names), initial=0), names):  # noqa: B905
            self.scalable[start : start + each.n_scalable] = True
        if self.dense_order:
            dense = [dense[position] for position in self.dense_order]
            self.scalable = self.scalable[self.dense_order]
        labels = dense + [label for each in names for label in each.sparse]
        self.n_dense, self.n_features = len(dense), len(labels)
        self.feature_names = [name + label for name, label in labels]
        self.feature_columns = np.array([self._positions[n] for n, _ in labels], dtype=np.intp)

        starts = accumulate((len(each.sparse) for each in names), initial=self.n_dense)
        self._steps = [(part.encode_row, next(starts)) for part in self.parts]
        self._pack = partial(struct.pack_into, f"{self.n_dense}d")
        self._marked = frozenset(marks_of(tuple(self.missing or ())).numbers)
        self._few_rows = min(_FEW_ROWS, _FEW_VALUES // max(len(labels), 1))
        self._dense_rows = _FEW_VALUES // max(len(labels), 1) if not self.dense_order else 0
        self._numbers = [name for name, kind in self.columns if kind == "number"]
        only = self.parts[0] if len(self.parts) == 1 and not self._marked else None
        self._matrix = only if isinstance(only, NumberEncoder) and only.is_plain else None

    @classmethod
    def from_survey(cls, seen: EncoderStatistics) -> Encoder:
        schema, findings = seen.schema, Findings()
        parts = [part for each in seen.statistics if (part := each.encoder(findings))]
        kept = {name for part in parts for name in part.columns}
        if empty := [name for name in schema.kinds if name not in kept]:
            findings.notices.append(
                Notice("empty_column", f"Left out as empty: {quote_list(empty)}.")
            )
        kinds = {name: kind for name, kind in schema.kinds.items() if name in kept}
        notices = schema.notices + findings.report()
        return cls(kinds, parts, schema.matrix_width, schema.missing, notices)

    @cached_property
    def _turns(self) -> dict[str, int]:
        """The order in which the columns are encoded, and so are named in notices."""
        names = (name for part in self.parts for name in part.columns)
        return {name: turn for turn, name in enumerate(names)}

    def without(self, names: Collection[str]) -> Encoder:
        """Less these text columns. The other features keep their order."""
        parts = [part for part in self.parts if not any(name in names for name in part.columns)]
        kinds = {name: kind for name, kind in self.columns if name not in names}
        has_text = "text" in kinds.values()
        notices = [each for each in self.notices if has_text or each.code != "free_text"]
        return replace(self, kinds=kinds, parts=parts, notices=notices)

    def widened(self, dense: Floats) -> Encoder:
        """For a model that has also learned rows with these features, which are usual from now."""
        values, start = dense[:, np.flatnonzero(self.scalable)], 0
        parts: list[Any] = list(self.parts)
        for turn, part in enumerate(parts):
            if profile := getattr(part, "profile", None):
                stop = start + len(part.columns)
                parts[turn], start = (
                    replace(part, profile=profile.widened(values[:, start:stop])),
                    stop,
                )
        return replace(self, parts=parts)

    def encode(self, table: Table, shortcut: bool = False, check: bool = True) -> Encoded:
        """With `shortcut`, a few rows come back with their sparse features in `dense`.

        Without `check`, values are not compared with the training range.
        """
        options = table.origin.options
        if options.missing is None:
            if self._matrix and table.is_bare:
                return self._encode_matrix(self._matrix, table, check)
            is_few = shortcut and 0 < table.n_rows <= self._few_rows and not options.date_format
            if is_few and table.named:
                try:
                    return self._encode_rows(table.store.plain_columns(self._numbers), table)
                except KeyError, TypeError, ValueError:
                    pass  # a cell needs reading, or refusing
        batch, n_rows = self.locate(table), table.n_rows
        batch.may_look_up = shortcut and batch.table.origin.options.missing is None
        is_dense = shortcut and n_rows <= self._dense_rows
        output = Output(n_rows, self.n_features if is_dense else self.n_dense, check)
        for part in self.parts:
            part.encode(batch, output)
        dense = np.zeros((n_rows, output.width)) if output.dense is None else output.dense
        sparse = None
        if is_dense and all(type(part) is Indicators for part in output.sparse):
            write_indicators(output.sparse, dense[:, self.n_dense :])
        else:
            dense = dense[:, self.dense_order or slice(self.n_dense)]
            sparse = SparseFeatures(output.sparse, n_rows) if output.sparse else None
        return self._with_findings(dense, sparse, output.findings, table)

    def encoding_bytes(self, table: Table, in_blocks: bool = False) -> int:
        """About what `encode` will take with `Encoded.sparse`, or else with `Encoded.blocks`."""
        if self._matrix and table.is_bare:
            return 0
        n_bytes = 9 * table.n_rows * self.n_dense  # with a mask of the empty cells
        if self.n_features == self.n_dense or not table.n_rows:
            return n_bytes
        batch = self.locate(table)
        batch.may_look_up = in_blocks and batch.table.origin.options.missing is None
        output = Output(table.n_rows, 0, check=False)
        n_indicators = 0
        for part in self.parts:
            if not (names := part.feature_names()).dense:
                part.encode(batch, output)
            else:
                n_indicators += bool(names.sparse)
        n_bytes += (4 + VALUE_BYTES) * table.n_rows * n_indicators
        sparse = SparseFeatures(output.sparse, table.n_rows)
        n_bytes += 4 * table.n_rows * len(sparse.parts) + sparse.working_bytes()
        return n_bytes + (0 if in_blocks else VALUE_BYTES * sparse.likely_values())

    def describe(self) -> list[dict[str, Any]]:
        """For each column, which features are its own and what is needed to compute them."""
        entries: list[dict[str, Any]] = [
            {"name": name, "type": kind, "features": []} for name, kind in self.columns
        ]
        for feature, position in enumerate(self.feature_columns.tolist()):
            entries[position]["features"].append(feature)
        for part in self.parts:
            for name, entry in part.describe().items():
                entries[self._positions[name]] |= entry
        return entries

    def locate(self, table: Table) -> Batch:
        return locate(table.with_missing(self.missing), list(self.kinds), self.matrix_width)

    def _encode_matrix(self, numbers: NumberEncoder, table: Table, check: bool) -> Encoded:
        names = table.names
        if len(names) != self.n_features:
            names = list(locate(table, numbers.columns, self.matrix_width).found.values())
        block = table.store.block(names)
        if check and (outside := numbers.outside(block)):
            return self._with_findings(block, None, Findings(outside=outside), table)
        return Encoded(block, None, [])

    def _encode_rows(self, cells: Cells, table: Table) -> Encoded:
        n_rows, width, order = table.n_rows, self.n_features, self.dense_order
        features = np.zeros((n_rows, width))
        flat, flags = features.data.cast("B").cast("d"), Flags()
        for row in range(n_rows):
            dense: list[Any] = []
            for encode_row, start in self._steps:
                if (position := encode_row(cells, row, dense, flags)) >= 0:
                    flat[row * width + start + position] = 1.0
            if self._marked and not self._marked.isdisjoint(dense):
                raise ValueError
            self._pack(flat, 8 * row * width, *([dense[i] for i in order] if order else dense))
        if not flags:
            return Encoded(features, None, [])
        findings = Findings()
        for kind, name, row in sorted(flags, key=lambda flag: self._turns[flag[1]]):
            getattr(findings, kind).setdefault(name, np.zeros(n_rows, bool))[row] = True
        return self._with_findings(features, None, findings, table)

    def _with_findings(
        self, dense: Floats, sparse: SparseFeatures | None, findings: Findings, table: Table
    ) -> Encoded:
        if not findings:
            return Encoded(dense, sparse, [])
        unknown = {self._positions[name]: rows for name, rows in findings.unknown().items()}
        return Encoded(dense, sparse, findings.report(table.rows), findings.unusual(), unknown)
