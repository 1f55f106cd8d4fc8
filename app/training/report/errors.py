"""How far off each target's out-of-sample predictions are, typically and at their worst."""

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.selection.search import SearchResult, standard_error
from app.model.record import TargetErrors, TrimmedRisk
from app.training.report.fitted import Fitted
from app.training.report.validation import baseline_guesses

MAX_TARGETS = 20  # more are read as a whole, and each would cost a sort
FEWEST_TO_TRIM = 50  # rows
TRIMMED_SHARE = 0.01


def errors_by_target(
    fitted: Fitted, search: SearchResult, baseline: str
) -> dict[str, TargetErrors] | None:
    targets, rows, loss = fitted.data.targets, search.rows, fitted.scorer.loss
    if targets.classes or len(targets.names) > MAX_TARGETS:
        return None
    guesses = baseline_guesses(fitted, search, baseline)
    predictions = search.cross_fitted(lambda entry: entry.predictions)
    own = search.cross_fitted(
        lambda entry: entry.scorer.loss.risk(rows.Y, entry.scores, entry.predictions)
    )
    rival, w = loss.value(rows.Y, guesses), rows.w / rows.w.sum()
    misses, rival_misses = np.abs(rows.Y - predictions), np.abs(rows.Y - loss.mean(guesses))
    return {
        name: TargetErrors(
            risk=w @ own[:, k],
            baseline_risk=w @ rival[:, k],
            std_error=standard_error(rows, own[:, k], len(rows)),
            median_error=_median(misses[:, k], w),
            baseline_median_error=_median(rival_misses[:, k], w),
            trimmed=_trimmed(rows, own[:, k], rival[:, k]),
        )
        for k, name in enumerate(targets.names)
    }


def _median(values: Array, w: Array) -> float:
    if (w == w[0]).all():
        middle = (len(values) - 1) // 2
        return float(np.partition(values, middle)[middle])
    return float(np.quantile(values, 0.5, weights=w, method="inverted_cdf"))


def _trimmed(rows: Rows, own: Array, rival: Array) -> TrimmedRisk | None:
    """Each side loses its own worst rows, so that trimming favours neither."""
    if len(rows) < FEWEST_TO_TRIM:
        return None
    n_kept = len(rows) - max(int(TRIMMED_SHARE * len(rows)), 1)
    ours = np.argpartition(own, n_kept)[:n_kept]
    kept_loss, whole_loss = rows.w[ours] @ own[ours], rows.w @ own
    if kept_loss >= whole_loss / 2:
        return None
    theirs = np.argpartition(rival, n_kept)[:n_kept]
    return TrimmedRisk(
        n_left_out=len(rows) - n_kept,
        n_samples=len(rows),
        share=1 - kept_loss / whole_loss,
        risk=kept_loss / rows.w[ours].sum(),
        baseline_risk=np.average(rival[theirs], weights=rows.w[theirs]),
        std_error=standard_error(rows.without_features()[ours], own[ours], n_kept),
    )
