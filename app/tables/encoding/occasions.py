"""Dates that many rows share give one indicator each, for what was special about that day."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from app.tables.parsing.cells import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MAX_OCCASIONS = 750
_ROWS_PER_OCCASION = 5


@dataclass(frozen=True)
class OccasionTally:
    """The rows of each date, or None once there are too many dates; two merge with `+`."""

    counts: Counter[float] | None

    @classmethod
    def of(cls, seconds: Floats, counts: Any) -> OccasionTally:
        if len(seconds) > MAX_OCCASIONS:
            return cls(None)
        return cls(Counter(dict(zip(seconds.tolist(), counts.tolist(), strict=True))))

    def __add__(self, other: OccasionTally) -> OccasionTally:
        if self.counts is None or other.counts is None:
            return OccasionTally(None)
        counts = self.counts + other.counts
        return OccasionTally(counts if len(counts) <= MAX_OCCASIONS else None)

    def occasions(self) -> Occasions | None:
        counts = self.counts or Counter()
        # The trend alone tells two dates apart.
        if len(counts) < 3 or counts.total() < _ROWS_PER_OCCASION * len(counts):
            return None
        return Occasions(sorted(counts))


@dataclass(frozen=True)
class Occasions:
    """Any other date, such as one to forecast, has no indicator."""

    seconds: list[float]  # sorted

    @property
    def labels(self) -> list[str]:
        moments = (np.array(self.seconds) * 1e3).astype(np.int64).astype("datetime64[ms]")
        return [f"={text}" for text in np.datetime_as_string(moments, "auto")]

    @cached_property
    def positions(self) -> dict[float, int]:
        return {moment: position for position, moment in enumerate(self.seconds)}

    def encode(self, seconds: Floats) -> csr_array:
        from scipy.sparse import csr_array

        known = np.array(self.seconds)
        positions = np.searchsorted(known[:-1], seconds)
        matches = known[positions] == seconds
        starts = np.concatenate([[0], matches.cumsum()]).astype(np.int32)
        entries = np.ones(starts[-1]), positions[matches].astype(np.int32), starts
        return csr_array(entries, (len(seconds), len(known)))

    def describe(self) -> dict[str, Any]:
        return {"occasions": self.seconds}
