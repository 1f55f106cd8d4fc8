"""A sum of kernels, each on its own coordinates of z."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.stationary import Pullback, Radial, Stationary, shares_of


@dataclass(frozen=True)
class Sum(Stationary):
    """Σₜ weightsₜ·termsₜ(x[boundsₜ:boundsₜ₊₁], z[boundsₜ:boundsₜ₊₁])

    One metric cannot serve both a broad trend in some columns and fine detail in others.
    """

    name, power = "sum", 2
    terms: list[Radial]
    weights: Array  # positive, of sum 1
    bounds: Array

    @property
    def shape(self) -> Array:
        return np.concatenate([np.log(self.weights), *(term.shape for term in self.terms)])

    def with_shape(self, shape: Array) -> Self:
        start, terms = len(self.terms), []
        for term in self.terms:
            terms.append(term.with_shape(shape[start : (start := start + len(term.shape))]))
        return replace(self, terms=terms, weights=shares_of(shape[: len(terms)]))

    def with_heaviest_term(self, shape: Array) -> Array:
        """That shape, with no weight on the other terms."""
        logits, rest = shape[: len(self.terms)], shape[len(self.terms) :]
        return np.append(np.where(np.arange(len(logits)) == logits.argmax(), 0, -np.inf), rest)

    def export(self) -> dict[str, Any]:
        terms = [term.export() for term in self.terms]
        return {"name": self.name, "terms": terms, "weights": self.weights, "bounds": self.bounds}

    def left(self, Z: Array) -> Array:
        return np.hstack([term.left(Z[:, own]) for term, _, own in self._parts()])

    def right(self, Z: Array) -> Array:
        return np.hstack([term.right(Z[:, own]) for term, _, own in self._parts()])

    def pair(self, left: Array, right: Array) -> Array:
        total = None
        for term, weight, own in self._parts(extra=Radial.EXTRA):
            K = term.pair(left[:, own], right[:, own])
            K *= weight
            total = K if total is None else np.add(total, K, out=total)
        assert total is not None
        return total

    def with_gradient(self, Z: Array) -> tuple[Array, Pullback]:
        parts = [term.with_gradient(Z[:, own]) for term, _, own in self._parts()]
        total = parts[0][0] * self._weights[0]
        for (K, _), weight in zip(parts[1:], self._weights[1:], strict=True):
            total += K * weight

        def pullback(M: Array) -> tuple[Array, Array]:
            by_weight = np.array([np.vdot(K, M) for K, _ in parts])
            by_z, by_shape = [], [self.weights * (by_weight - self.weights @ by_weight)]
            for (_, through_term), weight in zip(parts, self._weights, strict=True):
                gradients = through_term(M)
                by_z.append(weight * gradients[0])
                by_shape.append(weight * gradients[1])
            return np.hstack(by_z), np.concatenate(by_shape)

        return total, pullback

    @cached_property
    def _weights(self) -> list[float]:
        return [float(weight) for weight in self.weights]

    def _parts(self, extra: int = 0) -> Iterator[tuple[Radial, float, slice]]:
        """Each term with its weight and its columns, of which it has `extra` more than z's."""
        bounds = [bound + extra * t for t, bound in enumerate(self.bounds.tolist())]
        return zip(self.terms, self._weights, starmap(slice, pairwise(bounds)), strict=True)
