"""What every kernel offers."""

import math
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar

import numpy as np

from app.learning.arrays import Array

LOG2_E = math.log2(math.e)  # NumPy's exp2 is much faster than its exp
# By a float's size: kernel values stay above 2 to the minus this, and so do not turn subnormal.
MAX_EXPONENT = {4: 60, 8: 400}


@dataclass(frozen=True)
class Kernel(ABC):
    name: ClassVar[str]
    # Whether moving the origin leaves a model with an intercept unchanged.
    shiftable: ClassVar[bool] = False

    @classmethod
    def options(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def typical_gamma(cls, Z: Array) -> float:
        """Where a search for gamma starts."""
        return 1 / max(float(np.square(Z).sum(axis=1).mean()), 1e-300)

    def export(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}

    def centres(self, Z: Array, index: Array) -> Array:
        """What a model must keep of its training rows, which were sent at these positions."""
        return Z

    def left(self, Z: Array) -> Array:
        return Z

    def right(self, Z: Array) -> Array:
        return self.left(Z)

    @abstractmethod
    def pair(self, left: Array, right: Array) -> Array:
        """A new (len(left), len(right)) array of kernel values."""

    def __call__(self, A: Array, B: Array) -> Array:
        return self.pair(self.left(A), self.right(B))


LISTED: dict[str, type[Kernel]] = {}


def listed[K: type[Kernel]](kernel: K) -> K:
    """Lets a request name the kernel."""
    LISTED[kernel.name] = kernel
    return kernel


def exp2_neg(times: Array) -> Array:
    """2^−times, in place."""
    most = MAX_EXPONENT[times.itemsize]
    if times.max() > most:
        times.clip(-most, most, out=times)
    return np.exp2(np.negative(times, out=times), out=times)
