"""Which rows are scored, and which may be learned from, in each round of validation."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Span

Method = Literal["loo", "kfold", "holdout", "group_kfold", "forward"]

EVERYTHING = Span(0, 1)


@dataclass(frozen=True)
class Split:
    scored: Span
    known: Span  # tuning may see these rows. So may the fit, which under `loo` sees all but one


@dataclass(frozen=True)
class Scheme:
    method: Method
    splits: list[Split]

    @property
    def scored(self) -> Span:
        return Span(self.splits[0].scored.start, self.splits[-1].scored.end)


def leave_one_out() -> Scheme:
    return Scheme("loo", [Split(EVERYTHING, EVERYTHING)])


def folds(method: Method, lots: Array, count: int) -> Scheme:
    """Each of `count` parts is scored by what was learned from all the others."""
    spans = _spans(lots, np.linspace(0, 1, count + 1))
    return Scheme(method, [Split(span, ~span) for span in spans])


def forward(method: Method, lots: Array, first_share: float, count: int) -> Scheme:
    """After the first share of the rows, each of `count` parts is scored by all before it."""
    spans = _spans(lots, np.append(0, np.linspace(first_share, 1, count + 1)))
    return Scheme(method, [Split(span, Span(0, span.start)) for span in spans[1:]])


def _spans(lots: Array, shares: Array) -> list[Span]:
    """Cuts at about these shares of the rows, leaving no part empty. Needs a lot for each part."""
    distinct, counts = np.unique(lots, return_counts=True)
    rank = np.arange(1, len(shares) - 1)
    cuts = np.searchsorted(np.cumsum(counts) - counts / 2, shares[1:-1] * len(lots))
    slack = np.clip(np.maximum.accumulate(cuts - rank), 0, len(distinct) - len(shares) + 1)
    edges = [0.0, *distinct[slack + rank].tolist(), float(np.nextafter(distinct[-1], 1))]
    return [Span(start, end) for start, end in pairwise(edges)]
