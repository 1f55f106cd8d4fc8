"""Chooses among recipes and alphas by validation, and estimates the risk of having chosen so.

The score that picked a winner flatters it. So the scored rows are cut into shards, and each
shard's errors are counted at the choice that the other shards alone would have made.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from app.learning import progress
from app.learning.arrays import Array
from app.learning.data.rows import Rows, Source, Span
from app.learning.functions import Function
from app.learning.risk import Errors, Scoring, residuals_of
from app.learning.selection.splits import EVERYTHING, Scheme
from app.learning.solvers.base import Solver, grid_around
from app.learning.solvers.kernel.spectral import DualSpectral

SHARDS = 10
MOST_KEPT_ROWS = 10_000


@dataclass(frozen=True)
class Recipe:
    """All of a model but its alpha."""

    solver: Callable[[Source], Solver]
    spectral: Callable[[Rows], DualSpectral]  # the same design on a few rows, for its spectrum
    params: dict[str, Any]
    alpha_hint: float | None = None  # where the marginal likelihood put alpha


# Makes a recipe, looking only at the rows in the span.
Candidate = Callable[[Span], Recipe]


@dataclass(frozen=True)
class _Tally:
    errors: Errors
    rows: list[Rows]  # a sample of the scored rows, the same in every trial,
    residuals: list[Array]  # and theirs at every alpha

    def __add__(self, other: "_Tally") -> "_Tally":
        errors = self.errors + other.errors
        return _Tally(errors, self.rows + other.rows, self.residuals + other.residuals)


@dataclass(frozen=True)
class _Scorer:
    scoring: Scoring
    scored: Span  # by all the splits together
    kept_share: float

    def shard_of(self, lot: Array) -> Array:
        position = (lot - self.scored.start) / (self.scored.end - self.scored.start)
        return np.minimum((position * SHARDS).astype(np.intp), SHARDS - 1)

    def tally(self, span: Span, block: Rows, residuals: Array) -> _Tally:
        inside = span.holds(block.lot)
        shards = (self.shard_of(block.lot) == np.arange(SHARDS)[:, None]) & inside
        # The draw's later digits, which do not follow the lot.
        kept = np.flatnonzero(inside & (block.draw * 997 % 1 < self.kept_share))
        errors = self.scoring.errors(block.Y, block.w, residuals, shards)
        return _Tally(errors, [block[kept]], [residuals[kept]])


@dataclass(frozen=True)
class Trial:
    """One candidate at a grid of alphas."""

    recipe: Recipe
    solver: Solver  # on all the rows
    alphas: Array  # (A, t) or (A, 1)
    errors: Errors
    rows: Rows
    residuals: Array
    training_risk: Array  # by alpha, on a sample

    def beside(self, other: "Trial") -> "Trial":
        return replace(
            self,
            alphas=np.vstack([self.alphas, other.alphas]),
            errors=self.errors.beside(other.errors),
            residuals=np.hstack([self.residuals, other.residuals]),
            training_risk=np.append(self.training_risk, other.training_risk),
        )


@dataclass(frozen=True)
class Selection:
    trial: Trial
    chosen: Array  # for each target, a row of the trial's alphas
    errors: Errors  # cross-fitted
    residuals: Array  # (len(trial.rows), t), cross-fitted

    @property
    def alphas(self) -> Array:
        """(1, t)"""
        grid = np.broadcast_to(self.trial.alphas, self.trial.residuals.shape[1:])
        return grid[self.chosen, np.arange(len(self.chosen))][None]


@dataclass(frozen=True)
class Validator:
    rows: Source
    scheme: Scheme
    scoring: Scoring
    alphas: Array | None  # the user's, or None to tune

    def select(self, candidates: Sequence[Candidate], patience: int) -> Selection:
        """Stops once `patience` candidates in a row have brought nothing."""
        trials: list[Trial] = []
        for index, candidate in enumerate(candidates):
            with progress.stage(None, index / len(candidates), (index + 1) / len(candidates)):
                trials.append(self._trial(candidate))
            winners, alphas = self._best(trials)
            if index - winners[-1] >= patience:
                break
        shard = self._scorer.shard_of(trials[0].rows.lot)
        residuals, parts = np.empty(trials[0].rows.Y.shape), []
        for winner in set(winners[:SHARDS].tolist()):
            trial, won = trials[winner], winners[:SHARDS] == winner
            own = alphas[:SHARDS] * won[:, None]
            parts.append(trial.errors.at(own, won))
            at_own = np.take_along_axis(trial.residuals, own[shard, None], axis=1)[:, 0]
            np.copyto(residuals, at_own, where=won[shard, None])
        return Selection(trials[winners[-1]], alphas[-1], reduce(add, parts), residuals)

    @property
    def _kept_rows(self) -> int:
        pilot = self.rows.pilot
        values_per_row = pilot.X.dense.shape[1] + 40 * pilot.Y.shape[1]
        return int(np.clip(4_000_000 // values_per_row, 500, MOST_KEPT_ROWS))

    @property
    def _scorer(self) -> _Scorer:
        scored = self.scheme.scored
        n_scored = len(self.rows) * (1 - scored.start / scored.end)
        return _Scorer(self.scoring, scored, self._kept_rows / n_scored)

    def _best(self, trials: list[Trial]) -> tuple[Array, Array]:
        """Without each shard, and last with all: the winning trial, and its alpha for each target.

        Near ties go to the earlier trial.
        """
        losses = [self._losses(trial) for trial in trials]
        totals = np.array([loss.min(axis=1).sum(axis=1) for loss in losses])
        winners = np.argmax(totals <= totals.min(axis=0) * (1 + 1e-3) + 1e-14 * totals[0], axis=0)
        alphas = np.array([loss.argmin(axis=1) for loss in losses])
        return winners, alphas[winners, np.arange(SHARDS + 1)]

    def _losses(self, trial: Trial) -> Array:
        """(shards + 1, A, t). A classifier's scores are compared, so they must be shrunk alike."""
        losses = np.tensordot(1 - np.eye(SHARDS + 1, SHARDS), trial.errors.fit_loss, 1)
        if self.scoring.n_classes:
            losses[:] = losses.mean(axis=2, keepdims=True)
        if self.alphas is None and trial.solver.has_spectrum and len(trial.alphas) > 1:
            losses[:, -1] = (
                np.inf
            )  # the limit, a constant: its neighbour is as good, and a real fit
        return np.where(np.isnan(losses), np.inf, losses)

    def _trial(self, candidate: Candidate) -> Trial:
        splits = self.scheme.splits
        with progress.stage("tuning", 0, 0.3):
            # What one large split tuned is good for all the rows too.
            recipe = candidate(splits[0].known if len(splits) == 1 else EVERYTHING)
        solver = recipe.solver(self.rows)
        score = partial(self._score, candidate, recipe, solver)
        with progress.stage("validating", 0.3, 1):
            if self.alphas is not None:
                return score(self.alphas)
            if recipe.alpha_hint is None:
                grid = solver.alpha_grid()
            else:
                steps = (1.6, 12) if solver.has_spectrum else (2.5, 2)
                grid = grid_around(recipe.alpha_hint, *steps)
            trial = score(grid[:, None])
            for _ in range(0 if solver.has_spectrum else 4):
                if (beyond := self._beyond_the_edge(trial)) is None:
                    break
                trial = trial.beside(score(beyond[:, None]))
            return trial

    def _beyond_the_edge(self, trial: Trial) -> Array | None:
        """More alphas, on a side where the loss still falls at the end of the grid."""
        order = np.argsort(trial.alphas[:, 0])
        alphas, losses = trial.alphas[order, 0], self._losses(trial)[-1, order]
        negligible = 1e-8 * trial.errors.weight.sum() * self.scoring.loss(trial.rows.Y.std(axis=0))
        for edge, inner in ((0, 1), (-1, -2)):
            is_best = losses[edge] == losses.min(axis=0)
            if (is_best & (losses[edge] + negligible < 0.995 * losses[inner])).any():
                beyond: Array = alphas[edge] * (alphas[edge] / alphas[inner]) ** np.arange(1, 6)
                return beyond
        return None

    def _score(self, candidate: Candidate, recipe: Recipe, whole: Solver, alphas: Array) -> Trial:
        splits, tallies = self.scheme.splits, []
        for index, split in enumerate(splits):
            with progress.stage(None, index / len(splits), (index + 1) / len(splits)):
                own, own_alphas = candidate(split.known), alphas
                if self.alphas is None and own.alpha_hint and recipe.alpha_hint:
                    own_alphas = alphas * (own.alpha_hint / recipe.alpha_hint)
                tally = partial(self._scorer.tally, split.scored)
                if self.scheme.method == "loo":
                    known = self.rows
                    solver = whole if own is recipe else own.solver(known)
                    tallies.append(solver.leave_one_out(own_alphas, tally))
                    function = None
                else:
                    known = self.rows.select(split.known)
                    solver = own.solver(known)
                    function = solver.solve(own_alphas, rough=len(alphas) > 1).function
                    tallies.append(_held_out(function, self.rows.select(split.scored), tally))
        total = reduce(add, tallies)
        scored, residuals = Rows.stack(total.rows), np.concatenate(total.residuals)
        seen = scored if known is self.rows else known
        training_risk = self._training_risk(function, solver, own_alphas, seen)
        return Trial(recipe, whole, alphas, total.errors, scored, residuals, training_risk)

    def _training_risk(
        self, function: Function | None, solver: Solver, alphas: Array, seen: Source
    ) -> Array:
        """The last split's risk at each alpha, on a sample of the rows that it learned from."""
        if len(alphas) == 1:
            return np.zeros(1)
        function = function or solver.solve(alphas, rough=True).function
        size = min(self._kept_rows, max(len(self.rows) // 16, 500), 2000)
        return self.scoring.risks(self.scoring.errors_of(function, seen.sample(size)))


def _held_out(function: Function, rows: Source, tally: Callable[[Rows, Array], _Tally]) -> _Tally:
    size = function.block_rows(rows.pilot.X)
    return rows.sweep(lambda block: tally(block, residuals_of(function, block)), size)
