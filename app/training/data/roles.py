"""Which column is the target, the weight, the group or a feature; and which rows can be used."""

from dataclasses import dataclass

import numpy as np

from app.errors import Invalid, Notice
from app.learning.arrays import Array
from app.learning.losses import Task
from app.tables.encoding.targets import Targets
from app.tables.parsing.cells import counted, quote
from app.tables.table import Dataset, Table
from app.training.options import FitOptions

LEAST_FOR_TRANSFORM = {"log": 0.0, "log1p": -1.0}


@dataclass(frozen=True)
class ColumnRoles:
    targets: list[str]
    features: list[str]
    task: Task | None
    weight: str | None = None
    groups: str | None = None
    order_by: str | None = None

    @classmethod
    def of(cls, data: Dataset, options: FitOptions) -> ColumnRoles:
        table = data.X

        def one(option: str) -> str | None:
            name = getattr(options, option)
            return None if name is None else table.require(name, option)

        def several(option: str) -> list[str]:
            names = getattr(options, option) or []
            return list(dict.fromkeys(table.require(name, option) for name in names))

        if data.y is not None and options.target is not None:
            raise Invalid("Both `y` and `target` say what to predict. Give only one of them.")
        if data.y is None and not options.target:
            raise Invalid("Nothing says what to predict. Name a column as `target`, or send `y`.")
        targets, weight, groups = several("target"), one("sample_weight"), one("groups")
        if options.features is None:
            candidates = [name for name in table.names if name not in (weight, groups)]
        elif leaked := set(candidates := several("features")) & set(targets):
            raise Invalid(f"`features` holds the target {min(leaked)!r}. Take it out of the list.")
        left_out = {*targets, *several("ignore")}
        features = [name for name in candidates if name not in left_out]
        task = _task(table, targets, options)
        targets = targets if data.y is None else data.y.names
        return cls(targets, features, task, weight, groups, one("order_by"))


@dataclass(frozen=True)
class LabelledRows:
    """The rows that have a target and some weight."""

    table: Table
    targets: Targets
    Y: Array
    w: Array
    index: Array  # among the rows that were sent
    n_sent: int
    n_unlabelled: int
    notices: list[Notice]  # of reading

    @classmethod
    def of(cls, data: Dataset, weight: str | None, targets: Targets) -> LabelledRows:
        n_sent, notices = data.X.n_rows, data.X.notices
        given = data.weights_from(weight)
        index = np.arange(n_sent) if given is None else np.flatnonzero(given)
        data, w = _weighted(data, given), np.ones(n_sent) if given is None else given[index]
        table, Y = data.X, targets.encode(labels_of(data))
        unlabelled = np.isnan(Y).any(axis=1)
        if n_unlabelled := int(np.count_nonzero(unlabelled)):
            kept = np.flatnonzero(~unlabelled)
            table, Y, w, index = table.take(kept), Y[kept], w[kept], index[kept]
        return cls(table, targets, Y, w, index, n_sent, n_unlabelled, notices)

    def require_domain(self, loss: str, least: float, transform: str | None) -> None:
        """Refuses the first target that the loss or the transform cannot take."""
        if least > -np.inf:
            self.refuse(least > self.Y, f"`loss` {loss} needs targets of {least:g} or more")
        if transform == "power":
            self.refuse(self.Y < 0, "`target_transform` power needs targets of 0 or more")
        elif (floor := LEAST_FOR_TRANSFORM.get(transform or "")) is not None:
            need = f"`target_transform` {transform} needs targets above {floor:g}"
            self.refuse(floor >= self.Y, need)

    def refuse(self, at_fault: Array, need: str) -> None:
        if at_fault.any():
            row = int(at_fault.any(axis=1).argmax())
            place = self.table.place(row)
            raise Invalid(
                f"{need}, but {place} has {self.Y[row][at_fault[row]][0]:g}. "
                "Correct it, or leave the option out."
            )


def as_series(options: FitOptions, groups: str) -> FitOptions:
    """With the groups as the levels of a feature, as the names of several series are."""
    features = options.features and [*options.features, groups]
    types = {groups: "category", **(options.types or {})}
    return options.model_copy(update={"groups": None, "features": features, "types": types})


def series_notice(groups: str) -> Notice:
    return Notice(
        "groups_are_series",
        f"The groups of {quote(groups)} all end at the same time, so they were taken for series: "
        "that column is a feature, and the risk is that of their later rows. For the risk on new "
        "groups, leave `order_by` out.",
    )


def labels_of(data: Dataset, weight: str | None = None) -> Table:
    """The table with the targets, of the rows that have some weight."""
    data = _weighted(data, data.weights_from(weight))
    return data.X if data.y is None else data.y


def _weighted(data: Dataset, w: Array | None) -> Dataset:
    if w is None or w.all():
        return Dataset(data.X, data.y)
    kept = np.flatnonzero(w)
    return Dataset(data.X.take(kept), data.y and data.y.take(kept))


def require_rows(n_labelled: int) -> None:
    if not n_labelled:
        raise Invalid("No row has both a target and a weight above 0. Send at least one.")


def unlabelled_notices(count: int) -> list[Notice]:
    message = f"Left out {counted(count, 'row')} without a target."
    return [Notice("missing_target", message)] if count else []


def _task(table: Table, targets: list[str], options: FitOptions) -> Task | None:
    """A target's entry in `types` says the same as `task`. So may another option."""
    typed = [kind for name, kind in (options.types or {}).items() if table.find(name) in targets]
    tasks: set[Task] = {"regression" if kind == "number" else "classification" for kind in typed}
    tasks |= {options.task} if options.task else set()
    if len(tasks) > 1 or {"date", "text"} & set(typed):
        raise Invalid("In `types` a target can only be a number or a category, as `task` says too.")
    task = tasks.pop() if tasks else None
    for option, needed in options.tasks_implied():
        if task not in (None, needed):
            raise Invalid(f"{option} does not apply to {task}. Leave it out.")
        task = needed
    return task
