"""Which column is the target, the weight, the group or a feature; and which rows can be used."""

from dataclasses import dataclass

import numpy as np

from app.errors import Invalid, Notice
from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.risk import Transform
from app.tables.encoding.encoder import Encoded
from app.tables.encoding.targets import Targets, Task
from app.tables.table import Dataset, Table
from app.training.options import FitOptions


@dataclass(frozen=True)
class Roles:
    targets: list[str]
    features: list[str]
    task: Task | None
    weight: str | None = None
    groups: str | None = None
    order_by: str | None = None

    @classmethod
    def of(cls, data: Dataset, options: FitOptions) -> "Roles":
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
        targets = targets if data.y is None else data.y.names
        return cls(
            targets, features, _task(table, targets, options), weight, groups, one("order_by")
        )


@dataclass(frozen=True)
class Usable:
    """The rows that have a target and some weight."""

    table: Table
    Y: Array  # on the scale that is fitted
    w: Array
    positions: Array  # among the rows that were sent
    n_unlabelled: int

    @classmethod
    def of(
        cls, data: Dataset, weight: str | None, targets: Targets, transform: Transform | None
    ) -> "Usable":
        data, w, positions = weighted(data, weight)
        table, Y = data.X, targets.encode(labels_of(data))
        unlabelled = np.isnan(Y).any(axis=1)
        if n_unlabelled := int(np.count_nonzero(unlabelled)):
            kept = np.flatnonzero(~unlabelled)
            table, Y, w, positions = table.take(kept), Y[kept], w[kept], positions[kept]
        return cls(table, _transformed(Y, transform, positions), w, positions, n_unlabelled)


def _task(table: Table, targets: list[str], options: FitOptions) -> Task | None:
    """A target's entry in `types` says the same as `task`."""
    typed = [kind for name, kind in (options.types or {}).items() if table.find(name) in targets]
    tasks: set[Task] = {"regression" if kind == "number" else "classification" for kind in typed}
    tasks |= {options.task} if options.task else set()
    if len(tasks) > 1 or {"date", "text"} & set(typed):
        raise Invalid("In `types` a target can only be a number or a category, as `task` says too.")
    return tasks.pop() if tasks else None


def labels_of(data: Dataset) -> Table:
    return data.X if data.y is None else data.y


def weighted(data: Dataset, column: str | None) -> tuple[Dataset, Array, Array]:
    """The rows of weight above 0, their weights, and their positions."""
    w = data.weights_from(column)
    if w is None:
        return data, np.ones(data.X.n_rows), np.arange(data.X.n_rows)
    kept = np.flatnonzero(w)
    if len(kept) < len(w):
        data, w = Dataset(data.X.take(kept), data.y and data.y.take(kept)), w[kept]
    return data, w, kept


def features_of(encoded: Encoded, n_dense: int) -> Features:
    """Sparse features stay sparse however few the rows, so that all blocks have one shape."""
    if encoded.dense.shape[1] == n_dense:
        return Features(encoded.dense, encoded.sparse)
    from scipy.sparse import csr_array

    return Features(encoded.dense[:, :n_dense], csr_array(encoded.dense[:, n_dense:]))


def require_rows(n_usable: int) -> None:
    if not n_usable:
        raise Invalid("No row has both a target and a weight above 0. Send at least one.")


def unlabelled_notices(count: int) -> list[Notice]:
    message = f"{count:,} row(s) have no target and were left out."
    return [Notice("missing_target", message)] if count else []


def _transformed(Y: Array, transform: Transform | None, positions: Array) -> Array:
    if transform is None:
        return Y
    floor = 0 if transform == "log" else -1
    if (outside := np.flatnonzero((floor >= Y).any(axis=1))).size:
        raise Invalid(
            f"`target_transform` {transform} needs targets above {floor}, but row "
            f"{positions[outside[0]] + 1} has {Y[outside[0]].min():g}. Choose another, or none."
        )
    return np.log(Y) if transform == "log" else np.log1p(Y)
