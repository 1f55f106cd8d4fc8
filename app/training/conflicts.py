"""Which options of a fit do not go together, each in a sentence with its remedy."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from app.learning.kernels.stationary import Stationary
from app.learning.kernels.table import KERNELS
from app.learning.losses import LOSSES
from app.learning.solvers.newton import supports
from app.learning.solvers.table import SOLVERS

if TYPE_CHECKING:
    from app.training.options import FitOptions

DESCENTS = ("gd", "sgd")
ITERATIVE = ("cg", "nystrom", *DESCENTS)
SMOOTHNESSES = (0.5, 1.5, 2.5)


def conflicts(options: FitOptions) -> Iterator[str]:
    yield from _misplaced(options)
    yield from _unsolvable(options)
    yield from _contradictory(options)
    if options.cv == "none":
        yield from _untunable(options)


def _misplaced(options: FitOptions) -> Iterator[str]:
    uses_kernel, solver = "kernel_ridge" in options.methods, options.solver
    loss = LOSSES[options.loss or "squared"]
    homes = {
        "kernel": (uses_kernel, "method kernel_ridge"),
        "input_map": (uses_kernel and options.kernel != "precomputed", "a kernel of the columns"),
        "basis": (not uses_kernel, "method ridge"),
        "basis_degree": (bool(options.basis), "a `basis`"),
        "period": (options.basis == "fourier", "basis fourier"),
        "target_power": (options.target_transform == "power", "`target_transform` power"),
        "huber_delta": (loss.name == "huber", "`loss` huber"),
        "n_centers": (solver == "nystrom", "solver nystrom"),
        "step_size": (solver in DESCENTS, "solver gd or sgd"),
        "early_stopping": (solver in DESCENTS, "solver gd or sgd"),
        "max_iter": (solver in ITERATIVE, "solver cg, nystrom, gd or sgd"),
        "tol": (solver in ITERATIVE, "solver cg, nystrom, gd or sgd"),
    }
    taken = {option for name, _ in options.kernel_families for option in KERNELS[name].options()}
    for option in sorted({name for kernel in KERNELS.values() for name in kernel.options()}):
        takers = [name for name, kernel in KERNELS.items() if option in kernel.options()]
        homes[option] = uses_kernel and option in taken, f"kernel {', '.join(takers)}"
    for option, (applies, home) in homes.items():
        if getattr(options, option) is not None and not applies:
            yield f"`{option}` does not apply here: it goes with {home}. Drop one or the other."


def _unsolvable(options: FitOptions) -> Iterator[str]:
    """From what the solvers declare."""
    method, solver, loss = options.methods[0], options.solver, LOSSES[options.loss or "squared"]
    named = [kind for kind in SOLVERS[method] if solver in ("auto", kind.name)]
    subject = f"method {method}" if solver == "auto" else f"`solver` {solver}"
    if not named:
        others = ", ".join(dict.fromkeys(kind.name for kind in SOLVERS[method]))
        yield f"`solver` {solver} does not work with method {method}, which takes {others}."
    elif not any(supports(kind, loss) for kind in named):
        yield f"`loss` {loss.name} does not work with {subject}. Leave out one or the other."
    elif not options.solvers_of(method):
        yield f"`cv` loo does not work with {subject} and `loss` {loss.name}. Give folds."


def _contradictory(options: FitOptions) -> Iterator[str]:
    is_stationary = not options.kernel or issubclass(KERNELS[options.kernel], Stationary)
    if options.nu is not None and options.nu not in SMOOTHNESSES:
        yield "`nu` must be 0.5, 1.5 or 2.5."
    if isinstance(options.gamma, dict) and not is_stationary:
        yield f"`gamma` must be one number for kernel {options.kernel}."
    if options.input_map == "learned" and options.gamma is not None:
        yield "`input_map` learned finds its own scales. Leave out `gamma`."
    if not is_stationary and (options.input_map == "learned" or options.solver == "local"):
        yield f"`input_map` learned and `solver` local do not go with kernel {options.kernel}."
    if options.kernel == "precomputed" and options.standardize:
        yield "`standardize` does not apply to a precomputed kernel."
    if (
        options.target_transform not in (None, "none")
        and not LOSSES[options.loss or "squared"].takes_transform
    ):
        yield f"`target_transform` does not go with `loss` {options.loss}. Leave out one of them."
    if options.cv == "loo" and (options.groups or options.order_by):
        yield "`cv` loo would split `groups` and look past `order_by`. Give a number of folds."
    if options.gap and not options.order_by:
        yield "`gap` counts rows in time. Name that column as `order_by`."


def _untunable(options: FitOptions) -> Iterator[str]:
    is_scaled = "kernel_ridge" in options.methods and options.kernel_method == "scale"
    takes: list[str] = KERNELS[options.kernel].options() if options.kernel else []
    left_open = {
        "method": len(options.methods) > 1,
        "alpha": options.tunes_alpha,
        "kernel": is_scaled and not options.kernel and not options.nu,
        "gamma": is_scaled and options.gamma is None and (not options.kernel or "gamma" in takes),
        "nu": is_scaled and "nu" in takes and options.nu is None,
        "basis_degree": bool(options.basis) and options.basis_degree is None,
        "target_power": options.target_transform == "power" and options.target_power is None,
    }
    if names := [f"`{name}`" for name, is_open in left_open.items() if is_open]:
        yield (
            f"`cv` none leaves no way to tune {', '.join(names)}. "
            "Give one value for each, or leave `cv` out."
        )
