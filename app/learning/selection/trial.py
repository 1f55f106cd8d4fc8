"""Validates one candidate at a grid of alphas.

The score that picked a winner flatters it. So the scored rows are cut into shards, and each
shard's errors are counted at the alpha that the other shards alone would have chosen.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import KeyRange, Rows, Source
from app.learning.links.base import Link
from app.learning.links.classification import Classifier
from app.learning.links.regression import BoxCox
from app.learning.metrics import Scorer, Sums, moments, summed
from app.learning.selection.candidate import Candidate
from app.learning.selection.splits import CrossValidation
from app.learning.solvers.base import RowScores, Solver
from app.system import progress
from app.system.sweep import each, slices

SHARDS = 10
MAX_EXTENSIONS = 4  # of a grid whose best alpha lies at its end
EXTENSION = 3  # alphas


@dataclass(frozen=True)
class Tally:
    """What a sweep sums over the scored rows, by shard. It holds no rows and no solver."""

    scored: KeyRange  # by all the splits together
    origin: Array | None  # a typical target; None if errors in the user's units are not wanted
    kept_share: float  # of the rows, which are handed back whole

    def shard_of(self, split_key: Array) -> Array:
        position = (split_key - self.scored.start) / (self.scored.end - self.scored.start)
        shard: Array = np.minimum((position * SHARDS).astype(np.intp), SHARDS - 1)
        return shard

    def shards(self, split_key: Array) -> Array:
        members: Array = self.shard_of(split_key) == np.arange(SHARDS)[:, None]
        return members

    def __call__(
        self, scorer: Scorer, transform: Callable[[Rows], Rows], held_out: RowScores, block: Rows
    ) -> tuple[Sums, list[Rows]]:
        fitted = transform(block)
        Y = fitted.Y[:, None]
        scores = held_out.of_block(fitted).reshape(len(block), -1, Y.shape[-1])
        if self.origin is None:
            by_row = {"risk": scorer.loss.value(Y, scores)}
        else:
            by_row = scorer.errors(Y, scores) | moments(block.Y, self.origin)
        kept = (
            [block[np.flatnonzero(block.sample_key < self.kept_share)]] if self.kept_share else []
        )
        return summed(by_row, block.w, self.shards(block.split_key)), kept


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    solver: Solver[Any]  # on all the rows
    cv: CrossValidation
    alphas: Array  # (A, t) or (A, 1)
    held_out: list[RowScores]  # by split
    sums: Sums  # by shard, alpha and output. `risk` is on the scale that is fitted
    is_tuned: bool

    @cached_property
    def choices(self) -> Array:
        """(shards + 1, outputs): the best row of the alphas without each shard, and with all."""
        best = self._losses.argmin(axis=1)
        return np.broadcast_to(best, (SHARDS + 1, self.solver.problem.n_targets))

    @property
    def best_alphas(self) -> Array:
        """(1, outputs)"""
        best = self.choices[-1]
        grid = np.broadcast_to(self.alphas, (len(self.alphas), len(best)))
        alphas: Array = grid[best, np.arange(len(best))][None]
        return alphas

    def cross_fitted_sums(self) -> Sums:
        def at_choices(value: Array) -> Array:
            return np.take_along_axis(value, self.choices[:SHARDS, None, : value.shape[2]], 1)[:, 0]

        return Sums({k: at_choices(v) if v.ndim == 3 else v for k, v in self.sums.items()})

    def scores(self, rows: Rows, shard: Array | None = None) -> Array:
        """Out of sample: (n, outputs) at each shard's alphas, or else (n, A, outputs)."""
        fitted, width = self.candidate.transform(rows), self.choices.shape[1]
        scores = np.empty((len(rows), len(self.alphas), width) if shard is None else fitted.Y.shape)

        def fill(held_out: RowScores, inside: Array | slice) -> None:
            block = fitted[inside]
            found = held_out.of_block(block).reshape(len(block), -1, width)
            if shard is not None:
                found = np.take_along_axis(found, self.choices[shard[inside], None], 1)[:, 0]
            scores[inside] = found

        for split, held_out in zip(self.cv.splits, self.held_out, strict=True):
            if len(inside := np.flatnonzero(split.validation.holds(rows.split_key))):
                blocks: list[Any] = slices(len(inside), held_out.block_rows)
                whole = len(inside) == len(rows)
                each(partial(fill, held_out), blocks if whole else [inside[b] for b in blocks])
        return scores

    def calibrated(self, variant: int, rows: Rows, scores: Array) -> Link:
        """That variant's link, from its out-of-sample scores for these rows."""
        link = self.candidate.variants[variant].link
        if self.cv.method == "forward" and isinstance(link, BoxCox):
            # A step's mean error is the drift of that time, and says nothing of the next one's.
            errors, scores = link.transform(rows.Y) - scores, scores.copy()
            for split in self.cv.splits:
                if (w := rows.w * (step := split.validation.holds(rows.split_key))).any():
                    scores[step] += w @ errors / w.sum()
        return link.calibrated(scores, rows.Y, rows.w)

    def final_scores(self, kept: Rows) -> Array:
        """Out of sample at the best alphas, as a request that gave only those would find them."""
        trial, best = self, np.full(len(kept), SHARDS)
        if len(self.alphas) > 1 and not self.solver.has_spectrum:
            held_out = list(_held_out(self.candidate, self.solver, self.cv, self.best_alphas))
            risk = self.sums["risk"][:, :1]
            trial = replace(self, alphas=self.best_alphas, held_out=held_out, sums=Sums(risk=risk))
        return trial.scores(kept, best)

    def beyond_the_edge(self) -> Array | None:
        """More alphas, on a side where the loss still falls at the end of the grid."""
        order = np.argsort(self.alphas[:, 0])
        alphas, losses = self.alphas[order, 0], self._losses[-1, order]
        preview, loss = self.solver.problem.rows.preview, self.solver.problem.loss
        spread = loss.value(preview.Y, loss.best_constant(preview.Y, preview.w) + 0 * preview.Y)
        negligible = 1e-8 * self.sums["weight"].sum() * spread.mean(axis=0)
        for edge, inner in ((0, 1), (-1, -2))[: len(alphas) // 2 * 2]:
            is_best = losses[edge] == losses.min(axis=0)
            if (is_best & (losses[edge] + negligible < 0.995 * losses[inner])).any():
                steps = np.arange(1, EXTENSION + 1)
                beyond: Array = alphas[edge] * (alphas[edge] / alphas[inner]) ** steps
                return beyond[:, None]
        return None

    def beside(self, other: Trial) -> Trial:
        """The same rows, at more alphas."""
        sums = {
            k: np.hstack([v, other.sums[k]]) if v.ndim == 3 else v for k, v in self.sums.items()
        }
        held_out = list(map(RowScores.beside, self.held_out, other.held_out, strict=True))
        alphas = np.vstack([self.alphas, other.alphas])
        return replace(self, alphas=alphas, held_out=held_out, sums=Sums(sums))

    @cached_property
    def _losses(self) -> Array:
        """(shards + 1, A, outputs or 1)"""
        losses = np.tensordot(1 - np.eye(SHARDS + 1, SHARDS), self.sums["risk"], 1)
        if isinstance(self.candidate.variants[0].link, Classifier):
            losses = losses.mean(axis=2, keepdims=True)  # Its scores must be shrunk alike.
        if self.is_tuned and self.solver.has_spectrum and len(self.alphas) > 1:
            losses[:, -1] = np.inf  # The limit is a constant. Its neighbour is as good, and a fit.
        return np.where(np.isnan(losses), np.inf, losses)


def run_trial(
    candidate: Candidate, cv: CrossValidation, alphas: Array | None, tally: Tally
) -> tuple[Trial, list[Rows]]:
    """At the user's `alphas`, or else at a grid. Also returns the rows that the tally kept."""
    solver, hint = candidate.solver(candidate.problem.rows), candidate.alpha_hint
    if alphas is not None:
        alphas = np.tile(alphas, len(candidate.variants)) if alphas.shape[1] > 1 else alphas
        return _validate(candidate, solver, cv, alphas, tally, is_tuned=False)
    grid = solver.alpha_grid() if hint is None else solver.alphas_around(hint)
    if candidate.trusts_hint and (candidate.is_presumed or not solver.has_spectrum):
        grid = np.array([hint])
    trial, kept = _validate(candidate, solver, cv, grid[:, None], tally, is_tuned=True)
    for _ in range(0 if solver.has_spectrum else MAX_EXTENSIONS):
        if (beyond := trial.beyond_the_edge()) is None:
            break
        more, _ = _validate(candidate, solver, cv, beyond, replace(tally, kept_share=0), True)
        trial = trial.beside(more)
    return trial, kept


def _validate(
    candidate: Candidate,
    solver: Solver[Any],
    cv: CrossValidation,
    alphas: Array,
    tally: Tally,
    is_tuned: bool,
) -> tuple[Trial, list[Rows]]:
    rows: Source = candidate.problem.rows
    scorer = Scorer(candidate.problem.loss, candidate.variants[0].link)
    by_split, parts, kept = [], [], []
    for split, held_out in zip(cv.splits, _held_out(candidate, solver, cv, alphas), strict=True):
        scored = rows if cv.method == "loo" else rows.select(split.validation)
        step = partial(tally, scorer, candidate.transform, held_out)
        sums, some = scored.sweep(step, held_out.block_rows)
        by_split.append(held_out)
        parts.append(sums)
        kept += some
    return Trial(candidate, solver, cv, alphas, by_split, sum(parts[1:], parts[0]), is_tuned), kept


def _held_out(
    candidate: Candidate, solver: Solver[Any], cv: CrossValidation, alphas: Array
) -> Iterator[RowScores]:
    """For each split, the scores of a fit that did not learn from its validation rows."""
    for index, split in enumerate(cv.splits):
        with progress.stage(None, index / len(cv.splits), (index + 1) / len(cv.splits)):
            if cv.method == "loo":
                scores = solver.leave_one_out(alphas)
            else:
                own = candidate.solver(candidate.problem.rows.select(split.train))
                function = own.solve(alphas, low_precision=len(alphas) > 1).function
                scores = RowScores.by_function(own.problem, function)
        yield scores
