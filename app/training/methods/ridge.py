"""Ridge: which basis, and which solver for the shape of the problem."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.errors import Invalid, TooLarge
from app.learning.arrays import Array
from app.learning.input_maps.base import InputMap
from app.learning.input_maps.bases import EXPANSIONS
from app.learning.losses import Loss
from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import MAX_FACTORISATION, Shape, Solver
from app.learning.solvers.linear.direct import DirectRidge
from app.learning.solvers.linear.problem import LinearProblem
from app.learning.solvers.linear.wide import WideRidge, has_even_spreads
from app.training import policy
from app.training.data.training_data import TrainingData, by_column
from app.training.methods.base import Method, SolverChoice
from app.training.methods.targets import loss_of, variants_of

DEGREES_TRIED = {
    "polynomial": range(1, 16),
    "fourier": (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64),
    "wavelet": range(1, 11),
}
# The size up to which a decomposition beats iterating grows as this power of the outputs.
REACH_BY_OUTPUTS = 1 / 5


class Ridge(Method):
    name = "ridge"

    def __init__(self, data: TrainingData, memory: int) -> None:
        self.degrees, preview = _degrees(data), data.rows.preview
        if data.options.basis == "polynomial":
            self.patience = policy.POLYNOMIAL_PATIENCE
        width, is_sparse = _width(data, self.degrees[-1]), preview.X.sparse is not None
        super().__init__(data, Shape(len(data.rows), width, preview.Y.shape[1], is_sparse), memory)

    def choose_solver(self, data: TrainingData, memory: int) -> SolverChoice:
        options, n, p = data.options, self.shape.n_rows, self.shape.width
        able = options.solvers_of(self.name)
        small = policy.DIRECT_WHEN_DENSE
        if self.shape.is_sparse:
            small = policy.DIRECT_FOR_NEWTON if self.newton_bytes else policy.DIRECT_WHEN_SPARSE
        iterating = [kind for kind in able if kind.name != "direct"]
        kind = iterating[0] if iterating and min(n, p) > small else able[0]
        if kind is not able[0] and self._decomposition_pays(kind, small, memory):
            kind = able[0]
        if kind.name == "direct" and min(n, p) > MAX_FACTORISATION:
            raise TooLarge(
                f"The direct solver takes at most {MAX_FACTORISATION:,} rows or features; this "
                f"table has {min(n, p):,} or more of both. Leave out `solver`, `cv` and `loss`."
            )
        if kind is DirectRidge and n <= p and n * p > policy.SMALL_DESIGN:
            kind = WideRidge
        settings = replace(
            self.settings,
            step_size=options.step_size,
            early_stopping=bool(options.early_stopping),
            centred=data.standardize,
        )
        is_quick = kind.has_spectrum and options.is_least_squares
        curve_rows = policy.CURVE_ROWS_OTHER
        if is_quick and p <= policy.CURVE_FEATURES:
            curve_rows = policy.CURVE_ROWS_DIRECT
        return SolverChoice(
            kind,
            settings,
            cheap_loo=kind.has_leave_one_out,
            costly=n >= (policy.COSTLY_DIRECT_RIDGE if is_quick else policy.COSTLY_ITERATION),
            curve_rows=0 if options.early_stopping else min(n // 6, curve_rows),
        )

    def _decomposition_pays(self, iterating: type[Solver[Any]], small: int, memory: int) -> bool:
        """It serves all the outputs at once, while an iteration's cost grows with them."""
        shape, side = self.shape, min(self.shape.n_rows, self.shape.width)
        fits, iteration_fits = (
            kind.memory(shape, self.settings) <= memory for kind in (DirectRidge, iterating)
        )
        shares_work = not self.newton_bytes  # Newton's method weighs each output on its own.
        is_quicker = shares_work and side <= small * shape.n_targets**REACH_BY_OUTPUTS
        return fits and side <= MAX_FACTORISATION and (is_quicker or not iteration_fits)

    def candidates(self, data: TrainingData) -> list[Candidate]:
        return [
            self._candidate(data, degree, loss)
            for degree in self.degrees
            for loss in self._losses(data)
        ]

    def _losses(self, data: TrainingData) -> list[Loss]:
        """`auto` also tries the logistic loss, where its steps for each class are affordable."""
        options, shape = data.options, self.shape
        work = shape.n_rows * min(shape.n_rows, shape.width) * shape.width * shape.n_targets
        is_open = options.method == "auto" and options.loss is None and data.targets.classes
        if is_open and self.solver.type.has_spectrum and work <= policy.MAX_WORK_FOR_LOGISTIC:
            return [loss_of(data), loss_of(data, "logistic")]
        return [loss_of(data)]

    def _candidate(self, data: TrainingData, degree: int | None, loss: Loss) -> Candidate:
        input_map, scale, params = _basis(data, degree)
        problem = LinearProblem(data.rows, input_map, loss, data.options.fit_intercept, scale)
        kind: type[Solver[Any]] = self.solver.type
        if kind is WideRidge and not _dual_is_safe(problem):
            kind = DirectRidge
        return Candidate(
            self.params(data, **params),
            problem,
            variants_of(data, loss),
            kind,
            DirectRidge if problem.width <= policy.CURVE_FEATURES else WideRidge,
            self.solver.settings,
            self.solver.curve_rows,
        )


