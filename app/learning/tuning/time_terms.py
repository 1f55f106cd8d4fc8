"""The terms that a forecast adds up, and how large each is expected to be.

A series is too short to tell its terms apart, so these priors decide much. They were fitted to
the errors, two years ahead, on monthly and quarterly series of the M1, M3 and tourism competitions.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from app.learning.arrays import Array
from app.learning.data.timeline import Timeline, usual_step
from app.learning.kernels.stationary import Stationary
from app.learning.kernels.temporal import Temporal

YEAR, MONTH = 365.2425, 365.2425 / 12  # days
# Months differ in their weekdays. Seen once a month, a week looks like a wave of this many days.
TRADING_DAYS = 1 / (1 / 7 - 4 / MONTH)
DRIFT_PERIODS = 30  # in so many, a drifting season has become another
MOST_POINTS = 366  # of a season, that are told apart
# The log odds of a term's own part, which differs with the other columns, and their deviation.
OWN, OWN_DEVIATION = -3.0, 3.0


@dataclass(frozen=True)
class Term:
    size: float  # the usual log of its variance over that of the noise
    deviation: float  # of the prior on that
    reach: float = math.inf  # the time in which it forgets
    is_smooth: bool = False  # whether it has a slope to carry on
    sharpness: dict[float, float] = field(default_factory=dict)  # by period
    own: float = OWN


def terms_for(timeline: Timeline, times: Array) -> list[Term]:
    """In the units of the `times`."""
    step, span = usual_step(times), float(np.ptp(times)) or 1.0
    terms = [
        Term(3.5, 3.0, own=10),  # What the other columns do at all times.
        Term(8.5, 1.0, 10 * span, is_smooth=True),  # With so long a reach, a straight trend …
        Term(4.3, 1.05, 10 * span),  # … and a random walk.
        Term(0.8, 1.2, 0.15 * span, is_smooth=True),  # A slope that dies away.
        Term(-1.0, 2.4, 3 * step),  # A disturbance that lingers.
    ]
    if span > 500 * step:  # A long series has room for slower ones.
        terms.append(Term(-1.0, 2.4, 0.75 * math.sqrt(span * step)))
    for period in timeline.periods.tolist():
        terms += _season(period, period / step)
    if YEAR in timeline.periods and math.isclose(step, MONTH, rel_tol=0.05):
        terms.append(Term(-3.2, 1.6, sharpness={TRADING_DAYS: 0.5}))
    return terms


def kernel_of(terms: list[Term], others: Stationary, unit: float) -> Temporal:
    """With the usual shares, for time in that unit."""
    periods = list(dict.fromkeys(period for term in terms for period in term.sharpness))
    rates = np.array([unit / term.reach for term in terms])
    kernel = Temporal(
        1.0,
        others,
        np.ones((2, len(terms))),
        rates,
        rates * [term.is_smooth for term in terms],
        np.array(periods) / unit,
        np.array([[term.sharpness.get(period, 0.0) for period in periods] for term in terms]),
    )
    sizes = [term.size + math.log(kernel.usual_alpha) for term in terms]
    return kernel.with_shape(np.concatenate([sizes, [term.own for term in terms], others.shape]))


def _season(period: float, n_steps: float) -> Iterator[Term]:
    """A broad wave, and one that tells twelfths apart: each fixed, and drifting."""
    for sharpness, drifting in ((1.0, -1.7), (12.0, -0.7)):
        yield Term(-1.0, 3.0, sharpness={period: sharpness})
        yield Term(drifting, 2.6, DRIFT_PERIODS * period, sharpness={period: sharpness})
    if n_steps > 23:  # And one for single days of the year, or hours of the week.
        yield Term(-2.0, 3.0, sharpness={period: min(n_steps, MOST_POINTS) ** 2 / 16})
