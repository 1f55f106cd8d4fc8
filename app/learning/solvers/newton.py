"""Any smooth loss, by Newton's method around a solver of weighted least squares.

With g and h half the loss's gradient and curvature at the scores s, a step is the ridge fit to
s − g/h under the weights w·h, one output at a time. That fit's leave-one-out scores approximate
the loss's own. Where h is not the whole Hessian (Huber, and classes, which are coupled) steps
shrink only by a constant factor, and Anderson mixing of the last few restores the pace.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows, Source
from app.learning.functions.base import DecisionFunction, Function
from app.learning.functions.linear import LinearFunction
from app.learning.losses import Loss, Squared
from app.learning.solvers.alphas import grid_around, per_output
from app.learning.solvers.base import Problem, RowScores, Settings, Shape, Solution, Solver
from app.learning.solvers.linear.problem import WIDE, LinearProblem
from app.learning.solvers.linear.sampled_newton import sampled_newton
from app.learning.solvers.newton_steps import (
    Anderson,
    best_constant,
    combined,
    constant_scores,
    of_output,
    with_scores,
    working_rows,
)
from app.system import progress
from app.system.sweep import block_rows

MAX_STEPS = 200
PROBED_ROWS = 2000  # on which the size of a step is measured
# A fit to so many rows is within two steps of the fit to any more, and their Hessian within 10%.
SAMPLED_ROWS, SAMPLED_ROWS_PER_FEATURE = (20_000, 40_000), 400
MAX_STRIDE = 12  # A sample this thin costs less than one pass, so a thinner one saves nothing.
NEAR = 0.02  # in units of the noise: fits as near as this share their weights
LEAST_CURVATURE = 1e-9  # of the typical one: a row's weight may vanish, but not its pull
ACCEPTED_STEP = 1e-4  # in units of the noise
LEAST_GAIN = 1e-12  # of the objective: rounding hides less
USUAL_ALPHAS = 11  # a grid that is extended twice
BLOCK = 1 << 15


def make_solver[P: Problem](kind: type[Solver[P]], problem: P, settings: Settings) -> Solver[P]:
    is_own = problem.loss.name in kind.losses
    return kind(problem, settings) if is_own else Newton(problem, settings, kind)


def supports(kind: type[Solver[Any]], loss: type[Loss]) -> bool:
    return loss.name in kind.losses or (loss.is_smooth and kind.serves_newton)


@dataclass(frozen=True)
class _Iterate:
    function: Function
    scored: Source  # the rows, with their scores beside their targets
    objective: float


class Newton[P: Problem](Solver[P]):
    def __init__(self, problem: P, settings: Settings, inner: type[Solver[P]]) -> None:
        super().__init__(problem, settings)
        self.name = inner.name
        self.inner, rows, loss = inner, problem.rows, problem.loss
        self._fits: dict[tuple[float, ...], Solution] = {}  # by alphas, to start from
        probe = rows.sample(PROBED_ROWS)  # the same however the rows came, since it places the grid
        constant = np.broadcast_to(best_constant(loss, rows, probe), probe.Y.shape)
        self._curvature = np.maximum(loss.derivatives(probe.Y, constant)[1].mean(axis=0), 1e-9)
        self._probe, self._constant = probe, constant[0] * problem.intercept
        # An objective below this counts as a perfect fit.
        self._negligible = 1e-6 * (probe.w @ loss.value(probe.Y, constant)).sum() + 1e-9

    @classmethod
    def memory(cls, shape: Shape, settings: Settings) -> int:
        """Beyond the inner solver's: scores, derivatives and trial steps for each output.

        And each alpha's leave-one-out scores, or the two matrices that give them.
        """
        left_out = min(shape.n_rows, _most_rows_held(shape.width))
        return 8 * shape.n_targets * (10 * shape.n_rows + USUAL_ALPHAS * left_out)

    @property
    def typical_alpha(self) -> float:
        few = self.inner(self.problem.on(self._probe), self.settings)
        return few.typical_alpha * float(self._curvature.mean())

    @property
    def is_approximate(self) -> bool:
        return self._unweighted.is_approximate

    def squared_norm(self, function: Function) -> Array:
        return self._unweighted.squared_norm(function)

    def alphas_around(self, hint: float) -> Array:
        return grid_around(hint * float(self._curvature.mean()), ratio=4, each_side=1)

    def solve(self, alphas: Array, low_precision: bool = False) -> Solution:
        fits = {alpha: self._fit(alpha, low_precision) for alpha in self._largest_first(alphas)}
        first, *others = (fits[alpha] for alpha in self._by_row(alphas))
        return Solution(
            first.function.beside([other.function for other in others]),
            np.concatenate([each.squared_norm for each in (first, *others)]),
            rank=first.rank,
            iterations=sum(each.iterations or 0 for each in fits.values()),
            converged=all(each.converged for each in fits.values()),
        )

    def leave_one_out(self, alphas: Array) -> RowScores:
        waiting, groups = self._largest_first(alphas), []
        positions, n_distinct = [waiting.index(a) for a in self._by_row(alphas)], len(waiting)
        while waiting:
            count, scores = self._left_out(waiting)
            groups.append(scores)
            waiting = waiting[count:]

        def of_block(block: Rows) -> Array:
            found = np.hstack([scores.of_block(block) for scores in groups])
            return found.reshape(len(block), n_distinct, -1)[:, positions].reshape(len(block), -1)

        return RowScores(of_block, min(scores.block_rows for scores in groups))

    def _left_out(self, alphas: list[tuple[float, ...]]) -> tuple[int, RowScores]:
        """At the first alpha, and at as many of the next as can share its weights; and how many."""
        rows, fit = self.problem.rows, self._fit(alphas[0], low_precision=True)
        score, work, shared = self._scorer(fit.function), self._working, alphas[:1]
        working, outputs = rows.map(score).map(work), []
        holds = isinstance(rows, Rows) and len(rows) <= _most_rows_held(rows.X.width)
        for k in range(self.problem.n_targets):
            weighted = self._weighted(working, k)
            if self.inner.has_spectrum and self.problem.n_targets == 1:
                shared += takewhile(partial(self._is_one_step, fit, weighted), alphas[1:])
            scores = weighted.leave_one_out(np.array(shared)[:, [k]])
            outputs.append(_held(scores, weighted.problem.rows.collect()) if holds else scores)

        def of_block(block: Rows) -> Array:
            if holds:
                return np.hstack([scores.of_block(block) for scores in outputs])
            block = work(score(block))
            return np.hstack([s.of_block(of_output(k, block)) for k, s in enumerate(outputs)])

        size = block_rows(len(outputs), at_least=64)
        return len(shared), RowScores(of_block, min(size, outputs[0].block_rows))

    def _is_one_step(self, fit: Solution, weighted: Solver[P], alpha: tuple[float, ...]) -> bool:
        """Whether a short step from `fit` solves for `alpha` too. If so, that solution is kept."""
        goal = weighted.solve(np.array([alpha]), low_precision=True)
        before, probe = self._probed(fit.function), self._probe
        noise = (probe.w @ self.problem.loss.value(probe.Y, before)).sum() / probe.w.sum()
        change = np.square(self._probed(goal.function) - before) * self._curvature
        if is_near := bool(change.mean() <= NEAR**2 * noise):
            self._fits.setdefault(alpha, goal)
        return is_near

    def _by_row(self, alphas: Array) -> list[tuple[float, ...]]:
        return list(map(tuple, per_output(alphas, self.problem.n_targets).reshape(len(alphas), -1)))

    def _largest_first(self, alphas: Array) -> list[tuple[float, ...]]:
        """A smoother fit is a safe start for a rougher one."""
        return sorted(set(self._by_row(alphas)), reverse=True)

    def _fit(self, alphas: tuple[float, ...], low_precision: bool) -> Solution:
        if not (low_precision and alphas in self._fits):
            tol = self.settings.tolerance(1e-2 if low_precision else 1e-8)
            alpha = np.array(alphas)
            self._fits[alphas] = self._by_sample(alpha, tol) or self._minimise(alpha, tol)
        return self._fits[alphas]

    def _by_sample(self, alpha: Array, tol: float) -> Solution | None:
        """Cheaper steps, where a sample can stand for the curvature of all the rows."""
        problem = self.problem
        is_narrow = isinstance(problem, LinearProblem) and problem.width <= WIDE
        if not is_narrow or self.name != "direct" or len(alpha) > 1 or self._few is None:
            return None
        start, sample = self._known_near(alpha), self._few.problem.rows.collect()
        assert isinstance(problem, LinearProblem) and isinstance(start, LinearFunction)
        if (found := sampled_newton(problem, sample, start, alpha.item(), tol)) is None:
            return None
        function, steps = found
        return Solution(function, self.squared_norm(function), iterations=steps)

    def _minimise(self, alpha: Array, tol: float) -> Solution:
        now, mixer = self._start(alpha), Anderson()
        last_size, last_gain, converged, steps = 0.0, LEAST_GAIN, False, 0
        while not converged and steps < MAX_STEPS:
            progress.advance()
            steps += 1
            goal, rank = self._step(now.scored, alpha, low_precision=tol > 1e-4)
            if self.problem.loss.couples_outputs and (k := len(alpha)) > 1:
                # Each class's step does a part of the others' work too.
                goal = combined([now.function, goal], np.array([1 / k, 1 - 1 / k]))
            change = self._probed(goal) - self._probed(now.function)
            size = self._size(change, now)
            shrinkage, last_size = size / last_size if last_size else 1.0, size
            mixed = mixer.mixed(goal, change)
            after = self._at(mixed, alpha) if mixed and shrinkage > 0.1 else None
            if after is None or not _descends(now, after):
                after = self._backtracked(now, goal, alpha)
            gain = (now.objective - after.objective) / max(now.objective, self._negligible)
            # What is left after this step, if the steps go on shrinking as they have.
            left = min(shrinkage / max(1 - shrinkage, 0.1), 10)
            # The gain also tells of rare features, which the probed rows may lack.
            gain_left, last_gain = gain * min(gain / last_gain, 1), max(gain, LEAST_GAIN)
            converged = size * left <= tol and (gain <= LEAST_GAIN or gain_left <= tol**2)
            if after is now:  # The inner solver has no more digits to give.
                converged = size <= max(tol, ACCEPTED_STEP)
                break
            now = after
        norm = self.squared_norm(now.function)
        return Solution(now.function, norm, rank=rank, iterations=steps, converged=converged)

    @cached_property
    def _few(self) -> Newton[P] | None:
        """The same problem on a sample, if the rows are many times that."""
        rows = self.problem.rows
        enough = int(np.clip(SAMPLED_ROWS_PER_FEATURE * rows.preview.X.width, *SAMPLED_ROWS))
        if not isinstance(rows, Rows) or (stride := len(rows) // enough) <= 3:
            return None
        return Newton(self.problem.on(rows[:: min(stride, MAX_STRIDE)]), self.settings, self.inner)

    def _known_near(self, alpha: Array) -> Function | None:
        """The fit at the nearest alpha solved so far, or else a sample's."""
        if self._fits:
            logs = np.log(alpha + 1e-300)
            solved: Array = np.array(list(self._fits))
            gaps: Array = np.log(solved + 1e-300) - logs
            nearest = list(self._fits)[np.abs(gaps).sum(axis=1).argmin()]
            return self._fits[nearest].function
        if self._few is None:
            return None
        share = len(self._few.problem.rows) / len(self.problem.rows)
        return self._few.solve(alpha[None] * share, low_precision=True).function

    def _start(self, alpha: Array) -> _Iterate:
        """At the nearest alpha solved so far; else one step from a sample's fit or a constant."""
        rows, known = self.problem.rows, self._known_near(alpha)
        if known and self._fits:
            return self._at(known, alpha)
        score = partial(with_scores, partial(constant_scores, self._constant))
        if known:
            score = self._scorer(known)
        goal, _ = self._step(rows.map(score), alpha, low_precision=True)
        constant = self._at(goal.with_parameters(0 * goal.coefficients, self._constant), alpha)
        return self._backtracked(constant, goal, alpha)

    def _step(
        self, scored: Source, alpha: Array, low_precision: bool
    ) -> tuple[Function, int | None]:
        working = scored.map(self._working)
        first, *others = (
            self._weighted(working, k).solve(np.array([[own]]), low_precision)
            for k, own in enumerate(alpha)
        )
        goal = first.function.beside([other.function for other in others])
        if self.problem.loss.couples_outputs and others:  # Only their differences count.
            parts = (
                p - p.mean(axis=-1, keepdims=True) for p in (goal.coefficients, goal.intercept)
            )
            goal = goal.with_parameters(*parts)
        return goal, first.rank

    def _backtracked(self, now: _Iterate, goal: Function, alpha: Array) -> _Iterate:
        for length in 0.5 ** np.arange(20):
            after = self._at(combined([now.function, goal], np.array([1 - length, length])), alpha)
            if _descends(now, after):
                return after
        return now

    def _at(self, function: Function, alpha: Array) -> _Iterate:
        scored, loss = self.problem.rows.map(self._scorer(function)), self.problem.loss
        total = scored.sweep(lambda rows: (rows.w @ loss.value(*np.hsplit(rows.Y, 2))).sum(), BLOCK)
        return _Iterate(function, scored, total + alpha @ self.squared_norm(function))

    @cached_property
    def _unweighted(self) -> Solver[P]:
        return self.inner(self.problem, self.settings)

    def _scorer(self, function: Function) -> partial[Rows]:
        return partial(with_scores, DecisionFunction(self.problem.input_map, function))

    @property
    def _working(self) -> partial[Rows]:
        return partial(working_rows, self.problem.loss, LEAST_CURVATURE * self._curvature)

    def _weighted(self, working: Source, output: int) -> Solver[P]:
        rows = working.map(partial(of_output, output))
        return self.inner(replace(self.problem, rows=rows, loss=Squared()), self.settings)

    def _probed(self, function: Function) -> Array:
        return DecisionFunction(self.problem.input_map, function)(self._probe.X)

    def _size(self, change: Array, now: _Iterate) -> float:
        """In units of the noise, for which the objective stands."""
        rows = self._probe
        noise = max(now.objective, self._negligible) / len(self.problem.rows) / rows.w.mean()
        return float(np.sqrt((np.square(change) * self._curvature).mean() / noise))


def _most_rows_held(width: int) -> int:
    """Up to here leave-one-out scores are kept, being few or fewer than the factors' values."""
    return max(200_000, 2 * width**2)


def _held(scores: RowScores, rows: Rows) -> RowScores:
    """Worked out once, which lets go of the solver behind them."""
    parts = rows.sweep(lambda block: [(block.index, scores.of_block(block))], scores.block_rows)
    return RowScores.by_lookup(*map(np.concatenate, zip(*parts, strict=True)))


def _descends(before: _Iterate, after: _Iterate) -> bool:
    """Near the optimum, rounding hides what a step gains."""
    return after.objective <= before.objective * (1 + 1e-13)
