"""What every method offers: a choice of solver, and then its candidates."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import Settings, Shape, Solver
from app.learning.solvers.newton import Newton
from app.training.data.training_data import TrainingData


@dataclass(frozen=True)
class SolverChoice:
    type: type[Solver[Any]]
    settings: Settings
    cheap_loo: bool  # whether leave-one-out costs about as much as a fit
    costly: bool  # whether a fit is slow enough to be repeated only once
    curve_rows: int  # the largest refit that the learning curve can afford
    params: dict[str, Any] = field(default_factory=dict)


class Method(ABC):
    """Making one is quick, and refuses what it cannot fit. Tuning waits for `candidates`."""

    name: ClassVar[str]
    patience = 1000  # how many candidates in a row may bring nothing

    def __init__(self, data: TrainingData, shape: Shape, memory: int) -> None:
        options = data.options
        self.shape = shape
        self.settings = Settings(options.tol, options.max_iter, seed=options.seed)
        self.newton_bytes = 0
        if not options.is_least_squares:
            self.newton_bytes = Newton.memory(shape, self.settings)
        self.solver = self.choose_solver(data, memory - self.newton_bytes)

    @property
    def memory(self) -> int:
        return self.solver.type.memory(self.shape, self.solver.settings) + self.newton_bytes

    @abstractmethod
    def choose_solver(self, data: TrainingData, memory: int) -> SolverChoice: ...

    @abstractmethod
    def candidates(self, data: TrainingData) -> list[Candidate]:
        """Simplest first."""

    def params(self, data: TrainingData, **own: Any) -> dict[str, Any]:
        solver = {"solver": self.solver.type.name, **self.solver.params}
        return {"method": self.name, "standardize": data.standardize, **own, **solver}
