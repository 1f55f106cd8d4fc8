"""Overlapping neighbourhoods of z: the cells of a tree of planes, each with a margin around it.

A row's gap to a cell is the root of the summed squares of how far it lies on the wrong side of
each plane above that cell. A leaf holds the rows whose gap is below its margin, and has the
weight (1 − gap/margin)² in their predictions: 1 in its cell, falling smoothly to 0.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.learning.arrays import Array

OVERLAP = 2.0  # how many leaves hold a row, on average, however deep the tree
SAMPLE_PER_CELL = 100  # rows: a leaf's size is then within about a tenth of its aim
TIE = 1e-9  # of a spread: distances closer than this are equal


def sample_size(n_rows: int, leaf_rows: int) -> int:
    """How many rows of z `LeafTree.of` wants."""
    return min(n_rows, max(50_000, SAMPLE_PER_CELL * _cell_count(n_rows, leaf_rows)))


@dataclass(frozen=True)
class LeafTree:
    """Nodes are numbered planes first, the root at 0; leaf i is node len(offsets) + i."""

    normals: Array  # (planes, m)
    offsets: Array  # (planes,)
    children: Array  # (planes, 2): the nodes where z·normal − offset is negative, and positive
    margins: Array  # by node: a leaf's own, and for a plane the widest below it

    @classmethod
    def of(cls, sample: Array, n_rows: int, leaf_rows: int) -> LeafTree:
        """For `n_rows` rows, of which `sample` holds a random few, or all."""
        cells = _cell_count(n_rows, leaf_rows)
        leaf_size = round(OVERLAP * len(sample) / cells)
        planes: list[tuple[Array, float, list[int]]] = []
        margins: list[float] = []

        def grow(rows: Array, gaps: Array, count: int, reach: float) -> int:
            """A plane's number, or ~leaf, from the squared gaps of all the rows within `reach`."""
            plane = _plane(sample[rows[gaps == 0]], (count // 2) / count) if count > 1 else None
            if plane is None:
                margins.append(min(_margin(np.sqrt(gaps), leaf_size), reach))
                return ~(len(margins) - 1)
            number, children = len(planes), list[int]()
            planes.append((*plane, children))
            along = sample[rows] @ plane[0] - plane[1]
            below = int(np.clip(round(count * np.mean(along[gaps == 0] < 0)), 1, count - 1))
            for sign, share in ((1, below), (-1, count - below)):
                wider = gaps + np.maximum(sign * along, 0) ** 2
                # The leaves below need no more rows than this, and must not reach the others.
                most = np.count_nonzero(wider == 0) + (share + 2) * leaf_size
                last = np.sort(wider)[:most][-1]
                near = wider <= last
                edge = (last**0.5 + wider[~near].min(initial=np.inf) ** 0.5) / 2
                children.append(grow(rows[near], wider[near], share, min(edge, reach)))
            return number

        grow(np.arange(len(sample)), np.zeros(len(sample)), cells, np.inf)
        children = np.array([plane[2] for plane in planes], np.intp).reshape(-1, 2)
        children = np.where(children < 0, len(planes) + ~children, children)
        widest = np.append(np.zeros(len(planes)), margins)
        for number in reversed(range(len(planes))):
            widest[number] = widest[children[number]].max()
        normals = np.reshape([plane[0] for plane in planes], (len(planes), sample.shape[1]))
        return cls(normals, np.array([plane[1] for plane in planes]), children, widest)

    def __len__(self) -> int:
        return len(self.offsets) + 1

    def route(self, Z: Array) -> list[tuple[int, Array, Array]]:
        """For each leaf that holds any of the rows: its number, those rows, and its share of each.

        A row's shares add up to 1, and depend on no other row.
        """
        found, total = [], np.zeros(len(Z))
        todo = [(0, np.arange(len(Z)), np.zeros(len(Z)))]
        while todo:
            node, rows, gaps = todo.pop()
            if node >= len(self.offsets):
                weights = (1 - np.sqrt(gaps) / self.margins[node]) ** 2
                total[rows] += weights
                found.append((node - len(self.offsets), rows, weights))
                continue
            along = Z[rows] @ self.normals[node] - self.offsets[node]
            for sign, child in zip((1, -1), self.children[node].tolist(), strict=True):
                wider = gaps + np.maximum(sign * along, 0) ** 2
                if (near := wider < self.margins[child] ** 2).any():
                    todo.append((child, rows[near], wider[near]))
        return [(leaf, rows, weights / total[rows]) for leaf, rows, weights in found]

    def route_one(self, z: Array) -> list[tuple[int, float]]:
        """`route` for one row, in Python's floats: each of its leaves, and that leaf's share."""
        offsets, children, margins = self._lists
        found, todo = [], [(0, 0.0)]
        while todo:
            node, gap = todo.pop()
            if node >= len(offsets):
                found.append((node - len(offsets), (1 - gap**0.5 / margins[node]) ** 2))
                continue
            along = float(self.normals[node].dot(z)) - offsets[node]
            for sign, child in zip((1, -1), children[node], strict=True):
                wider = gap + along * along if sign * along > 0 else gap
                if wider < margins[child] ** 2:
                    todo.append((child, wider))
        total = sum(weight for _, weight in found)
        return [(leaf, weight / total) for leaf, weight in found]

    @cached_property
    def _lists(self) -> tuple[list[float], list[list[int]], list[float]]:
        return self.offsets.tolist(), self.children.tolist(), self.margins.tolist()


def _cell_count(n_rows: int, leaf_rows: int) -> int:
    return 1 if n_rows <= leaf_rows else int(np.ceil(OVERLAP * n_rows / leaf_rows))


def _plane(Z: Array, share: float) -> tuple[Array, float] | None:
    """Across Z's main axis, between two rows, with about `share` of them below. None if alike."""
    few = Z[:: max(len(Z) // 2000, 1)] - Z.mean(axis=0)
    normal = np.linalg.eigh(few.T @ few)[1][:, -1]
    along = np.sort(Z @ normal)
    breaks = np.flatnonzero(np.diff(along) > TIE * (1 + along[-1] - along[0]))
    if not len(breaks):
        return None
    last = breaks[np.abs(breaks + 1 - share * len(Z)).argmin()]
    return normal, float(along[last] + along[last + 1]) / 2


def _margin(gaps: Array, size: int) -> float:
    """Between two rows' gaps, with at most `size` rows within it, if the cell itself has fewer."""
    gaps = np.sort(gaps)
    breaks = np.flatnonzero(np.diff(gaps) > TIE * gaps[-1])
    if not len(breaks):
        return 1.0
    last = breaks[max(int(np.searchsorted(breaks, size)) - 1, 0)]
    return float(gaps[last] + gaps[last + 1]) / 2
