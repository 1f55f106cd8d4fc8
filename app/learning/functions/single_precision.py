"""Kernel values in float32: a third of the time, for uses that need only a few digits."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.learning.arrays import Array
from app.learning.data.features import Features
from app.learning.functions.base import DecisionFunction
from app.learning.functions.kernel import KernelFunction
from app.learning.functions.local import LocalFunction
from app.learning.input_maps.base import InputMap
from app.learning.kernels.nonstationary import Chi2
from app.learning.kernels.stationary import Stationary


def in_single_precision(decide: DecisionFunction) -> Callable[[Features], Array] | None:
    """None where it gains little. Large coefficients cancel, so check it on some rows."""
    function = decide.function
    if not isinstance(function, KernelFunction | LocalFunction):
        return None
    if not isinstance(function.kernel, Stationary | Chi2):
        return None
    quick = replace(
        function,
        coefficients=function.coefficients.astype(np.float32),
        centres=function.centres.astype(np.float32, copy=False),
    )
    on_z = DecisionFunction(InputMap(), quick)
    return lambda X: on_z(Features(decide.input_map(X).dense.astype(np.float32)))
