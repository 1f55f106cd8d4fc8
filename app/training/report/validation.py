"""What the search found out about the risk on new rows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import WHOLE, Rows, Source
from app.learning.links.classification import class_of
from app.learning.losses import Loss
from app.learning.metrics import Sums, log_losses
from app.learning.selection.search import Entry, SearchResult, standard_error
from app.model.evaluate import Ranking, confusion_of, metrics_of, risk_of
from app.model.record import CandidateReport, Validation
from app.training import policy
from app.training.report.fitted import Fitted


def baseline_risk(fitted: Fitted, sums: Sums) -> float:
    """Of the best constant, on the training rows whose `sums` these are."""
    loss = fitted.scorer.loss
    if loss.name == "squared":
        return float(sums.variance.mean())
    rows = fitted.data.rows.without_features()
    weight, total = rows.sweep(partial(_constant_loss, loss, _training_constant(fitted)), WHOLE)
    return float(total / weight)


def validation_of(fitted: Fitted, search: SearchResult, training_baseline: float) -> Validation:
    rows, sums, ranking = search.rows, Sums(search.sums), None
    is_classifier = search.best.criterion == "log_loss"
    if is_classifier:
        probabilities = search.cross_fitted(lambda entry: entry.predictions)
        sums["confusion"] = confusion_of(rows.Y, probabilities, rows.w)
        ranking = Ranking(rows.Y, probabilities, rows.w)
        # Entries may differ in their loss, and the risk is in that of the one that was chosen.
        sums |= {name: search.best.sums[name] for name in ("risk", "squared", "absolute")}
    losses = search.best.losses("risk") if is_classifier else search.cross_fitted(_risks)
    is_whole = search.cv.method not in ("holdout", "forward") and sums.n_rows >= len(
        fitted.data.rows
    )
    validation = Validation(
        method=search.cv.method,
        risk=risk_of(sums),
        std_error=standard_error(rows, losses, sums.n_rows),
        baseline_risk=training_baseline if is_whole else _baseline_on_scored(fitted, search),
        metrics=metrics_of(sums, fitted.data.targets, ranking),
        n_samples=sums.n_rows,
    )
    if search.cv.method == "forward" and not is_classifier:
        for name, (risk, _) in _repeating_the_past(fitted, search).items():
            if risk < (validation.baseline_risk or 0):
                validation.baseline, validation.baseline_risk = name, risk
    if search.cv.method == "forward" and (timeline := fitted.data.timeline):
        ahead = _step_by_step(fitted, search, timeline.ahead)
        validation.horizon = max(float(ahead.max()), 0)
    if ranking is not None:
        by_row = log_losses(rows.Y, ranking.probabilities)
        validation.log_loss_std_error = standard_error(rows, by_row, sums.n_rows)
        validation.baseline_log_loss = entropy(rows)
    return validation


def baseline_guesses(fitted: Fitted, search: SearchResult, baseline: str) -> Array:
    """What the guess of that name was for each kept row."""
    loss, rows = fitted.scorer.loss, search.rows
    if baseline != "constant":
        return _repeating_the_past(fitted, search)[baseline][1]
    if search.cv.method == "forward":
        return _step_by_step(fitted, search, lambda known, _: _constant(loss, known))
    return np.broadcast_to(_training_constant(fitted), rows.Y.shape)


def candidates_of(search: SearchResult) -> list[CandidateReport] | None:
    if len(search.entries) < 2:
        return None
    first = search.entries[0].params
    shared = {k for k in first if all(e.params.get(k) == first[k] for e in search.entries)}

    def report(entry: Entry) -> CandidateReport:
        risk = float(entry.sums.mean(entry.criterion).mean())
        std_error = standard_error(entry.rows, entry.losses(entry.criterion), entry.sums.n_rows)
        return CandidateReport(
            method=entry.params["method"],
            params={k: v for k, v in entry.params.items() if k not in {*shared, "method"}},
            risk=risk if np.isfinite(risk) else None,
            std_error=std_error if np.isfinite(std_error or 0) else None,
            chosen=entry is search.best,
        )

    return list(map(report, search.entries))


def entropy(rows: Rows) -> float:
    """The log loss of the class frequencies."""
    shares = np.bincount(class_of(rows.Y), rows.w) / rows.w.sum()
    return float(-shares @ np.log(np.maximum(shares, 1e-300)))


def _risks(entry: Entry) -> Array:
    return entry.losses("risk")


def _baseline_on_scored(fitted: Fitted, search: SearchResult) -> float:
    """The constant is put through the same splits as the model."""
    loss, rows = fitted.scorer.loss, fitted.data.rows.without_features()
    scored = search.rows.without_features() if search.sums.n_rows == len(search.rows) else rows
    weight = total = 0.0
    for split in search.cv.splits:
        if len(inside := scored.select(split.validation)):
            step = partial(_constant_loss, loss, _constant(loss, rows.select(split.train)))
            more_weight, more = inside.sweep(step, WHOLE)
            weight, total = weight + more_weight, total + more
    return total / weight


def _repeating_the_past(fitted: Fitted, search: SearchResult) -> dict[Any, tuple[float, Array]]:
    """By name, the risk and the guesses of the best such forecast, on the rows that were kept."""
    timeline, loss, rows = fitted.data.timeline, fitted.scorer.loss, search.rows
    if timeline is None or not loss.takes_transform:  # A deviance is infinite for a guess of 0.
        return {}
    found: dict[Any, tuple[float, Array]] = {}
    encoder = fitted.data.encoder
    categories = [
        encoder.feature_columns == position
        for position, (_, kind) in enumerate(encoder.columns)
        if kind == "category"
    ]
    series = timeline.series_among(rows, categories) if categories else None
    for period in (None, *timeline.periods):
        repeated = partial(timeline.repeated, period=period, series=series)
        guesses = _step_by_step(fitted, search, repeated)
        risk = float(np.mean(rows.w @ loss.value(rows.Y, guesses)) / rows.w.sum())
        name = "last_season" if period else "last_value"
        if name not in found or risk < found[name][0]:
            found[name] = risk, guesses
    return found


def _step_by_step(
    fitted: Fitted, search: SearchResult, guess: Callable[[Rows, Rows], Array]
) -> Array:
    """For each kept row, `guess(the rows that its split learns from, those that it scores)`."""
    rows, guesses = fitted.data.rows.sample(policy.KEY_SAMPLE_ROWS), np.empty_like(search.rows.Y)
    for split in search.cv.splits:
        known = rows.select(split.train)
        if len(later := np.flatnonzero(split.validation.holds(search.rows.split_key))):
            # A sample may miss a step's few earlier rows.
            known = known if len(known) else fitted.data.rows.select(split.train).collect()
            guesses[later] = guess(known, search.rows[later])
    return guesses


def _training_constant(fitted: Fitted) -> Array:
    """A stream is slow to read again, and the survey has the mean of all its rows."""
    data, loss = fitted.data, fitted.scorer.loss
    if loss.name == "squared" and data.test is None and data.targets.classes is None:
        return data.overview.target_mean
    return _constant(loss, data.rows.without_features())


def _constant(loss: Loss, rows: Source) -> Array:
    some = rows if isinstance(rows, Rows) else rows.sample(policy.KEY_SAMPLE_ROWS)
    return loss.best_constant(some.Y, some.w)


def _constant_loss(loss: Loss, constant: Array, rows: Rows) -> tuple[float, float]:
    losses = loss.value(rows.Y, np.broadcast_to(constant, rows.Y.shape))
    return float(rows.w.sum()), float((rows.w @ losses).mean())
