"""From features to z."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from app.export.features import Features
from app.export.graph import Tensor, in_blocks, op, side_by_side, waves
from app.learning.input_maps.base import InputMap
from app.learning.input_maps.bases import Expansion, Fourier, Haar, Monomials
from app.learning.input_maps.learned import LearnedMap
from app.learning.input_maps.scale import Scale


def _scale(scale: Scale, X: Features) -> Features:
    features = X.toarray().between(0, len(scale.unit), axis=1)
    return Features((features - scale.origin) / scale.unit, len(scale.unit))


def _learned(learned: LearnedMap, X: Features) -> Features:
    def warped(rows: Tensor) -> Tensor:
        dense = X.dense.take(rows)
        numbers = dense.take(learned.numbers, axis=1)
        if learned.partners is not None:
            numbers -= dense.take(learned.partners, axis=1) * learned.ratios
        ramps = op("Min", op("Relu", numbers.unsqueeze(2) - learned.starts), learned.widths)
        return (ramps * learned.slopes).sum(axis=2) @ learned.warped

    Z = X @ learned.linear
    if learned.starts.size and learned.warped.size:
        Z += in_blocks(X.dense, learned.starts.size, warped)
    return Features(Z - learned.origin, len(learned.origin))


def _expanded(terms: Callable[[Any, Tensor], Tensor], basis: Expansion, X: Features) -> Features:
    Z = (X.dense.take(basis.columns, axis=1) - basis.origin) / basis.unit
    others = np.delete(np.arange(X.n_dense), basis.columns)
    dense = side_by_side(terms(basis, Z), X.dense.take(others, axis=1))
    return Features(dense, basis.count(len(basis.columns), basis.degree) + len(others), X.sparse)


def _monomials(basis: Monomials, Z: Tensor) -> Tensor:
    """Each order is each column times the last order's terms that use no column before it."""
    orders, firsts = [Z], np.arange(len(basis.columns))
    for _ in range(1, basis.degree):
        firsts, terms = np.nonzero(np.arange(len(basis.columns))[:, None] <= firsts)
        orders.append(orders[-1].take(terms, axis=1) * Z.take(firsts, axis=1))
    return side_by_side(*orders)


def _fourier(basis: Fourier, Z: Tensor) -> Tensor:
    return waves((Z - op("Round", Z)).unsqueeze(2) * (2 * np.pi * np.arange(1, basis.degree + 1)))


def _haar(basis: Haar, Z: Tensor) -> Tensor:
    n_cells = 2.0**basis.degree
    levels = np.arange(basis.degree).repeat(2 ** np.arange(basis.degree))
    shifts = np.arange(1, n_cells) - 2**levels
    cells = op("Clip", Z * n_cells, 0.0, n_cells - 1).unsqueeze(2)
    halves = op("Floor", cells * (2 ** (levels + 1) / n_cells))
    signs = halves.equals(2 * shifts).cast() - halves.equals(2 * shifts + 1).cast()
    return op("Flatten", signs * 2 ** (levels / 2), axis=1)


INPUT_MAPS: dict[type, Callable[[Any, Features], Features]] = {
    InputMap: lambda _, X: X,
    Scale: _scale,
    LearnedMap: _learned,
    Monomials: partial(_expanded, _monomials),
    Fourier: partial(_expanded, _fourier),
    Haar: partial(_expanded, _haar),
}
