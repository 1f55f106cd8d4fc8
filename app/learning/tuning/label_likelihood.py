"""The likelihood of a block's classes, each predicted from the other rows.

Targets of ±1 are far from Gaussian: rows of one class agree exactly, which would pass for an
absence of noise, while the errors are made at the borders. So a row costs its deviance under

    softmax(temperature·s + bias), where s = t − (P·t)ᵢ/Pᵢᵢ is its leave-one-out score,

and P is the inverse of A on the complement of the constant. That is how the model will be used.
"""

import numpy as np

from app.learning.arrays import Array
from app.learning.kernels.stationary import Stationary
from app.learning.links.classification import Softmax, class_of
from app.learning.losses import log_softmax
from app.learning.tuning.block_likelihood import Block, BlockLikelihood, Score
from app.learning.tuning.evidence import Evidence, rounded
from app.learning.tuning.row_noise import RowNoise
from app.learning.tuning.variational import Prior, Values

USUAL_TEMPERATURE = 2.5
# Each of two neighbours vouches for the other, so a small class's rows count twice over.
LEAST_INDEPENDENT, AMPLE_PER_CLASS = 0.5, 200


class LabelLikelihood(BlockLikelihood):
    least_alpha = 0.003  # less sharpens nothing, and needs float64
    effort = 1.75  # only the rows near a border tell anything

    def __init__(self, evidence: Evidence, kernel: Stationary, alpha: float | None = None) -> None:
        # A tilt would let the search pass over the borders between classes.
        super().__init__(evidence, kernel, alpha, RowNoise(evidence, is_tilted=False))
        self._Y, self._classes = evidence.Y, class_of(evidence.Y)
        self._w = np.exp(rounded(np.log(evidence.w / evidence.w.mean())))
        self._n_classes = max(evidence.Y.shape[1], 2)
        self.priors |= {
            "log_temperature": Prior(np.log([USUAL_TEMPERATURE]), 1.0, variational=False),
            "bias": Prior(np.zeros(self._n_classes), 1.0, variational=False),
        }

    @property
    def n_independent(self) -> float:
        share = len(self) / (AMPLE_PER_CLASS * self._n_classes)
        return len(self) * min(max(share, LEAST_INDEPENDENT), 1)

    def _score(self, values: Values, whitener: Array, block: Block) -> Score:
        P, T = whitener.T @ whitener, self._Y[block.rows].astype(whitener.dtype)
        ones = P.sum(axis=1)
        P -= np.outer(ones, ones / ones.sum())
        dual, diagonal = P @ T, np.maximum(P.diagonal(), 1e-30)[:, None]
        S, temperature = Softmax().logits(T - dual / diagonal), np.exp(values["log_temperature"][0])
        log_p = log_softmax(temperature * S + values["bias"])
        own, w = (np.arange(len(T)), self._classes[block.rows]), 2 * self._w[block.rows]

        by_logit = np.exp(log_p)
        by_logit[own] -= 1
        by_logit *= w[:, None]
        by_score = by_logit if T.shape[1] > 1 else np.diff(by_logit) / 2
        pull = (temperature * by_score / diagonal).astype(P.dtype)
        M = P @ pull @ dual.T
        M -= (P * (np.vecdot(pull, dual) / diagonal[:, 0])) @ P
        gradients = {
            "log_temperature": temperature * np.vdot(by_logit, S),
            "bias": by_logit.sum(axis=0),
        }
        return Score(float(-w @ log_p[own]) / len(T), (M + M.T) / 2, gradients, 1 / len(T))
