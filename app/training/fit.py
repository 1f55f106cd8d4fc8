"""A fit from start to end: prepare the rows, plan each method, validate, and solve the best."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial

import numpy as np

from app.errors import Invalid, TooLarge
from app.learning import progress
from app.learning.data.rows import Executor, Rows, run_here
from app.learning.selection.search import Validator
from app.learning.selection.splits import EVERYTHING
from app.model.model import Model
from app.system.monitor import Monitor
from app.tables.io.partitions import Partition
from app.tables.parsing.cells import quote_list
from app.tables.table import Dataset
from app.training.data.cluster import cluster
from app.training.data.prepare import prepare
from app.training.data.streaming import collected, prepare_stream
from app.training.data.training_data import Prepared
from app.training.methods import kernel_solvers
from app.training.methods import ridge as ridge_plan
from app.training.methods.kernel import plan_kernel
from app.training.methods.plan import Plan, given_alphas, scheme_for
from app.training.options import FitOptions
from app.training.report.outcome import Outcome
from app.training.report.record import assemble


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
            attempts = _attempts(partial(_prepared, data, monitor, executor), options, monitor)
        outcomes = []
        for attempt, span in zip(attempts, _SHARES[len(attempts)], strict=True):
            with progress.stage("validating", *span):
                outcomes.append(_validated(*attempt))
        best = min(outcomes, key=lambda outcome: outcome.validated_risk)
        with progress.stage("fitting", 0.6, 0.95):
            solution = best.solver.solve(best.alphas)
        with progress.stage("assessing", 0.95, 1):
            return assemble(best, solution, started)


_SHARES = {1: [(0.1, 0.6)], 2: [(0.1, 0.12), (0.12, 0.6)]}  # of the progress, by method


def _prepared(
    data: Dataset | list[Partition], monitor: Monitor, executor: Executor, options: FitOptions
) -> Prepared:
    if isinstance(data, Dataset):
        return prepare(data, options)
    if options.kernel == "precomputed":
        raise Invalid("A precomputed kernel cannot be streamed. Send it as the request's body.")
    prepared = prepare_stream(data, options, executor)
    n = len(prepared.rows)
    in_memory = {
        "ridge": ridge_plan.needs_rows_in_memory(prepared),
        "kernel_ridge": kernel_solvers.needs_rows_in_memory(n, options),
    }
    if not any(in_memory[method] for method in options.methods):
        return prepared
    monitor.reserve(3 * n * prepared.rows.pilot.nbytes // len(prepared.rows.pilot))
    return collected(prepared)


def _attempts(
    prepare_for: Callable[[FitOptions], Prepared], options: FitOptions, monitor: Monitor
) -> list[tuple[Prepared, Plan]]:
    """A plan for each method, with its memory reserved. `auto` may have to do without a kernel."""
    prepared = prepare_for(options)
    if options.methods == ["kernel_ridge"]:
        return [(prepared, _reserved(plan_kernel, prepared, monitor))]
    ridge = _reserved(ridge_plan.plan_ridge, prepared, monitor)
    if options.methods == ["ridge"]:
        return [(prepared, ridge)]
    try:
        numeric = _without_text(prepared, prepare_for)
        return [(prepared, ridge), (numeric, _reserved(plan_kernel, numeric, monitor))]
    except (Invalid, TooLarge) as refusal:
        if options.kernel or options.gamma:
            raise
        return [(prepared.noting("kernel_skipped", f"Only ridge was tried. {refusal}"), ridge)]


def _without_text(prepared: Prepared, prepare_for: Callable[[FitOptions], Prepared]) -> Prepared:
    """Kernels cannot read free text, but may beat ridge on the other columns alone."""
    options, texts = prepared.options, prepared.names_of("text")
    if not 0 < len(texts) < len(prepared.encoder.columns):
        return prepared
    ignoring = options.model_copy(update={"ignore": [*(options.ignore or []), *texts]})
    message = (
        f"A kernel without the free text in {quote_list(texts)} did better than ridge with it."
    )
    return prepare_for(ignoring).noting("text_left_out", message)


def _reserved(
    planner: Callable[[Prepared, int], Plan], prepared: Prepared, monitor: Monitor
) -> Plan:
    rows, options = prepared.rows, prepared.options
    plain_loo = options.methods == ["ridge"] and options.cv in ("auto", "loo")
    splits_rows = options.cv != "none" and (options.groups or options.order_by or not plain_loo)
    copies = rows.nbytes if splits_rows and isinstance(rows, Rows) else 0
    plan = planner(prepared, monitor.memory - copies)
    monitor.reserve(plan.memory + copies)
    return plan


def _validated(prepared: Prepared, plan: Plan) -> Outcome:
    alphas = given_alphas(prepared.options, prepared.targets.names)
    scheme = scheme_for(plan, prepared.rows, prepared.options)
    if scheme is None:
        recipe = plan.candidates[0](EVERYTHING)
        alphas = np.ones((1, 1)) if alphas is None else alphas[:1]
        return Outcome(prepared, plan, recipe, recipe.solver(prepared.rows), alphas)
    validator = Validator(prepared.rows, scheme, prepared.scoring, alphas)
    selection = validator.select(plan.candidates, plan.patience)
    trial = selection.trial
    return Outcome(prepared, plan, trial.recipe, trial.solver, selection.alphas, scheme, selection)
