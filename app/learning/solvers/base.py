"""What every solver declares and offers: solutions of one problem, for many alphas at once."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows, Source
from app.learning.functions.base import DecisionFunction, Function
from app.learning.input_maps.base import InputMap
from app.learning.losses import Loss
from app.learning.solvers.alphas import grid_around
from app.system.sweep import block_rows

SolverName = Literal["direct", "cg", "nystrom", "local", "gd", "sgd"]

# OpenBLAS's threaded factorisations crash on square matrices of about twice this size.
MAX_FACTORISATION = 8000


@dataclass(frozen=True)
class Problem:
    """Minimise Σ wᵢ·loss(yᵢ, f(z(xᵢ))) + alpha·‖f‖², with z the input map."""

    rows: Source
    input_map: InputMap
    loss: Loss
    intercept: bool

    @property
    def n_targets(self) -> int:
        return int(self.rows.preview.Y.shape[1])

    def on(self, rows: Source) -> Self:
        return replace(self, rows=rows)


@dataclass(frozen=True)
class Shape:
    """All that a solver's memory depends on."""

    n_rows: int
    width: int  # of the mapped features
    n_targets: int
    is_sparse: bool = False


@dataclass(frozen=True)
class Settings:
    """What a user or the memory budget may set. Each solver reads its own, and has defaults."""

    tol: float | None = None
    max_iter: int | None = None
    size: int = 0  # the centres, the preconditioner's rank, or the rows of a leaf
    step_size: float | None = None
    early_stopping: bool = False
    centred: bool = False  # standardised columns are centred too, which descent needs to be quick
    seed: int = 0

    def tolerance(self, default: float) -> float:
        return default if self.tol is None else self.tol


@dataclass(frozen=True)
class Solution:
    """Output a·t + k of the function is target k at row a of the alphas."""

    function: Function
    squared_norm: Array  # ‖f‖², by output
    fitted: RowScores | None = None  # on the training rows, where they come for free
    rank: int | None = None
    iterations: int | None = None
    converged: bool = True
    trace: list[float] | None = None
    params: dict[str, Any] | None = None  # options that the solver resolved

    def outputs(self, chosen: slice) -> Solution:
        fitted = self.fitted and self.fitted.outputs(chosen)
        function, norms = self.function.outputs(chosen), self.squared_norm[chosen]
        return replace(self, function=function, squared_norm=norms, fitted=fitted)


@dataclass(frozen=True)
class RowScores:
    """Scores for each block of a sweep over known rows, of shape (rows, A·t)."""

    of_block: Callable[[Rows], Array]
    block_rows: int

    @classmethod
    def by_function(cls, problem: Problem, function: Function) -> Self:
        decide = DecisionFunction(problem.input_map, function)
        return cls(lambda block: decide(block.X), decide.block_rows(problem.rows.preview.X))

    @classmethod
    def by_lookup(cls, index: Array, scores: Array) -> Self:
        order = np.argsort(index)
        scores = scores.reshape(len(index), -1)
        size = block_rows(scores.shape[1], at_least=4096)
        return cls(partial(_looked_up, index[order], order, scores), size)

    def outputs(self, chosen: slice) -> RowScores:
        of_block = self.of_block
        return RowScores(lambda block: of_block(block)[:, chosen], self.block_rows)

    def beside(self, other: Self) -> RowScores:
        first, second = self.of_block, other.of_block
        size = min(self.block_rows, other.block_rows)
        return RowScores(lambda block: np.hstack([first(block), second(block)]), size)


class Solver[P: Problem](ABC):
    """Alphas have shape (A, t) or (A, 1)."""

    name: SolverName = "direct"
    losses: ClassVar[tuple[str, ...]] = ("squared",)
    serves_newton: ClassVar[bool] = True  # whether `Newton` may use it, for every smooth loss
    streams: ClassVar[bool] = False  # whether it asks its rows for nothing but sweeps and samples
    has_leave_one_out: ClassVar[bool] = False
    # Whether more alphas cost next to nothing, so that the grid covers all that can matter.
    has_spectrum: ClassVar[bool] = False

    def __init__(self, problem: P, settings: Settings) -> None:
        self.problem, self.settings = problem, settings

    @classmethod
    @abstractmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        """The bytes that it needs, beyond the rows themselves."""

    @property
    @abstractmethod
    def typical_alpha(self) -> float:
        """From the data's own scale."""

    def squared_norm(self, function: Any) -> Array:
        """‖f‖² by output, of any function like those that it finds. `Newton` asks for it."""
        raise NotImplementedError(f"{type(self).__name__} does not serve Newton's method")

    def stand_in_for(self, whole: Callable[[], Self]) -> None:  # noqa: B027
        """On a part of the rows: keep to what the solver of all the rows would resolve."""

    def alpha_grid(self) -> Array:
        """Rising candidates for alpha."""
        return grid_around(self.typical_alpha, ratio=5, each_side=2)

    def alphas_around(self, hint: float) -> Array:
        """The same, where the marginal likelihood has told about where alpha lies."""
        return grid_around(hint, 1.6, 12) if self.has_spectrum else grid_around(hint, 2.5, 2)

    @abstractmethod
    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        """`low_precision` asks only for as many digits as it takes to compare risks."""

    def leave_one_out(self, alphas: Array) -> RowScores:
        """Each row's scores, had it been left out."""
        raise NotImplementedError(f"{type(self).__name__} has no leave-one-out formula")

    @property
    def is_approximate(self) -> bool:
        """Whether it solves an easier problem in place of the one that it was given."""
        return False

    def eigenvalues(self) -> Array | None:
        """The nonzero squared singular values of the design, if the solver knows them."""
        return None


def _looked_up(sorted_index: Array, order: Array, scores: Array, block: Rows) -> Array:
    return scores[order[np.searchsorted(sorted_index, block.index)]]
