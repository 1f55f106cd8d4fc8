"""The options of a fit."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from app.learning.kernels.table import KERNELS
from app.learning.losses import LOSSES, Task
from app.learning.solvers.base import Solver
from app.learning.solvers.newton import supports
from app.learning.solvers.table import SOLVERS
from app.registry.refs import NAME
from app.requests.fields import Names, NonNegative, Number, Positive, SourcePath
from app.tables.encoding.columns import ChosenType
from app.tables.options import TrainingReadOptions
from app.training.conflicts import SMOOTHNESSES, conflicts

Candidates = Annotated[list[NonNegative], Field(min_length=1, max_length=200, fail_fast=True)]
TagName = Annotated[str, Field(min_length=1, max_length=100)]
Tags = Annotated[dict[TagName, Annotated[str, Field(max_length=1000)]], Field(max_length=100)]
Folds = Annotated[int, Field(ge=2, le=1000)]

if TYPE_CHECKING:
    KernelName = str
    LossName = str
else:
    KernelName, LossName = Literal[tuple(KERNELS)], Literal[tuple(LOSSES)]


def _option(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class FitOptions(TrainingReadOptions):
    """What a request sets, it gets exactly; what it leaves out is tuned."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = _option("Fitting a name again adds a version.", pattern=f"^{NAME}$")
    tags: Tags | None = _option("A map of text, kept in the record: a commit, a ticket, an owner.")
    target: Names | None = _option("The column or columns to predict, in place of `y`.")
    method: Literal["ridge", "kernel_ridge", "auto"] | None = _option(
        "`ridge` unless `kernel` or `input_map` is given; `auto` takes the one of lower risk."
    )
    alpha: NonNegative | Candidates | dict[str, NonNegative] | None = _option(
        "The penalty: a number, a list of candidates, or a map by target. 0 is least squares."
    )
    fit_intercept: bool = _option("The intercept is never penalised.", True)
    standardize: bool | None = _option(
        "Divide number columns by their deviation. On for named columns, off for a bare matrix."
    )
    input_map: Literal["scale", "learned"] | None = _option(
        "Of a kernel: a gamma for each column if `kernel` or `gamma` is given, else `learned`."
    )
    kernel: KernelName | None = _option(
        "Left out, it is learned; under `input_map` scale, tuned among `rbf` and `matern`."
    )
    gamma: Positive | dict[str, NonNegative] | None = _option(
        "The kernel's inverse width, in scaled units: a number, or a map by column."
    )
    degree: int | None = _option("Of the polynomial kernel; 3 by default.", ge=1, le=20)
    coef0: NonNegative | None = _option("Of the polynomial kernel; 1 by default.")
    nu: Number | None = _option(
        "The Matérn kernel's smoothness.", json_schema_extra={"enum": [*SMOOTHNESSES, None]}
    )
    basis: Literal["polynomial", "fourier", "wavelet"] | None = _option(
        "Explicit features of the number columns, for ridge."
    )
    basis_degree: int | None = _option("The degree, harmonics or wavelet levels.", ge=1, le=1000)
    period: Positive | dict[str, Positive] | None = _option(
        "Of the Fourier basis: a number, or a map by column. By default twice a column's range."
    )
    target_transform: Literal["none", "log", "log1p", "power"] | None = _option(
        "Fit on this scale, and predict means in your units. Tuned for a learned input map."
    )
    target_power: Number | None = _option("Of the `power` (Box–Cox) transform.", ge=0, le=2)
    nonnegative: bool | None = _option(
        "Predict nothing below 0 for a target that never was. On for `auto` and learned maps."
    )
    loss: LossName | None = _option(
        "`squared` by default; for a classifier, `auto` chooses between it and `logistic`."
    )
    huber_delta: Positive | dict[str, Positive] | None = _option(
        "Where the Huber loss turns linear, in the target's units; by default from the residuals."
    )
    task: Literal["regression", "classification"] | None = _option(
        "By default classification for a text or boolean target, or a named one of 0 and 1."
    )
    solver: Literal["auto", "direct", "cg", "nystrom", "local", "gd", "sgd"] = _option(
        "`auto` takes the most exact one that the size and the memory allow.", "auto"
    )
    n_centers: int | None = _option("Centres of the Nyström solver.", ge=1, le=100_000)
    step_size: Positive | None = _option("Of `gd` and `sgd`; by default from the curvature.")
    max_iter: int | None = _option("The most iterations (epochs for `sgd`).", ge=1, le=1_000_000)
    tol: NonNegative | None = _option("Stop at this share of the first gradient's norm.")
    early_stopping: bool | None = _option("Stop `gd` or `sgd` when held-out risk stops falling.")
    sample_weight: str | None = _option("The column that holds each row's weight.")
    cv: Literal["auto", "loo", "holdout", "none"] | Folds = _option(
        "How to validate: `loo`, a number of folds, one `holdout`, or `none`.", "auto"
    )
    groups: str | None = _option("A column whose groups validation never splits.")
    order_by: str | None = _option("A column by which validation only looks forward.")
    gap: int = _option("With `order_by`: rows left out before those that are scored.", 0, ge=0)
    test_size: Number = _option("A share of rows kept out of tuning and fitting.", 0, ge=0, lt=1)
    features: Names | None = _option("The columns to use; by default all.")
    ignore: Names | None = _option("Columns to leave out.")
    types: dict[str, ChosenType] | None = _option("Overrides the inferred types of columns.")
    source: SourcePath = None
    seed: int = _option("The same request gives the same model.", 0, ge=0, lt=2**32)

    @cached_property
    def methods(self) -> list[str]:
        """The methods to try. `auto` drops one that another option rules out."""
        if self.method != "auto":
            return [self.method or ("kernel_ridge" if self.kernel or self.input_map else "ridge")]
        barred = {"kernel_ridge": self.basis, "ridge": self.kernel == "precomputed"}
        able = [name for name in SOLVERS if self.solvers_of(name) and not barred[name]]
        return able or ["ridge"]

    def solvers_of(self, method: str) -> list[type[Solver[Any]]]:
        """Those that the options leave, by what each declares."""
        loss = LOSSES[self.loss or "squared"]
        return [
            kind
            for kind in SOLVERS[method]
            if self.solver in ("auto", kind.name)
            and supports(kind, loss)
            and (self.cv != "loo" or kind.has_leave_one_out)
        ]

    @property
    def kernel_method(self) -> str:
        if self.kernel == "precomputed":
            return "precomputed"
        return self.input_map or ("scale" if self.kernel or self.gamma is not None else "learned")

    @property
    def learns_input_map(self) -> bool:
        return "kernel_ridge" in self.methods and self.kernel_method == "learned"

    @property
    def is_least_squares(self) -> bool:
        return self.loss in (None, "squared")

    @property
    def keeps_sign(self) -> bool:
        by_default = self.method == "auto" or self.learns_input_map
        return by_default if self.nonnegative is None else self.nonnegative

    @property
    def splits_rows(self) -> bool:
        """Whether rows are held out or drawn in a way that copies among them would spoil."""
        is_plain = self.methods == ["ridge"] or self.kernel == "precomputed"
        draws = self.solver in ("sgd", "nystrom") or not is_plain
        return bool(self.cv != "none" or self.test_size or self.early_stopping or draws)

    @property
    def samples_rows(self) -> bool:
        """Whether a link or a loss is settled on a sample."""
        return self.target_transform is not None or self.loss not in (None, "squared", "absolute")

    def tasks_implied(self) -> Iterator[tuple[str, Task]]:
        """Each option that goes with only one task."""
        if self.loss and len(tasks := LOSSES[self.loss].tasks) == 1:
            yield f"`loss` {self.loss}", tasks[0]
        if self.target_transform not in (None, "none"):
            yield "`target_transform`", "regression"
        if isinstance(self.alpha, dict):
            yield "An `alpha` map", "regression"
        if self.nonnegative:
            yield "`nonnegative`", "regression"

    @property
    def kernel_families(self) -> list[tuple[str, dict[str, Any]]]:
        """Each kernel still in the running, roughest first, with its settings other than gamma."""
        names = [self.kernel] if self.kernel else ["matern"] if self.nu else ["matern", "rbf"]
        families: list[tuple[str, dict[str, Any]]] = []
        for name in names:
            takes = set(KERNELS[name].options()) - {"gamma"}
            given = self.model_dump(include=takes, exclude_none=True)
            open_nu = "nu" in takes and self.nu is None
            families += [(name, {"nu": nu}) for nu in SMOOTHNESSES] if open_nu else [(name, given)]
        return families

    @property
    def unit_kernels(self) -> list[Any]:
        """Those kernels at gamma 1, for an input map that brings its own scales."""
        return [KERNELS[name](**{"gamma": 1.0} | rest) for name, rest in self.kernel_families]

    @property
    def tunes_alpha(self) -> bool:
        if isinstance(self.alpha, list):
            return len(self.alpha) > 1
        return self.alpha is None and not self.early_stopping

    @property
    def is_plain_ridge(self) -> bool:
        """Whether it is ridge only because nothing else was asked for."""
        return (
            self.method is None
            and self.methods == ["ridge"]
            and not self.basis
            and self.is_least_squares
        )

    @property
    def is_light(self) -> bool:
        """Whether the fit is quick whenever its data is small."""
        plain = self.methods == ["ridge"] and not self.basis and self.is_least_squares
        few_folds = not isinstance(self.cv, int) or self.cv <= 10
        return plain and few_folds and self.solver in ("auto", "direct") and not self.source

    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {k: v for k, v in given.items() if v is not None or k not in cls.model_fields}

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        for conflict in conflicts(self):
            raise ValueError(conflict)
        return self


class UpdateOptions(TrainingReadOptions):
    """The encoder, the targets and alpha are the model's own."""

    model_config = ConfigDict(extra="forbid")

    target: Names | None = Field(None, description="If given, it must be the model's own.")
    sample_weight: str | None = Field(None, description="The column that holds each row's weight.")
    source: SourcePath = None
    tags: Tags | None = Field(None, description="Added to the model's own, or in their place.")
