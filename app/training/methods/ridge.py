"""Plans ridge: which basis, and which solver for the shape of the problem."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from app.errors import Invalid, TooLarge
from app.learning.arrays import Array
from app.learning.data.rows import Rows, Source, Span
from app.learning.input_maps.bases import EXPANSIONS, Basis
from app.learning.selection.search import Recipe
from app.learning.solvers.base import LARGEST_FACTORISATION, Solver
from app.learning.solvers.kernel.spectral import WideRidge
from app.learning.solvers.linear.absolute import LeastAbsolute
from app.learning.solvers.linear.cg import PrimalCG
from app.learning.solvers.linear.descent import DescentSettings, GradientDescent, StochasticDescent
from app.learning.solvers.linear.direct import PrimalDirect
from app.learning.solvers.linear.problem import WIDE, Primal
from app.system.cores import available_cores
from app.training.data.training_data import Prepared
from app.training.methods.plan import Plan, by_column, stopping_of
from app.training.options import DESCENTS, FitOptions

LARGEST_EXPANSION = 20_000
LARGEST_TRIED_EXPANSION = 1500
MOST_WORK_FOR_A_TRY = 2e11  # rows × features²
DEGREES_TRIED = {
    "polynomial": range(1, 16),
    "fourier": (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64),
    "wavelet": range(1, 11),
}
# The smaller of n and p, up to which a decomposition beats iterating.
DIRECT_WHEN_SPARSE, DIRECT_WHEN_DENSE = 2000, 6000


def plan_ridge(prepared: Prepared, _memory: int) -> Plan:
    options, rows, n = prepared.options, prepared.rows, len(prepared.rows)
    degrees = _degrees(prepared)
    p = _width(prepared, degrees[-1])
    solver = _solver_name(options, min(n, p), sparse=rows.pilot.X.sparse is not None)
    direct = solver == "direct" and options.loss == "squared"

    @cache
    def recipe(degree: int | None) -> Recipe:
        basis, unit, params = _basis(prepared, degree)
        make = partial(_solver, solver, basis, unit, prepared)

        def spectral(few: Rows) -> WideRidge:
            return WideRidge(few, Primal(few, basis, unit, options.fit_intercept))

        return Recipe(make, spectral, params | {"solver": solver})

    def candidate(degree: int | None) -> Callable[[Span], Recipe]:
        return lambda _known: recipe(degree)

    side = min(n, p) if solver == "direct" or p <= WIDE else 0
    held = 8 * side * max(p if rows.pilot.X.sparse is None or n > p else side, side)
    threads = 1 if p > WIDE else available_cores()
    outputs = 60 * rows.pilot.Y.shape[1]
    affordable_rows = 20_000 if direct and p <= 200 else 300
    return Plan(
        "ridge",
        list(map(candidate, degrees)),
        memory=(6 + 2 * threads) * held + 64 * p * outputs + 200 * n * (options.loss == "absolute"),
        cheap_loo=direct,
        costly=n >= 5000 and not (direct and isinstance(rows, Rows)),
        curve_rows=0 if options.early_stopping else min(n // 6, affordable_rows),
        patience=3 if options.basis == "polynomial" else len(degrees),
    )


def needs_rows_in_memory(prepared: Prepared) -> bool:
    options = prepared.options
    is_wide = len(prepared.rows) <= prepared.encoder.n_features
    return (
        is_wide
        or options.loss == "absolute"
        or options.solver == "sgd"
        or bool(options.early_stopping)
    )


def _solver_name(options: FitOptions, side: int, sparse: bool) -> str:
    must_be_direct = options.cv == "loo" or options.loss == "absolute" or options.solver == "direct"
    if must_be_direct and side > LARGEST_FACTORISATION:
        raise TooLarge(
            f"The direct solver takes at most {LARGEST_FACTORISATION:,} rows or features; this "
            f"table has {side:,} or more of both. Leave out `solver`, `cv` and `loss`."
        )
    if options.solver != "auto":
        return options.solver
    small = side <= (DIRECT_WHEN_SPARSE if sparse else DIRECT_WHEN_DENSE)
    return "direct" if small or must_be_direct else "cg"


def _solver(name: str, basis: Basis, unit: Array, prepared: Prepared, rows: Source) -> Solver:
    options = prepared.options
    problem = Primal(rows, basis, unit, options.fit_intercept)
    if name in DESCENTS:
        settings = DescentSettings(
            stopping_of(options),
            options.step_size,
            is_final=rows is prepared.rows,
            early_stopping=bool(options.early_stopping),
            centred=prepared.standardize,
            seed=options.seed,
        )
        return (GradientDescent if name == "gd" else StochasticDescent)(problem, settings)
    if name == "cg":
        return PrimalCG(problem, stopping_of(options))
    if not isinstance(rows, Rows):
        return PrimalDirect(problem)
    if options.loss == "absolute":
        return LeastAbsolute(rows, problem)
    return WideRidge(rows, problem) if _dual_is_better(rows, problem) else PrimalDirect(problem)


def _dual_is_better(rows: Rows, problem: Primal) -> bool:
    """X·Xᵀ is cheaper when rows are few, but it drowns columns whose scale is far below others'."""
    n, p = len(rows), problem.width
    if n > p or n * p <= 20_000:
        return False
    dense = problem.basis(rows.pilot.X[:: max(len(rows.pilot) // 16, 1)]).dense
    spread = np.ptp(dense, axis=0) / problem.unit[: dense.shape[1]]
    spread = np.concatenate([spread[spread > 0], np.ones(p - dense.shape[1])])
    return p > LARGEST_FACTORISATION or not len(spread) or spread.max() < 1e4 * np.median(spread)


def _width(prepared: Prepared, degree: int | None) -> int:
    options = prepared.options
    encoder = prepared.encoder
    if options.basis is None or degree is None:
        return int(encoder.n_features)
    n_numbers = int(encoder.scalable.sum())
    return int(encoder.n_features - n_numbers + EXPANSIONS[options.basis].count(n_numbers, degree))


def _degrees(prepared: Prepared) -> list[int | None]:
    options = prepared.options
    if options.basis is None:
        return [None]
    if prepared.names_of("text"):
        raise Invalid("`basis` does not work with free text. Drop it, or `ignore` the text column.")
    if not prepared.encoder.scalable.any():
        raise Invalid("`basis` expands number columns, and there are none. Leave it out.")
    n, first = len(prepared.rows), options.basis_degree or 1
    if (size := _width(prepared, first)) > LARGEST_EXPANSION:
        count = f"{size:,}" if size < 10**15 else "over 10^15"
        raise TooLarge(
            f"`basis` {options.basis} of degree {first} makes {count} features, and the limit is "
            f"{LARGEST_EXPANSION:,}. Lower `basis_degree`, use fewer columns, or use a kernel."
        )
    most = min(LARGEST_TRIED_EXPANSION, max(4 * n, 32), (MOST_WORK_FOR_A_TRY / n) ** 0.5)
    more = [] if options.basis_degree else DEGREES_TRIED[options.basis][1:]
    return [first, *(degree for degree in more if _width(prepared, degree) <= most)]


def _basis(prepared: Prepared, degree: int | None) -> tuple[Basis, Array, dict[str, Any]]:
    """The basis, the penalty's unit for each of its features, and its resolved options."""
    options = prepared.options
    if options.basis is None or degree is None:
        return Basis(), prepared.unit, {}
    encoder = prepared.encoder
    columns = np.flatnonzero(encoder.scalable)
    params: dict[str, Any] = {"basis": options.basis, "basis_degree": degree}
    origin, unit = np.zeros(len(columns)), prepared.unit[columns]
    if options.basis == "wavelet":
        origin, unit = prepared.ranges[:, columns]
    elif options.basis == "fourier":
        names = [encoder.columns[index][0] for index in encoder.feature_columns[columns]]
        unit = by_column(options.period, names, "period")
        unit = np.where(np.isnan(unit), 2 * prepared.ranges[1, columns], unit)
        resolved = dict(zip(names, unit.tolist(), strict=True))
        params["period"] = options.period if isinstance(options.period, float) else resolved
    elif prepared.standardize and options.fit_intercept and options.alpha != 0:
        # Powers of a far-off column are nearly collinear. Least squares is the same either way.
        origin = prepared.columns.mean[columns]
    elif options.alpha == 0:
        unit = 2.0 ** np.round(np.log2(unit))  # exact, so that no digit is lost
    basis = EXPANSIONS[options.basis](columns, origin, unit, degree)
    return basis, np.ones(_width(prepared, degree)), params
