"""Tunes an input map, a kernel's shape, alpha and the target's power, by marginal likelihood.

Kernel ridge is the mean of a Gaussian process, whose likelihood charges for complexity by itself.
It costs n³, so each step of Adam sees two small blocks of rows. A random block shows the broad
shape; a neighbourhood shows the detail that only the full density of rows can resolve.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np

from app.learning.arrays import Array
from app.learning.tuning.block_likelihood import Block, BlockLikelihood
from app.learning.tuning.map_families import MapFamily
from app.learning.tuning.variational import Adam, Posterior, Values
from app.system import progress
from app.system.sweep import blas_on_one_thread, sweep

# The effort rises with the rows, as the final solve's does, between these sizes of table.
TABLE_ROWS = 3000, 12_000
BLOCK_ROWS = 304, 512
STEPS = 92, 128
TRIAL_STEPS = 24  # for a kernel to adapt another's lengths, before it is judged
JUDGING_STEPS = 3  # whose blocks judge a simpler kernel
AS_LIKELY = 0.003  # of the cost per row: about 0.15% of the error

RATE = 0.18  # in prior deviations a step; it falls over the second half
BROAD_SHARE = 0.2  # of the steps: until then the metric is too poor to find neighbourhoods
WARMING_SHARE = 0.25  # the priors come in gradually, or they prune what has not yet been found
AVERAGED_SHARE = 0.25  # the last states are averaged, which takes out the blocks' noise
NEIGHBOURHOODS = 16  # found at once, since that maps every row
# The denser a table, the less its model predicts from far or few rows. Between these sizes,
DENSE_ROWS = 1200, 3200  # two shares rise.
# Of the blocks, the neighbourhoods. Without some random ones, a length can shrink until every
# neighbourhood lies within one value of its column, and then nothing brings it back.
NEARBY_SHARE = 0.5, 0.8
GIVEN_SHARE = 0.2, 0.5  # of a block, the rows that are conditioned on instead of scored


@blas_on_one_thread()  # its matrices are too small to share out
def maximise(
    family: MapFamily,
    likelihood: BlockLikelihood,
    seed: int,
    simplify: Callable[[Values], Values] | None = None,
) -> Values:
    """The posterior mean of all the parameters; simplified, if that is about as likely."""
    search = _Search.of(family, likelihood, seed)
    steps = round(likelihood.effort * _effort(len(likelihood), STEPS))
    search.descend(search.schedule(steps), steps)
    values = search.posterior.draw()
    if simplify is None:
        return values
    blocks = [block for pair in search.schedule(JUDGING_STEPS, broad=0) for block in pair]
    loss = search.cost(simplify(values), blocks) - search.cost(values, blocks)
    return simplify(values) if loss < AS_LIKELY else values


@blas_on_one_thread()
def likeliest(family: MapFamily, likelihoods: Sequence[BlockLikelihood], seed: int) -> int:
    """Which kernel to use. All start from a short search with the middle one, on the same blocks.

    The kernels must have no shape to tune, so that one's parameters fit another.
    """
    pilot, steps = _Search.of(family, likelihoods[len(likelihoods) // 2], seed), STEPS[0] // 2
    with progress.stage(None, 0, 0.4):
        pilot.descend(pilot.schedule(steps), steps)
    schedule, costs = list(pilot.schedule(TRIAL_STEPS)), []
    blocks = [block for pair in schedule[-6:] for block in pair]
    for number, likelihood in enumerate(likelihoods):
        trial = _Search(family, likelihood, deepcopy(pilot.posterior), deepcopy(pilot.random))
        with progress.stage(
            None, *(0.4 + 0.6 * k / len(likelihoods) for k in (number, number + 1))
        ):
            trial.descend(schedule, TRIAL_STEPS)
        costs.append(trial.cost(trial.posterior.draw(), blocks))
    return int(np.argmin(costs))


@dataclass(frozen=True)
class _Search:
    family: MapFamily
    likelihood: BlockLikelihood
    posterior: Posterior
    random: np.random.Generator

    @classmethod
    def of(cls, family: MapFamily, likelihood: BlockLikelihood, seed: int) -> _Search:
        posterior = Posterior({**family.priors, **likelihood.priors})
        return cls(family, likelihood, posterior, np.random.default_rng(seed))

    def schedule(self, steps: int, broad: float = BROAD_SHARE) -> Iterator[list[Block]]:
        """Two blocks a step. Neighbourhoods are found in the metric as it stands by then."""
        n = len(self.likelihood)
        size = min(n, _effort(n, BLOCK_ROWS))
        # The first block is a neighbourhood, and this is the chance that the second is too.
        second = 2 * float(np.interp(np.log(n), np.log(DENSE_ROWS), NEARBY_SHARE)) - 1
        given = round(size * min(GIVEN_SHARE[0] + second, GIVEN_SHARE[1]))
        if n == size or self.likelihood.has_groups:  # A new group comes with no rows given.
            given = 0
        nearby: list[Array] = []
        for step in range(steps):
            pair = [self.random.choice(n, size, replace=False) for _ in range(2)]
            if n > size and step >= broad * steps:
                for k in range(1 + (self.random.random() < second)):
                    nearby = nearby or self._neighbourhoods(size)
                    pair[k] = nearby.pop()
            yield [Block(rows, given) for rows in pair]

    def descend(self, schedule: Iterable[list[Block]], steps: int) -> None:
        """Minimises, per row, the expected −2·log likelihood plus twice the divergence."""
        posterior, adam = self.posterior, Adam(len(self.posterior.state))
        averaged, last = np.zeros_like(posterior.state), round(AVERAGED_SHARE * steps)
        for step, blocks in enumerate(schedule):
            progress.advance(step / steps)
            noise = self.random.standard_normal(posterior.size)
            # Opposite draws cancel most of each other's noise.
            total, amplitude = sweep(
                self._gradient, list(zip(blocks, (noise, -noise), strict=True))
            )
            self.likelihood.settle(amplitude / 2)
            warmth = min(step / (WARMING_SHARE * steps), 1) ** 2
            charge = warmth / self.likelihood.n_independent
            gradient = total / 2 + posterior.divergence_gradient() * charge
            posterior.move(adam.step(gradient, RATE * min(2.1 - 2 * step / steps, 1)))
            if step >= steps - last:
                averaged += posterior.state
        posterior.state = averaged / last

    def cost(self, values: Values, blocks: Sequence[Block]) -> float:
        return sweep(partial(self._cost, values), blocks) / len(blocks)

    def _cost(self, values: Values, block: Block) -> float:
        return self.likelihood(values, self.family(values, block.rows)[0], block).cost

    def _gradient(self, task: tuple[Block, Array]) -> tuple[Array, Array | float]:
        block, noise = task
        values = self.posterior.draw(noise)
        Z, pullback = self.family(values, block.rows)
        terms = self.likelihood(values, Z, block)
        gradients = {**pullback(terms.by_z), **terms.gradients}
        return self.posterior.pullback(noise, gradients), terms.amplitude

    def _neighbourhoods(self, size: int) -> list[Array]:
        """The rows nearest to each of a few random ones, in random order."""
        Z = self.family(self.posterior.draw(), slice(None))[0]
        Z -= Z.mean(axis=0)
        middles = Z[self.random.choice(len(Z), NEIGHBOURHOODS, replace=False)]
        nearest = np.argpartition(np.vecdot(Z, Z) - 2 * middles @ Z.T, size, axis=1)[:, :size]
        return list(self.random.permuted(np.sort(nearest), axis=1))


def _effort(n: int, ends: tuple[int, int]) -> int:
    return round(float(np.interp(n, TABLE_ROWS, ends)))
