"""Kernel values. Each kernel prepares its centres once, and returns a function of rows of z."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from app.export.graph import Tensor, cos, in_blocks, op, side_by_side, where
from app.learning.kernels.base import LOG2_E, MAX_EXPONENT, Kernel
from app.learning.kernels.matern import Matern, MaternBlend
from app.learning.kernels.nonstationary import Chi2, Linear, Polynomial
from app.learning.kernels.stationary import Laplacian, Radial, Rbf
from app.learning.kernels.sum import Sum
from app.learning.kernels.temporal import Temporal

Values = Callable[[Tensor], Tensor]  # (n, m) to (n, centres)

FAR = MAX_EXPONENT[8] / LOG2_E  # beyond exp(−FAR), values would soon be subnormal, and slow
NEAR = 1e-7  # of ‖z‖²: a squared distance below this has lost half its digits


def values_at(kernel: Kernel, centres: Tensor, size: int) -> Values:
    """`size` is the most values that `centres` can hold."""
    return KERNELS[type(kernel)](kernel, centres, size)


def _linear(_kernel: Linear, centres: Tensor, _size: int) -> Values:
    right = centres.T
    return lambda Z: Z @ right


def _polynomial(kernel: Polynomial, centres: Tensor, _: int) -> Values:
    right = centres.T * float(kernel.gamma)

    def values(Z: Tensor) -> Tensor:
        power = base = Z @ right + float(kernel.coef0)
        for _ in range(kernel.degree - 1):
            power *= base
        return power

    return values


def _laplacian(kernel: Laplacian, centres: Tensor, size: int) -> Values:
    gamma = np.asarray(kernel.gamma, float)
    distances = _summed(lambda x, z: op("Abs", x - z), centres * gamma, size)
    return lambda Z: _decay(distances(Z * gamma))


def _chi2(kernel: Chi2, centres: Tensor, size: int) -> Values:
    distances = _summed(lambda x, z: (gap := x - z) * gap / op("Max", x + z, 1e-300), centres, size)

    def values(Z: Tensor) -> Tensor:
        is_negative = op("ReduceMin", Z, [1]) < 0.0
        return where(is_negative, np.nan, _decay(distances(Z) * float(kernel.gamma)))

    return values


def _sum(kernel: Sum, centres: Tensor, size: int) -> Values:
    spans = list(pairwise(kernel.bounds.tolist()))
    parts = [
        (values_at(term, centres.between(*span, axis=1), size), weight, span)
        for term, weight, span in zip(kernel.terms, kernel.weights.tolist(), spans, strict=True)
    ]
    return lambda Z: op("Sum", *(term(Z.between(*span, axis=1)) * w for term, w, span in parts))


def _rbf(kernel: Rbf, centres: Tensor, _: int) -> Values:
    squared = _squared_distances(kernel, centres, stretch=1.0)
    return lambda Z: _decay(squared(Z))


def _matern(kernel: Matern | MaternBlend, centres: Tensor, _: int) -> Values:
    squared = _squared_distances(kernel, centres, kernel.stretch)

    def values(Z: Tensor) -> Tensor:
        s = op("Min", op("Sqrt", squared(Z)), FAR)
        factor = s.graph.constant(kernel.polynomial[-1])
        for coefficient in kernel.polynomial[-2::-1]:
            factor = s * factor + coefficient
        return op("Exp", -s) * factor

    return values


def _temporal(kernel: Temporal, centres: Tensor, size: int) -> Values:
    """Terms are rows here, and each pair of a row of z and a centre is a column."""
    others = values_at(kernel.others, centres.between(1, axis=1), size)
    then, rates = centres.take(0, axis=1), np.column_stack([kernel.rates, kernel.sharpness])

    def values(Z: Tensor) -> Tensor:
        apart = op("Abs", Z.between(0, 1, axis=1) - then)
        lags = apart.ravel().unsqueeze(0)
        phases = [1.0 - cos(lags * (2 * np.pi / period)) for period in kernel.periods.tolist()]
        decayed = _decay(op("Gemm", rates, op("Concat", lags, *phases, axis=0)))
        sums = op("Gemm", kernel.shares, decayed * (1.0 + lags * kernel.slopes[:, None]))
        shared, own = (sums.take(row).shaped_as(apart) for row in (0, 1))
        return shared + own * others(Z.between(1, axis=1))

    return values


def _decay(exponents: Tensor) -> Tensor:
    return op("Exp", -op("Min", exponents, FAR))


def _summed(term: Callable[[Tensor, Tensor], Tensor], centres: Tensor, size: int) -> Values:
    """Σⱼ term(zⱼ, centreⱼ), for distances that no matrix product gives."""
    right = centres.T
    return lambda Z: in_blocks(Z, size, lambda rows: term(Z.take(rows).unsqueeze(2), right).sum(1))


def _squared_distances(kernel: Radial, centres: Tensor, stretch: float) -> Values:
    """stretch·r², by one product. That cancels for near pairs, which take their differences."""
    factor = np.sqrt(np.asarray(kernel.gamma, float) * stretch)
    centres = centres * factor
    lengths = _squares(centres)
    right = side_by_side(centres * -2.0, _ones(lengths), lengths).T

    def squared(Z: Tensor) -> Tensor:
        Z = Z * factor
        own = _squares(Z)
        rough = side_by_side(Z, own, _ones(own)) @ right
        near, n_centres = (rough <= own * NEAR).nonzero(), centres.size()
        gaps = Z.take(near / n_centres) - centres.take(op("Mod", near, n_centres))
        return op("ScatterElements", rough.ravel(), near, _squares(gaps).ravel()).shaped_as(rough)

    return squared


def _squares(Z: Tensor) -> Tensor:
    return op("ReduceSumSquare", Z, [1])


def _ones(like: Tensor) -> Tensor:
    return op("Expand", 1.0, op("Shape", like))


KERNELS: dict[type, Callable[[Any, Tensor, int], Values]] = {
    Linear: _linear,
    Polynomial: _polynomial,
    Laplacian: _laplacian,
    Chi2: _chi2,
    Rbf: _rbf,
    Matern: _matern,
    MaternBlend: _matern,
    Sum: _sum,
    Temporal: _temporal,
}
