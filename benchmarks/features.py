"""What follows a fit, through HTTP, the Python client and the command.

The peer runs in the caller's own process, so it pays for no request. For HTTP it reads the same
CSV bytes, for the client it has the same frame, and for the command it is a script.
"""

import io
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd
from sklearn.linear_model import Ridge

from benchmarks import by_hand, data, measure, servers
from benchmarks.pipelines import table_pipeline
from benchmarks.report import Comparison, Cost, Job
from benchmarks.servers import Server
from benchmarks.service import CSV, as_file
from ridged import Client

LEVELS, TRAINING_ROWS, SIZES = (3, 17, 140), 23_000, (450, 130_000)
ALPHAS = {"first": 1, "second": 300}


@dataclass(frozen=True)
class Feature:
    route: str  # with its query
    call: Callable[[Client, pd.DataFrame], Any]
    command: str  # before the file
    takes_rows: bool = True
    accept: str = "application/json"


FEATURES = {
    "predict": Feature(
        "/predict?model=first",
        lambda c, rows: c.predict("first", rows),
        "predict first",
        accept=CSV,
    ),
    "explain": Feature(
        "/predict?model=first&explain=true",
        lambda c, rows: c.explain("first", rows),
        "predict first --explain",
        accept=CSV,
    ),
    "evaluate": Feature(
        "/evaluate?models=first&models=second",
        lambda c, rows: c.evaluate(list(ALPHAS), rows),
        "evaluate first second",
    ),
    "drift": Feature("/models/first/drift", lambda c, rows: c.drift("first", rows), "drift first"),
    "effects": Feature(
        "/models/first/effects", lambda c, _: c.effects("first"), "effects first", takes_rows=False
    ),
}


def fitted_on_both(server: Server) -> by_hand.Fitted:
    table = data.mixed(TRAINING_ROWS, LEVELS)
    fitted: by_hand.Fitted = {"training": table.drop(columns="y").sample(1000, random_state=0)}
    for name, alpha in ALPHAS.items():
        server.post("/fit", as_file(table), CSV, name=name, target="y", alpha=alpha)
        pipeline = table_pipeline().set_params(ridgecv=Ridge(alpha))
        fitted[name] = pipeline.fit(table.drop(columns="y"), table.y)
    return fitted


def by_interface(
    name: str, server: Server, fitted: by_hand.Fitted, rows: pd.DataFrame, folder: Path
) -> dict[str, tuple[Callable[[], Any], Callable[[], Any]]]:
    """ridged's way and the peer's."""
    feature, peer, body = FEATURES[name], partial(getattr(by_hand, name), fitted), as_file(rows)
    models, table = folder / "models.joblib", folder / "rows.csv"
    joblib.dump(fitted, models)
    table.write_bytes(body)
    client = Client(server.url, servers.KEY)
    env = os.environ | {"RIDGED_URL": server.url, "RIDGED_API_KEY": servers.KEY}
    run = partial(subprocess.run, check=True, env=env, capture_output=True)
    command = [sys.executable, "-m", "app.cli", *feature.command.split()]
    request = partial(server.post, feature.route, body, CSV, feature.accept)

    def from_bytes() -> Any:
        found = peer(pd.read_csv(io.BytesIO(body), engine="pyarrow"))
        return as_csv(found) if feature.accept == CSV else found

    return {
        "HTTP": (
            request if feature.takes_rows else partial(server.client.get, feature.route),
            from_bytes,
        ),
        "Python client": (partial(feature.call, client, rows), partial(peer, rows)),
        "command": (
            partial(run, command + [table] * feature.takes_rows),
            partial(run, [sys.executable, "-m", "benchmarks.by_hand", name, models, table]),
        ),
    }


def as_csv(values: Any) -> str:
    import polars as pl

    return pl.from_numpy(values).write_csv()


def compared(name: str) -> Iterator[Comparison]:
    takes_rows = FEATURES[name].takes_rows
    with (
        servers.ridged() as server,
        tempfile.TemporaryDirectory() as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        fitted = fitted_on_both(server)
        for n in SIZES if takes_rows else SIZES[:1]:
            rows = data.mixed(n, LEVELS, seed=1)
            if name != "evaluate":
                rows = rows.drop(columns="y")
            for way, works in by_interface(name, server, fitted, rows, Path(folder)).items():
                ours, peer = (Cost(measure.median_time(work)[0]) for work in works)
                work = f"`{name}`{f', {n:,} rows' * takes_rows}, {way}"
                yield Comparison(work, "pandas + scikit-learn + SciPy", ours, peer)


JOBS: dict[str, Job] = dict.fromkeys(FEATURES, compared)
