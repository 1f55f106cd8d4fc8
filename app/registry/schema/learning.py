"""How the learned parts of a model are stored."""

from app.learning.functions.kernel import KernelFunction
from app.learning.functions.leaf_tree import LeafTree
from app.learning.functions.linear import LinearFunction
from app.learning.functions.local import LocalFunction
from app.learning.input_maps.base import InputMap
from app.learning.input_maps.bases import EXPANSIONS
from app.learning.input_maps.learned import LearnedMap
from app.learning.input_maps.scale import Scale
from app.learning.inspection.background import Background
from app.learning.inspection.horizon import Horizon
from app.learning.inspection.intervals import Intervals
from app.learning.inspection.noise import NoiseModel
from app.learning.inspection.novelty import Gaps, Mahalanobis, NearestCentre
from app.learning.kernels.matern import MaternBlend
from app.learning.kernels.sum import Sum
from app.learning.kernels.table import KERNELS
from app.learning.kernels.temporal import Temporal
from app.learning.links.calibration import CalibratedSoftmax
from app.learning.links.classification import Classifier, Softmax
from app.learning.links.regression import BoxCox, Exponential, Identity
from app.learning.losses import LOSSES
from app.learning.solvers.linear.qr import QRFactor, SufficientStatistics
from app.registry.codec import layout, layouts_by_name

LINKS = (Identity, Exponential, BoxCox, Classifier, Softmax, CalibratedSoftmax)

LAYOUTS = [
    *layouts_by_name("input_map", [InputMap, Scale, LearnedMap, *EXPANSIONS.values()]),
    *layouts_by_name("kernel", [*KERNELS.values(), MaternBlend, Sum, Temporal]),
    *layouts_by_name("loss", LOSSES.values()),
    *layouts_by_name("link", LINKS),
    layout("function.linear", LinearFunction, "coefficients", "intercept", "origin"),
    layout("function.kernel", KernelFunction, "coefficients", "intercept", "kernel", "centres"),
    layout(
        "function.local",
        LocalFunction,
        "coefficients",
        "intercept",
        "kernel",
        "centres",
        "bounds",
        "tree",
    ),
    layout("leaf_tree", LeafTree, "normals", "offsets", "children", "margins"),
    layout(
        "intervals",
        Intervals,
        "novelty",
        "usual_distance",
        "noise",
        "spread",
        "scores",
        "is_symmetric",
        "unknown_variance",
        "gaps",
        "gap_variance",
    ),
    layout("noise_model", NoiseModel, "covariates", "low", "high", "beta"),
    layout("novelty.mahalanobis", Mahalanobis, "mean", "whitener", "n_rows"),
    layout("novelty.nearest_centre", NearestCentre),
    layout("novelty.horizon", Horizon, "origins", "horizons", "deviations", "one_step", "feature"),
    layout("gaps", Gaps, "features", "starts", "ends", "deviations"),
    layout("background", Background, "dense", "sparse", "weights", "mean"),
    layout("sufficient_statistics", SufficientStatistics, "factor", "scale", "alphas"),
    layout(
        "qr_factor",
        QRFactor,
        "weight",
        "origin",
        "x_offset",
        "y_mean",
        "R",
        "QY",
        "residual_ss",
        "min_pivot",
    ),
]
