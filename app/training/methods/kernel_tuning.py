"""Puts rows in standard units for the marginal likelihood, and its choice back in the model's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.learning.arrays import Array
from app.learning.data.rows import Rows
from app.learning.selection.marginal_likelihood import Evidence, choose_kernel
from app.tables.encoding.encoder import Encoder
from app.training.data.training_data import TrainingData


@dataclass(frozen=True)
class Tuned:
    family: int
    gamma: Array  # by column
    alpha: float


def tune_kernel(
    prepared: TrainingData,
    encoder: Encoder,
    rows: Rows,
    families: Sequence[Callable[..., Any]],
    gamma: Array,
) -> Tuned:
    """`gamma` is NaN for the columns that are left to tune."""
    options, column_of = prepared.options, encoder.feature_columns
    Z = rows.X.first(encoder.n_features).toarray() / prepared.scale[: encoder.n_features]
    Z -= Z.mean(axis=0)
    spread, varies = _column_spreads(prepared, encoder, Z)
    to_standard = spread ** families[0](gamma=1.0).power
    Y, mean_weight = rows.Y - rows.Y.mean(axis=0) * options.fit_intercept, rows.w.mean()
    Y /= np.abs(Y).max(axis=0) + 1e-300  # so that its squares cannot overflow
    given_alpha = options.alpha if isinstance(options.alpha, float) else np.nan
    evidence = Evidence(
        Z=_rounded(Z / spread[column_of]),
        Y=_rounded(Y / (np.sqrt(np.square(Y).mean(axis=0)) + 1e-300)),
        w=_rounded(rows.w / mean_weight),
        column_of=column_of,
        log_gamma=np.log(np.where(varies, gamma * to_standard, 0)),
        log_alpha=np.log(given_alpha / mean_weight),
        groups=rows.split_key if options.groups else None,
    )
    choice = choose_kernel(evidence, families, True)
    gamma = np.where(np.isnan(gamma), np.exp(choice.log_gamma) / to_standard, gamma)
    return Tuned(choice.family, gamma, float(np.exp(choice.log_alpha) * mean_weight))


def _column_spreads(prepared: TrainingData, encoder: Encoder, Z: Array) -> tuple[Array, Array]:
    """Each column's deviation in the kernel's units (1 for levels), and whether it varies."""
    spread, varies = np.ones(len(encoder.columns)), np.zeros(len(encoder.columns), bool)
    np.logical_or.at(varies, encoder.feature_columns, np.ptp(Z, axis=0) > 0)
    numbers = np.flatnonzero(encoder.scalable)
    spread[encoder.feature_columns[numbers]] = (
        prepared.columns.scale / prepared.scale[: encoder.n_dense]
    )[numbers]
    varies[encoder.feature_columns[numbers]] &= prepared.columns.deviation[numbers] > 0
    return spread, varies


def _rounded(values: Array) -> Array:
    """Drops the last digits, where a change of units shows, before a search can amplify them."""
    return values.astype(np.float32).astype(np.float64)
