"""The Gaussian-process likelihood of one block of rows, and its gradients.

With A = K + diag(noise) + shared·[same group], and P its inverse on the complement of the constant
(the intercept is free), m rows of a target t = BoxCox(y) of amplitude σ² cost

    log|A| + log(1ᵀA⁻¹1) + (m − 1)·log σ² + tᵀPt/σ² − 2·Σ log(dt/dy).

The gradient in A is P − Pt·tᵀP/σ², and one pullback through the kernel takes it to z. The cost
of rows given some others is that of all less that of the others. Each block has its own σ².
"""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.stationary import Stationary
from app.learning.linalg.cholesky import shifted_until_definite
from app.learning.linalg.triangular import fits_single_precision, inverse_cholesky
from app.learning.tuning.evidence import FINE_BITS, Evidence, rounded
from app.learning.tuning.row_noise import RowNoise
from app.learning.tuning.variational import Prior, Values

LEAST_ALPHA = 1e-7  # keeps A definite in float64
# Rows of one class agree exactly, which would pass for an absence of noise, but the errors are
# made at the borders.
LEAST_OF_LABELS = 0.4  # of the usual alpha
# Prior deviations, wide since every row informs these.
LOG_ALPHA = 3.0
POWER = 2.5  # of the log odds of the power, which lies between 0 and 1
# Where the target is constant, the likelihood grows without limit as the noise falls, though the
# squared error is made elsewhere. Below this share of the table's σ², a block counts by its own.
FLAT = 0.5
SETTLING = 0.15  # how far the table's amplitude follows each step's blocks
LEAST_AMPLITUDE = 1e-12  # for a constant target


@dataclass(frozen=True)
class Block:
    rows: Array
    given: int = 0  # so many of the first rows are conditioned on, and not scored


@dataclass(frozen=True)
class Terms:
    """Per row and target. A flat block's gradients are scaled down."""

    cost: float
    by_z: Array
    gradients: Values
    amplitude: Array  # by target: this block's σ²


class BlockLikelihood:
    def __init__(
        self,
        evidence: Evidence,
        kernel: Stationary,
        alpha: float | None = None,
    ) -> None:
        self._kernel, self._alpha, self._groups = kernel, alpha, evidence.groups
        self._noise = RowNoise(evidence)
        least = LEAST_OF_LABELS * kernel.usual_alpha * evidence.has_labels
        self._least = max(least, LEAST_ALPHA)
        self._is_transformed = evidence.shift is not None
        Y = evidence.Y if evidence.shift is None else np.log(evidence.Y + evidence.shift)
        Y = (Y - Y.mean(axis=0)) * (np.ptp(Y, axis=0) > 0)
        extent = np.abs(Y).max(axis=0) + 1e-300  # dividing by it keeps the squares finite
        deviation = (Y / extent).std(axis=0) * extent
        deviation[deviation == 0] = 1
        self._Y = rounded(Y / deviation, FINE_BITS)
        self._deviation = np.exp(rounded(np.log(deviation)))
        self._amplitude: Array | None = None
        self.priors = {
            "log_alpha": Prior(np.log([kernel.usual_alpha]), LOG_ALPHA, variational=False),
            "log_shared": Prior(np.log([kernel.usual_alpha]), LOG_ALPHA, variational=False),
            "tilt": self._noise.prior,
            "shape": Prior(kernel.shape, kernel.shape_deviation, variational=False),
            "power": Prior(np.zeros(1), POWER, variational=False),
        }

    def __len__(self) -> int:
        return len(self._Y)

    def kernel(self, values: Values) -> Stationary:
        return self._kernel.with_shape(values["shape"])

    def alpha(self, values: Values) -> float:
        """For the weights as given."""
        tuned = (float(np.exp(values["log_alpha"][0])) + self._least) * self._noise.mean_weight
        return tuned if self._alpha is None else self._alpha

    def power(self, values: Values) -> float | None:
        return float(1 / (1 + np.exp(-values["power"][0]))) if self._is_transformed else None

    def settle(self, amplitude: Array) -> None:
        """Keeps the table's amplitude as a running mean of the blocks'."""
        if self._amplitude is not None:
            amplitude = SETTLING * amplitude + (1 - SETTLING) * self._amplitude
        self._amplitude = amplitude

    def __call__(self, values: Values, Z: Array, block: Block) -> Terms:
        relative = (
            np.exp(values["log_alpha"][0])
            if self._alpha is None
            else np.float32(self._alpha / self._noise.mean_weight)
        )
        noise = (relative + self._least) * self._noise(values["tilt"], block.rows)
        if fits_single_precision(Z, noise):
            with suppress(np.linalg.LinAlgError):
                return self._terms(values, Z.astype(np.float32), block, noise)
        return shifted_until_definite(
            lambda shift: self._terms(values, Z.astype(np.float64), block, noise + shift), 1e-10
        )

    def _terms(self, values: Values, Z: Array, block: Block, noise: Array) -> Terms:
        A, pullback = self.kernel(values).with_gradient(Z)
        A.flat[:: len(A) + 1] += noise
        together = self._random_effect(values, block.rows)
        if together is not None:
            A += together
        whitener, power = inverse_cholesky(A), self.power(values)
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
        gradients = {
            "log_alpha": M.diagonal() @ noise * self._open_share(values),
            "log_shared": 0.0 if together is None else np.einsum("ij,ij", M, together),
            "tilt": self._noise.pullback(M.diagonal() * noise, block.rows),
            "power": 0.0,
        }
        if power:
            cost -= 2 * m * power * log_slope
            by_fit = np.mean(np.vecdot((whole.dual - given.dual).T, by_power.T) / floored) / weight
            gradients["power"] = 2 * (by_fit - m * log_slope) * power * (1 - power)
        by_z, gradients["shape"] = pullback(M)
        per_row = {name: np.atleast_1d(value) * (weight / m) for name, value in gradients.items()}
        return Terms(float(cost) / m, by_z * (weight / m), per_row, amplitude)

    def _open_share(self, values: Values) -> float:
        """Of the noise, that which a search can change."""
        tuned = float(np.exp(values["log_alpha"][0]))
        return tuned / (tuned + self._least) * (self._alpha is None)

    def _random_effect(self, values: Values, rows: Array) -> Array | None:
        if self._groups is None:
            return None
        same: Array = np.equal.outer(self._groups[rows], self._groups[rows])
        return same * float(np.exp(values["log_shared"][0]))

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
    def of(cls, whitener: Array, T: Array) -> "_Fit":
        """From the first rows of L⁻¹, which are those rows' own L⁻¹."""
        ones, white = whitener.sum(axis=1), whitener @ T.astype(whitener.dtype)
        total = float(ones @ ones) or 1.0
        ones /= total**0.5
        white -= np.outer(ones, ones @ white)
        fit = np.square(white, dtype=np.float64).sum(axis=0)
        return cls(np.log(total), ones @ whitener, whitener.T @ white, fit)
