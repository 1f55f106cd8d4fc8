"""What a user would write for each feature, given fitted scikit-learn pipelines and some rows.

As a script, it runs one of them on a file of pipelines and a CSV file.
"""

import sys
from typing import Any

import joblib
import numpy as np
import pandas as pd
from scipy import stats

Fitted = dict[str, Any]  # `first` and `second`, which are pipelines, and their `training` rows


def predict(fitted: Fitted, rows: pd.DataFrame) -> Any:
    return fitted["first"].predict(rows)


def evaluate(fitted: Fitted, rows: pd.DataFrame) -> Any:
    losses = [np.square(fitted[name].predict(rows) - rows.y) for name in ("first", "second")]
    return stats.ttest_rel(*losses)


def drift(fitted: Fitted, rows: pd.DataFrame) -> Any:
    """Kolmogorov–Smirnov for numbers and predictions, and χ² for levels."""
    old, found = fitted["training"], []
    for name, cells in old.items():
        if cells.dtype.kind == "f":
            found.append(stats.ks_2samp(cells.dropna(), rows[name].dropna(), method="asymp"))
        else:
            counts = pd.concat([cells.value_counts(), rows[name].value_counts()], axis=1)
            found.append(stats.chi2_contingency(counts.fillna(0)))
    predictions = (fitted["first"].predict(each) for each in (old, rows))
    return found, stats.ks_2samp(*predictions, method="asymp")


def explain(fitted: Fitted, rows: pd.DataFrame) -> Any:
    """Each coefficient times its feature's distance from the mean, summed by column."""
    (encoder, ridge), old = fitted["first"], fitted["training"]
    columns = [name.split("__")[1].split("_")[0] for name in encoder.get_feature_names_out()]
    by_column = pd.get_dummies(columns).to_numpy(float) * ridge.coef_[:, None]
    return encoder.transform(rows) @ by_column - (encoder.transform(old) @ by_column).mean(axis=0)


def effects(fitted: Fitted, _rows: pd.DataFrame) -> Any:
    """On 1,000 rows, at 21 values or at each level, as ridged does."""
    from sklearn.inspection import partial_dependence

    old = fitted["training"][:1000].fillna(0)
    levels = list(old.select_dtypes(exclude="number"))
    return [
        partial_dependence(
            fitted["first"], old, [name], categorical_features=levels, grid_resolution=21
        )
        for name in old
    ]


if __name__ == "__main__":
    name, models, table = sys.argv[1:]
    globals()[name](joblib.load(models), pd.read_csv(table, engine="pyarrow"))
