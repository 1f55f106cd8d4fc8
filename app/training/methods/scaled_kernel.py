"""Kernel ridge on scaled features, with a gamma for each column or one for all."""

from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np

from app.errors import Invalid
from app.learning.data.features import Features
from app.learning.data.statistics import middle
from app.learning.input_maps.scale import Scale
from app.learning.kernels.stationary import Stationary
from app.learning.kernels.table import KERNELS
from app.learning.selection.candidate import Candidate
from app.learning.solvers.base import Shape
from app.learning.tuning.tune import TunedScales, tune_scales
from app.training.data.training_data import TrainingData, by_column
from app.training.methods.kernel import KernelMethod
from app.training.methods.kernel_solvers import Traits

GAMMA_MULTIPLES = (1, 1 / 4, 4, 1 / 16, 16, 1 / 64)
# The likelihood trusts near neighbours; held-out groups or times may want a smoother function.
SMOOTHER_MULTIPLES = (1, 1 / 6, 1 / 36)


class ScaledKernel(KernelMethod):
    """It cannot read free text. Beside ridge it is tried on the other columns."""

    def __init__(self, data: TrainingData, memory: int) -> None:
        options, texts = data.options, data.names_of("text")
        if texts and (len(options.methods) == 1 or len(texts) == len(data.encoder.columns)):
            raise Invalid(
                f"Column {texts[0]!r} is free text, which `input_map` scale cannot use. "
                "Use ridge or a learned map, `ignore` the column, or make it a category in `types`."
            )
        self.encoder = data.encoder.without(texts) if texts else data.encoder
        self.left_out = {"ignore": [*(options.ignore or []), *texts]} if texts else {}
        self.names = [name for name, _ in self.encoder.columns]
        self.families = [partial(KERNELS[name], **rest) for name, rest in options.kernel_families]
        self.kind = KERNELS[options.kernel_families[0][0]]
        self.gamma = by_column(options.gamma, self.names, "gamma")
        gamma_is_open = "gamma" in self.kind.options() and bool(np.isnan(self.gamma).any())
        if gamma_is_open and options.cv == "none":
            missing = self.names[int(np.isnan(self.gamma).argmax())]
            raise Invalid(f"`cv` none leaves no way to tune `gamma` for {missing!r}. Give it too.")
        is_open = gamma_is_open or len(self.families) > 1
        traits = Traits(is_hinted=is_open and issubclass(self.kind, Stationary))
        shape = Shape(len(data.rows), self.encoder.n_features, data.rows.preview.Y.shape[1])
        super().__init__(data, shape, memory, traits)

    def candidates(self, data: TrainingData) -> list[Candidate]:
        options, width = data.options, self.encoder.n_features
        shifts = issubclass(self.kind, Stationary) or (
            self.kind.shiftable and options.fit_intercept
        )
        origin = middle(data.rows.preview.X.first(width).toarray()) * shifts
        input_map = Scale(origin, data.scale[:width])
        make = partial(self._candidate, data, input_map)
        if self.traits.is_hinted:
            tuned = self._tuned(data)
            if isinstance(options.gamma, float):
                return [make(tuned.choice, options.gamma, tuned.alpha)]
            is_ordered = (options.groups or options.order_by) and options.gamma is None
            multiples = SMOOTHER_MULTIPLES if is_ordered else [1]
            return [make(tuned.choice, tuned.gamma * each, tuned.alpha) for each in multiples]
        if "gamma" in self.kind.options() and options.gamma is None:
            typical = self.kind.typical_gamma(
                data.rows.sample(2000).X.first(width).toarray() / input_map.unit
            )
            return [make(0, typical * multiple) for multiple in GAMMA_MULTIPLES]
        return [make(0, self.gamma if isinstance(options.gamma, dict) else options.gamma)]

    def _tuned(self, data: TrainingData) -> TunedScales:
        evidence, alpha = self.evidence(data, self.encoder), data.options.alpha
        X = evidence.X
        scaled = Features(X.dense / data.scale[: X.dense.shape[1]], X.sparse)
        given = alpha if isinstance(alpha, float) else None
        return tune_scales(
            replace(evidence, X=scaled), data.options.unit_kernels, self.gamma, given
        )

    def _candidate(
        self,
        data: TrainingData,
        input_map: Scale,
        family: int,
        gamma: Any,
        alpha: float | None = None,
    ) -> Candidate:
        """`gamma` is None, a number, or an array by column."""
        is_map, column_of = isinstance(gamma, np.ndarray), self.encoder.feature_columns
        width = {} if gamma is None else {"gamma": gamma[column_of] if is_map else gamma}
        kernel = self.families[family](**width)
        params = {"input_map": "scale", "kernel": kernel.name, **asdict(kernel), **self.left_out}
        if is_map:
            params["gamma"] = dict(zip(self.names, gamma.tolist(), strict=True))
        return self.candidate(data, input_map, kernel, params, alpha)
