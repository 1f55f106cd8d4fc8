"""What a user should know about how a fit went."""

from collections.abc import Iterator

import numpy as np

from app.errors import Notice
from app.learning.functions import PrimalFunction
from app.learning.solvers.base import Solution
from app.training.data.training_data import Prepared
from app.training.report.outcome import Outcome

UNEQUAL_SCALES = 1000


def fit_notices(outcome: Outcome, solution: Solution) -> Iterator[Notice]:
    prepared, options = outcome.prepared, outcome.prepared.options
    function, params = solution.function, outcome.recipe.params
    if prepared.n_merged:
        yield Notice(
            "repeated_rows",
            f"{prepared.n_merged:,} row(s) repeat another exactly. They count as its weight, "
            "and validation holds them out together.",
        )
    dates = prepared.names_of("date")
    if dates and outcome.scheme and not options.order_by:
        yield Notice(
            "not_a_forecast",
            f"Validation mixes earlier and later rows, so it is not the risk of a forecast. "
            f"For that, set `order_by` to {dates[0]!r}.",
        )
    if outcome.scheme is None and options.cv != "none":
        yield Notice("not_validated", "One distinct row is too few to validate or tune on.")
    scale_matters = outcome.alphas.any() and not isinstance(params.get("gamma"), dict)
    if scale_matters and not prepared.standardize and options.kernel != "precomputed":
        yield from _unequal_scales(prepared)
    if isinstance(function, PrimalFunction) and not outcome.alphas.all():
        width = len(function.coefficients)
        if solution.rank is not None and solution.rank < width:
            yield Notice(
                "rank_deficient",
                f"The {width:,} features have rank {solution.rank:,}, so least squares has many "
                "solutions. This is the one of minimum norm.",
            )
    if outcome.is_approximate:
        yield Notice(
            "approximated",
            f"The kernel was approximated on {params['n_centers']:,} sampled centres (Nyström). "
            "More `n_centers` come closer to the exact model.",
        )
    if options.early_stopping:
        yield Notice(
            "stopped_early", "The descent kept the iterate that did best on rows it held out."
        )
    elif not solution.converged:
        yield Notice(
            "not_converged",
            f"The solver stopped after {solution.iterations:,} iterations, short of its tolerance. "
            "Raise `max_iter` or `alpha`, set `standardize`, or use another solver.",
        )


def _unequal_scales(prepared: Prepared) -> Iterator[Notice]:
    dense = prepared.rows.pilot.X.dense
    spread = np.ptp(dense, axis=0) * prepared.encoder.scalable
    varying = np.flatnonzero(spread)
    if len(varying) and spread.max() > UNEQUAL_SCALES * spread[varying].min():
        names = prepared.encoder.feature_names
        widest, narrowest = names[spread.argmax()], names[varying[spread[varying].argmin()]]
        yield Notice(
            "unequal_scales",
            f"Column {widest!r} varies over {UNEQUAL_SCALES:,} times more than {narrowest!r}, so "
            "the penalty treats them very differently. Set `standardize` to treat them alike.",
        )
