"""A fitted model: an encoder, a function of the encoded rows, and what the fit found out."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.errors import Invalid, Notice
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions import Function, KernelFunction, evaluate
from app.learning.inspection.intervals import Intervals
from app.learning.risk import Scoring, class_of
from app.learning.solvers.linear.qr import Summary
from app.learning.solvers.linear.svd import Spectrum
from app.model.record import Diagnostics, FitRecord, Metrics
from app.model.spectrum import spectrum_report
from app.tables.encoding.encoder import Encoder
from app.tables.encoding.targets import Targets
from app.tables.table import Dataset


@dataclass(slots=True)
class Prediction:
    predictions: Array | list[Any]
    warnings: list[Notice]
    scores: Array | None = None
    lower: Array | None = None
    upper: Array | None = None
    empirical_risk: float | None = None
    metrics: Metrics | None = None


@dataclass(frozen=True)
class Model:
    encoder: Encoder
    targets: Targets
    function: Function
    scoring: Scoring
    intervals: Intervals | None
    summary: Summary | None
    record: FitRecord
    findings: Diagnostics

    @cached_property
    def work_per_row(self) -> int:
        return self.function.work_per_row + self.encoder.n_features

    @np.errstate(all="ignore")  # overflow is caught in the results
    def predict(self, data: Dataset, interval: float | None = None) -> Prediction:
        encoded = self.encoder.encode(data.X, shortcut=True)
        X = Features(encoded.dense, encoded.sparse)
        fitted = evaluate(self.function, X)
        values = self._in_user_units(fitted)
        prediction = Prediction(_flat(values), data.X.notices + encoded.notices)
        if classes := self.targets.classes:
            prediction.scores = _flat(values)
            prediction.predictions = [classes[index] for index in class_of(values).tolist()]
        if interval is not None:
            half = self._calibrated().half_width(self.function, X, fitted, interval)
            prediction.lower = _flat(self._in_user_units(fitted - half))
            prediction.upper = _flat(self._in_user_units(fitted + half))
        if data.y is not None or (data.X.named and self.targets.present_in(data.X)):
            self._add_risk(prediction, values, data)
        return prediction

    def diagnostics(self) -> Diagnostics:
        if self.summary is None:
            return self.findings
        sigma = Spectrum.of(self.summary.factor, self.summary.unit).sigma
        alpha = self.summary.alphas[0, 0]
        spectrum = spectrum_report(sigma**2, alpha, self.record.n_samples)
        return self.findings.model_copy(update={"spectrum": spectrum})

    def export(self) -> dict[str, Any]:
        """All that is needed to evaluate the model elsewhere, in the user's units."""
        function, names = self.function, self.encoder.feature_names
        common = {
            "encoding": self.encoder.describe(),
            "targets": self.targets.names,
            "classes": self.targets.classes,
            "target_transform": self.scoring.transform,
        }
        if isinstance(function, KernelFunction):
            space = function.space
            return common | {
                "feature_names": names,
                "basis": {"name": space.kernel.name, **asdict(space.kernel)}
                | {"origin": space.origin, "unit": space.unit},
                "centers": np.ascontiguousarray(function.centres),
                "dual_coefficients": by_target(function.coefficients),
                "intercept": by_target(function.intercept),
            }
        coefficients, intercept = function.in_user_units()
        return common | {
            "feature_names": function.basis.feature_names(names),
            "basis": {"name": function.basis.name, **function.basis.settings()},
            "coefficients": by_target(coefficients),
            "intercept": by_target(intercept),
        }

    def _in_user_units(self, fitted: Array) -> Array:
        values = self.scoring.to_user(fitted)
        if np.count_nonzero(np.isfinite(values)) < values.size:  # quicker than `all`
            row = int(np.nonzero(~np.isfinite(values))[0][0])
            raise Invalid(
                f"The prediction for row {row + 1} overflows float64: its values are far "
                "beyond the training data's. Check their units."
            )
        return values

    def _calibrated(self) -> Intervals:
        if self.targets.classes:
            raise Invalid("`interval` does not apply to a classifier. Use its `scores`.")
        if self.intervals is None:
            raise Invalid(
                "`interval` needs out-of-sample residuals, and a model that was updated or fitted "
                "with `cv` none has none. Fit it again on all the rows, with validation."
            )
        return self.intervals

    def _add_risk(self, prediction: Prediction, values: Array, data: Dataset) -> None:
        Y = self.targets.encode(data.X if data.y is None else data.y)
        w = np.ones(len(Y)) if data.weights is None else data.weights
        labelled = ~np.isnan(Y).any(axis=1) & (w > 0)
        if labelled.any():
            Y, w = Y[labelled], w[labelled]
            scoring = Scoring(self.scoring.absolute, None, self.scoring.n_classes, Y[0])
            prediction.metrics = scoring.errors(Y, w, (Y - values[labelled])[:, None]).metrics()
            prediction.empirical_risk = scoring.risk(prediction.metrics)


def by_target(values: Array) -> Any:
    """Puts targets first, and drops that axis when there is only one."""
    first = values.T if values.shape[-1] > 1 else values.T[0]
    return np.ascontiguousarray(first) if first.ndim else float(first)


def _flat(values: Array) -> Array:
    return values.ravel() if values.shape[1] == 1 else values
