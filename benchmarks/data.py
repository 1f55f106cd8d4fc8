"""Generated tables, and the public ones."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]

PUBLIC = Path(__file__).parents[1] / os.environ.get("RIDGED_TEST_DATA", "../shared/data")


def linear(n: int, d: int, targets: int = 1, seed: int = 0) -> tuple[Array, Array]:
    """Columns with their own means and scales, and noise of deviation 1."""
    shape, random = np.random.default_rng(d), np.random.default_rng([seed, n])
    X = random.standard_normal((n, d))
    Y = X @ shape.normal(size=(d, targets)) / d**0.25 + random.standard_normal((n, targets))
    X *= shape.uniform(0.5, 2, d)
    X += shape.normal(size=d)
    return X, Y if targets > 1 else Y[:, 0]


def smooth(n: int, d: int, seed: int = 0) -> tuple[Array, Array]:
    """A curved function of four of the columns, all of which are positive."""
    random = np.random.default_rng([seed, n])
    X = random.uniform(0, 3, (n, d))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + np.cos(X[:, 2 % d] + X[:, 3 % d])
    return X, y + 0.1 * random.standard_normal(n)


def ill_conditioned(n: int, d: int, seed: int = 0) -> tuple[Array, Array]:
    X, y = linear(n, d, seed=seed)
    X[:, 1] = X[:, 0] + 1e-7 * X[:, 1]
    return X, y


def mixed(n: int, levels: tuple[int, ...] = (4, 12, 25, 50), seed: int = 0) -> pd.DataFrame:
    """Ten number columns, one with gaps; categories; a boolean; and the target `y`."""
    X, y = linear(n, 10, seed=seed)
    random = np.random.default_rng([seed, 1])
    table = pd.DataFrame(X.round(4), columns=[f"x{j}" for j in range(10)])
    table.loc[random.random(n) < 0.02, "x0"] = np.nan
    for count in levels:
        codes = random.integers(count, size=n)
        table[f"kind{count}"] = np.array([f"level_{code}" for code in range(count)])[codes]
        y += np.random.default_rng(count).normal(size=count)[codes]
    table["flag"] = random.random(n) < 0.3
    table["y"] = (y + table["flag"]).round(4)
    return table


def public(name: str) -> pd.DataFrame:
    path = next(PUBLIC.glob(f"*/{name}.csv*"))
    return pd.read_csv(
        path,
        sep=";" if "wine" in name else ",",
        encoding="latin-1" if "latin1" in name else None,
        na_values="?",
    )


def split(table: pd.DataFrame, tenth: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training and test rows: one tenth of a seeded shuffle is held out."""
    size = len(table) // 10
    order = np.roll(np.random.default_rng(0).permutation(len(table)), -tenth * size)
    return table.iloc[order[size:]], table.iloc[order[:size]]


def standardised_split(name: str) -> tuple[Array, Array, Array, Array]:
    """Training X and y, then test X and y, with every column at deviation 1."""
    table = public(name)
    train, test = (part.to_numpy() for part in split((table - table.mean()) / table.std(ddof=0)))
    return train[:, :-1].copy(), train[:, -1].copy(), test[:, :-1].copy(), test[:, -1].copy()
