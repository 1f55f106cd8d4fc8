"""Cells that read two ways, as `1.234` and `03/04/2024` do.

A row must mean the same in any company. So a cell follows the convention that it would follow on
its own, and other cells that contradict it are an error. They decide only for a cell that could
not be read at all without them.
"""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from app.tables.column import Column
from app.tables.parsing.cells import Cell, Indices


def choose_conventions(
    column: Column,
    readings: Mapping[str, Sequence[float | None]],
    alone: Callable[[Cell], str | None],
    problem: str,
    ruled_out: Collection[str] = (),
) -> Indices:
    """For each distinct cell, the position in `readings` of the one to take.

    `readings` has the distinct cells under each convention, with None where one does not fit.
    `alone` gives the convention for a cell with no others beside it.
    """
    cells, codes = column.distinct
    fits = np.array([[value is not None for value in each] for each in readings.values()], bool)
    values = np.array(list(readings.values()), dtype=np.float64)
    chosen: Indices = fits.argmax(axis=0)
    two_ways = np.fmax.reduce(values) > np.fmin.reduce(values)
    if not two_ways.any():
        return chosen
    names = list(readings)
    possible = {name for name, its in zip(names, fits, strict=True) if its.all()} - {*ruled_out}
    for code in np.flatnonzero(two_ways):
        usual = alone(cells[code])
        if usual is not None and fits[names.index(usual), code]:
            possible &= {usual}
    if len(possible) != 1:
        raise column.error_at(two_ways[codes], problem)
    chosen[two_ways] = names.index(possible.pop())
    return chosen
