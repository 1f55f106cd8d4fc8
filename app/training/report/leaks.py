"""Columns that give the target away."""

from collections.abc import Iterator

import numpy as np

from app.errors import Notice
from app.learning.inspection.leaks import determining_levels, exact_combination, same_order
from app.learning.links.classification import class_of
from app.tables.parsing.cells import quote, quote_list
from app.training.report.fitted import Fitted

FEWEST_ROWS, MAX_ROWS, MAX_TARGETS = 20, 1000, 10


def leak_notices(fitted: Fitted) -> Iterator[Notice]:
    """An exact law uses all its columns. A leak leaves the others with nothing to add."""
    data, encoder = fitted.data, fitted.data.encoder
    if not data.named or len(rows := fitted.sample[:MAX_ROWS]) < FEWEST_ROWS:
        return
    names, kinds = zip(*encoder.columns, strict=True) if encoder.columns else ((), ())
    column_of, dense = encoder.feature_columns, rows.X.dense
    numbers = np.flatnonzero(
        [kinds[j] in ("number", "boolean") for j in column_of[: dense.shape[1]]]
    )
    for k, target in enumerate(data.targets.names[:MAX_TARGETS]):
        found = numbers[
            same_order(dense[:, numbers], rows.Y[:, k])
            or exact_combination(dense[:, numbers], rows.Y[:, k])
        ]
        columns = set(column_of[found].tolist())
        if data.targets.classes and not columns and rows.X.sparse is not None:
            of_level = column_of[dense.shape[1] :]
            columns = determining_levels(rows.X.sparse, of_level, class_of(rows.Y))
            columns = {j for j in columns if kinds[j] == "category"}
        if 0 < len(columns) < len(names):
            leaking = quote_list([names[j] for j in sorted(columns)])
            yield Notice(
                "possible_leak",
                f"{quote(target)} follows all but exactly from {leaking}. If that is not known "
                "before the target is, the risk is far too low: leave it out with `ignore`.",
            )
