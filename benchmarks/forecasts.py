"""`method=auto` with `order_by`, two years ahead, beside damped Holt-Winters."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import data, servers
from benchmarks.report import Figure, Job
from benchmarks.service import CSV, as_file


def series() -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """Each name, with all but the last two years, and those."""
    for path in sorted(data.PUBLIC.glob("series/*.csv")):
        table = pd.read_csv(path)
        per_year = round(365.25 / pd.to_datetime(table.date).diff().median().days)
        yield path.stem, table[: -2 * per_year], table[-2 * per_year :]


def holt_winters(train: pd.DataFrame, ahead: int) -> np.ndarray:
    """With an additive or a multiplicative season, whichever has the lower AICc."""
    from statsmodels.tsa.holtwinters import ExponentialSmoothing

    shared = {"trend": "add", "damped_trend": True, "seasonal_periods": ahead // 2}
    with warnings.catch_warnings(action="ignore"):
        fits = [
            ExponentialSmoothing(train.y.to_numpy(), seasonal=season, **shared).fit()
            for season in ("add", "mul")
        ]
    return min(fits, key=lambda fit: fit.aicc).forecast(ahead)


def two_years_ahead(_name: str) -> Iterator[Figure]:
    ratios, covered = [], []
    with servers.ridged() as server:
        for name, train, test in series():
            options = {"target": "y", "method": "auto", "order_by": "date"}
            server.post("/fit", as_file(train), CSV, name="m", **options)
            reply = server.post("/predict", as_file(test), CSV, model="m", interval=0.9).json()
            peer = np.sqrt(np.mean((holt_winters(train, len(test)) - test.y) ** 2))
            ratios.append(reply["metrics"]["rmse"] / peer)
            covered.append(test.y.between(reply["lower"], reply["upper"]))
            value = f"{ratios[-1]:.2f}; intervals cover {covered[-1].sum()} of {len(test)}"
            yield Figure(f"{name}: RMSE over Holt-Winters'", value)
    mean, share, least = gmean(ratios), pd.concat(covered).mean(), min(map(np.mean, covered))
    yield Figure("Geometric mean", f"{mean:.3f}", "≤ 0.95", mean <= 0.95)
    yield Figure("Coverage of 90% intervals", f"{share:.1%}", "≥ 85%", share >= 0.85)
    yield Figure("… on the worst series", f"{least:.0%}", "≥ 50%", least >= 0.5)


JOBS: dict[str, Job] = {"two years ahead": two_years_ahead} if data.PUBLIC.is_dir() else {}
