"""The two ways to tune a stationary kernel: a learned input map, or one gamma for each column."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from app.learning.arrays import Array
from app.learning.input_maps.learned import LearnedMap
from app.learning.kernels.matern import MaternBlend
from app.learning.kernels.stationary import Stationary
from app.learning.kernels.sum import Sum
from app.learning.tuning.block_likelihood import BlockLikelihood
from app.learning.tuning.evidence import Evidence
from app.learning.tuning.gaussian_likelihood import GaussianLikelihood
from app.learning.tuning.label_likelihood import LabelLikelihood
from app.learning.tuning.map_families import LearnedFamily, MapFamily, ScaleFamily
from app.learning.tuning.marginal_likelihood import likeliest, maximise
from app.learning.tuning.variational import Values
from app.system import progress

BLEND = MaternBlend(1.0, np.array([0.05, 0.35, 0.3, 0.3]))  # a search starts from mostly smooth
WEIGHTS = np.array([0.8, 0.2])  # and from these shares of a broad term and a fine one
ROWS_FOR_A_SUM = 500  # on fewer, a second term fits the noise as often as the signal


@dataclass(frozen=True)
class TunedMap:
    choice: int  # among the kernels given
    map: LearnedMap
    kernel: Stationary  # on z
    alpha: float  # for the weights as given
    power: float | None  # of Box–Cox, shared by the targets

    @classmethod
    def of(cls, choice: int, map: LearnedMap, likelihood: BlockLikelihood, values: Values) -> Self:
        kernel, alpha = likelihood.kernel(values), likelihood.alpha(values)
        power = likelihood.power(values)
        return cls(choice, map, kernel, alpha, power and round(power, 2))


@dataclass(frozen=True)
class TunedScales:
    choice: int  # among the kernels given
    gamma: Array  # by column
    alpha: float


def tune_map(evidence: Evidence, kernels: Sequence[Stationary] = ()) -> TunedMap:
    """`kernels` have gamma 1 and one `power`; without any, the kernel is learned too."""
    if not kernels and len(evidence.Y) >= ROWS_FOR_A_SUM:
        return _tune_sum(evidence)
    kernels = kernels or [BLEND]
    family = LearnedFamily(evidence, kernels[0].power)
    likelihood_of = partial(likelihood_for, evidence)
    choice, likelihood, values = search(family, likelihood_of, kernels, evidence.seed)
    return TunedMap.of(choice, family.map(values, likelihood.noise(values)), likelihood, values)


def _tune_sum(evidence: Evidence) -> TunedMap:
    """A term that brings nothing is left out, which halves the cost of a prediction."""
    family = LearnedFamily(evidence, BLEND.power, len(WEIGHTS))
    start = Sum(1.0, [BLEND] * len(WEIGHTS), WEIGHTS, family.bounds)
    likelihood = likelihood_for(evidence, start)

    def simplify(values: Values) -> Values:
        return {**values, "shape": start.with_heaviest_term(values["shape"])}

    values = maximise(family, likelihood, evidence.seed, simplify)
    tuned = start.with_shape(values["shape"])
    kept = np.flatnonzero(tuned.weights).tolist()
    input_map, bounds = family.map_of_terms(values, likelihood.noise(values), kept)
    kernel = replace(tuned, bounds=bounds) if len(kept) > 1 else tuned.terms[kept[0]]
    return replace(TunedMap.of(0, input_map, likelihood, values), kernel=kernel)


def tune_scales(
    evidence: Evidence, kernels: Sequence[Stationary], gamma: Array, alpha: float | None = None
) -> TunedScales:
    """`kernels` have gamma 1. `gamma` is by column, in the units of X, and NaN where open."""
    family = ScaleFamily(evidence, gamma, kernels[0].power)
    likelihood_of = partial(likelihood_for, evidence, alpha=alpha)
    choice, likelihood, values = search(family, likelihood_of, kernels, evidence.seed)
    return TunedScales(choice, family.gamma(values), likelihood.alpha(values))


def search(
    family: MapFamily,
    likelihood_of: Callable[[Stationary], BlockLikelihood],
    kernels: Sequence[Stationary],
    seed: int,
) -> tuple[int, BlockLikelihood, Values]:
    """Starts afresh after a choice, so that naming the chosen kernel gives the same result."""
    choice, chooses = 0, len(kernels) > 1
    if chooses:
        rivals = list(map(likelihood_of, kernels))
        with progress.stage(None, 0, 0.5):
            choice = likeliest(family, rivals, seed)
    likelihood = likelihood_of(kernels[choice])
    with progress.stage(None, 0.5 * chooses, 1):
        return choice, likelihood, maximise(family, likelihood, seed)


def likelihood_for(
    evidence: Evidence, kernel: Stationary, alpha: float | None = None
) -> BlockLikelihood:
    return (LabelLikelihood if evidence.has_labels else GaussianLikelihood)(evidence, kernel, alpha)
