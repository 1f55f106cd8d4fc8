"""Learned values as plain data, for the registry: JSON values and arrays, and never pickle.

A value is stored under its class's name, with its fields. Renaming either changes the format.
"""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from app.learning.bases import EXPANSIONS, Basis
from app.learning.functions import KernelFunction, KernelSpace, PrimalFunction
from app.learning.intervals import Intervals, Isolation, Leverage, NoiseModel
from app.learning.kernels import KERNELS
from app.learning.risk import Scoring
from app.learning.solvers.factor import Factor, Summary

SHORT = 1000  # values

_STORABLE: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(PrimalFunction, Basis, *EXPANSIONS.values(), Summary, Factor),
        *(KernelFunction, KernelSpace, *KERNELS.values()),
        *(Scoring, Intervals, Isolation, Leverage, NoiseModel),
    )
}


def dump(value: Any, name: str = "") -> Any:
    """Each array left in the result becomes a synced file, so short ones are written as lists."""
    if is_dataclass(value):
        members = {f.name: dump(getattr(value, f.name), f.name) for f in fields(value)}
        return {"type": type(value).__name__, **members}
    if isinstance(value, np.ndarray) and value.size <= SHORT and name != "coefficients":
        values = value.ravel().tolist()
        return {
            "type": "array",
            "dtype": value.dtype.name,
            "shape": list(value.shape),
            "values": values,
        }
    if isinstance(value, list):
        return list(map(dump, value))
    return value.item() if isinstance(value, np.generic) else value


def load(stored: Any) -> Any:
    if not isinstance(stored, dict):
        return list(map(load, stored)) if isinstance(stored, list) else stored
    if stored["type"] == "array":
        return np.array(stored["values"], stored["dtype"]).reshape(stored["shape"])
    members = {name: load(value) for name, value in stored.items() if name != "type"}
    return _STORABLE[stored["type"]](**members)


def size(stored: Any) -> int:
    """About how many bytes it holds in memory."""
    if isinstance(stored, np.ndarray):
        return stored.nbytes + 128
    if isinstance(stored, dict | list):
        return 64 + sum(map(size, stored.values() if isinstance(stored, dict) else stored))
    return 48 + len(stored) if isinstance(stored, str) else 32
