"""Mean-field variational inference by Adam, for groups of parameters with learned prior scales.

A parameter is centre + scale·(mean + deviation·ε), with ε standard normal, under the prior
N(centre, scale²). Where the data say nothing, mean stays at 0 and deviation at 1; a group that
does not pay for its divergence from the prior has its scale shrunk. That is Occam's razor.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from app.learning.arrays import Array

Values = Mapping[str, Array]

FIRST_LOG_DEVIATION = -1.0  # draws start narrower than the prior, so that early gradients tell
SCALE_SPREAD = 1.4  # the prior deviation of a log scale: a factor of 4 either way is ordinary
WIDEST = 1.5  # a scale's log may grow by this: it multiplies the steps, which could run away
MOMENTUM, MEMORY = 0.8, 0.95  # Adam's β₁ and β₂: a short memory for a short search
LONGEST_GRADIENT = 2.0  # of the cost per row: one odd block must not fill Adam's memory


@dataclass(frozen=True)
class Prior:
    """N(centre, scale²) for each entry of a group."""

    centre: Array
    scale: float | Array  # by pool
    # False for the few parameters that all rows inform: a point estimate, and a fixed scale.
    variational: bool = True
    pools: Array | None = None  # by entry, which learned scale it shares; by default all share one
    start: Array | float = 0.0  # from the centre


class Posterior:
    """The state is one vector: the means, the log deviations, then the log scales."""

    def __init__(self, priors: Mapping[str, Prior]) -> None:
        sizes = [prior.centre.size for prior in priors.values()]
        self._groups = {
            name: (slice(end - prior.centre.size, end), prior.centre.shape)
            for (name, prior), end in zip(priors.items(), accumulate(sizes), strict=True)
        }
        pools, means = [], []
        log_scales: list[float] = []
        for prior in priors.values():
            pool = np.broadcast_to(0 if prior.pools is None else prior.pools, prior.centre.shape)
            pools.append(len(log_scales) + pool.ravel())
            log_scales += np.full(pool.max(initial=0) + 1, np.log(prior.scale)).tolist()
            means.append(np.broadcast_to(prior.start / prior.scale, pool.shape).ravel())
        self._pool, self._usual_log_scale = np.concatenate(pools), np.array(log_scales)
        self._centre = np.concatenate([prior.centre.ravel() for prior in priors.values()])
        self._is_drawn = np.repeat([float(prior.variational) for prior in priors.values()], sizes)
        self.size = len(self._centre)
        self.state = np.concatenate([*means, FIRST_LOG_DEVIATION * self._is_drawn, log_scales])

    def draw(self, noise: Array | float = 0.0) -> Values:
        """The parameters at ε = `noise`; by default, their means."""
        mean, deviation, scale = self._parts()
        drawn = self._centre + scale * (mean + deviation * noise)
        return {name: drawn[own].reshape(shape) for name, (own, shape) in self._groups.items()}

    def pullback(self, noise: Array, gradients: Values) -> Array:
        """From gradients in a draw's parameters to the gradient in the state."""
        mean, deviation, scale = self._parts()
        by_mean = scale * np.concatenate([gradients[name] for name in self._groups], axis=None)
        by_deviation = by_mean * deviation * noise
        by_scale = (by_mean * mean + by_deviation) * self._is_drawn
        pooled = np.bincount(self._pool, by_scale, len(self._usual_log_scale))
        return np.concatenate([by_mean, by_deviation, pooled])

    def divergence_gradient(self) -> Array:
        """Of Σ (mean² + deviation² − 2·log deviation) + Σ (log(scale/usual)/spread)²."""
        mean, log_deviation, log_scale = self._state_parts()
        strays = (log_scale - self._usual_log_scale) / SCALE_SPREAD**2
        return np.concatenate([2 * mean, 2 * np.expm1(2 * log_deviation), 2 * strays])

    def move(self, change: Array) -> None:
        self.state += change
        log_scale = self.state[2 * self.size :]
        np.minimum(log_scale, self._usual_log_scale + WIDEST, out=log_scale)

    def _parts(self) -> tuple[Array, Array, Array]:
        mean, log_deviation, log_scale = self._state_parts()
        return mean, np.exp(log_deviation) * self._is_drawn, np.exp(log_scale)[self._pool]

    def _state_parts(self) -> tuple[Array, Array, Array]:
        n = self.size
        return self.state[:n], self.state[n : 2 * n], self.state[2 * n :]


class Adam:
    """Kingma and Ba (2015), on clipped gradients."""

    def __init__(self, size: int) -> None:
        self._first, self._second, self._steps = np.zeros(size), np.zeros(size), 0

    def step(self, gradient: Array, rate: float) -> Array:
        """What to add to the state. A gradient that is not finite is skipped."""
        length = float(np.linalg.norm(gradient))
        if not np.isfinite(length):
            return np.zeros_like(gradient)
        gradient = gradient * (LONGEST_GRADIENT / max(length, LONGEST_GRADIENT))
        self._steps += 1
        self._first += (1 - MOMENTUM) * (gradient - self._first)
        self._second += (1 - MEMORY) * (gradient**2 - self._second)
        size = np.sqrt(self._second / (1 - MEMORY**self._steps)) + 1e-8
        change: Array = self._first / size * (-rate / (1 - MOMENTUM**self._steps))
        return change
