"""Sums of kernels on the leaves of a tree, blended across their borders."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import Function, by_target
from app.learning.functions.kernel import TILE, KernelFunction, exported_terms
from app.learning.functions.leaf_tree import OVERLAP, LeafTree
from app.learning.input_maps.base import InputMap
from app.learning.kernels.base import Kernel
from app.system.sweep import each, slices

BLOCK_VALUES = 1 << 21  # large, so that each leaf meets many rows at once
READY_VALUES = 1 << 22  # of centres that are kept prepared for single rows


@dataclass(frozen=True)
class LocalFunction(Function):
    """f(z) = Σ shareₗ(z)·fₗ(z) over the leaves l. They lie end to end, with an intercept each."""

    kernel: Kernel
    centres: Array
    bounds: Array  # leaf l has the centres from bounds[l] up to bounds[l + 1]
    tree: LeafTree

    @classmethod
    def of(cls, tree: LeafTree, leaves: Sequence[KernelFunction]) -> Self:
        return cls(
            np.vstack([leaf.coefficients for leaf in leaves]),
            np.array([leaf.intercept for leaf in leaves]),
            leaves[0].kernel,
            np.vstack([leaf.centres for leaf in leaves]),
            np.cumsum([0, *(len(leaf.centres) for leaf in leaves)]),
            tree,
        )

    def __call__(self, Z: Features) -> Array:
        values = np.zeros((len(Z), self.n_outputs))
        if len(Z) == 1:
            left = self.kernel.left(Z.dense)
            for leaf, share in self.tree.route_one(Z.dense[0]):
                values += share * self._ready(leaf).at(left)
            return values
        for rows, shares, found in self._by_leaf(KernelFunction.__call__, Z):
            values[rows] += shares * found
        return values

    @property
    def work_per_row(self) -> int:
        return round(OVERLAP * (self.centres.size + 20 * self.coefficients.size) / len(self.tree))

    def block_rows(self, width: int) -> int:
        return max(BLOCK_VALUES // width, TILE)

    def with_nearness(self, Z: Features, unseen: bool = False) -> tuple[Array, Array]:
        values, nearest = np.zeros((len(Z), self.n_outputs)), np.zeros(len(Z))
        evaluate = partial(KernelFunction.with_nearness, unseen=unseen)
        for rows, shares, (found, near) in self._by_leaf(evaluate, Z):
            values[rows] += shares * found
            nearest[rows] = np.maximum(nearest[rows], near)
        return values, nearest

    def summary(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        return {"feature_names": names, "intercept": by_target(self.intercept.mean(axis=0))}

    def export(self, input_map: InputMap, names: list[str]) -> dict[str, Any]:
        terms = exported_terms(input_map, self.kernel, self.centres, self.coefficients)
        own = by_target(self.intercept - self.intercept.mean(axis=0))
        leaves = {"bounds": self.bounds, "intercepts": own, **asdict(self.tree)}
        return self.summary(input_map, names) | terms | {"leaves": leaves}

    def _by_leaf(
        self, evaluate: Callable[[KernelFunction, Features], Any], Z: Features
    ) -> list[tuple[Any, Any, Any]]:
        """Some rows of a leaf, its share of each, and what `evaluate` finds for them there."""
        if len(Z) == 1:
            route = self.tree.route_one(Z.dense[0])
            return [(..., share, evaluate(self._ready(leaf), Z)) for leaf, share in route]
        tasks = [
            (leaf, rows[block], shares[block, None])
            for leaf, rows, shares in self.tree.route(Z.dense)
            for block in slices(len(rows), TILE)
        ]
        found: dict[int, Any] = {}

        def run(index: int) -> None:
            leaf, rows, _ = tasks[index]
            found[index] = evaluate(self._leaf(leaf), Z[rows])

        if tasks:
            each(run, range(len(tasks)))
        return [(rows, shares, found[index]) for index, (_, rows, shares) in enumerate(tasks)]

    def _leaf(self, leaf: int) -> KernelFunction:
        own = slice(*self.bounds[leaf : leaf + 2])
        centres = self.centres[own].astype(self.coefficients.dtype)
        return KernelFunction(self.coefficients[own], self.intercept[leaf], self.kernel, centres)

    def _ready(self, leaf: int) -> KernelFunction:
        if (function := self._ready_leaves.get(leaf)) is None:
            if len(self._ready_leaves) * self.centres.size > READY_VALUES * len(self.tree):
                self._ready_leaves.clear()
            function = self._ready_leaves[leaf] = self._leaf(leaf)
        return function

    @cached_property
    def _ready_leaves(self) -> dict[int, KernelFunction]:
        return {}
