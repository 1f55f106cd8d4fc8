"""Chooses a stationary kernel, its gammas and alpha by the Gaussian-process marginal likelihood.

Kernel ridge is the mean of a Gaussian process, whose likelihood has a gradient in every gamma
and charges for complexity by itself. It costs n³, so it is summed over small blocks of rows:
first a random sample, which shows the broad shape; then neighbourhoods of the whole table,
which show the detail that only the full density of rows can resolve.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import minimize

from app.learning import progress
from app.learning.arrays import Array
from app.learning.data.sweep import blas_on_one_thread, sweep
from app.learning.kernels import Stationary
from app.learning.linalg.cholesky import inverse_cholesky

Family = Callable[..., Stationary]  # given `gamma`, by feature

ONE_BLOCK = 1000  # up to this many rows, the likelihood is exact
BLOCK = 400
MANY_COLUMNS = 10
MOST_ROWS = 12_800  # in all the blocks together
LOG_GAMMA_RANGE = -16.0, 9.0
LOG_ALPHA_RANGE = -16.0, 7.0


@dataclass(frozen=True)
class Evidence:
    """Standardised rows in the order of their draws, and what is left open."""

    Z: Array
    Y: Array
    w: Array  # of mean 1
    column_of: Array  # by feature: the levels of a category share one gamma
    log_gamma: Array  # by column; NaN where it is to be tuned
    log_alpha: float  # likewise
    groups: Array | None  # rows with equal values share a random effect


@dataclass(frozen=True)
class Choice:
    family: int
    log_gamma: Array
    log_alpha: float
    log_shared: float = -2.0  # the variance of the groups' random effect
    cost: float = np.inf


@blas_on_one_thread()  # its matrices are too small to share out
def choose_kernel(evidence: Evidence, families: Sequence[Family], polish: bool) -> Choice:
    """With `polish`, a table that fits in one block ends on its exact likelihood."""
    n = len(evidence.Z)

    def likelihood(blocks: list[Array]) -> _Likelihood:
        return _Likelihood(evidence, families, blocks)

    with progress.stage(None, 0, 0.2):
        sample = likelihood(np.array_split(np.arange(min(n, 3 * BLOCK // 2)), 1 + (n > BLOCK)))
        ends = (sample.improved(start, 25) for start in _starts(evidence, len(families) // 2))
        best = min(ends, key=lambda choice: choice.cost)
    with progress.stage(None, 0.2, 0.6):
        nearby = likelihood(_neighbourhoods(evidence, best, max(n // 5, 4 * BLOCK)))
        best = nearby.best_family(nearby.improved(best, 12))
    with progress.stage(None, 0.6, 1):
        if n > ONE_BLOCK:
            nearby = likelihood(_neighbourhoods(evidence, best, max(n // 2, 8 * BLOCK)))
        elif polish:
            nearby = likelihood([np.arange(n)])
            best = nearby.best_family(nearby.improved(best, 8))
        return nearby.improved(best, 20)


def _starts(evidence: Evidence, family: int) -> Iterator[Choice]:
    """All columns alike; and, where a few could be lost among many, those that tell alone."""
    d, is_open = len(evidence.log_gamma), np.isnan(evidence.log_gamma)
    log_alpha = np.log(0.1) if np.isnan(evidence.log_alpha) else evidence.log_alpha
    shares = [np.full(d, 1 / max(d, 1))]
    if d > MANY_COLUMNS and (telling := _telling_alone(evidence)).any():
        shares.append(0.02 / d + np.sqrt(telling) / np.sqrt(telling).sum())
    for share in shares:
        yield Choice(family, np.where(is_open, np.log(share / 4), evidence.log_gamma), log_alpha)


def _telling_alone(evidence: Evidence) -> Array:
    """By column, how far beyond chance the target's mean differs among six bins of a feature."""
    Z, Y = evidence.Z[:2000], evidence.Y[:2000] - evidence.Y[:2000].mean(axis=0)
    bins = np.array_split(np.argsort(Z, axis=0, kind="stable"), min(6, len(Z)))
    chi_squared = [sum(y[rows].sum(axis=0) ** 2 / len(rows) for rows in bins) for y in Y.T[:8]]
    by_chance = 8 + 2.5 * np.log(Z.shape[1])
    excess = np.maximum(np.max(chi_squared, axis=0) - by_chance, 0)
    return np.bincount(evidence.column_of, excess, len(evidence.log_gamma))


def _neighbourhoods(evidence: Evidence, choice: Choice, rows_used: int) -> list[Array]:
    """Leaves of a k-d tree in the kernel's own metric, evenly spread over the table."""
    stretch = np.exp(choice.log_gamma[evidence.column_of] / 2)
    leaves = [np.arange(len(evidence.Z))]
    while len(leaves[0]) > 1.25 * BLOCK and len(stretch):
        halves = []
        for leaf in leaves:
            widest = np.argmax(evidence.Z[leaf[:500]].std(axis=0) * stretch)
            order = np.argsort(evidence.Z[leaf, widest], kind="stable")
            halves += [np.sort(half) for half in np.array_split(leaf[order], 2)]
        leaves = halves
    count = 2 * round(min(rows_used, MOST_ROWS) / len(leaves[0]) / 2) or 1
    chosen = np.random.default_rng(0).permutation(len(leaves))[:count]
    return [leaves[index][: 2 * BLOCK] for index in chosen]


