"""A fit from start to end: prepare the rows, gather candidates, search, and solve the best."""

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np
import scipy.linalg
import scipy.optimize  # noqa: F401  (solvers import SciPy late, and a warm worker should have it)

from app.errors import Invalid, Notice, TooLarge
from app.learning.arrays import Array
from app.learning.data.rows import Executor, Rows, run_here
from app.learning.selection.search import search
from app.model.model import Model
from app.system import progress
from app.system.monitor import Monitor
from app.tables.io.parts import Part
from app.training.cross_validation import choose_cross_validation
from app.training.data.cluster import cluster
from app.training.data.prepare import prepare
from app.training.data.training_data import TrainingData, by_target
from app.training.methods.base import Method
from app.training.methods.forecast import Forecast
from app.training.methods.huber import with_tuned_loss
from app.training.methods.learned_kernel import LearnedKernel
from app.training.methods.precomputed import PrecomputedKernel
from app.training.methods.ridge import Ridge
from app.training.methods.scaled_kernel import ScaledKernel
from app.training.options import FitOptions
from app.training.report.fitted import Fitted
from app.training.report.record import assemble

METHODS: dict[str, Callable[[TrainingData, int], Method]] = {
    "ridge": Ridge,
    "scale": ScaledKernel,
    "learned": lambda data, memory: (Forecast if data.timeline else LearnedKernel)(data, memory),
    "precomputed": PrecomputedKernel,
}


def train(
    parts: Sequence[Part], options: FitOptions, monitor: Monitor, scheduler: str | None = None
) -> Model:
    started = time.perf_counter()
    executing: AbstractContextManager[Executor] = nullcontext(run_here)
    if scheduler:
        executing = cluster(scheduler)
    # Overflow is caught where it matters, by `require_finite`.
    with np.errstate(all="ignore"), progress.reporting_to(monitor.report), executing as executor:
        with progress.stage("preparing", 0, 0.1):
            data, methods = _planned(prepare(parts, options, monitor, executor), monitor)
            alphas = _given_alphas(data)
            cv = choose_cross_validation(data, [method.solver for method in methods])
        with progress.stage("tuning", 0.1, 0.4):
            candidates = [with_tuned_loss(c, data) for m in methods for c in m.candidates(data)]
        with progress.stage("validating", 0.4, 0.7):
            result = cv and search(candidates, cv, alphas, min(m.patience for m in methods))
        with progress.stage("fitting", 0.7, 0.95):
            fitted = (
                Fitted.best(data, result) if result else Fitted.only(data, candidates[0], alphas)
            )
        with progress.stage("assessing", 0.95, 1):
            return assemble(fitted, started)


def _planned(data: TrainingData, monitor: Monitor) -> tuple[TrainingData, list[Method]]:
    """Each method, with its memory reserved; and the rows in memory, if one of them needs that."""
    options, methods = data.options, list[Method]()
    is_held, rows_bytes = isinstance(data.rows, Rows), data.rows.nbytes
    only_loo = options.methods == ["ridge"] and options.cv in ("auto", "loo")
    copies_rows = options.cv != "none" and (options.groups or options.order_by or not only_loo)
    held = data.held_bytes + rows_bytes * bool(is_held and copies_rows)
    collected = 0 if is_held else 3 * rows_bytes
    for name in options.methods:
        make = METHODS[options.kernel_method if name == "kernel_ridge" else name]
        try:
            method = make(data, monitor.memory - held - collected)
            if collected and method.solver.type.streams:
                method = make(data, monitor.memory - held)
            monitor.reserve(held + method.memory + collected * (not method.solver.type.streams))
        except (Invalid, TooLarge) as refusal:
            if not methods or options.kernel or options.gamma or options.input_map:
                raise
            skipped = Notice("kernel_skipped", f"Only ridge was tried. {refusal}")
            return replace(data, notices=[*data.notices, skipped]), methods
        methods.append(method)
        if collected and not method.solver.type.streams:
            data, held, collected = replace(data, rows=data.rows.collect()), held + collected, 0
    return data, methods


def _given_alphas(data: TrainingData) -> Array | None:
    """(A, 1), or (1, t) for a map; None if alpha is to be tuned."""
    alpha = data.options.alpha
    if alpha is None:
        return np.zeros((1, 1)) if data.options.early_stopping else None
    if isinstance(alpha, dict):
        return by_target(alpha, data.targets.names, "alpha")[None]
    return np.unique(np.array(alpha, float))[:, None]
