"""The options of a fit, and which of them go together."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from app.learning.kernels import KERNELS, Stationary
from app.registry.refs import NAME
from app.requests.fields import Names, NonNegative, Number, Positive
from app.tables.options import ColumnType, TrainingReadOptions

DESCENTS = ("gd", "sgd")
ITERATIVE = ("cg", "nystrom", *DESCENTS)
SMOOTHNESSES = (0.5, 1.5, 2.5)


Candidates = Annotated[list[NonNegative], Field(min_length=1, max_length=200, fail_fast=True)]
Folds = Annotated[int, Field(ge=2, le=1000)]

if TYPE_CHECKING:
    KernelName = str
else:
    KernelName = Literal[tuple(KERNELS)]


def _option(description: str, default: Any = None, **limits: Any) -> Any:
    return Field(default, description=description, **limits)


class FitOptions(TrainingReadOptions):
    """What a request sets, it gets exactly; what it leaves out is tuned."""

    model_config = ConfigDict(extra="forbid")

    name: str | None = _option("Fitting a name again adds a version.", pattern=f"^{NAME}$")
    target: Names | None = _option("The column or columns to predict, in place of `y`.")
    method: Literal["ridge", "kernel_ridge", "auto"] | None = _option(
        "`ridge` unless `kernel` is given; `auto` takes the better by validated risk."
    )
    alpha: NonNegative | Candidates | dict[str, NonNegative] | None = _option(
        "The penalty: a number, a list of candidates, or a map by target. 0 is least squares."
    )
    fit_intercept: bool = _option("The intercept is never penalised.", True)
    standardize: bool | None = _option(
        "Divide number columns by their deviation. On for named columns, off for a bare matrix."
    )
    kernel: KernelName | None = _option("Tuned among `rbf` and `matern` when left out.")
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
    target_transform: Literal["log", "log1p"] | None = _option(
        "Fit on this scale. Predictions, risks and intervals stay in your units."
    )
    loss: Literal["squared", "absolute"] = _option("Absolute loss fits the median.", "squared")
    task: Literal["regression", "classification"] | None = _option(
        "By default classification for a text or boolean target."
    )
    solver: Literal["auto", "direct", "cg", "nystrom", "gd", "sgd"] = _option(
        "`auto` takes the most exact one that the size and the memory allow.", "auto"
    )
    n_centers: int | None = _option("Centres of the Nyström solver.", ge=1, le=100_000)
    step_size: Positive | None = _option("Of `gd` and `sgd`; by default from the curvature.")
    max_iter: int | None = _option("The most iterations (epochs for `sgd`).", ge=1, le=1_000_000)
    tol: NonNegative | None = _option("Stop at this share of the first gradient's norm.")
    early_stopping: bool | None = _option("Stop `gd` or `sgd` when held-out risk stops falling.")
    sample_weight: str | None = _option("The column that holds each row's weight.")
    cv: Literal["auto", "loo", "none"] | Folds = _option(
        "How to validate: `loo`, a number of folds, or `none`.", "auto"
    )
    groups: str | None = _option("A column whose groups validation never splits.")
    order_by: str | None = _option("A column by which validation only looks forward.")
    test_size: Number = _option("A share of rows kept out of tuning and fitting.", 0, ge=0, lt=1)
    features: Names | None = _option("The columns to use; by default all.")
    ignore: Names | None = _option("Columns to leave out.")
    types: dict[str, ColumnType] | None = _option("Overrides the inferred types of columns.")
    source: str | None = _option("A path or glob under RIDGED_DATA_DIR, in place of a body.")
    seed: int = _option("The same request gives the same model.", 0, ge=0, lt=2**32)

    @property
    def methods(self) -> list[str]:
        """The methods to try. `auto` drops one that another option rules out."""
        if self.method != "auto":
            return [self.method or ("kernel_ridge" if self.kernel else "ridge")]
        ridge_only = self.basis or self.loss == "absolute" or self.solver in DESCENTS
        if ridge_only or self.solver == "nystrom" or self.kernel == "precomputed":
            return ["ridge" if ridge_only else "kernel_ridge"]
        return ["ridge", "kernel_ridge"]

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
    def tunes_alpha(self) -> bool:
        if isinstance(self.alpha, list):
            return len(self.alpha) > 1
        return self.alpha is None and not self.early_stopping

    @property
    def is_light(self) -> bool:
        """Whether the fit is quick whenever its data is small."""
        plain = self.methods == ["ridge"] and not self.basis and self.loss == "squared"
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
        for conflict in (*self._misplaced(), *self._conflicts(), *self._untunable()):
            raise ValueError(conflict)
        return self

    def _misplaced(self) -> Iterator[str]:
        uses_kernel = "kernel_ridge" in self.methods
        kernel_options = {
            option for name, _ in self.kernel_families for option in KERNELS[name].options()
        }
        homes = {
            "kernel": (uses_kernel, "method kernel_ridge"),
            "basis": (not uses_kernel, "method ridge"),
            "basis_degree": (bool(self.basis), "a `basis`"),
            "period": (self.basis == "fourier", "basis fourier"),
            "n_centers": (self.solver == "nystrom", "solver nystrom"),
            "step_size": (self.solver in DESCENTS, "solver gd or sgd"),
            "early_stopping": (self.solver in DESCENTS, "solver gd or sgd"),
            "max_iter": (self.solver in ITERATIVE, "solver cg, nystrom, gd or sgd"),
            "tol": (self.solver in ITERATIVE, "solver cg, nystrom, gd or sgd"),
        }
        for option in sorted({name for kernel in KERNELS.values() for name in kernel.options()}):
            takers = [name for name, kernel in KERNELS.items() if option in kernel.options()]
            homes[option] = uses_kernel and option in kernel_options, f"kernel {', '.join(takers)}"
        for option, (applies, home) in homes.items():
            if getattr(self, option) is not None and not applies:
                yield f"`{option}` does not apply here: it goes with {home}. Drop one or the other."

    def _conflicts(self) -> Iterator[str]:
        uses_kernel = "kernel_ridge" in self.methods
        if self.nu is not None and self.nu not in SMOOTHNESSES:
            yield "`nu` must be 0.5, 1.5 or 2.5."
        if uses_kernel and self.loss == "absolute":
            yield "`loss` absolute does not work with kernels. Use method ridge."
        if uses_kernel and self.solver in DESCENTS:
            yield f"`solver` {self.solver} does not work with kernels. Use cg or nystrom."
        if not uses_kernel and self.solver == "nystrom":
            yield "`solver` nystrom needs method kernel_ridge."
        if self.loss == "absolute" and self.solver in ITERATIVE:
            yield f"`loss` absolute has its own solver. Leave out `solver` {self.solver}."
        by_column = not self.kernel or issubclass(KERNELS[self.kernel], Stationary)
        if isinstance(self.gamma, dict) and not by_column:
            yield f"`gamma` must be one number for kernel {self.kernel}."
        if self.kernel == "precomputed" and self.standardize:
            yield "`standardize` does not apply to a precomputed kernel."
        if self.cv == "loo" and (self.solver in ITERATIVE or self.loss == "absolute"):
            yield "`cv` loo needs the direct solver and squared loss. Give a number of folds."
        if self.cv == "loo" and (self.groups or self.order_by):
            yield "`cv` loo would split `groups` and look past `order_by`. Give a number of folds."

    def _untunable(self) -> Iterator[str]:
        if self.cv != "none":
            return
        uses_kernel = "kernel_ridge" in self.methods
        kernel_takes = KERNELS[self.kernel].options() if self.kernel else []
        left_open = {
            "method": len(self.methods) > 1,
            "alpha": self.tunes_alpha,
            "kernel": uses_kernel and not self.kernel and not self.nu,
            "gamma": uses_kernel
            and self.gamma is None
            and (not self.kernel or "gamma" in kernel_takes),
            "nu": "nu" in kernel_takes and self.nu is None,
            "basis_degree": bool(self.basis) and self.basis_degree is None,
        }
        if names := [f"`{name}`" for name, is_open in left_open.items() if is_open]:
            yield (
                f"`cv` none leaves no way to tune {', '.join(names)}. "
                "Give one value for each, or leave `cv` out."
            )


class UpdateOptions(TrainingReadOptions):
    """The encoder, the targets and alpha are the model's own."""

    model_config = ConfigDict(extra="forbid")

    target: Names | None = Field(None, description="If given, it must be the model's own.")
    sample_weight: str | None = Field(None, description="The column that holds each row's weight.")
    source: str | None = Field(None, description="A path or glob under RIDGED_DATA_DIR.")
