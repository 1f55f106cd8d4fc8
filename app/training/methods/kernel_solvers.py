"""Chooses the most exact kernel solver that the number of rows and the memory allow."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.learning.data.rows import Rows, Source
from app.learning.functions import KernelSpace
from app.learning.linalg.preconditioner import neighbours_for
from app.learning.solvers.base import LARGEST_FACTORISATION, Solver
from app.learning.solvers.kernel.exact import KernelCG, KernelCholesky
from app.learning.solvers.kernel.nystrom import Nystrom
from app.learning.solvers.kernel.spectral import KernelSpectral
from app.training.methods.plan import stopping_of
from app.training.options import FitOptions

# The most rows for each way of solving, under `solver` auto.
ALWAYS_SPECTRAL = 300
SPECTRAL_WHEN_RETUNED, SPECTRAL_WHEN_TUNED = 2000, 3000
CHOLESKY_LOO = 5000
CHOLESKY = 12_000
EXACT_CG = 50_000

PRECONDITIONER_RANK = 2000
DEFAULT_CENTRES = 5000


@dataclass(frozen=True)
class KernelSolverChoice:
    make: Callable[[KernelSpace, Source], Solver]
    params: dict[str, Any]
    memory: int
    resolution: int  # about how many rows' worth of detail the solver can use
    cheap_loo: bool = False


def needs_rows_in_memory(n_rows: int, options: FitOptions) -> bool:
    exact = options.solver in ("direct", "cg") or options.cv == "loo"
    return exact or (options.solver == "auto" and n_rows <= EXACT_CG)


def choose_solver(
    rows: Source, options: FitOptions, retuned: bool, memory: int
) -> KernelSolverChoice:
    n, (pilot, name) = len(rows), (rows.pilot, options.solver)
    # The prepared rows on both sides, and a dozen vectors for each of five alphas.
    per_row = 8 * (5 * pilot.X.width + 60 * pilot.Y.shape[1])
    if isinstance(rows, Rows) and name != "nystrom":
        direct = _direct(rows, options, retuned, per_row)
        if name == "direct" or options.cv == "loo":
            return direct
        if name == "auto" and n <= CHOLESKY and direct.memory <= memory:
            return direct
        cg_per_row = per_row + 24 * neighbours_for(n)
        wanted = min(PRECONDITIONER_RANK, n // 12 + 50)
        rank = min(wanted, (memory - n * cg_per_row) // (8 * n + 32 * wanted))
        if name == "cg" or (n <= EXACT_CG and rank >= 50):
            return _cg(n, options, max(rank, 50), cg_per_row)
    return _nystrom(n, options, memory, per_row)


def _direct(rows: Rows, options: FitOptions, retuned: bool, per_row: int) -> KernelSolverChoice:
    n, intercept = len(rows), options.fit_intercept
    alpha = list(options.alpha.values()) if isinstance(options.alpha, dict) else options.alpha
    # Without a penalty to speak of the matrix may be singular, and only its spectrum can tell.
    unpenalised = alpha is not None and np.min(alpha) < 1e-10 * rows.w.sum()
    most = ALWAYS_SPECTRAL
    if unpenalised:
        most = LARGEST_FACTORISATION
    elif options.tunes_alpha:
        most = SPECTRAL_WHEN_RETUNED if retuned else SPECTRAL_WHEN_TUNED
    spectral = n <= most

    def make(space: KernelSpace, part: Source) -> Solver:
        assert isinstance(part, Rows)
        if spectral:
            return KernelSpectral(part, space, intercept)
        return KernelCholesky(part, space, intercept, stopping_of(options))

    loo_rows = SPECTRAL_WHEN_RETUNED if retuned else 0 if options.tunes_alpha else CHOLESKY_LOO
    memory = n * per_row + (56 if spectral else 5) * n * n
    return KernelSolverChoice(make, {"solver": "direct"}, memory, n, spectral or n <= loo_rows)


def _cg(n: int, options: FitOptions, rank: int, per_row: int) -> KernelSolverChoice:
    def make(space: KernelSpace, part: Source) -> Solver:
        assert isinstance(part, Rows)
        return KernelCG(part, space, options.fit_intercept, stopping_of(options), rank)

    return KernelSolverChoice(make, {"solver": "cg"}, n * per_row + 8 * n * rank + 32 * rank**2, n)


def _nystrom(n: int, options: FitOptions, memory: int, per_row: int) -> KernelSolverChoice:
    sample = min(n, 200_000) * per_row // 4
    affordable = math.isqrt(max(memory - sample, 0) // 32)
    m = min(n, options.n_centers or max(min(DEFAULT_CENTRES, affordable), 100))

    def make(space: KernelSpace, part: Source) -> Solver:
        return Nystrom(part, space, options.fit_intercept, stopping_of(options), m)

    params = {"solver": "nystrom", "n_centers": m}
    return KernelSolverChoice(make, params, sample + 32 * m * m, resolution=3 * m)
