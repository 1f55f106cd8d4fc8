"""What every solver offers: solutions of one problem, for many alphas at once."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeVar

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.functions import Function

Part = TypeVar("Part")
SolverName = Literal["direct", "cg", "nystrom", "gd", "sgd"]

# OpenBLAS's threaded factorisations crash on square matrices of about twice this size.
LARGEST_FACTORISATION = 8000


@dataclass(frozen=True)
class Stopping:
    """The user's limits on an iteration; each solver has defaults of its own."""

    tol: float | None = None
    max_iter: int | None = None

    def tolerance(self, default: float) -> float:
        return default if self.tol is None else self.tol


@dataclass(frozen=True)
class Solution:
    """Output a·t + k of the function is target k at row a of the alphas."""

    function: Function
    squared_norm: Array  # ‖f‖², by output
    fitted: Array | None = None  # on the training rows, where it comes for free
    rank: int | None = None
    iterations: int | None = None
    converged: bool = True
    trace: list[float] | None = None
    step_size: float | None = None


class Solver(ABC):
    """Minimises Σ wᵢ·loss(yᵢ, f(xᵢ)) + alpha·‖f‖². Alphas have shape (A, t) or (A, 1)."""

    name: SolverName = "direct"
    # Whether more alphas cost next to nothing, so that the grid covers all that can matter.
    has_spectrum: ClassVar[bool] = False

    @abstractmethod
    def alpha_grid(self) -> Array:
        """Rising candidates for alpha, from the data's own scale."""

    @abstractmethod
    def solve(self, alphas: Array, rough: bool = False) -> Solution:
        """`rough` asks only for as many digits as it takes to compare risks."""

    def leave_one_out(self, alphas: Array, score: Callable[[Rows, Array], Part]) -> Part:
        """Adds up `score(block, residuals)`, with residuals of shape (rows, A, t)."""
        raise NotImplementedError(f"{type(self).__name__} has no leave-one-out formula")

    def eigenvalues(self) -> Array | None:
        """The nonzero squared singular values of the design, if the solver knows them."""
        return None


def middle_alpha(alpha: Array) -> float:
    return float(np.sqrt(alpha.min()) * np.sqrt(alpha.max()))


def alpha_bands(alpha: Array) -> list[Array]:
    """The outputs, in groups whose alphas are near enough to share a preconditioner."""
    logs = np.log(np.maximum(alpha, 1e-300))
    band = (logs - logs.min()) // np.log(50)
    return [np.flatnonzero(band == value) for value in np.unique(band)]


def statistical_tolerance(alpha: Array, typical_diagonal: float) -> float:
    """A solver error that is small beside the noise, whose share of y is about √(α/k(x, x))."""
    return float(np.clip(0.04 * np.sqrt(middle_alpha(alpha) / typical_diagonal), 1e-6, 2e-3))


def per_output(alphas: Array, n_targets: int) -> Array:
    return np.broadcast_to(alphas, (len(alphas), n_targets)).ravel()


def spectral_grid(eigenvalues: Array) -> Array:
    """Dense across the spectrum, then sparse out to both limits: least squares, and a constant."""
    if not len(eigenvalues):
        return np.ones(1)
    low, high = eigenvalues.min() / 100, eigenvalues.max() * 10
    count = min(math.ceil(4 * math.log10(high / low)) + 1, 48)
    below, above = 10.0 ** np.array([-10, -7, -5, -4, -3, -2, -1]), 10.0 ** np.array([1, 2, 5])
    return np.concatenate([low * below, np.geomspace(low, high, count), high * above])


def grid_around(centre: float, ratio: float, each_side: int) -> Array:
    return (centre or 1.0) * ratio ** np.arange(-each_side, each_side + 1.0)
