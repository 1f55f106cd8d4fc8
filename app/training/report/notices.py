"""What a user should know about how a fit went."""

from collections.abc import Iterator

import numpy as np

from app.errors import Notice
from app.learning.arrays import Array
from app.learning.inspection.nonlinearity import nonlinear_share
from app.model.model import negative_notice
from app.tables.parsing.cells import counted, quote_list
from app.training.data.training_data import TrainingData
from app.training.report.fitted import Fitted
from app.training.report.leaks import leak_notices

FEWEST_ROWS_TO_ADVISE = 40
NEGATIVE_SHARE = 0.02  # of the predictions. Fewer are told of at /predict, where they occur
ALL_BUT_EXACT = 1e-4  # of the target's deviation: what is left is rounding
CLEAR_GAIN = 0.1  # of the squared error: a twentieth of its root
UNEQUAL_SCALES = 1000


def fit_notices(fitted: Fitted, sensitivity: Array | None) -> Iterator[Notice]:
    yield from leak_notices(fitted)
    yield from _about_the_rows(fitted)
    yield from _about_the_model(fitted, sensitivity)
    yield from _about_the_solver(fitted)


def _about_the_rows(fitted: Fitted) -> Iterator[Notice]:
    data, options = fitted.data, fitted.data.options
    if data.n_merged:
        yield Notice(
            "repeated_rows",
            f"Merged {counted(data.n_merged, 'exact repeat')} of other rows. A repeat counts as "
            "its row's weight, and validation holds the two out together.",
        )
    described = data.encoder.describe() if data.names_of("date") else []
    dates = [c["name"] for c in described if c["type"] == "date" and not c.get("time_of_day")]
    if dates and fitted.search and not options.order_by:
        yield Notice(
            "not_a_forecast",
            f"Validation mixes earlier and later rows, so it is not the risk of a forecast. "
            f"For that, set `order_by` to {dates[0]!r}.",
        )
    if fitted.search is None and options.cv != "none":
        yield Notice("not_validated", "One distinct row is too few to validate or tune on.")


def _about_the_model(fitted: Fitted, sensitivity: Array | None) -> Iterator[Notice]:
    data, params, search = fitted.data, fitted.candidate.params, fitted.search
    if fitted.leaves_text_out:
        texts = quote_list(data.names_of("text"))
        message = f"A kernel without the free text in {texts} did better than ridge with it."
        yield Notice("text_left_out", message)
    scales_as_given = params["method"] == "ridge" or (
        params.get("input_map") == "scale" and not isinstance(params.get("gamma"), dict)
    )
    if scales_as_given and fitted.alphas.any() and not data.standardize:
        yield from _unequal_scales(data)
    if search is None or len(search.rows) < FEWEST_ROWS_TO_ADVISE:
        return
    predictions, rows = search.best.predictions, search.rows
    if data.never_negative.all() and (predictions < 0).mean() > NEGATIVE_SHARE:
        yield negative_notice(predictions)
    if data.options.is_plain_ridge and sensitivity is not None:
        encoder, entry = data.encoder, search.best
        scores, Y = entry.scores[:, 0], entry.scorer.link.transform(rows.Y)[:, 0]
        effects = sensitivity[encoder.feature_columns[: encoder.n_dense], 0]
        residuals = Y - scores
        if data.targets.classes:  # Its calibration has bent the scores already.
            residuals = (Y > 0) - predictions[:, -rows.Y.shape[1]]
        share = nonlinear_share(rows.X.dense, effects, scores, residuals, rows.w)
        if share > CLEAR_GAIN and residuals.std() > ALL_BUT_EXACT * Y.std():
            yield Notice(
                "try_auto",
                f"Curves and interactions explain about {share:.0%} of this linear model's squared "
                "error, so a kernel would do clearly better. Set `method` to auto.",
            )


def _about_the_solver(fitted: Fitted) -> Iterator[Notice]:
    solution, params = fitted.solution, fitted.candidate.params
    width = len(solution.function.coefficients)
    if (
        params["method"] == "ridge"
        and not fitted.alphas.all()
        and (solution.rank or 0) < width
        and solution.rank is not None
    ):
        yield Notice(
            "rank_deficient",
            f"The {width:,} features have rank {solution.rank:,}, so least squares has many "
            "solutions. This is the one of minimum norm.",
        )
    if fitted.is_approximate and "n_centers" in params:
        yield Notice(
            "approximated",
            f"The kernel was approximated on {params['n_centers']:,} sampled centres (Nyström). "
            "More `n_centers` come closer to the exact model.",
        )
    if fitted.data.options.early_stopping:
        yield Notice(
            "stopped_early", "The descent kept the iterate that did best on rows it held out."
        )
    elif not solution.converged:
        yield Notice(
            "not_converged",
            f"The solver stopped after {solution.iterations:,} iterations, short of its tolerance. "
            "Raise `max_iter` or `alpha`, set `standardize`, or use another solver.",
        )


def _unequal_scales(data: TrainingData) -> Iterator[Notice]:
    dense = data.rows.preview.X.dense
    spread = np.ptp(dense, axis=0) * data.encoder.scalable
    varying = np.flatnonzero(spread)
    if len(varying) and spread.max() > UNEQUAL_SCALES * spread[varying].min():
        names = data.encoder.feature_names
        widest, narrowest = names[spread.argmax()], names[varying[spread[varying].argmin()]]
        yield Notice(
            "unequal_scales",
            f"Column {widest!r} varies over {UNEQUAL_SCALES:,} times more than {narrowest!r}, so "
            "the penalty treats them very differently. Set `standardize` to treat them alike.",
        )
