"""From z to scores."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from app.export.features import Features
from app.export.graph import Tensor, in_blocks, loop, op, side_by_side
from app.export.kernels import values_at
from app.learning.functions.kernel import KernelFunction
from app.learning.functions.leaf_tree import LeafTree
from app.learning.functions.linear import LinearFunction
from app.learning.functions.local import LocalFunction
from app.learning.kernels.base import Kernel

LEAST_BLOCK = 16  # rows: for fewer, a product's time goes into reading the centres


def _linear(function: LinearFunction, Z: Features) -> Tensor:
    shifted = replace(Z, dense=Z.dense - function.origin[: Z.n_dense])
    return shifted @ function.coefficients + function.intercept


def _kernel(function: KernelFunction, Z: Features) -> Tensor:
    constant = Z.dense.graph.constant
    centres, coefficients = constant(function.centres).cast(), constant(function.coefficients)
    sums = _kernel_sum(function.kernel, Z.toarray(), centres, coefficients, function.centres.shape)
    return sums + function.intercept


def _local(function: LocalFunction, features: Features) -> Tensor:
    """Each leaf that holds any of the rows adds its weighted scores to them, and its weights."""
    Z, constant = features.toarray(), features.dense.graph.constant
    all_rows, leaves, weights = _route(function.tree, Z)
    visited, bounds = op("Unique", leaves), constant(function.bounds)
    largest = int(np.diff(function.bounds).max()), features.n_dense

    def add_leaf(number: Tensor, totals: Tensor) -> list[Tensor]:
        leaf = visited.take(number)
        pairs, own = leaves.equals(leaf).nonzero(), (bounds.take(leaf), bounds.take(leaf + 1))
        rows, weight = all_rows.take(pairs), weights.take(pairs).unsqueeze(1)
        centres = constant(function.centres).between(*own).cast()
        coefficients = constant(function.coefficients).between(*own)
        sums = _kernel_sum(function.kernel, Z.take(rows), centres, coefficients, largest)
        added = side_by_side((sums + constant(function.intercept).take(leaf)) * weight, weight)
        return [op("ScatterND", totals, rows.unsqueeze(1), added, reduction="add")]

    shape = op("Concat", Z.size().unsqueeze(0), [function.n_outputs + 1], axis=0)
    (totals,) = loop(visited.size(), [op("Expand", 0.0, shape)], add_leaf)
    return totals.between(0, -1, axis=1) / totals.between(-1, axis=1)


def _kernel_sum(
    kernel: Kernel, Z: Tensor, centres: Tensor, coefficients: Tensor, shape: tuple[int, ...]
) -> Tensor:
    """`shape` is that of the centres, at most."""
    values = values_at(kernel, centres, shape[0] * shape[1])
    return in_blocks(Z, shape[0], lambda rows: values(Z.take(rows)) @ coefficients, LEAST_BLOCK)


def _route(tree: LeafTree, Z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The row, the leaf and the weight of each pair in which a leaf holds a row.

    All pairs go down one level at a time, so the work follows the depth and not the leaves.
    A leaf is its own first child, and its second is a node that no row is near.
    """
    n_planes, n_nodes, constant = len(tree.offsets), len(tree.margins), Z.graph.constant
    stays = np.column_stack([np.arange(n_planes, n_nodes), np.full(len(tree), n_nodes)])
    children = constant(np.vstack([tree.children, stays]))
    normals = constant(np.pad(tree.normals, ((0, len(tree)), (0, 0))))
    offsets = constant(np.pad(tree.offsets, (0, len(tree))))
    margins = constant(np.append(tree.margins, 0))

    def descend(_: Tensor, rows: Tensor, nodes: Tensor, gaps: Tensor) -> list[Tensor]:
        along = (Z.take(rows) * normals.take(nodes)).sum(axis=1) - offsets.take(nodes)
        beyond = op("Relu", along.unsqueeze(1) * [1.0, -1.0])
        wider, below = (gaps.unsqueeze(1) + beyond * beyond).ravel(), children.take(nodes).ravel()
        reach = margins.take(below)
        near = (wider < reach * reach).nonzero()
        return [rows.take(near / 2), below.take(near), wider.take(near)]

    depths = np.zeros(n_nodes, np.int64)
    for plane, pair in enumerate(tree.children):  # a plane is numbered before those below it
        depths[pair] = depths[plane] + 1
    every = op("Range", 0, Z.size(), 1)
    at_root = every * 0
    rows, nodes, gaps = loop(constant(depths.max()), [every, at_root, at_root.cast()], descend)
    roots = 1.0 - op("Sqrt", gaps) / margins.take(nodes)
    return rows, nodes - n_planes, roots * roots


FUNCTIONS: dict[type, Callable[[Any, Features], Tensor]] = {
    LinearFunction: _linear,
    KernelFunction: _kernel,
    LocalFunction: _local,
}
