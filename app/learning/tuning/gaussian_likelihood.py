"""The Gaussian-process likelihood of a block's numbers.

With P the inverse of A on the complement of the constant (the intercept is free), m rows of a
target t = BoxCox(y) of amplitude σ² cost

    log|A| + log(1ᵀA⁻¹1) + (m − 1)·log σ² + tᵀPt/σ² − 2·Σ log(dt/dy).

The gradient in A is P − Pt·tᵀP/σ². The cost of rows given some others is that of all less that of
the others. Each block has its own σ².
"""

from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.stationary import Stationary
from app.learning.tuning.block_likelihood import Block, BlockLikelihood, Score
from app.learning.tuning.evidence import FINE_BITS, Evidence, rounded
from app.learning.tuning.row_noise import RowNoise
from app.learning.tuning.variational import Prior, Values

POWER = 2.5  # the prior deviation of the log odds of the power, which lies between 0 and 1
# Where the target is constant, the likelihood grows without limit as the noise falls, though the
# squared error is made elsewhere. Below this share of the table's σ², a block counts by its own.
FLAT = 0.5
SETTLING = 0.15  # how far the table's amplitude follows each step's blocks
LEAST_AMPLITUDE = 1e-12  # for a constant target


class GaussianLikelihood(BlockLikelihood):
    def __init__(self, evidence: Evidence, kernel: Stationary, alpha: float | None = None) -> None:
        super().__init__(evidence, kernel, alpha, RowNoise(evidence))
        self._is_transformed = evidence.shift is not None
        Y = evidence.Y if evidence.shift is None else np.log(evidence.Y + evidence.shift)
        Y = (Y - Y.mean(axis=0)) * (np.ptp(Y, axis=0) > 0)
        extent = np.abs(Y).max(axis=0) + 1e-300  # dividing by it keeps the squares finite
        deviation = (Y / extent).std(axis=0) * extent
        deviation[deviation == 0] = 1
        self._Y = rounded(Y / deviation, FINE_BITS)
        self._deviation = np.exp(rounded(np.log(deviation)))
        self._amplitude: Array | float | None = None
        self.priors["power"] = Prior(np.zeros(1), POWER, variational=False)

    def power(self, values: Values) -> float | None:
        return float(1 / (1 + np.exp(-values["power"][0]))) if self._is_transformed else None

    def settle(self, amplitude: Array | float) -> None:
        """Keeps the table's amplitude as a running mean of the blocks'."""
        if self._amplitude is not None:
            amplitude = SETTLING * amplitude + (1 - SETTLING) * self._amplitude
        self._amplitude = amplitude

    def _score(self, values: Values, whitener: Array, block: Block) -> Score:
        """A flat block's gradients are scaled down."""
        power = self.power(values)
        T, by_power, log_slope = self._targets(block, power)
        m, t = max(len(T) - max(block.given, 1), 1), T.shape[1]
        whole, given = _Fit.of(whitener, T), _Fit.of(whitener[: block.given], T)
        amplitude = np.maximum(whole.fit - given.fit, 0) / m + LEAST_AMPLITUDE
        floored = np.maximum(amplitude, 0 if self._amplitude is None else FLAT * self._amplitude)
        weight = float(np.mean(amplitude / floored))

        cost = whole.log_total - given.log_total + m * np.log(floored).mean()
        cost -= 2 * np.log(whitener.diagonal()[block.given :], dtype=np.float64).sum()
        plus, minus = (
            np.column_stack([part.constant, part.dual / np.sqrt(floored * t * weight)])
            for part in (given, whole)
        )
        M = whitener[block.given :].T @ whitener[block.given :]
        M += np.hstack([plus, minus], dtype=M.dtype) @ np.hstack([plus, -minus], dtype=M.dtype).T
        by_odds = np.zeros(1)
        if power:
            cost -= 2 * m * power * log_slope
            by_fit = np.mean(np.vecdot((whole.dual - given.dual).T, by_power.T) / floored) / weight
            by_odds += 2 * (by_fit - m * log_slope) * power * (1 - power)
        return Score(float(cost) / m, M, {"power": by_odds}, weight / m, amplitude)

    def _targets(self, block: Block, power: float | None) -> tuple[Array, Array, float]:
        """The centred targets; their derivative in the power; and that of the mean log(dt/dy)."""
        Y = self._Y[block.rows]
        if not power:
            return Y - Y.mean(axis=0), np.zeros_like(Y), 0.0
        logs = Y * self._deviation
        T = np.expm1(power * logs) / power
        by_power = (logs * np.exp(power * logs) - T) / (power * self._deviation)
        return (T - T.mean(axis=0)) / self._deviation, by_power, float(logs[block.given :].mean())


@dataclass(frozen=True)
class _Fit:
    """Generalised least squares on the first rows of a block, padded with zeros to all of them."""

    log_total: float  # log 1ᵀA⁻¹1
    constant: Array  # A⁻¹1/√(1ᵀA⁻¹1)
    dual: Array  # P·t
    fit: Array  # tᵀP·t

    @classmethod
    def of(cls, whitener: Array, T: Array) -> _Fit:
        """From the first rows of L⁻¹, which are those rows' own L⁻¹."""
        ones, white = whitener.sum(axis=1), whitener @ T.astype(whitener.dtype)
        total = float(ones @ ones) or 1.0
        ones /= total**0.5
        white -= np.outer(ones, ones @ white)
        fit = np.square(white, dtype=np.float64).sum(axis=0)
        return cls(np.log(total), ones @ whitener, whitener.T @ white, fit)
