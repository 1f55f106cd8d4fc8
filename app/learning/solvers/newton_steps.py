"""The parts of a Newton step: its weighted rows, and mixes of functions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import WHOLE, Rows, Source
from app.learning.functions.base import Function
from app.learning.losses import Deviance, Loss

MIXED_STEPS = 12


def best_constant(loss: Loss, rows: Source, sample: Rows) -> Array:
    """A deviance's depends on the mean alone. All rows give that: a sample may have no event."""
    if not isinstance(loss, Deviance):
        return loss.best_constant(sample.Y, sample.w)
    total, weight = rows.sweep(lambda block: (block.w @ block.Y, block.w.sum()), WHOLE)
    return loss.best_constant(total[None] / weight, np.ones(1))


def constant_scores(constant: Array, X: Features) -> Array:
    return np.broadcast_to(constant, (len(X), len(constant)))


def with_scores(decide: Callable[[Features], Array], rows: Rows) -> Rows:
    return replace(rows, Y=np.hstack([rows.Y, decide(rows.X)]))


def working_rows(loss: Loss, least_curvature: Array, scored: Rows) -> Rows:
    """With each output's working target, and beside those their curvatures."""
    Y, scores = np.hsplit(scored.Y, 2)
    gradient, curvature = loss.derivatives(Y, scores)
    curvature = np.maximum(curvature, least_curvature)
    return replace(scored, Y=np.hstack([scores - gradient / curvature, curvature]))


def of_output(output: int, working: Rows) -> Rows:
    targets, curvature = np.hsplit(working.Y, 2)
    return replace(working, Y=targets[:, [output]], w=working.w * curvature[:, output])


def combined(functions: list[Function], shares: Array) -> Function:
    return functions[0].with_parameters(
        np.tensordot(shares, [f.coefficients for f in functions], 1),
        np.tensordot(shares, [f.intercept for f in functions], 1),
    )


class Anderson:
    """The mix of the last few goals whose changes would cancel best."""

    def __init__(self) -> None:
        self._goals: list[Function] = []
        self._changes: list[Array] = []

    def mixed(self, goal: Function, change: Array) -> Function | None:
        self._goals = [*self._goals[-MIXED_STEPS:], goal]
        self._changes = [*self._changes[-MIXED_STEPS:], change.ravel()]
        if len(self._goals) < 3 or not np.isfinite(np.array(self._changes)).all():
            return None
        differences = np.array(self._changes[:-1]) - self._changes[-1]
        shares = np.linalg.lstsq(differences.T, -self._changes[-1], rcond=1e-10)[0]
        return combined(self._goals, np.append(shares, 1 - shares.sum()))
