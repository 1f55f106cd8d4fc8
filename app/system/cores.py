"""How many cores this process may really use."""

import math
import os
from functools import cache

from app.system.cgroups import cpu_limits


@cache
def available_cores() -> int:
    """The cores in the affinity mask, or a control group's quota if that is less."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *map(math.ceil, cpu_limits())])
