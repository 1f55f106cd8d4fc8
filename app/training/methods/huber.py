"""Huber's δ, from the out-of-sample residuals of a sample, which grow robust in turns."""

from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.losses import Huber
from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import RowScores
from app.learning.solvers.linear.cg import RidgeCG
from app.learning.solvers.linear.problem import LinearProblem
from app.training.data.training_data import TrainingData, as_option

EFFICIENCY = 1.345 / 0.6745  # δ over the median |residual|: 95% as efficient on normal noise
ROUNDS = 3
FEWEST_ROWS, ROWS_PER_FEATURE = 400, 5
# Leave-one-out takes dozens of decompositions. Beyond the first, ridge iterates instead.
MOST_DECOMPOSED, MOST_ITERATED = 800, 20_000


def with_tuned_loss(candidate: Candidate, data: TrainingData) -> Candidate:
    if not isinstance(loss := candidate.problem.loss, Huber):
        return candidate
    if data.options.huber_delta is None:
        most = MOST_ITERATED if isinstance(candidate.problem, LinearProblem) else MOST_DECOMPOSED
        wanted = max(FEWEST_ROWS, ROWS_PER_FEATURE * data.encoder.n_features)
        rows = data.rows.sample(min(wanted, most))
        residuals = rows.Y - np.median(rows.Y, axis=0)
        least = 1e-9 * np.abs(residuals).max(axis=0) + 1e-150
        for _ in range(ROUNDS if len(rows) > 2 else 0):
            trying = replace(candidate.problem, loss=Huber(_delta(residuals, least)))
            errors = _errors_by_alpha(replace(candidate, problem=trying), rows)
            best = np.nan_to_num(np.median(np.abs(errors), axis=0), nan=np.inf).argmin(axis=0)
            residuals = np.take_along_axis(errors, best[None, None], axis=1)[:, 0]
        loss = Huber(_delta(residuals, least))
    params = candidate.params | {"huber_delta": as_option(loss.huber_delta, data.targets.names)}
    return replace(candidate, problem=replace(candidate.problem, loss=loss), params=params)


def _errors_by_alpha(candidate: Candidate, rows: Rows) -> Array:
    """(n, alphas, targets): of each row as it is left out, or of a fifth that is held out."""
    if len(rows) <= MOST_DECOMPOSED:
        solver = candidate.solver(rows, candidate.spectral_type)
        alphas = solver.alpha_grid()[::2, None]
        scores = solver.leave_one_out(alphas)
    else:
        solver = candidate.solver(rows[len(rows) // 5 :], RidgeCG)
        rows, alphas = rows[: len(rows) // 5], solver.alpha_grid()[:, None]
        function = solver.solve(alphas, low_precision=True).function
        scores = RowScores.by_function(solver.problem, function)
    errors: Array = rows.Y[:, None] - scores.of_block(rows).reshape(len(rows), len(alphas), -1)
    return errors


def _delta(residuals: Array, least: Array) -> Array:
    """Where over half of the residuals are 0, as with many zero targets, their mean stands in."""
    sizes = np.abs(residuals)
    typical = np.maximum(np.median(sizes, axis=0), sizes.mean(axis=0) / 1000)
    delta: Array = np.maximum(EFFICIENCY * typical, least)
    return delta
