"""Which rows are scored, and which may be learned from, in each round of validation."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import KeyRange

Method = Literal["loo", "kfold", "holdout", "group_kfold", "forward"]


@dataclass(frozen=True)
class Split:
    validation: KeyRange
    train: KeyRange


@dataclass(frozen=True)
class CrossValidation:
    method: Method
    splits: list[Split]
    option: int | str | None = None  # the value of `cv` that asks for it; None if only `auto` does

    @property
    def scored(self) -> KeyRange:
        return KeyRange(self.splits[0].validation.start, self.splits[-1].validation.end)


def leave_one_out(end: float) -> CrossValidation:
    """Of rows whose keys are below `end`."""
    return CrossValidation("loo", [Split(KeyRange(0, end), KeyRange(0, end))], "loo")


def folds(method: Method, keys: Array, count: int) -> CrossValidation:
    """Each of `count` parts is scored by what was learned from all the others."""
    ranges = _ranges(keys, np.linspace(0, 1, count + 1))
    return CrossValidation(method, [Split(part, ~part) for part in ranges], count)


def forward(method: Method, keys: Array, first_share: float, count: int) -> CrossValidation:
    """After the first share of the rows, each of `count` parts is scored by all before it."""
    ranges = _ranges(keys, np.append(0, np.linspace(first_share, 1, count + 1)))
    return CrossValidation(method, [Split(part, KeyRange(0, part.start)) for part in ranges[1:]])


def _ranges(keys: Array, shares: Array) -> list[KeyRange]:
    """Cuts at about these shares of the rows, leaving no part empty. Needs a key for each part."""
    distinct, counts = np.unique(keys, return_counts=True)
    rank = np.arange(1, len(shares) - 1)
    cuts = np.searchsorted(np.cumsum(counts) - counts / 2, shares[1:-1] * len(keys))
    slack = np.clip(np.maximum.accumulate(cuts - rank), 0, len(distinct) - len(shares) + 1)
    edges = [0.0, *distinct[slack + rank].tolist(), float(np.nextafter(distinct[-1], 1))]
    return [KeyRange(start, end) for start, end in pairwise(edges)]
