"""The hot loops as a share of what the machine can do, and what diagnostics add to a fit."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks import data, measure
from benchmarks.report import Figure, Job
from benchmarks.solvers import our_fit

FIXED = {"alpha": 0.1, "cv": "none"}
RBF = FIXED | {"kernel": "rbf", "gamma": 0.2}


def hot_loops(_name: str) -> Iterator[Figure]:
    from app.system.sweep import each, slices

    def rate(amount: float, work: Any) -> float:
        return amount / measure.median_time(work)[0] / 1e9

    A = np.random.default_rng(0).random((3000, 3000))
    double, B = rate(2 * 3000**3, lambda: A @ A), A.astype(np.float32)
    single = rate(2 * 3000**3, lambda: B @ B)
    X, y = data.linear(1_000_000, 100)
    memory = rate(X.nbytes, lambda: X @ A[0, :100])
    tile = -A[:256, :256].copy()
    exps = rate(tile.size * 2000, lambda: each(lambda _: np.exp2(tile), slices(2000, 1)))
    yield Figure(
        "The machine",
        f"GEMM {double:.0f} GFLOP/s, in float32 {single:.0f}; reads {memory:.0f} GB/s; "
        f"{exps:.1f} G exponentials/s",
    )
    seconds = measure.median_time(lambda: our_fit(X, y, FIXED))[0]
    share = (X.size * 100 / double + 2 * X.nbytes / memory) / 1e9 / seconds
    yield Figure(
        "Ridge, 1M × 100",
        f"the Gram matrix at the GEMM rate and two reads of X are {share:.0%} of the fit",
    )
    Z, target = data.smooth(10_000, 8)
    share = rate(10_000**3 / 3, lambda: our_fit(Z, target, RBF)) / single
    yield Figure(
        "Kernel fit, 10,000 rows",
        f"{share:.0%} of the float32 GEMM rate, counting only the factorisation",
    )
    predict = our_fit(Z, target, RBF)
    share = rate(10_000**2, lambda: predict(Z)) / exps
    yield Figure("Kernel predict", f"{share:.0%} of the rate of bare exponentials")


def diagnostics_share(_name: str) -> Iterator[Figure]:
    from app.training.report import diagnostics

    parts = ("alpha_curve", "learning_curve", "residual_sample", "_spectrum")
    spent = [0.0]

    def timed(function: Any) -> Any:
        def run(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = function(*arguments)
            spent[0] += time.perf_counter() - started
            return result

        return run

    for name, rows, options in (
        ("ridge, 200 × 8", data.linear(200, 8), {}),
        ("ridge, 30,000 × 40", data.linear(30_000, 40), {}),
        ("ridge, 1M × 100", data.linear(1_000_000, 100), {}),
        ("tuned kernel, 500 rows", data.smooth(500, 8), {"method": "kernel_ridge"}),
        ("tuned kernel, 5,000 rows", data.smooth(5000, 8), {"method": "kernel_ridge"}),
    ):
        with ExitStack() as stack:
            for attribute in parts:
                stack.enter_context(
                    patch.object(diagnostics, attribute, timed(getattr(diagnostics, attribute)))
                )
            spent[0], started = 0.0, time.perf_counter()
            while time.perf_counter() < started + 1:
                our_fit(*rows, options)
            added = spent[0] / (time.perf_counter() - started - spent[0])
        yield Figure(f"Diagnostics add to {name}", f"{added:.0%}", "< 20%", added < 0.2)


JOBS: dict[str, Job] = {"Hot loops": hot_loops, "Diagnostics": diagnostics_share}
