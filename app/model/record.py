"""What a fit reports about itself: the model record and the diagnostics."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.errors import Notice
from app.tables.encoding.columns import ColumnType
from app.tables.parsing.cells import Label as Label


def _if_any(description: str) -> Any:
    """A field that is left out where it does not apply."""
    return Field(default=None, description=description, exclude_if=lambda value: value is None)


class TargetMetrics(BaseModel):
    mse: float
    rmse: float
    mae: float | None = Field(description="Null after an update, which does not keep the rows.")
    r2: float | None = Field(description="Null when the target does not vary.")


class Metrics(TargetMetrics):
    """Weighted means over rows and targets. A classifier's errors are those of its ±1 scale."""

    by_target: dict[str, TargetMetrics] | None = _if_any("With several targets.")
    error_rate: float | None = _if_any("The share of rows that get the wrong class.")
    confusion_matrix: list[list[float]] | None = _if_any(
        "Weight of rows by true class (row) and predicted class (column)."
    )
    log_loss: float | None = _if_any("The mean of −ln(the probability of the true class).")
    auc: float | None = _if_any("The area under the ROC curve; the mean of each against the rest.")
    precision: dict[str, float | None] | None = _if_any("By class; null for one never predicted.")
    recall: dict[str, float | None] | None = _if_any("By class; null for one that no row has.")

    @property
    def of_each_target(self) -> list[TargetMetrics]:
        """With one target, these metrics are its own."""
        return list(self.by_target.values()) if self.by_target else [self]


class TrimmedRisk(BaseModel):
    """Without the worst hundredth of the rows."""

    n_left_out: int
    n_samples: int
    share: float = Field(description="Of the model's loss, that those rows held.")
    risk: float
    baseline_risk: float
    std_error: float | None


class TargetErrors(BaseModel):
    """Of one target, on the scored rows or a sample of at least 500 of them."""

    risk: float
    baseline_risk: float
    std_error: float | None
    median_error: float = Field(description="Half of the absolute errors are no larger.")
    baseline_median_error: float
    trimmed: TrimmedRisk | None = _if_any("Where a few rows hold over half of the loss.")


class Validation(BaseModel):
    """The estimated risk on new rows."""

    method: Literal["loo", "kfold", "holdout", "group_kfold", "forward", "prequential"]
    risk: float
    std_error: float | None
    baseline_risk: float | None = Field(
        default=None, description="The risk of a guess that ignores every column, on these rows."
    )
    baseline: Literal["constant", "last_value", "last_season"] = Field(
        default="constant", description="What that guess is."
    )
    baseline_log_loss: float | None = _if_any("That of the class frequencies, on these rows.")
    log_loss_std_error: float | None = _if_any("Of `metrics.log_loss`.")
    metrics: Metrics
    n_samples: int = Field(description="How many rows were scored.")
    horizon: float | None = _if_any(
        "With `order_by`: the farthest that a scored row lay past the rows that were learned from, "
        "in days or the column's own units. Errors further ahead are usually larger."
    )
    by_target: dict[str, TargetErrors] | None = _if_any("Of a regression of up to 20 targets.")


class CandidateReport(BaseModel):
    """A model that was tried, on the same rows as the others."""

    method: str
    params: dict[str, Any] = Field(description="What tells it from the others.")
    risk: float | None = Field(description="For a classifier, the log loss. Null if not finite.")
    std_error: float | None
    chosen: bool


class HeldOutTest(BaseModel):
    risk: float
    metrics: Metrics
    n_samples: int


@dataclass(slots=True)  # not a model, because a table may have tens of thousands
class Column:
    name: str
    type: ColumnType


class SolverReport(BaseModel):
    name: Literal["direct", "cg", "nystrom", "local", "gd", "sgd"]
    exact: bool = Field(description="False if the problem was approximated or left unfinished.")
    converged: bool
    rank: int | None = None
    iterations: int | None = None
    trace: list[float] | None = Field(
        None, description="The objective over the sum of weights, along a descent."
    )
    seconds: float


class FitRecord(BaseModel):
    """The part of the model record that the fit decides; the registry adds name and version."""

    params: dict[str, Any] = Field(description="Each option that applies, resolved.")
    tags: dict[str, str] = Field(default={}, description="As they were given.")
    data_sha256: str | None = Field(
        default=None, description="Of the rows' content, whatever their format, parts or order."
    )
    n_samples: int
    n_groups: int | None = _if_any("With `groups`: how many the fit had.")
    columns: list[Column]
    targets: list[str]
    classes: list[Label] | None = None
    feature_names: list[str] | None = Field(description="Null above 10,000 features.")
    coefficients: list[float] | list[list[float]] | None
    intercept: float | list[float]
    relevance: dict[str, float] | None = Field(
        description="Each column's share of the model's sensitivity; the shares sum to 1."
    )
    empirical_risk: float | None
    baseline_risk: float | None
    metrics: Metrics | None
    validation: Validation | None
    candidates: list[CandidateReport] | None = Field(
        default=None, description="Where several models were compared."
    )
    generalization_gap: float | None
    test: HeldOutTest | None = None
    solver: SolverReport
    warnings: list[Notice]


class Spectrum(BaseModel):
    """Of the centred, weighted and scaled design, at the first target's alpha."""

    singular_values: list[float]
    filter_factors: list[float]
    rank: int
    condition_number: float | None
    effective_degrees_of_freedom: float
    n_samples: int = Field(description="Rows behind it. Only release 0.1 took a sample.")


class AlphaCurve(BaseModel):
    alpha: list[float]
    training_risk: list[float] | None = Field(description="Null if it would take a sample.")
    validation_risk: list[float]
    n_scored: int | None = _if_any("The rows behind each validation risk.")


class LearningCurve(BaseModel):
    n_samples: list[int]
    training_risk: list[float]
    validation_risk: list[float]
    n_scored: int | None = _if_any("The rows, the same throughout, behind each validation risk.")


class Residuals(BaseModel):
    """Out-of-sample predictions of the first target (a classifier's first ±1 score)."""

    actual: list[float]
    predicted: list[float]
    residual: list[float]


class Calibration(BaseModel):
    """In bins of scored rows: of the second of two classes, or else of the likeliest class."""

    probability: list[float] = Field(description="The mean that the model stated.")
    frequency: list[float] = Field(description="How often it was that class.")


class Thresholds(BaseModel):
    """Shares of all the scored rows, with the second of two classes as the positive one."""

    threshold: list[float]
    true_positives: list[float]
    false_positives: list[float]
    positives: float


class Diagnostics(BaseModel):
    """Curves and residuals need validation, so `cv=none` leaves them null."""

    spectrum: Spectrum | None = None
    rss: float | None
    objective: float | None = Field(description="The weighted loss plus the penalty.")
    alpha_curve: AlphaCurve | None = None
    learning_curve: LearningCurve | None = None
    residuals: Residuals | None = None
    other_residuals: dict[str, Residuals] | None = _if_any("Of the next three targets.")
    calibration: Calibration | None = _if_any("Of a classifier.")
    thresholds: Thresholds | None = _if_any("Of a classifier of two classes.")
    example: dict[str, Label | None] | None = _if_any("One training row, as it was read.")
