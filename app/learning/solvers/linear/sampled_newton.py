"""Newton's method on a tall table, with the Hessian of a sample and the gradient of all rows.

The optimum is the same. A step costs rows × features, not rows × features², in one pass.
"""

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.functions.linear import LinearFunction
from app.learning.solvers.linear.problem import LinearProblem

LEAST_SHRINKAGE = 0.5  # Steps that shrink more slowly show that the sample misses something.
MAX_CONDITION = 1e10  # of the Hessian, scaled to a unit diagonal


def sampled_newton(
    problem: LinearProblem, sample: Rows, start: LinearFunction, alpha: float, tol: float
) -> tuple[LinearFunction, int] | None:
    """The fit of one output, and its number of steps; None if the sample is no good guide.

    `tol` is in units of the noise. The parameters are the intercept, then the coefficients.
    """
    loss, input_map, origin = problem.loss, problem.input_map, start.origin
    penalty = np.append(0, alpha * problem.scale**2)
    stride = len(problem.rows) / len(sample)

    def second_order(block: Rows) -> tuple[Array, float]:
        Z = input_map(block.X)
        scores, Z = start(Z), Z.shifted(origin)
        weights = block.w[:, None] * loss.derivatives(block.Y, scores)[1]
        edge = np.vstack([weights.sum(), Z.transposed_times(weights)])
        inner = Z.weighted(np.sqrt(weights[:, 0])).column_gram()
        hessian = np.block([[edge.T], [edge[1:], inner]])
        return hessian, (block.w @ loss.value(block.Y, scores)).sum()

    size = max(4 * problem.block_rows(1), 2 * problem.width)
    hessian, total_loss = sample.sweep(second_order, size)
    free = slice(1 - problem.intercept, None)
    if (inverse := _inverse((stride * hessian + np.diag(penalty))[free, free])) is None:
        return None

    def gradient(block: Rows) -> Array:
        Z = input_map(block.X).shifted(origin)
        slope = block.w[:, None] * loss.derivatives(block.Y, Z @ point[1:] + point[0])[0]
        return np.vstack([slope.sum(), Z.transposed_times(slope)])

    point, steps, last_length = np.vstack([start.intercept, start.coefficients]), 0, np.inf
    while True:
        slope = (problem.rows.sweep(gradient, size) + penalty[:, None] * point)[free]
        step = inverse @ slope
        point[free] -= step
        steps += 1
        length = np.sqrt(np.vdot(slope, step) / (stride * total_loss))
        if not (np.isfinite(length) and (shrinkage := length / last_length) < LEAST_SHRINKAGE):
            return None
        if length * (shrinkage / (1 - shrinkage) if steps > 1 else 1) <= tol:
            return start.with_parameters(point[1:], point[0]), steps
        last_length = length


def _inverse(hessian: Array) -> Array | None:
    unit = np.sqrt(np.diag(hessian))
    if not (np.isfinite(hessian).all() and unit.all()):
        return None
    values, vectors = np.linalg.eigh(hessian / unit / unit[:, None])
    vectors /= unit[:, None]
    return vectors / values @ vectors.T if values[0] * MAX_CONDITION > values[-1] else None
