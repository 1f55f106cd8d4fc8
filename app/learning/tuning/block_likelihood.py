"""What a search minimises on one block of rows, and its gradients.

The cost is a function of A = K + diag(noise) + shared·[same group]. A kind of likelihood gives its
gradient in A, and one pullback through the kernel takes that to z.
"""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.stationary import Stationary
from app.learning.linalg.cholesky import shifted_until_definite
from app.learning.linalg.triangular import fits_single_precision, inverse_cholesky
from app.learning.tuning.evidence import Evidence
from app.learning.tuning.row_noise import RowNoise
from app.learning.tuning.variational import Prior, Values

LOG_ALPHA, SHAPE = 3.0, 2.5  # prior deviations, wide since every row informs these


@dataclass(frozen=True)
class Block:
    rows: Array
    given: int = 0  # so many of the first rows may be conditioned on, and not scored


@dataclass(frozen=True)
class Score:
    cost: float  # per row
    by_matrix: Array  # symmetric
    gradients: Values  # in the likelihood's own parameters
    scale: float  # by which all gradients become those of the cost per row
    amplitude: Array | float = 0.0  # of the targets, by this block


@dataclass(frozen=True)
class Terms:
    """Per row."""

    cost: float
    by_z: Array
    gradients: Values
    amplitude: Array | float


class BlockLikelihood(ABC):
    least_alpha = 1e-7  # keeps A definite in float64
    effort = 1.0  # the steps that it needs, as a multiple of the usual

    def __init__(
        self, evidence: Evidence, kernel: Stationary, alpha: float | None, noise: RowNoise
    ) -> None:
        self._kernel, self._alpha, self._groups = kernel, alpha, evidence.groups
        self._noise, self._n_rows = noise, len(evidence.Y)
        self.priors = {
            "log_alpha": Prior(np.log([kernel.usual_alpha]), LOG_ALPHA, variational=False),
            "log_shared": Prior(np.log([kernel.usual_alpha]), LOG_ALPHA, variational=False),
            "tilt": noise.prior,
            "shape": Prior(kernel.shape, SHAPE, variational=False),
        }

    def __len__(self) -> int:
        return self._n_rows

    @property
    def n_independent(self) -> float:
        """How many rows' worth of evidence stands against the priors."""
        return len(self)

    @property
    def has_groups(self) -> bool:
        return self._groups is not None

    def kernel(self, values: Values) -> Stationary:
        return self._kernel.with_shape(values["shape"])

    def noise(self, values: Values) -> float:
        """As tuned, for a row of mean weight."""
        return float(np.exp(values["log_alpha"][0])) + self.least_alpha

    def alpha(self, values: Values) -> float:
        """For the weights as given."""
        tuned = self.noise(values) * self._noise.mean_weight
        return tuned if self._alpha is None else self._alpha

    def power(self, values: Values) -> float | None:
        """Of the targets' Box–Cox transform, if one is tuned."""
        return None

    def settle(self, amplitude: Array | float) -> None:  # noqa: B027
        """Is told the blocks' mean amplitude after each step."""

    def __call__(self, values: Values, Z: Array, block: Block) -> Terms:
        relative = (
            np.exp(values["log_alpha"][0])
            if self._alpha is None
            else np.float32(self._alpha / self._noise.mean_weight)
        )
        noise = (relative + self.least_alpha) * self._noise(values["tilt"], block.rows)
        if fits_single_precision(Z, noise):
            with suppress(np.linalg.LinAlgError):
                return self._terms(values, Z.astype(np.float32, copy=False), block, noise)
        return shifted_until_definite(
            lambda shift: self._terms(values, Z.astype(np.float64), block, noise + shift), 1e-10
        )

    @abstractmethod
    def _score(self, values: Values, whitener: Array, block: Block) -> Score:
        """From L⁻¹, where L·Lᵀ = A."""

    def _terms(self, values: Values, Z: Array, block: Block, noise: Array) -> Terms:
        A, pullback = self.kernel(values).with_gradient(Z)
        A.flat[:: len(A) + 1] += noise
        together = self._random_effect(values, block.rows)
        if together is not None:
            A += together
        score = self._score(values, inverse_cholesky(A), block)
        M = score.by_matrix
        gradients = {
            **score.gradients,
            "log_alpha": M.diagonal() @ noise * self._open_share(values),
            "log_shared": 0.0 if together is None else np.einsum("ij,ij", M, together),
            "tilt": self._noise.pullback(M.diagonal() * noise, block.rows),
        }
        by_z, gradients["shape"] = pullback(M)
        per_row = {name: np.atleast_1d(value) * score.scale for name, value in gradients.items()}
        return Terms(score.cost, by_z * score.scale, per_row, score.amplitude)

    def _open_share(self, values: Values) -> float:
        """Of the noise, that which a search can change."""
        tuned = float(np.exp(values["log_alpha"][0]))
        return tuned / (tuned + self.least_alpha) * (self._alpha is None)

    def _random_effect(self, values: Values, rows: Array) -> Array | None:
        if self._groups is None:
            return None
        same: Array = np.equal.outer(self._groups[rows], self._groups[rows])
        return same * float(np.exp(values["log_shared"][0]))