class _Likelihood:
    """−2·log p(y) per value, with the amplitude at its best, and a prior that pools the gammas."""

    def __init__(self, evidence: Evidence, families: Sequence[Family], blocks: list[Array]) -> None:
        self.evidence, self.families, self.blocks = evidence, families, blocks
        self.n = sum(map(len, blocks))
        self.free = np.append(
            np.isnan([*evidence.log_gamma, evidence.log_alpha]), evidence.groups is not None
        )
        # With few rows for each column, its gamma may stray less from the others'.
        self.prior_variance = float(np.clip(self.n / (8 * max(self.free[:-2].sum(), 1)), 0.05, 16))

    def best_family(self, start: Choice) -> Choice:
        """Walks from the starting family to rougher, or else smoother, ones while that helps."""
        best = start
        for direction in (-1, 1):
            while 0 <= best.family + direction < len(self.families):
                other = self.improved(replace(best, family=best.family + direction), 8)
                if other.cost >= best.cost:
                    break
                best = other
            if best is not start:
                break
        return best

    def improved(self, start: Choice, iterations: int) -> Choice:
        point = np.array([*start.log_gamma, start.log_alpha, start.log_shared])
        ranges = np.array([LOG_GAMMA_RANGE] * len(start.log_gamma) + [LOG_ALPHA_RANGE] * 2)

        def objective(free_values: Array) -> tuple[float, Array]:
            point[self.free] = free_values
            cost, gradient = self._cost(self.families[start.family], point)
            return cost, gradient[self.free]

        if not self.free.any():
            return replace(start, cost=objective(point[self.free])[0])
        result = minimize(
            objective,
            point[self.free],
            jac=True,
            method="L-BFGS-B",
            bounds=ranges[self.free],
            options={"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 0, "gtol": 1e-3},
            callback=_Plateau(0.1 / self.n),
        )
        point[self.free] = result.x
        return Choice(start.family, point[:-2], point[-2], point[-1], float(result.fun))

    def _cost(self, family: Family, point: Array) -> tuple[float, Array]:
        progress.advance()
        evidence, d = self.evidence, len(point) - 2
        kernel, (alpha, shared) = (
            family(gamma=np.exp(point[:-2])[evidence.column_of]),
            np.exp(point[-2:]),
        )

        def terms(rows: Array) -> Array:
            """log|A| and yᵀA⁻¹y, each followed by its gradient."""
            A, pullback = kernel.with_gradient(evidence.Z[rows])
            noise = alpha / evidence.w[rows]
            A[np.diag_indices(len(A))] += noise + 1e-9
            if evidence.groups is not None:
                together = shared * np.equal.outer(evidence.groups[rows], evidence.groups[rows])
                A += together
            whitener = inverse_cholesky(A)
            inverse = whitener.T @ whitener
            dual = inverse @ evidence.Y[rows]

            def gradient(M: Array) -> Array:
                by_column = np.bincount(evidence.column_of, pullback(M), minlength=d)
                by_shared = 0 if evidence.groups is None else np.vdot(M, together)
                return np.append(by_column, [np.diag(M) @ noise, by_shared])

            log_determinant = -2 * np.log(np.diag(whitener)).sum()
            fit = np.vdot(dual, evidence.Y[rows])
            return np.array(
                [[log_determinant, *gradient(inverse)], [fit, *-gradient(dual @ dual.T.copy())]]
            )

        volume, fit = sweep(terms, self.blocks)
        fit[0] += 1e-12
        prior, prior_gradient = self._prior(point[:-2])
        cost = np.log(fit[0] / self.n) + (volume[0] + prior) / self.n
        gradient = fit[1:] / fit[0] + (volume[1:] + np.append(prior_gradient, [0, 0])) / self.n
        return float(cost), gradient

    def _prior(self, log_gamma: Array) -> tuple[float, Array]:
        """−2·log of Student's t about the mean: most gammas stay together, and a few may leave."""
        free, gradient = self.free[:-2], np.zeros_like(log_gamma)
        if not free.any():
            return 0.0, gradient
        strays, width = log_gamma[free] - log_gamma[free].mean(), 3 * self.prior_variance
        pulls = 8 * strays / (width + strays**2)
        gradient[free] = pulls - pulls.mean()
        return 4 * np.log1p(strays**2 / width).sum(), gradient


class _Plateau:
    """Stops the search once two steps in a row gain less than the data can tell apart."""

    def __init__(self, least_gain: float) -> None:
        self.least_gain, self.costs = least_gain, [np.inf, np.inf]

    def __call__(self, intermediate_result: Any) -> None:
        self.costs.append(intermediate_result.fun)
        if self.costs[-3] - self.costs[-1] < max(2 * self.least_gain, 3e-4):
            raise StopIteration
