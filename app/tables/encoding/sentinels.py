"""Numbers that do not mean what they say: -999 for an empty cell, or 0.3 after float32."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from app.tables.encoding.findings import Findings
from app.tables.parsing.cells import Floats
from app.tables.parsing.number_reader import PLAIN, NumberReader

Substitutes = dict[int, dict[float, float | None]]  # by the position of the column

_NINES = [float("9" * n + end) for n in range(2, 11) for end in ("", ".9", ".99", ".999")]
_CODES = [float(code) for n in (3, 4, 5) for code in ("7" * n, "8" * n, "9" * (n - 1) + "8")]
_LIMITS = [-1, -9, -999.25, -32767, -32768, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1]
_FILL_VALUES = [1e20, 1e30, 9.96921e36, 9.969209968386869e36, 3.4028235e38, 3.4028234663852886e38]
_WRITTEN = np.array(
    [*_LIMITS, *(sign * value for value in _NINES + _CODES + _FILL_VALUES for sign in (1, -1))]
)
SUSPECTS = np.union1d(_WRITTEN, _WRITTEN[np.abs(_WRITTEN) < 1e4].astype(np.float32))
_FAR = 3  # ranges of the other values


def is_sentinel(suspect: float, low: float, high: float) -> bool:
    """Whether it is far from all other values, or the only negative one."""
    return bool(low < high and could_be_sentinel(suspect, low, high))


def could_be_sentinel(suspect: float, low: float, high: float) -> bool:
    """From some of the other values. More of them can only clear a suspect."""
    if suspect == -1:  # an ordinary value too, unless the others keep well away from 0
        return bool(low >= max(10, high / 10))
    return bool(
        low >= high or suspect < 0 <= low or max(low - suspect, suspect - high) / _FAR >= high - low
    )


@np.errstate(over="ignore", invalid="ignore")
def float32_twin(low: Floats, high: Floats) -> dict[int, tuple[float, float]]:
    """For columns that hold one value in two precisions: it as a float32, and as written.

    Scaling would blow that difference up into a feature.
    """
    rounded, twins = low.astype(np.float32), {}
    for position in np.flatnonzero((low < high) & (rounded == high.astype(np.float32))).tolist():
        pair = float(rounded[position]), float(str(rounded[position]))
        if {low[position], high[position]} == {*pair}:
            twins[position] = pair
    return twins


def with_substitutes(
    readers: Mapping[str, NumberReader],
    names: list[str],
    substitutes: Substitutes,
    findings: Findings,
) -> dict[str, NumberReader]:
    """The readers of these columns, told what stands for what. So is the user."""
    told = dict(readers)
    for position, meanings in sorted(substitutes.items()):
        name = names[position]
        told[name] = replace(told.get(name, PLAIN), substitutes=meanings)
        if values := [f"{value:.10g}" for value, meant in meanings.items() if meant is None]:
            message = (
                "Values that repeat far from all others count as empty cells in {columns}, such "
                "as {cell}. If they are real, list the true marks of empty cells in `missing`."
            )
            findings.remark("sentinel_values", message, name, " and ".join(values))
    return told
