"""A table in six files of each of two formats, and a server that may read them."""

import numpy as np
import pandas as pd
import pytest

from tests.support.fitting import smooth_data


@pytest.fixture(scope="module")
def table():
    X, y = smooth_data(6000)
    random = np.random.default_rng(0)
    table = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=y, time=np.arange(6000))
    table["shop"] = [f"shop {row // 500 + random.integers(3)}" for row in range(6000)]
    table["weight"] = random.integers(4, size=6000)
    table.loc[::17, "a"] = table.loc[::101, "y"] = np.nan
    return table


@pytest.fixture(scope="module")
def data_dir(table, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for part in range(6):
        rows = table[1000 * part : 1000 * (part + 1)]
        rows.to_parquet(folder / f"{part}.parquet", index=False)
        rows.to_csv(folder / f"{part}.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def local(start_module_server, data_dir):
    return start_module_server(RIDGED_DATA_DIR=data_dir).client