def _dual_is_safe(problem: LinearProblem) -> bool:
    if len(problem.rows) > problem.width:  # a lower degree than the one that it was chosen for
        return False
    return problem.width > MAX_FACTORISATION or has_even_spreads(problem)


def _width(data: TrainingData, degree: int | None) -> int:
    options = data.options
    encoder = data.encoder
    if options.basis is None or degree is None:
        return int(encoder.n_features)
    n_numbers = int(encoder.scalable.sum())
    return int(encoder.n_features - n_numbers + EXPANSIONS[options.basis].count(n_numbers, degree))


def _degrees(data: TrainingData) -> list[int | None]:
    options = data.options
    if options.basis is None:
        return [None]
    if data.names_of("text"):
        raise Invalid("`basis` does not work with free text. Drop it, or `ignore` the text column.")
    if not data.encoder.scalable.any():
        raise Invalid("`basis` expands number columns, and there are none. Leave it out.")
    n, first = len(data.rows), options.basis_degree or 1
    if (size := _width(data, first)) > policy.MAX_EXPANSION:
        count = f"{size:,}" if size < 10**15 else "over 10^15"
        raise TooLarge(
            f"`basis` {options.basis} of degree {first} makes {count} features, and the limit is "
            f"{policy.MAX_EXPANSION:,}. Lower `basis_degree`, use fewer columns, or use a kernel."
        )
    most = min(policy.MAX_TRIED_EXPANSION, max(4 * n, 32), (policy.MAX_WORK_FOR_A_TRY / n) ** 0.5)
    more = [] if options.basis_degree else DEGREES_TRIED[options.basis][1:]
    return [first, *(degree for degree in more if _width(data, degree) <= most)]


def _basis(data: TrainingData, degree: int | None) -> tuple[InputMap, Array, dict[str, Any]]:
    """The basis, the penalty's unit for each of its features, and its resolved options."""
    options = data.options
    if options.basis is None or degree is None:
        return InputMap(), data.scale, {}
    encoder = data.encoder
    columns = np.flatnonzero(encoder.scalable)
    params: dict[str, Any] = {"basis": options.basis, "basis_degree": degree}
    origin, unit = np.zeros(len(columns)), data.scale[columns]
    if options.basis == "wavelet":
        origin, unit = data.ranges[:, columns]
    elif options.basis == "fourier":
        names = [encoder.columns[index][0] for index in encoder.feature_columns[columns]]
        unit = by_column(options.period, names, "period")
        unit = np.where(np.isnan(unit), 2 * data.ranges[1, columns], unit)
        resolved = dict(zip(names, unit.tolist(), strict=True))
        params["period"] = options.period if isinstance(options.period, float) else resolved
    elif data.standardize and options.fit_intercept and options.alpha != 0:
        # Powers of a far-off column are nearly collinear. Least squares is the same either way.
        origin = data.columns.mean[columns]
    elif options.alpha == 0:
        unit = 2.0 ** np.round(np.log2(unit))  # exact, so that no digit is lost
    basis = EXPANSIONS[options.basis](columns, origin, unit, degree)
    return basis, np.ones(_width(data, degree)), params
