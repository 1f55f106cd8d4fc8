"""Explicit bases for ridge: expansions of the number columns."""

import math
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.input_maps.base import InputMap


@dataclass(frozen=True)
class Expansion(InputMap, ABC):
    """Terms of z = (x − origin)/unit over the chosen columns, then the other features as is."""

    columns: Array
    origin: Array
    unit: Array
    degree: int

    @staticmethod
    @abstractmethod
    def count(n_columns: int, degree: int) -> int:
        """How many terms there are, without building them."""

    @abstractmethod
    def terms(self, Z: Array) -> Array:
        """(count, n) from Z of shape (n_columns, n): each term is one contiguous row."""

    @abstractmethod
    def term_names(self, names: list[str]) -> list[str]: ...

    def __call__(self, X: Features) -> Features:
        Z = (X.dense[:, self.columns] - self.origin) / self.unit
        terms = self.terms(np.ascontiguousarray(Z.T))
        if X.dense.shape[1] > len(self.columns):
            terms = np.vstack([terms, np.delete(X.dense, self.columns, axis=1).T])
        return Features(terms.T, X.sparse)

    def dense_width(self, X: Features) -> int:
        n_columns = len(self.columns)
        return int(X.dense.shape[1]) - n_columns + self.count(n_columns, self.degree)

    def feature_names(self, inputs: list[str]) -> list[str]:
        chosen = self.columns.tolist()
        others = [inputs[index] for index in np.delete(np.arange(len(inputs)), chosen)]
        return self.term_names([inputs[index] for index in chosen]) + others


@dataclass(frozen=True)
class Monomials(Expansion):
    """Every product of up to `degree` columns, in scikit-learn's order."""

    name = "polynomial"

    @staticmethod
    def count(n_columns: int, degree: int) -> int:
        return math.comb(n_columns + degree, degree) - 1

    @cached_property
    def _products(self) -> list[tuple[int, ...]]:
        columns = range(len(self.columns))
        orders = range(1, self.degree + 1)
        return [term for k in orders for term in combinations_with_replacement(columns, k)]

    def terms(self, Z: Array) -> Array:
        d = len(Z)
        terms = np.empty((self.count(d, self.degree), Z.shape[1]))
        terms[:d], end = Z, d
        for order in range(1, self.degree):
            order_end = end
            for j in range(d):
                # The last order's terms that use no column before j stand at its end.
                size = math.comb(d - j + order - 1, order)
                np.multiply(terms[order_end - size : order_end], Z[j], out=terms[end : end + size])
                end += size
        return terms

    def term_names(self, names: list[str]) -> list[str]:
        return [
            "*".join(names[j] + (f"^{k}" if k > 1 else "") for j, k in Counter(term).items())
            for term in self._products
        ]

    def export(self) -> dict[str, Any]:
        return {"columns": self.columns, "degree": self.degree}

    def exported_coefficients(self, coefficients: Array, intercept: Array) -> tuple[Array, Array]:
        """Multiplies out each power of (x − origin)/unit, one column at a time."""
        polynomial = {(): intercept, **dict(zip(self._products, coefficients, strict=False))}
        terms_with = defaultdict(list)
        for term in self._products:
            for j in set(term):
                terms_with[j].append(term)
        for j in np.flatnonzero((self.origin != 0) | (self.unit != 1)).tolist():
            # Lower orders come first, so a term is expanded before any other adds to it.
            for term in terms_with[j]:
                k, at = term.count(j), term.index(j)
                value = polynomial[term] = polynomial[term] / self.unit[j] ** k
                for dropped in range(1, k + 1):
                    lower = term[:at] + term[at + dropped :]
                    factor = math.comb(k, dropped) * (-self.origin[j]) ** dropped
                    polynomial[lower] = polynomial[lower] + factor * value
        terms = [polynomial[term] for term in self._products]
        return np.vstack([*terms, coefficients[len(terms) :]]), polynomial[()]


@dataclass(frozen=True)
class Fourier(Expansion):
    """sin(2πkz) and cos(2πkz) for k = 1..degree, where the unit of z is the period."""

    name = "fourier"

    @staticmethod
    def count(n_columns: int, degree: int) -> int:
        return 2 * n_columns * degree

    def terms(self, Z: Array) -> Array:
        waves = np.empty((len(Z), self.degree, 2, Z.shape[1]))
        # One tangent gives the first harmonic, and Chebyshev's recurrence the others.
        tangent = np.tan(np.pi * (Z - np.rint(Z)))
        doubled = 2 / (1 + tangent * tangent)
        waves[:, 0, 0], waves[:, 0, 1] = tangent * doubled, doubled - 1
        twice_cosine = 2 * waves[:, 0, 1:]
        before: Array = np.array([[0.0], [1.0]])
        for k in range(1, self.degree):
            np.multiply(twice_cosine, waves[:, k - 1], out=waves[:, k])
            waves[:, k] -= before
            before = waves[:, k - 1]
        return waves.reshape(-1, Z.shape[1])

    def term_names(self, names: list[str]) -> list[str]:
        harmonics = range(1, self.degree + 1)
        return [f"{f}{k}({name})" for name in names for k in harmonics for f in ("sin", "cos")]


@dataclass(frozen=True)
class Haar(Expansion):
    """2^(j/2)·ψ(2ʲz − k) for levels j < degree: ψ is 1 on [0, ½) and −1 on [½, 1).

    z spans the training range; beyond it the function stays level.
    """

    name = "wavelet"

    @staticmethod
    def count(n_columns: int, degree: int) -> int:
        return int(n_columns * (2**degree - 1))

    def terms(self, Z: Array) -> Array:
        d, n = Z.shape
        cell = np.clip(Z * 2**self.degree, 0, 2**self.degree - 1).astype(np.intp)
        terms = np.zeros((d, 2**self.degree - 1, n))
        for level in range(self.degree):
            shift, half = np.divmod(cell >> (self.degree - 1 - level), 2)
            values = 2 ** (level / 2) * (1 - 2 * half)
            terms[np.arange(d)[:, None], 2**level - 1 + shift, np.arange(n)] = values
        return terms.reshape(-1, n)

    def term_names(self, names: list[str]) -> list[str]:
        levels = range(self.degree)
        return [f"haar{j}.{k}({name})" for name in names for j in levels for k in range(2**j)]


EXPANSIONS: dict[str, type[Expansion]] = {basis.name: basis for basis in (Monomials, Fourier, Haar)}
