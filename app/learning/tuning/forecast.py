"""Tunes a forecast: the shares of its terms in time, with a learned map of the other columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.data.timeline import Timeline
from app.learning.input_maps.learned import LearnedMap
from app.learning.kernels.stationary import Stationary
from app.learning.kernels.temporal import Temporal
from app.learning.tuning.block_likelihood import SHAPE, Block, BlockLikelihood
from app.learning.tuning.evidence import FINE_BITS, Evidence, rounded
from app.learning.tuning.map_families import LearnedFamily, Pullback
from app.learning.tuning.time_terms import OWN_DEVIATION, kernel_of, terms_for
from app.learning.tuning.tune import TunedMap, likelihood_for, search
from app.learning.tuning.variational import Posterior, Prior, Values
from app.system.sweep import blas_on_one_thread

WHOLE_ROWS = 512  # as many as a search's largest block
MAX_EVALUATIONS = 80
FARTHEST = 6.0  # prior deviations. Without noise, the likelihood has no maximum


def tune_forecast(
    evidence: Evidence, kernels: Sequence[Stationary], timeline: Timeline
) -> TunedMap:
    """`kernels` are of the other columns, and have gamma 1 and one `power`."""
    times = evidence.X.dense[:, timeline.feature]
    evidence = evidence.without(evidence.column_of[timeline.feature])
    family = TimeFamily(LearnedFamily(evidence, kernels[0].power), timeline.feature, times)
    terms = terms_for(timeline, times)

    def likelihood_of(others: Stationary) -> BlockLikelihood:
        kernel = kernel_of(terms, others, family.span)
        deviations = [term.deviation for term in terms] + [OWN_DEVIATION] * len(terms)
        scales = np.append(deviations, np.full(len(others.shape), SHAPE))
        likelihood = likelihood_for(evidence, kernel)
        likelihood.priors["shape"] = Prior(kernel.shape, scales, False, np.arange(len(scales)))
        return likelihood

    start = Posterior(family.priors).draw()
    is_alone = family(start, slice(1))[0].shape[1] == 1  # No other column varies.
    if is_alone and len(times) <= WHOLE_ROWS:
        choice, likelihood = 0, likelihood_of(kernels[0])
        values: Values = {**start, **_mode(likelihood, family(start, slice(None))[0])}
    else:
        choice, likelihood, values = search(family, likelihood_of, kernels, evidence.seed)
    tuned = TunedMap.of(choice, family.map(values, likelihood.noise(values)), likelihood, values)
    kernel = tuned.kernel
    assert isinstance(kernel, Temporal)
    shares = np.outer([1, 0], kernel.shares.sum(axis=0)) if is_alone else kernel.shares
    total = float(shares.sum())  # A stationary kernel is 1 between a row and itself.
    return replace(tuned, kernel=replace(kernel, shares=shares / total), alpha=tuned.alpha / total)


@blas_on_one_thread()
def _mode(likelihood: BlockLikelihood, Z: Array) -> Values:
    """With no map to learn and one block of rows, nothing is drawn, so L-BFGS can find it."""
    from scipy.optimize import Bounds, minimize

    posterior, block, n = Posterior(likelihood.priors), Block(np.arange(len(Z))), max(len(Z) - 1, 1)
    means = posterior.state[: posterior.size]  # in prior deviations

    def cost(point: Array) -> tuple[float, Array]:
        means[:] = point
        terms = likelihood(posterior.draw(), Z, block)
        gradient = posterior.pullback(0 * point, terms.gradients)[: len(point)]
        return terms.cost + point @ point / n, gradient + 2 * point / n

    limits = {"maxfun": MAX_EVALUATIONS, "gtol": 0.1 / n}
    means[:] = minimize(cost, means, jac=True, bounds=Bounds(-FARTHEST, FARTHEST), options=limits).x
    return posterior.draw()


class TimeFamily:
    """z starts with time, in spans of the rows. A warp of it would know the future."""

    def __init__(self, others: LearnedFamily, feature: int, times: Array) -> None:
        """`others` has not seen the features of time, of which `feature` holds the `times`."""
        self._others, self.priors = others, others.priors
        self._feature, self._last, self.span = feature, times.max(), float(np.ptp(times)) or 1.0
        self._times = rounded((times - self._last) / self.span, FINE_BITS).astype(np.float32)

    def __call__(self, values: Values, rows: Array | slice) -> tuple[Array, Pullback]:
        Z, pullback = self._others(values, rows)
        return np.column_stack([self._times[rows], Z]), lambda G: pullback(G[:, 1:])

    def map(self, values: Values, noise: float) -> LearnedMap:
        others = self._others.map(values, noise)
        by_time = (np.arange(len(others.linear)) == self._feature) / self.span
        return replace(
            others,
            warped=np.insert(others.warped, 0, 0, axis=1),
            linear=np.column_stack([by_time, others.linear]),
            origin=np.append(self._last / self.span, others.origin),
        )
