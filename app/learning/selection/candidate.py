"""One way to fit a model, complete but for its alpha."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from app.learning.data.rows import Rows, Source
from app.learning.links.base import Link
from app.learning.solvers.base import Problem, Settings, Solver
from app.learning.solvers.newton import make_solver


@dataclass(frozen=True)
class Variant:
    """A link, with the options that ask for it."""

    link: Link
    params: dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    """Its variants differ only in their targets, so they are solved together, side by side."""

    params: dict[str, Any]  # the options that ask for it
    problem: Problem  # on all the rows, with targets in the user's units
    variants: list[Variant]
    solver_type: type[Solver[Any]]
    spectral_type: type[Solver[Any]]  # for the same problem on a few rows
    settings: Settings
    curve_rows: int  # the largest refit that its learning curve can afford
    alpha_hint: float | None = None  # where the marginal likelihood put alpha
    trusts_hint: bool = False  # so far that no other alpha is worth a factorisation
    # Its likelihood saw all the rows, and tells more than a few steps through time can. So it
    # keeps its hint, and another candidate wins only if validation leaves no doubt.
    is_presumed: bool = False

    def solver(self, rows: Source, kind: type[Solver[Any]] | None = None) -> Solver[Any]:
        problem = self.problem.on(rows.map(self.transform))
        solver = make_solver(kind or self.solver_type, problem, self.settings)
        if rows is not self.problem.rows:
            solver.stand_in_for(lambda: self._whole)
        return solver

    @cached_property
    def _whole(self) -> Solver[Any]:
        return self.solver(self.problem.rows)

    @property
    def transform(self) -> partial[Rows]:
        """Gives rows the targets that are fitted. It holds no rows, so it can go to a cluster."""
        return partial(_transformed, [variant.link for variant in self.variants])

    def outputs_of(self, variant: int) -> slice:
        t = self.problem.n_targets
        return slice(variant * t, (variant + 1) * t)


def _transformed(links: list[Link], rows: Rows) -> Rows:
    targets = [link.transform(rows.Y) for link in links]
    if len(targets) == 1 and targets[0] is rows.Y:
        return rows
    return replace(rows, Y=np.hstack(targets))
