"""How the learned parts of a model are stored."""

from app.learning.functions import KernelFunction, KernelSpace, PrimalFunction
from app.learning.input_maps.bases import EXPANSIONS, Basis
from app.learning.inspection.intervals import Intervals, Isolation, Leverage, NoiseModel
from app.learning.kernels import KERNELS
from app.learning.risk import Scoring
from app.learning.solvers.linear.qr import Factor, Summary
from app.registry.codec import layout, layouts_by_name

LAYOUTS = [
    *layouts_by_name("basis", [Basis, *EXPANSIONS.values()]),
    *layouts_by_name("kernel", KERNELS.values()),
    layout("PrimalFunction", PrimalFunction, "basis", "origin", "coefficients", "level"),
    layout("KernelFunction", KernelFunction, "space", "centres", "coefficients", "intercept"),
    layout("KernelSpace", KernelSpace, "kernel", "origin", "unit"),
    layout("Scoring", Scoring, "absolute", "transform", "n_classes", "origin"),
    layout("Intervals", Intervals, "remoteness", "usual_distance", "noise", "spread", "scores"),
    layout("Isolation", Isolation),
    layout("Leverage", Leverage, "mean", "whitener", "n_rows"),
    layout("NoiseModel", NoiseModel, "clues", "low", "high", "beta"),
    layout("Summary", Summary, "factor", "unit", "alphas"),
    layout(
        "Factor", Factor, "weight", "origin", "x_offset", "y_mean", "R", "QY", "leftover", "weakest"
    ),
]
