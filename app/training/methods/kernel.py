"""Plans kernel ridge: how the kernel is chosen, and which solver the size and memory allow."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from app.errors import Invalid
from app.learning.data.rows import Span
from app.learning.data.statistics import middle
from app.learning.functions import KernelSpace
from app.learning.kernels import KERNELS, Kernel, Stationary
from app.learning.selection.search import Candidate, Recipe
from app.learning.selection.splits import EVERYTHING
from app.learning.solvers.kernel.spectral import KernelSpectral
from app.training.data.training_data import Prepared
from app.training.methods.kernel_solvers import KernelSolverChoice, choose_solver
from app.training.methods.kernel_tuning import Tuned, tune_kernel
from app.training.methods.plan import Plan, by_column

GAMMA_MULTIPLES = (1, 1 / 4, 4, 1 / 16, 16, 1 / 64)
# The likelihood trusts near neighbours; held-out groups or times may want a smoother function.
SMOOTHER_MULTIPLES = (1, 1 / 6, 1 / 36)
MOST_EVIDENCE_ROWS = 50_000


def plan_kernel(prepared: Prepared, memory: int) -> Plan:
    if text := prepared.names_of("text"):
        raise Invalid(
            f"Column {text[0]!r} is free text, which only method ridge can use. "
            "Use ridge, `ignore` the column, or make it a category in `types`."
        )
    kernels, n = _Kernels(prepared), len(prepared.rows)
    solver = choose_solver(prepared.rows, prepared.options, kernels.needs_likelihood, memory)
    return Plan(
        "kernel_ridge",
        kernels.candidates(solver),
        solver.memory,
        cheap_loo=solver.cheap_loo,
        costly=n > 2000,
        curve_rows=min(n // 4, 900),
        tunes_on_rows=kernels.needs_likelihood,
    )


class _Kernels:
    def __init__(self, prepared: Prepared) -> None:
        self.prepared = prepared
        self.options = options = prepared.options
        self.names = [name for name, _ in prepared.encoder.columns]
        self.column_of = prepared.encoder.feature_columns
        self.families = [partial(KERNELS[name], **rest) for name, rest in options.kernel_families]
        self.kind = KERNELS[options.kernel_families[0][0]]
        self.gamma = by_column(options.gamma, self.names, "gamma")
        gamma_is_open = "gamma" in self.kind.options() and bool(np.isnan(self.gamma).any())
        if gamma_is_open and options.cv == "none":
            missing = self.names[int(np.isnan(self.gamma).argmax())]
            raise Invalid(f"`cv` none leaves no way to tune `gamma` for {missing!r}. Give it too.")
        is_open = gamma_is_open or len(self.families) > 1
        self.needs_likelihood = is_open and issubclass(self.kind, Stationary)

    def candidates(self, solver: KernelSolverChoice) -> list[Candidate]:
        options = self.options
        if self.needs_likelihood:
            tuned = cache(partial(self._tuned, solver))
            structured = (options.groups or options.order_by) and options.gamma is None
            return [
                cache(partial(self._tuned_recipe, solver, tuned, multiple))
                for multiple in (SMOOTHER_MULTIPLES if structured else [1])
            ]
        gammas: list[Any] = [self.gamma if isinstance(options.gamma, dict) else options.gamma]
        if "gamma" in self.kind.options() and options.gamma is None:
            sample = self.prepared.rows.sample(2000).X.toarray()
            typical = self.kind.typical_gamma(sample / self.prepared.unit)
            gammas = [typical * multiple for multiple in GAMMA_MULTIPLES]
        return [partial(_fixed, self._recipe(solver, 0, gamma)) for gamma in gammas]

    def _recipe(
        self, solver: KernelSolverChoice, family: int, gamma: Any, alpha: float | None = None
    ) -> Recipe:
        """`gamma` is None, a number, or an array by column."""
        is_map = isinstance(gamma, np.ndarray)
        width = {} if gamma is None else {"gamma": gamma[self.column_of] if is_map else gamma}
        kernel = self.families[family](**width)
        params = {"kernel": kernel.name, **vars(kernel), **solver.params}
        if is_map:
            params["gamma"] = dict(zip(self.names, gamma.tolist(), strict=True))
        space = self._space(kernel)
        spectral = partial(KernelSpectral, space=space, intercept=self.options.fit_intercept)
        return Recipe(partial(solver.make, space), spectral, params, alpha)

    def _space(self, kernel: Kernel) -> KernelSpace:
        if kernel.name == "precomputed":
            return KernelSpace(kernel, np.empty(0), np.empty(0))
        shifts = isinstance(kernel, Stationary) or (kernel.shiftable and self.options.fit_intercept)
        origin = middle(self.prepared.rows.pilot.X.toarray()) * shifts
        return KernelSpace(kernel, origin, self.prepared.unit)

    def _tuned(self, solver: KernelSolverChoice, known: Span) -> Tuned:
        rows, is_whole = self.prepared.rows, known == EVERYTHING
        sample = (rows if is_whole else rows.select(known)).sample(
            min(MOST_EVIDENCE_ROWS, solver.resolution)
        )
        return tune_kernel(self.prepared, sample, self.families, self.gamma, polish=is_whole)

    def _tuned_recipe(
        self,
        solver: KernelSolverChoice,
        tune: Callable[[Span], Tuned],
        multiple: float,
        known: Span,
    ) -> Recipe:
        tuned, given = tune(known), self.options.gamma
        gamma = given if isinstance(given, float) else tuned.gamma * multiple
        return self._recipe(solver, tuned.family, gamma, tuned.alpha)


def _fixed(recipe: Recipe, _known: Span) -> Recipe:
    return recipe
