"""Chooses how all the candidates of a fit are validated: in the way that the slowest can afford."""

from dataclasses import replace

import numpy as np

from app.errors import Invalid
from app.learning.arrays import Array
from app.learning.data.rows import KeyRange, Rows
from app.learning.selection import splits
from app.learning.selection.splits import CrossValidation
from app.training import policy
from app.training.data.training_data import TrainingData
from app.training.methods.base import SolverChoice


def choose_cross_validation(
    data: TrainingData, solvers: list[SolverChoice]
) -> CrossValidation | None:
    """None with `cv` none, and under `auto` when there is only one row to learn from."""
    options, rows = data.options, data.rows
    cv, is_ordered = options.cv, options.groups or options.order_by
    if cv == "none":
        return None
    loo = cv == "loo" or (cv == "auto" and not is_ordered and all(s.cheap_loo for s in solvers))
    if loo and len(rows) > 1:
        return splits.leave_one_out(1 - options.test_size)
    keys = (
        rows if isinstance(rows, Rows) else rows.without_features().sample(policy.KEY_SAMPLE_ROWS)
    ).split_key
    n_keys = len(np.unique(keys))
    needed = cv + bool(options.order_by) if isinstance(cv, int) else 2
    if n_keys < needed:
        if cv == "auto" and not is_ordered:
            return None
        if options.groups and options.order_by:
            raise Invalid(
                f"With `order_by`, a group is dated by its last row. `cv` {cv} needs {needed} such "
                f"moments, and there are {n_keys}. To forecast each of several series, leave out "
                f"`groups`, so that {options.groups!r} is a feature."
            )
        kind = "moments" if options.order_by else "groups" if options.groups else "distinct rows"
        raise Invalid(
            f"`cv` {cv} needs at least {needed} {kind}, and there are {n_keys}. "
            "Send more, ask for fewer folds, or set `cv` to none."
        )
    if cv == "holdout" or (cv == "auto" and any(solver.costly for solver in solvers)):
        shares = policy.LEAST_HOLDOUT_SHARE, policy.HOLDOUT_SHARE
        first = 1 - float(np.clip(policy.HOLDOUT_ROWS / len(rows), *shares))
        once = splits.forward("forward" if options.order_by else "holdout", keys, first, 1)
        return _with_gap(replace(once, option="holdout"), keys, data)
    if options.order_by:
        first, count = policy.FORWARD_START, min(policy.FOLDS, n_keys - 1)
        if isinstance(cv, int):
            first, count = 1 / (cv + 1), cv
        return _with_gap(splits.forward("forward", keys, first, count), keys, data)
    count = cv if isinstance(cv, int) else min(policy.FOLDS, n_keys)
    return splits.folds("group_kfold" if options.groups else "kfold", keys, count)


def _with_gap(cv: CrossValidation, keys: Array, data: TrainingData) -> CrossValidation:
    """Steps that the gap leaves nothing to learn from are dropped."""
    if not (gap := data.options.gap):
        return cv
    share = (gap + 0.5) / data.overview.n_rows
    apart = [replace(split, train=KeyRange(0, split.train.end - share)) for split in cv.splits]
    if not (usable := [split for split in apart if split.train.holds(keys).any()]):
        raise Invalid(f"`gap` {gap:,} leaves no rows to learn from. Lower it, or send more rows.")
    return replace(cv, splits=usable)
