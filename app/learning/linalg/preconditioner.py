"""An approximate inverse of K + noise for many rows: low rank, plus what near rows share.

Sampled columns give K ≈ L·Lᵀ, which holds the broad shape. What is left, E, is local, so
each group of similar rows is regressed on its nearest earlier rows (Vecchia), giving a sparse
G with E⁻¹ ≈ GᵀG. With B = G·L, Woodbury's identity gives Gᵀ(I − B(I + BᵀB)⁻¹Bᵀ)G.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, cholesky, solve_triangular

from app.learning.arrays import Array, require_finite
from app.learning.functions.kernel import kernel_matrix
from app.learning.kernels.base import Kernel
from app.learning.linalg.cholesky import shifted_until_definite
from app.system.sweep import slices, sweep

GROUP_SHARE, LARGEST_GROUP_SHARE = 0.2, 0.4  # of the number of neighbours


@dataclass(frozen=True)
class _Group:
    rows: slice
    used: Array  # the rows that it leans on, then its own
    whitener: Array  # its rows of G, in those columns


class LowRankVecchia:
    def __init__(
        self,
        kernel: Kernel,
        left: Array,
        right: Array,
        noise: Array,
        landmarks: Array,
        neighbours: int,
    ) -> None:
        """`noise` is each row's addition to the diagonal; `landmarks` are the sampled rows."""
        self.kernel, n = kernel, len(left)
        self.neighbours = neighbours
        n_groups = int(n / (GROUP_SHARE * self.neighbours)) + 1
        leaders = np.asfortranarray(right[landmarks[:n_groups]])
        leader = kernel_matrix(kernel, left, leaders).argmax(axis=1)
        self.order = np.argsort(leader, kind="stable")
        self.left, self.right = left[self.order], np.asfortranarray(right[self.order])
        self.noise = noise[self.order]
        self.B = self._low_rank(left[landmarks], np.asfortranarray(right[landmarks]))
        largest = int(LARGEST_GROUP_SHARE * self.neighbours)
        self.groups = self._whiten(_groups(np.bincount(leader), largest))
        inner = self.B.T @ self.B
        inner[np.diag_indices(len(inner))] += 1 + 1e-15 * np.trace(inner)
        self.inner = cho_factor(inner.T, overwrite_a=True)

    def solve(self, R: Array) -> Array:
        R, white = R[self.order], np.empty_like(R)

        def whiten(group: _Group) -> Array:
            white[group.rows] = group.whitener @ R[group.used]
            broad: Array = white[group.rows].T @ self.B[group.rows]
            return broad

        def colour(group: _Group) -> list[tuple[Array, Array]]:
            rest = white[group.rows] - self.B[group.rows] @ broad
            return [(self.order[group.used], group.whitener.T @ rest)]

        broad = cho_solve(self.inner, sweep(whiten, self.groups).T, check_finite=False)
        rows, parts = map(np.concatenate, zip(*sweep(colour, self.groups), strict=True))
        return np.column_stack([np.bincount(rows, part) for part in parts.T])

    def _low_rank(self, left: Array, right: Array) -> Array:
        corner = require_finite(kernel_matrix(self.kernel, left, right))
        jitter = 1e-10 * float(np.trace(corner)) + 1e-300
        upper = shifted_until_definite(lambda s: cholesky(corner + s * np.eye(len(corner))), jitter)
        columns = kernel_matrix(self.kernel, self.left, right)
        L: Array = blas.dtrsm(1, upper, columns.T, trans_a=1, overwrite_b=1).T
        return L

    def _whiten(self, spans: list[slice]) -> list[_Group]:
        """Builds G and turns L into G·L in place: last groups first, as each reads earlier rows."""
        groups = []
        for batch in slices(len(spans), 32)[::-1]:
            for group, rows in sweep(lambda span: [self._regress(span)], spans[batch]):
                self.B[group.rows] = rows
                groups.append(group)
        return groups

    def _regress(self, group: slice) -> tuple[_Group, Array]:
        """The group's rows of G, and of G·L."""
        pair, earlier = self.kernel.pair, np.arange(group.start)
        if len(earlier) > self.neighbours:
            parts = slices(len(earlier), 1024)
            likeness = np.concatenate(
                [pair(self.left[group], self.right[p]).max(axis=0) for p in parts]
            )
            earlier = earlier[np.argpartition(-likeness, self.neighbours)[: self.neighbours]]
        used = np.append(earlier, np.arange(group.start, group.stop))
        L, K = self.B[used], require_finite(pair(self.left[used], self.right[used]))
        # Float32 is twice as fast, and good enough wherever its rounding is below the noise.
        coarse = L.astype(np.float32) if 1e-20 < 1e-4 * K.max() < self.noise.min() < 1e20 else L
        E = K - coarse @ coarse.T

        def factorise(shift: float) -> Array:
            factor: Array = np.linalg.cholesky(E + np.diag(self.noise[used] + shift))
            return factor

        lower = shifted_until_definite(factorise, 1e-11 * K.max() + 1e-100)
        own = np.eye(len(used), group.stop - group.start, -len(earlier))
        whitener = solve_triangular(lower, own, lower=True, trans="T", check_finite=False).T
        return _Group(group, used, whitener), whitener @ L


def _groups(sizes: Array, largest: int) -> list[slice]:
    starts = (np.cumsum(sizes) - sizes).tolist()
    return [
        slice(start + part.start, start + part.stop)
        for start, size in zip(starts, sizes.tolist(), strict=True)
        if size
        for part in slices(size, largest)
    ]
