"""What a method will try on these rows, and how the tries will be validated."""

from dataclasses import dataclass

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.data.rows import Rows, Source
from app.learning.selection import splits
from app.learning.selection.search import Candidate
from app.learning.selection.splits import Scheme
from app.learning.solvers.base import Stopping
from app.tables.table import Table
from app.training.options import FitOptions

FOLDS = 5


@dataclass(frozen=True)
class Plan:
    method: str
    candidates: list[Candidate]
    memory: int  # bytes, beyond the rows themselves
    cheap_loo: bool
    costly: bool  # whether a fit is slow enough to be repeated only once
    curve_rows: int  # the largest refit that the learning curve can afford
    tunes_on_rows: bool = False  # whether a candidate looks at the targets
    patience: int = 1000


def stopping_of(options: FitOptions) -> Stopping:
    return Stopping(options.tol, options.max_iter)


def given_alphas(options: FitOptions, targets: list[str]) -> Array | None:
    """(A, 1), or (1, t) for a map; None if alpha is to be tuned."""
    alpha = options.alpha
    if alpha is None:
        return np.zeros((1, 1)) if options.early_stopping else None
    if not isinstance(alpha, dict):
        return np.unique(np.array(alpha, float))[:, None]
    if set(alpha) != set(targets):
        odd = min(set(alpha) ^ set(targets))
        raise Invalid(f"`alpha` must have one value for each target, and no other: see {odd!r}.")
    return np.array([[alpha[name] for name in targets]], float)


def by_column(given: float | dict[str, float] | None, names: list[str], option: str) -> Array:
    """An option's value for each column; NaN where it was left out."""
    if not isinstance(given, dict):
        return np.full(len(names), np.nan if given is None else given)
    columns = Table.from_matrix(np.empty((0, len(names))), names)
    values = {columns.require(name, option): value for name, value in given.items()}
    return np.array([values.get(name, np.nan) for name in names], float)


def scheme_for(plan: Plan, rows: Source, options: FitOptions) -> Scheme | None:
    """None with `cv` none, and under `auto` when there is only one row or group to learn from."""
    cv, structured = options.cv, options.groups or options.order_by
    if cv == "none":
        return None
    loo = cv == "loo" or (cv == "auto" and plan.cheap_loo and not structured)
    if loo and not plan.tunes_on_rows and len(rows) > 1:
        return splits.leave_one_out()
    lots = rows.lot if isinstance(rows, Rows) else rows.sample(50_000).lot
    n_lots = len(np.unique(lots))
    needed = cv + bool(options.order_by) if isinstance(cv, int) else 2
    if n_lots < needed:
        if cv == "auto" and not structured:
            return None
        kind = "moments" if options.order_by else "groups" if options.groups else "distinct rows"
        raise Invalid(
            f"`cv` {cv} needs at least {needed} {kind}, and there are {n_lots}. "
            "Send more, ask for fewer folds, or set `cv` to none."
        )
    once = cv == "auto" and plan.costly and not loo
    held_out = 0.2 if len(rows) <= 20_000 else max(0.1, 4000 / len(rows))
    if options.order_by and isinstance(cv, int):
        return splits.forward("forward", lots, 1 / (cv + 1), cv)
    if once:
        return splits.forward("forward" if options.order_by else "holdout", lots, 1 - held_out, 1)
    if options.order_by:
        return splits.forward("forward", lots, 0.5, min(FOLDS, n_lots - 1))
    count = cv if isinstance(cv, int) else min(FOLDS, n_lots)
    return splits.folds("loo" if loo else "group_kfold" if options.groups else "kfold", lots, count)
