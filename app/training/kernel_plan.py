"""Plans kernel ridge: how the kernel is chosen, and which solver the size and memory allow."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.columns import middle
from app.learning.functions import KernelSpace
from app.learning.kernels import KERNELS, Kernel, Stationary
from app.learning.likelihood import Evidence, Family, choose_kernel
from app.learning.rows import Span
from app.learning.selection import Candidate, Recipe
from app.learning.solvers.dual import KernelSpectral
from app.learning.splits import EVERYTHING
from app.training.kernel_solvers import KernelSolverChoice, choose_solver
from app.training.plan import Plan, by_column
from app.training.prepared import Prepared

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
            tuned = cache(partial(self._by_likelihood, solver))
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

    def _tuned_recipe(
        self,
        solver: KernelSolverChoice,
        tuned: Callable[[Span], tuple[int, Array, float]],
        multiple: float,
        known: Span,
    ) -> Recipe:
        family, gamma, alpha = tuned(known)
        fixed = isinstance(self.options.gamma, float)
        return self._recipe(
            solver, family, self.options.gamma if fixed else gamma * multiple, alpha
        )

    def _by_likelihood(self, solver: KernelSolverChoice, known: Span) -> tuple[int, Array, float]:
        """The family, each column's gamma and alpha, from the known rows in standard units."""
        prepared, options = self.prepared, self.options
        assert issubclass(self.kind, Stationary)
        rows = prepared.rows if known == EVERYTHING else prepared.rows.select(known)
        rows = rows.sample(min(MOST_EVIDENCE_ROWS, solver.resolution))
        Z = rows.X.toarray() / prepared.unit
        Z -= Z.mean(axis=0)
        spread, varies = np.zeros(len(self.names)), np.zeros(len(self.names), bool)
        scalable = np.flatnonzero(prepared.encoder.scalable)
        deviation = prepared.columns.deviation[scalable] / prepared.unit[scalable]
        np.maximum.at(spread, self.column_of[scalable], deviation)
        np.logical_or.at(varies, self.column_of, np.ptp(Z, axis=0) > 0)
        varies[self.column_of[scalable]] &= deviation > 0
        spread[spread == 0] = 1
        Y, mean_weight = rows.Y - rows.Y.mean(axis=0) * options.fit_intercept, rows.w.mean()
        Y /= np.abs(Y).max(axis=0) + 1e-300
        given_alpha = options.alpha if isinstance(options.alpha, float) else np.nan
        evidence = Evidence(
            Z=_rounded(Z / spread[self.column_of]),
            Y=_rounded(Y / (np.sqrt(np.square(Y).mean(axis=0)) + 1e-300)),
            w=_rounded(rows.w / mean_weight),
            column_of=self.column_of,
            log_gamma=np.log(np.where(varies, self.gamma * spread**self.kind.power, 0)),
            log_alpha=np.log(given_alpha / mean_weight),
            groups=rows.lot if options.groups else None,
        )
        families: list[Family] = [partial(_with_gamma, family) for family in self.families]
        choice = choose_kernel(evidence, families, polish=known == EVERYTHING)
        tuned = np.exp(choice.log_gamma) / spread**self.kind.power
        gamma = np.where(np.isnan(self.gamma), tuned, self.gamma)
        return choice.family, gamma, float(np.exp(choice.log_alpha) * mean_weight)


def _fixed(recipe: Recipe, _known: Span) -> Recipe:
    return recipe


def _with_gamma(family: Callable[..., Any], gamma: Array) -> Stationary:
    kernel: Stationary = family(gamma=gamma)
    return kernel


def _rounded(values: Array) -> Array:
    """Drops the last digits, where a change of units shows, before a search can amplify them."""
    return values.astype(np.float32).astype(np.float64)
