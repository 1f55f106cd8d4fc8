"""Cholesky factorisation by column panels: half the memory, and no LAPACK call on a large square.

Panel j holds columns j·width onwards, from the diagonal down, in C order, so that its transpose
is the Fortran array that BLAS updates in place.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from app.learning.arrays import Array, require_finite
from app.system import progress
from app.system.sweep import slices


class PanelCholesky:
    """A = L·Lᵀ. Raises `LinAlgError` if A is not positive definite in the panels' precision."""

    def __init__(self, n: int, panel_of: Callable[[slice], Array], shift: float) -> None:
        """`panel_of(columns)` gives A[columns.start:, columns], less `shift` on the diagonal."""
        from scipy.linalg import get_blas_funcs, get_lapack_funcs

        self.n = n
        self.spans = slices(n, int(np.clip(n // 8, 256, 768)))
        self.panels = [panel_of(span) for span in self.spans]
        self._gemm, self._trsm = get_blas_funcs(("gemm", "trsm"), self.panels[:1])
        potrf = get_lapack_funcs("potrf", self.panels[:1])
        for j, (span, panel) in enumerate(zip(self.spans, self.panels, strict=True)):
            progress.advance()
            width = panel.shape[1]
            panel[np.diag_indices(width)] += shift
            for earlier_span, earlier in zip(self.spans[:j], self.panels, strict=False):
                below = earlier[span.start - earlier_span.start :]
                self._gemm(-1, below[:width].T, below.T, 1, panel.T, trans_a=1, overwrite_c=1)
            require_finite(panel.diagonal())
            if potrf(panel[:width].T, overwrite_a=1)[1]:
                raise np.linalg.LinAlgError("not positive definite")
            if len(panel) > width:
                self._trsm(1, panel[:width].T, panel[width:].T, trans_a=1, overwrite_b=1)

    def solve(self, B: Array) -> Array:
        """A⁻¹ B."""
        size = np.abs(B).max(axis=0) + 1e-300  # keeps B inside the range of float32
        X = self._forward((B / size).astype(self.panels[0].dtype, order="C"), 0)
        for span, panel in zip(self.spans[::-1], self.panels[::-1], strict=True):
            width = panel.shape[1]
            X[span] -= (X[span.stop :].T @ panel[width:]).T
            X[span] = self._trsm(1, panel[:width].T, X[span])
        solution: Array = X * size
        return solution

    def inverse_diagonal(self) -> Array:
        """The diagonal of A⁻¹: the squared norms of the columns of L⁻¹."""
        norms = []
        for j, (span, panel) in enumerate(zip(self.spans, self.panels, strict=True)):
            progress.advance()
            columns = self._forward(
                np.eye(self.n - span.start, panel.shape[1], dtype=panel.dtype), j
            )
            norms.append(np.einsum("ij,ij->j", columns, columns))
        return np.concatenate(norms)

    def _forward(self, X: Array, first: int) -> Array:
        """L⁻¹ X in place, where X is zero above panel `first` and holds only the rest."""
        rest = X
        for panel in self.panels[first:]:
            width = panel.shape[1]
            head, rest = rest[:width], rest[width:]
            head[:] = self._trsm(1, panel[:width].T, head, trans_a=1)
            rest -= panel[width:] @ head
        return X


def shifted_until_definite[T](
    factorise: Callable[[float], T], shift: float, rounding: float = 0
) -> T:
    """Factors A + shift·I, raising the shift for as long as rounding leaves that indefinite."""
    while True:
        with suppress(np.linalg.LinAlgError):
            return factorise(shift)
        shift = float(require_finite(np.array(max(30 * shift, rounding, 1e-300))))
