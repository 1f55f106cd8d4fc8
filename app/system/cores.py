"""How many cores this process may really use."""

import math
import os
from functools import cache

from app.system.cgroups import cpu_limits


@cache
def available_cores() -> int:
    """The cores in the affinity mask, or a control group's quota if that is less."""
    return min([os.process_cpu_count() or 1, *map(math.ceil, cpu_limits())])
