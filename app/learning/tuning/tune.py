"""The two ways to tune a stationary kernel: a learned input map, or one gamma for each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from app.learning import progress
from app.learning.arrays import Array
from app.learning.data.timeline import Timeline
from app.learning.input_maps.learned import LearnedMap
from app.learning.kernels.matern import MaternBlend
from app.learning.kernels.stationary import Stationary
from app.learning.kernels.sum import Sum
from app.learning.kernels.temporal import Temporal
from app.learning.tuning.block_likelihood import BlockLikelihood
from app.learning.tuning.evidence import Evidence
from app.learning.tuning.gaussian_likelihood import GaussianLikelihood
from app.learning.tuning.label_likelihood import LabelLikelihood
from app.learning.tuning.map_families import LearnedFamily, MapFamily, ScaleFamily
from app.learning.tuning.marginal_likelihood import likeliest, maximise
from app.learning.tuning.time_family import TimeFamily
from app.learning.tuning.variational import Values

BLEND = MaternBlend(1.0, np.array([0.05, 0.35, 0.3, 0.3]))  # a search starts from mostly smooth
WEIGHTS = np.array([0.8, 0.2])  # and from these shares of a broad term and a fine one


@dataclass(frozen=True)
class TunedMap:
    choice: int  # among the kernels given
    map: LearnedMap
    kernel: Stationary  # on z
    alpha: float  # for the weights as given
    power: float | None  # of Box–Cox, shared by the targets


@dataclass(frozen=True)
class TunedScales:
    choice: int  # among the kernels given
    gamma: Array  # by column
    alpha: float


def tune_map(
    evidence: Evidence, kernels: Sequence[Stationary] = (), timeline: Timeline | None = None
) -> TunedMap:
    """`kernels` have gamma 1 and one `power`; without any, the kernel is learned too.

    With a timeline they are of the other columns.
    """
    if timeline is None and not kernels:
        return _tune_sum(evidence)
    kernels = kernels or [BLEND]
    family: LearnedFamily | TimeFamily
    if timeline is None:
        family = LearnedFamily(evidence, kernels[0].power)
    else:  # Time is not warped: its warp would know the future of the rows that validate.
        times = evidence.X.dense[:, timeline.feature]
        evidence = evidence.without(evidence.column_of[timeline.feature])
        family = TimeFamily(LearnedFamily(evidence, kernels[0].power), timeline.feature, times)
        kernels = [Temporal.of(kernel, timeline.periods / family.span) for kernel in kernels]
    choice, likelihood, values = _search(evidence, family, kernels)
    kernel, alpha = likelihood.kernel(values), likelihood.alpha(values)
    power = likelihood.power(values)
    return TunedMap(choice, family.map(values), kernel, alpha, power and round(power, 2))


def _tune_sum(evidence: Evidence) -> TunedMap:
    """A term that brings nothing is left out, which halves the cost of a prediction."""
    family = LearnedFamily(evidence, BLEND.power, len(WEIGHTS))
    start = Sum(1.0, [BLEND] * len(WEIGHTS), WEIGHTS, family.bounds)
    likelihood = _likelihood(evidence, start)

    def simplify(values: Values) -> Values:
        return {**values, "shape": start.with_heaviest_term(values["shape"])}

    values = maximise(family, likelihood, evidence.seed, simplify)
    tuned, power = start.with_shape(values["shape"]), likelihood.power(values)
    kept = np.flatnonzero(tuned.weights).tolist()
    input_map, bounds = family.map_of_terms(values, kept)
    kernel = replace(tuned, bounds=bounds) if len(kept) > 1 else tuned.terms[kept[0]]
    return TunedMap(0, input_map, kernel, likelihood.alpha(values), power and round(power, 2))


def tune_scales(
    evidence: Evidence, kernels: Sequence[Stationary], gamma: Array, alpha: float | None = None
) -> TunedScales:
    """`kernels` have gamma 1. `gamma` is by column, in the units of X, and NaN where open."""
    family = ScaleFamily(evidence, gamma, kernels[0].power)
    choice, likelihood, values = _search(evidence, family, kernels, alpha)
    return TunedScales(choice, family.gamma(values), likelihood.alpha(values))


def _search(
    evidence: Evidence, family: MapFamily, kernels: Sequence[Stationary], alpha: float | None = None
) -> tuple[int, BlockLikelihood, Values]:
    """Starts afresh after a choice, so that naming the chosen kernel gives the same result."""
    choice, chooses = 0, len(kernels) > 1
    if chooses:
        rivals = [_likelihood(evidence, kernel, alpha) for kernel in kernels]
        with progress.stage(None, 0, 0.5):
            choice = likeliest(family, rivals, evidence.seed)
    likelihood = _likelihood(evidence, kernels[choice], alpha)
    with progress.stage(None, 0.5 * chooses, 1):
        return choice, likelihood, maximise(family, likelihood, evidence.seed)


def _likelihood(
    evidence: Evidence, kernel: Stationary, alpha: float | None = None
) -> BlockLikelihood:
    return (LabelLikelihood if evidence.has_labels else GaussianLikelihood)(evidence, kernel, alpha)
