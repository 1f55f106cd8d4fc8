"""An approximate inverse of K + noise for many rows: low rank, plus what near rows share.

Sampled columns give K ≈ L·Lᵀ, which holds the broad shape. What is left, E, is local, so
each group of similar rows is regressed on its nearest earlier rows (Vecchia), giving a sparse
G with E⁻¹ ≈ GᵀG. With B = G·L, Woodbury's identity gives Gᵀ(I − B(I + BᵀB)⁻¹Bᵀ)G.
"""

import numpy as np
from scipy.linalg import blas, cho_factor, cho_solve, cholesky
from scipy.sparse import csr_array

from app.learning.arrays import Array, require_finite
from app.learning.functions import KernelSpace
from app.learning.solvers.cholesky import inverse_cholesky, shifted_until_definite
from app.learning.sweep import each, slices, sweep

TYPICAL_GROUP, LARGEST_GROUP, NEIGHBOURS = 48, 128, 256
BYTES_PER_ROW = 24 * (LARGEST_GROUP + NEIGHBOURS)


class LowRankVecchia:
    def __init__(
        self, space: KernelSpace, left: Array, right: Array, noise: Array, landmarks: Array
    ) -> None:
        """`noise` is each row's addition to the diagonal; `landmarks` are the sampled rows."""
        self.space, n = space, len(left)
        leaders = np.asfortranarray(right[landmarks[: n // TYPICAL_GROUP + 1]])
        leader = space.matrix(left, leaders).argmax(axis=1)
        self.order = np.argsort(leader, kind="stable")
        self.left, self.right = left[self.order], np.asfortranarray(right[self.order])
        self.noise = noise[self.order]
        self.B = self._low_rank(left[landmarks], np.asfortranarray(right[landmarks]))
        self.G = self._whiten(_groups(np.bincount(leader)))
        inner = self.B.T @ self.B
        inner[np.diag_indices(len(inner))] += 1 + 1e-15 * np.trace(inner)
        self.inner = cho_factor(inner.T, overwrite_a=True)

    def solve(self, R: Array) -> Array:
        white, blocks = self.G @ R[self.order], slices(len(R), 512)
        broad = sweep(lambda rows: white[rows].T @ self.B[rows], blocks).T
        broad = cho_solve(self.inner, broad, check_finite=False)
        each(lambda rows: np.subtract(white[rows], self.B[rows] @ broad, out=white[rows]), blocks)
        solution = np.empty_like(R)
        solution[self.order] = self.G.T @ white
        return solution

    def _low_rank(self, left: Array, right: Array) -> Array:
        corner = require_finite(self.space.matrix(left, right))
        jitter = 1e-10 * np.trace(corner) + 1e-300
        upper = shifted_until_definite(lambda s: cholesky(corner + s * np.eye(len(corner))), jitter)
        columns = self.space.matrix(self.left, right)
        L: Array = blas.dtrsm(1, upper, columns.T, trans_a=1, overwrite_b=1).T
        return L

    def _whiten(self, groups: list[slice]) -> csr_array:
        """Builds G and turns L into G·L in place: last groups first, as each reads earlier rows."""
        done: dict[int, tuple[Array, Array]] = {}
        for batch in slices(len(groups), 32)[::-1]:
            for group, used, whitener, rows in sweep(lambda g: [self._regress(g)], groups[batch]):
                self.B[group], done[group.start] = rows, (used, whitener)
        parts = [done[group.start] for group in groups]
        values = np.concatenate([whitener.ravel() for _, whitener in parts])
        columns = np.concatenate([np.tile(used, len(whitener)) for used, whitener in parts])
        counts = np.concatenate([np.full(len(whitener), len(used)) for used, whitener in parts])
        return csr_array((values, columns, np.append(0, np.cumsum(counts)).astype(np.int32)))

    def _regress(self, group: slice) -> tuple[slice, Array, Array, Array]:
        """The rows that the group leans on, its rows of G, and its rows of G·L."""
        pair, earlier = self.space.kernel.pair, np.arange(group.start, dtype=np.int32)
        if len(earlier) > NEIGHBOURS:
            parts = slices(len(earlier), 1024)
            likeness = np.concatenate(
                [pair(self.left[group], self.right[p]).max(axis=0) for p in parts]
            )
            earlier = earlier[np.argpartition(-likeness, NEIGHBOURS)[:NEIGHBOURS]]
        used = np.append(earlier, np.arange(group.start, group.stop, dtype=np.int32))
        L, K = self.B[used], require_finite(pair(self.left[used], self.right[used]))
        E = K - L @ L.T + np.diag(self.noise[used])
        whitener = shifted_until_definite(
            lambda shift: inverse_cholesky(E + shift * np.eye(len(E))), 1e-11 * K.max() + 1e-100
        )[len(earlier) :].copy()
        return group, used, whitener, whitener @ L


def _groups(sizes: Array) -> list[slice]:
    starts = (np.cumsum(sizes) - sizes).tolist()
    return [
        slice(start + part.start, start + part.stop)
        for start, size in zip(starts, sizes.tolist(), strict=True)
        if size
        for part in slices(size, LARGEST_GROUP)
    ]
