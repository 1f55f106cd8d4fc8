"""The one search: every candidate is scored on the same out-of-sample rows.

As with alpha, each shard of those rows is counted at the candidate that the others would choose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from app.learning.arrays import Array, norm
from app.learning.data.rows import Rows, Source
from app.learning.data.statistics import middle
from app.learning.links.classification import Classifier
from app.learning.metrics import Scorer, Sums, log_losses, summed
from app.learning.selection.candidate import Candidate
from app.learning.selection.splits import CrossValidation
from app.learning.selection.trial import SHARDS, Tally, Trial, run_trial
from app.system import progress

# How many scored rows are kept whole, and how many values they may hold. A few serve intervals
# and diagnostics. A link is calibrated on them too, and then they are all that is scored.
KEPT = 10_000, 4_000_000
KEPT_TO_CALIBRATE = 200_000, 8_000_000
NEAR_TIE = 1e-3  # of the risk. It goes to the earlier candidate, which is the simpler
PRESUMPTION = 5.0  # over √rows: the log of the factor by which a presumed candidate must be beaten


@dataclass(frozen=True)
class Entry:
    """One variant of one candidate, as the kept rows saw it."""

    trial: Trial
    variant: int
    scorer: Scorer  # with the link calibrated
    rows: Rows
    scores: Array  # cross-fitted
    sums: Sums  # by shard

    @property
    def outputs(self) -> slice:
        return self.trial.candidate.outputs_of(self.variant)

    @property
    def params(self) -> dict[str, Any]:
        candidate = self.trial.candidate
        return candidate.params | candidate.variants[self.variant].params

    @property
    def criterion(self) -> str:
        """What entries are compared by. Classifiers may differ in their loss."""
        return "log_loss" if isinstance(self.scorer.link, Classifier) else "risk"

    @cached_property
    def predictions(self) -> Array:
        return self.scorer.link(self.scores)

    def losses(self, name: str) -> Array:
        """For each kept row, averaged over the targets."""
        if name == "log_loss":
            return log_losses(self.rows.Y, self.predictions)
        losses: Array = self.scorer.risk(self.rows.Y, self.scores).mean(axis=1)
        return losses


@dataclass(frozen=True)
class SearchResult:
    cv: CrossValidation
    entries: list[Entry]
    best: Entry
    shard_winners: list[tuple[Entry, Array]]  # each with its shards, as a mask
    shard: Array  # of each kept row

    @property
    def rows(self) -> Rows:
        """Those of the scored rows that were kept, in the order of their sample keys."""
        return self.best.rows

    @cached_property
    def sums(self) -> Sums:
        first, *others = (entry.sums.of_shards(won) for entry, won in self.shard_winners)
        return sum(others, first)

    def cross_fitted(self, values_of: Callable[[Entry], Array]) -> Array:
        """`values_of(entry)` is an array by kept row. Each row gets its own shard's winner's."""
        (first, _), *others = self.shard_winners
        values: Array = values_of(first)
        for entry, won in others:
            values = np.where(won[self.shard], values_of(entry).T, values.T).T
        return values


def search(
    candidates: Sequence[Candidate], cv: CrossValidation, alphas: Array | None, patience: int
) -> SearchResult:
    """At the user's `alphas`, or at its own. Stops once `patience` in a row brought nothing."""
    rows = candidates[0].problem.rows
    links = [variant.link for candidate in candidates for variant in candidate.variants]
    # Only then is the loss that is fitted the risk itself, which a sweep can sum on the way.
    is_summed = all(link.is_fixed for link in links)
    origin = middle(rows.preview.Y)
    tally = Tally(cv.scored, origin if is_summed else None, _kept_share(rows, cv, is_summed))
    entries: list[Entry] = []
    for index, candidate in enumerate(candidates):
        with progress.stage(None, index / len(candidates), (index + 1) / len(candidates)):
            trial, parts = run_trial(candidate, cv, alphas, tally)
        if not index:
            kept = Rows.stack(parts)
            kept, tally = kept[np.argsort(kept.sample_key)], replace(tally, kept_share=0)
            shard, units = tally.shard_of(kept.split_key), _units(candidate, kept)
        scores = trial.scores(kept, shard)
        for variant in range(len(candidate.variants)):
            entries.append(_entry(trial, variant, kept, scores, tally, origin))
        winners = _winners(entries, units)
        if len(entries) - 1 - winners[-1] >= patience:
            break
    shard_winners = [(entries[i], winners[:SHARDS] == i) for i in np.unique(winners[:SHARDS])]
    return SearchResult(cv, entries, entries[winners[-1]], shard_winners, shard)


def standard_error(rows: Rows, losses: Array, n_scored: int) -> float | None:
    """Of the mean loss over `n_scored` such rows. Those that share a split key count as one."""
    w = rows.w / rows.w.sum()
    _, cluster = np.unique(rows.split_key, return_inverse=True)
    deviations = np.bincount(cluster, w * (losses - w @ losses))
    if (count := len(deviations)) < 2:
        return None
    return norm(deviations) * float(np.sqrt(count / (count - 1) * len(rows) / n_scored))


def kept_rows(width: int, n_targets: int, is_summed: bool) -> int:
    most, values = KEPT if is_summed else KEPT_TO_CALIBRATE
    return int(np.clip(values // (width + (40 if is_summed else 4) * n_targets), 500, most))


def _kept_share(rows: Source, cv: CrossValidation, is_summed: bool) -> float:
    preview = rows.preview
    n_scored = len(rows) * (1 - cv.scored.start / cv.scored.end)
    return kept_rows(preview.X.dense.shape[1], preview.Y.shape[1], is_summed) / n_scored


def _entry(
    trial: Trial, variant: int, kept: Rows, scores: Array, tally: Tally, origin: Array
) -> Entry:
    candidate = trial.candidate
    scores = scores[:, candidate.outputs_of(variant)]
    link = trial.calibrated(variant, kept, scores)
    scorer = Scorer(candidate.problem.loss, link)
    if tally.origin is None:
        sums = summed(scorer.by_row(kept.Y, scores, origin), kept.w, tally.shards(kept.split_key))
    else:
        sums = trial.cross_fitted_sums()
    return Entry(trial, variant, scorer, kept, scores, sums)


def _units(candidate: Candidate, kept: Rows) -> Array:
    """Each target's risk under a constant, so that none decides by the size of its unit."""
    loss = candidate.problem.loss
    if kept.Y.shape[1] == 1 or isinstance(candidate.variants[0].link, Classifier):
        return np.ones(1)
    risks = kept.w @ loss.value(kept.Y, loss.best_constant(kept.Y, kept.w) + 0 * kept.Y)
    units: Array = np.where(risks > 0, risks, np.inf)
    return units


def _winners(entries: list[Entry], units: Array) -> Array:
    """The best entry without each shard, and last with all."""
    by_shard = [(e.sums[e.criterion].reshape(SHARDS, -1) / units).sum(axis=1) for e in entries]
    totals = np.nan_to_num(by_shard, nan=1e300, posinf=1e300) @ (1 - np.eye(SHARDS, SHARDS + 1))
    is_presumed = [entry.trial.candidate.is_presumed for entry in entries]
    totals[is_presumed] *= np.exp(-PRESUMPTION / np.sqrt(entries[0].sums.n_rows))
    winners: Array = np.argmax(totals <= totals.min(axis=0) * (1 + NEAR_TIE), axis=0)
    return winners
