"""Chooses the most exact kernel solver that the number of rows and the memory allow."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.learning.solvers.base import MAX_FACTORISATION, Settings, Shape, Solver
from app.learning.solvers.kernel.exact import KernelCG, KernelCholesky
from app.learning.solvers.kernel.inverse import KernelInverse
from app.learning.solvers.kernel.local import Local
from app.learning.solvers.kernel.nystrom import Nystrom
from app.learning.solvers.kernel.spectral import KernelSpectral
from app.training import policy
from app.training.data.training_data import TrainingData
from app.training.methods.base import SolverChoice


@dataclass(frozen=True)
class Traits:
    """What a method knows of its kernel before it has been tuned."""

    is_hinted: bool = False  # the marginal likelihood will tell about where alpha lies
    trusts_hint: bool = False  # … as well as validation could
    is_learned: bool = False  # its map is learned, so it is stationary and leaves lose little


def choose_kernel_solver(
    data: TrainingData, shape: Shape, settings: Settings, memory: int, traits: Traits
) -> SolverChoice:
    n, options = shape.n_rows, data.options
    allowed = {kind.name for kind in options.solvers_of("kernel_ridge")}

    def choice(kind: type[Solver[Any]], size: int = 0, loo: bool = False) -> SolverChoice:
        costly, curve_rows = n > policy.COSTLY_KERNEL, min(n // 4, policy.CURVE_ROWS_KERNEL)
        if not options.is_least_squares:
            curve_rows = min(curve_rows, policy.CURVE_ROWS_OTHER)
        params = {"n_centers": size} if kind is Nystrom else {}
        return SolverChoice(kind, replace(settings, size=size), loo, costly, curve_rows, params)

    if "local" in allowed and (traits.is_learned or len(allowed) == 1):
        exact = n <= policy.EXACT_LEARNED and KernelInverse.memory(shape, settings) <= memory
        if not (exact and "direct" in allowed):
            return choice(Local, _leaf_rows(n), loo=True)
    allowed.discard("local")
    if "direct" in allowed:
        direct = choice(KernelSpectral, loo=True)
        if n > _most_spectral_rows(data, traits):
            cheap_loo = n <= policy.CHOLESKY_LOO and not options.tunes_alpha
            direct = choice(KernelCholesky, loo=cheap_loo)
            if traits.is_learned and n <= policy.EXACT_LEARNED:
                direct = choice(KernelInverse, loo=True)
        if len(allowed) == 1 or (
            n <= policy.CHOLESKY and direct.type.memory(shape, settings) <= memory
        ):
            return direct
    if "cg" in allowed:
        least, most = policy.PRECONDITIONER_RANKS
        wanted = min(most, n // 12 + least)
        rank = min(wanted, (memory - KernelCG.memory(shape, settings)) // (8 * n + 32 * wanted))
        if len(allowed) == 1 or (n <= policy.EXACT_CG and rank >= least):
            return choice(KernelCG, max(rank, least))
    affordable = math.isqrt(max(memory - Nystrom.memory(shape, settings), 0) // 32)
    centres = max(min(policy.DEFAULT_CENTRES, affordable), policy.FEWEST_CENTRES)
    return choice(Nystrom, min(n, options.n_centers or centres))


def _leaf_rows(n_rows: int) -> int:
    tables, leaves = np.log([*policy.LEAF_ROWS.items()]).T
    return round(math.exp(np.interp(math.log(n_rows), tables, leaves)))


def _most_spectral_rows(data: TrainingData, traits: Traits) -> int:
    options = data.options
    alpha = list(options.alpha.values()) if isinstance(options.alpha, dict) else options.alpha
    if alpha is not None and np.min(alpha) < policy.UNPENALISED * data.overview.weight:
        return MAX_FACTORISATION
    reweights = not options.is_least_squares
    if not options.tunes_alpha or reweights or traits.trusts_hint:
        return policy.ALWAYS_SPECTRAL
    return policy.SPECTRAL_WHEN_HINTED if traits.is_hinted else policy.SPECTRAL_WHEN_TUNED
