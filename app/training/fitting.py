"""A fit from start to end: prepare the rows, plan each method, validate, and solve the best."""

import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import numpy as np

from app.errors import Invalid, Notice, TooLarge
from app.learning import progress
from app.learning.rows import Executor, Rows, run_here
from app.learning.selection import Validator
from app.learning.splits import EVERYTHING
from app.model import Model
from app.tables.partitions import Partition
from app.tables.table import Dataset
from app.training import kernel_solvers, ridge_plan
from app.training.cluster import cluster
from app.training.kernel_plan import plan_kernel
from app.training.monitor import Monitor
from app.training.options import FitOptions
from app.training.outcome import Outcome
from app.training.plan import Plan, given_alphas, scheme_for
from app.training.preparation import Prepared, prepare
from app.training.reporting import assemble
from app.training.streaming import collected, prepare_stream


def train(
    data: Dataset | list[Partition],
    options: FitOptions,
    monitor: Monitor,
    scheduler: str | None = None,
) -> Model:
    started = time.perf_counter()
    executing: AbstractContextManager[Executor] = nullcontext(run_here)
    if scheduler and not isinstance(data, Dataset):
        executing = cluster(scheduler)
    # Overflow is caught where it matters, by `require_finite`.
    with np.errstate(all="ignore"), progress.reporting_to(monitor.report), executing as executor:
        with progress.stage("preparing", 0, 0.1):
            prepared = _prepared(data, options, monitor, executor)
        plans, notices = _plans(prepared, options, monitor)
        prepared = replace(prepared, notices=prepared.notices + notices) if notices else prepared
        outcomes = []
        for (method, plan), span in zip(plans.items(), _SHARES[len(plans)], strict=True):
            with progress.stage("validating", *span):
                outcomes.append(_validated(method, plan, prepared, options))
        best = min(outcomes, key=lambda outcome: outcome.validated_risk)
        with progress.stage("fitting", 0.6, 0.95):
            solution = best.solver.solve(best.alphas)
        with progress.stage("assessing", 0.95, 1):
            return assemble(prepared, options, best, solution, started)


_SHARES = {1: [(0.1, 0.6)], 2: [(0.1, 0.12), (0.12, 0.6)]}  # of the progress, by method


def _prepared(
    data: Dataset | list[Partition], options: FitOptions, monitor: Monitor, executor: Executor
) -> Prepared:
    if isinstance(data, Dataset):
        return prepare(data, options)
    if options.kernel == "precomputed":
        raise Invalid("A precomputed kernel cannot be streamed. Send it as the request's body.")
    prepared = prepare_stream(data, options, executor)
    n = len(prepared.rows)
    in_memory = {
        "ridge": ridge_plan.needs_rows_in_memory(prepared, options),
        "kernel_ridge": kernel_solvers.needs_rows_in_memory(n, options),
    }
    if not any(in_memory[method] for method in options.methods):
        return prepared
    monitor.reserve(3 * n * prepared.rows.pilot.nbytes // len(prepared.rows.pilot))
    return collected(prepared, options)


def _plans(
    prepared: Prepared, options: FitOptions, monitor: Monitor
) -> tuple[dict[str, Plan], list[Notice]]:
    """Reserves the memory too. Under `auto`, ridge goes on alone if a kernel cannot be used."""
    rows = prepared.rows
    # Splitting copies the rows; a stream holds one partition and its blocks.
    copies = rows.nbytes * (options.cv != "none") if isinstance(rows, Rows) else 0
    plans: dict[str, Plan] = {}
    if "ridge" in options.methods:
        plan = plans["ridge"] = ridge_plan.plan_ridge(prepared, options)
        splits_rows = not plan.cheap_loo or options.cv not in ("auto", "loo")
        monitor.reserve(
            plan.memory + copies * bool(splits_rows or options.groups or options.order_by)
        )
    if "kernel_ridge" in options.methods:
        try:
            plan = plan_kernel(prepared, options, monitor.memory - copies)
            monitor.reserve(max(other.memory for other in (plan, *plans.values())) + copies)
        except (Invalid, TooLarge) as refusal:
            if not plans or options.kernel or options.gamma:
                raise
            return plans, [Notice("kernel_skipped", f"Only ridge was tried. {refusal}")]
        plans["kernel_ridge"] = plan
    return plans, []


def _validated(method: str, plan: Plan, prepared: Prepared, options: FitOptions) -> Outcome:
    alphas = given_alphas(options, prepared.targets.names)
    scheme = scheme_for(plan, prepared.rows, options)
    if scheme is None:
        recipe = plan.candidates[0](EVERYTHING)
        alphas = np.ones((1, 1)) if alphas is None else alphas[:1]
        return Outcome(method, plan, recipe, recipe.solver(prepared.rows), alphas)
    validator = Validator(prepared.rows, scheme, prepared.scoring(options), alphas)
    selection = validator.select(plan.candidates, plan.patience)
    trial = selection.trial
    return Outcome(method, plan, trial.recipe, trial.solver, selection.alphas, scheme, selection)
