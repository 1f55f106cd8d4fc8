"""A fingerprint of rows as they were read, whatever their format, order or partitioning.

SHA-256 over every cell would take a good part of a large ridge fit. So each row gets a 64-bit
multilinear hash, the rows' hashes are mixed and summed, and SHA-256 is taken of the sums. That
tells data sets apart, but would not stop someone from making two alike on purpose.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self
from zlib import crc32

import numpy as np

from app.learning.arrays import Array
from app.learning.data.split_keys import mix
from app.learning.links.classification import class_of
from app.system.sweep import BLOCK_VALUES, block_rows, each, slices, sweep
from app.tables.column import Column
from app.tables.encoding.columns.date import DateEncoder
from app.tables.encoding.columns.number import NumberEncoder
from app.tables.encoding.encoder import Encoder, Schema
from app.tables.encoding.schema import locate
from app.tables.encoding.targets import Targets
from app.tables.parsing.cells import TRUTH, Cell, key_of, level_key
from app.tables.parsing.date_reader import DateReader
from app.tables.parsing.number_reader import PLAIN, NumberReader
from app.tables.stores import MatrixStore
from app.tables.table import Reader, Table

_SLAB_ROWS = 2**15
_EMPTY = np.uint64(2**64 - 1)  # the bits of no number


@dataclass(frozen=True)
class Fingerprint:
    """Those of two parts merge with `+`."""

    sums: Array  # uint64: the count of rows, the sum of their mixed hashes, and that of the squares

    @classmethod
    def of(cls, schema: Schema, table: Table, targets: Targets, Y: Array, w: Array) -> Self:
        """Of the rows' features, targets and weights."""
        hashes = _features(schema, table)
        labels = _target_values(targets, Y)
        keys = mix(np.arange(labels.shape[1] + 1), 2)
        hashes += _hashed(labels, keys[1:])
        if (w != 1).any():
            hashes += _hashed(np.where(w == 1, np.nan, w)[:, None], keys[:1])

        def sums(rows: slice) -> Array:
            mixed = mix(hashes[rows], 0)
            return np.array([len(mixed), mixed.sum(), mixed @ mixed], np.uint64)

        return cls(sweep(sums, slices(len(w), BLOCK_VALUES)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.sums + other.sums)

    @property
    def n_rows(self) -> int:
        return int(self.sums[0])

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.sums.astype("<u8").tobytes()).hexdigest()


def schema_of(encoder: Encoder) -> Schema:
    """As it stood before training had seen the rows, and found values that stand for others."""
    readers: dict[str, Reader] = {}
    for part in encoder.parts:
        if isinstance(part, NumberEncoder):
            readers |= {name: replace(its, substitutes={}) for name, its in part.readers.items()}
        elif isinstance(part, DateEncoder):
            readers[part.column] = part.reader
    return Schema(encoder.kinds, readers, encoder.matrix_width, encoder.missing, [])


def _features(schema: Schema, table: Table) -> Array:
    table = table.with_missing(schema.missing)
    found = locate(table, list(schema.kinds), schema.matrix_width).found
    numbers = [name for name, kind in schema.kinds.items() if kind == "number"]
    hashes = _numbers(table, {name: found[name] for name in numbers}, schema.readers)
    for name, kind in schema.kinds.items():
        if kind != "number":
            column, reader = table.column(found[name]), schema.readers.get(name)
            if isinstance(reader, DateReader):
                values = reader.read(column).instants
            else:
                values = _by_cell(column, _truth if kind == "boolean" else _text_value)
            hashes += _hashed(values[:, None], _keys([name]))
    return hashes


def _numbers(table: Table, found: dict[str, str], readers: Mapping[str, Reader]) -> Array:
    """Cells that are numbers already are taken a slab at a time, so that no full copy is made."""
    numeric = set() if table.origin.marks.numbers else table.store.numeric_names
    plain = {name: its for name, its in found.items() if its in numeric and name not in readers}
    hashes, names, keys = np.zeros(table.n_rows, np.uint64), list(plain.values()), _keys(plain)

    def add_slab(rows: slice) -> None:
        store = table.store if rows == slice(0, table.n_rows) else table.store.take(rows)
        # Columns that are held apart are put side by side a few at a time, within the cache.
        width = len(names) if isinstance(store, MatrixStore) else block_rows(len(hashes[rows]), 1)
        for some in slices(len(names), width):
            hashes[rows] += _hashed(store.block(names[some]), keys[some])

    if names:
        each(add_slab, slices(table.n_rows, _SLAB_ROWS))
    for name in found.keys() - plain.keys():
        reader = readers.get(name, PLAIN)
        assert isinstance(reader, NumberReader)
        hashes += _hashed(reader.read(table.column(found[name]))[:, None], _keys([name]))
    return hashes


def _hashed(values: Array, keys: Array) -> Array:
    """Σ keyⱼ·bits(valueⱼ) by row. An empty cell adds nothing, like a column that is not there."""
    hashes, keys = np.empty(len(values), np.uint64), keys | np.uint64(1)
    for rows in slices(len(values), block_rows(len(keys), 1)):
        # Bytes are reversed, since a product carries low bits up and no high ones down, and most
        # numbers differ in their high bits. Adding 0 turns −0 into 0.
        block = values[rows]
        bits = np.add(block, 0.0, out=np.empty_like(block, ">f8")).view("<u8")
        if np.isnan(block.max(initial=0)):
            bits[np.isnan(block)] = _EMPTY
        hashes[rows] = np.einsum("ij,j->i", bits, keys)
    hashes -= (keys * _EMPTY).sum()
    return hashes


def _keys(names: Iterable[str]) -> Array:
    return mix(np.array([crc32(name.encode(errors="replace")) for name in names], np.uint64), 1)


def _target_values(targets: Targets, Y: Array) -> Array:
    """The labels themselves: their codes depend on which classes a part holds."""
    if targets.classes is None:
        return Y
    values = [_text_value(each) if isinstance(each, str) else each for each in targets.classes]
    labels: Array = np.array(values or [0], float).take(class_of(Y), mode="clip")
    return labels[:, None]


def _by_cell(column: Column, value_of: Callable[[Cell], float]) -> Array:
    (cells, codes), is_empty = column.distinct, column.origin.marks.is_empty
    values: Array = np.array([np.nan if is_empty(c) else value_of(c) for c in cells], float)[codes]
    return values


def _truth(cell: Cell) -> float:
    return TRUTH.get(key_of(cell), np.nan)


def _text_value(cell: Cell) -> float:
    digest = hashlib.blake2b(level_key(cell).encode(errors="replace"), digest_size=8).digest()
    return float(int.from_bytes(digest))
