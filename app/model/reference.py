"""What a model's predictions are set against: its training rows, as far as it has kept them."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.data.rows import Rows
from app.learning.functions.kernel import KernelFunction
from app.learning.functions.leaf_tree import OVERLAP
from app.learning.functions.local import LocalFunction
from app.learning.functions.single_precision import in_single_precision
from app.learning.input_maps.scale import Scale
from app.learning.inspection.background import MOST_ROWS, Background
from app.learning.inspection.herding import herded
from app.learning.inspection.mixtures import FeatureMixer, Mixer, Predict, TermMixer
from app.learning.kernels.base import Kernel
from app.learning.kernels.nonstationary import Chi2
from app.learning.kernels.stationary import Laplacian
from app.learning.kernels.sum import Sum
from app.learning.kernels.temporal import Temporal
from app.learning.links.regression import Identity

if TYPE_CHECKING:
    from app.model.model import Model

# About how many operations take as long as mixing a feature, linking a score, and an exponential.
FEATURE_WORK, LINK_WORK, PROFILE_WORK = 40, 200, 24


@dataclass(frozen=True)
class Reference:
    """Its sizes are quick to ask for. The rest is worked out on first use."""

    model: Model

    @cached_property
    def is_linear(self) -> bool:
        """Whether the prediction itself is a sum of one term for each column."""
        link = self.model.link
        return self.model.decision_function.is_a_sum and type(link) is Identity and link.is_fixed

    @cached_property
    def n_rows(self) -> int:
        """Of the sample, at most; 0 without one."""
        model = self.model
        if model.background is not None:
            return len(model.background)
        has_centres = type(model.function) is KernelFunction and type(model.input_map) is Scale
        return min(len(model.function.coefficients), MOST_ROWS) if has_centres else 0

    @cached_property
    def n_outputs(self) -> int:
        targets = self.model.targets
        return len(targets.classes or targets.names)

    @cached_property
    def mixture_work(self) -> int:
        """About how many operations it takes to make one mixture and predict it."""
        model, function = self.model, self.model.function
        linking = LINK_WORK * self.n_outputs * len(getattr(model.link, "offsets", [0]))
        if model.decision_function.is_a_sum:
            return linking
        work = function.work_per_row
        if isinstance(function, KernelFunction | LocalFunction):
            n_leaves = function.intercept.size / function.n_outputs
            n_centres, width = function.centres.shape
            n_centres *= min(OVERLAP / n_leaves, 1)
            work = round(n_centres * (_kernel_work(function.kernel, width) + function.n_outputs))
        n_features = model.encoder.n_features + function.is_linear * len(function.coefficients)
        return linking + work + model.input_map.work_per_row + FEATURE_WORK * n_features

    @cached_property
    def sample(self) -> Background:
        """A model of format 1 keeps none, but a kernel's centres are training rows."""
        model = self.model
        if model.background is not None:
            return model.background
        assert isinstance(model.function, KernelFunction)
        n_centres = len(model.function.centres)
        chosen = np.random.default_rng(0).permutation(n_centres)[: self.n_rows]
        X = self.as_features(model.input_map.exported_centres(model.function.centres[chosen]))
        return Background.of_rows(Rows.of(X, np.empty((len(X), 0)), np.ones(len(X))), seed=0)

    @cached_property
    def mean(self) -> Array | None:
        """Of each feature of a linear model. One of format 1 may have it from other parts."""
        model = self.model
        if model.background is not None:
            return model.background.mean
        if model.statistics is not None and model.record.params["fit_intercept"]:
            mean: Array = model.statistics.factor.origin + model.statistics.factor.x_offset
            return mean
        mean = np.empty(model.encoder.n_features)
        for column in model.encoder.describe():
            known = column.get("frequencies", [column["mean"]] if "mean" in column else [])
            if len(known) != len(column["features"]):
                return None
            mean[column["features"]] = known
        return mean

    @cached_property
    def importance(self) -> Array:
        """How far a deviation of each column moves the predictions, up to one factor."""
        names, relevance = self.model.encoder.kinds, self.model.record.relevance
        importance: Array = np.sqrt([relevance[name] if relevance else 1.0 for name in names])
        return importance

    def predict(self, X: Features) -> Array:
        return self.model.link(self.model.decision_function(X))

    def mixer(self, size: int) -> Mixer:
        """With at most `size` background rows. For a linear model their mean does as well."""
        model, encoder = self.model, self.model.encoder
        if self.is_linear:
            assert self.mean is not None
            X, weights, origin = self.as_features(self.mean[None]), np.ones(1), self.mean
        else:
            sample = self.sample
            shares = sample.weights / sample.weights.sum()
            importance = self.importance[encoder.feature_columns]
            rows, weights = herded(sample.X, shares, self.predict(sample.X), importance, size)
            X, origin = sample.X[rows], sample.mean
        shared = X, weights, encoder.feature_columns, len(encoder.columns)
        if not model.decision_function.is_a_sum:
            return FeatureMixer(*shared, self.predict)
        level = model.function(self.as_features(origin[None, : encoder.n_dense]))[0]
        return TermMixer(*shared, model.function.coefficients, origin, level, model.link)

    def in_single_precision(self) -> Predict | None:
        """`predict` with kernel values in float32, which takes a third of the time."""
        decide, link = in_single_precision(self.model.decision_function), self.model.link
        return None if decide is None else lambda X: link(decide(X))

    def as_features(self, first: Array) -> Features:
        """From the first features of some rows, as the encoder lays them out. The others are 0."""
        encoder = self.model.encoder
        if encoder.n_features == encoder.n_dense:
            return Features(first)
        from scipy.sparse import csr_array

        sparse = csr_array(first[:, encoder.n_dense :])
        sparse.resize(len(first), encoder.n_features - encoder.n_dense)
        return Features(first[:, : encoder.n_dense], sparse)


def _kernel_work(kernel: Kernel, width: int) -> float:
    """For one value, between points of this width."""
    match kernel:
        case Temporal():  # Its terms cancel too finely for float32.
            n_terms = len(kernel.shares.T)
            return 2 * (PROFILE_WORK * n_terms + _kernel_work(kernel.others, width))
        case Sum():
            return PROFILE_WORK * len(kernel.terms) + width / 4
        case Laplacian() | Chi2():
            return PROFILE_WORK + 4 * width
    return PROFILE_WORK + width / 4  # a matrix product
