"""How a running fit talks to whoever supervises it."""

from app.errors import TooLarge


class Monitor:
    """Holds a fit to a memory budget. Subclasses also show its progress and cancel it."""

    def __init__(self, memory: int) -> None:
        self.memory = memory

    def report(self, stage: str, progress: float) -> None:
        """Called often; raise to cancel the fit."""

    def reserve(self, n_bytes: int) -> None:
        """Called with the solver's whole need, before it allocates."""
        if n_bytes > self.memory:
            raise TooLarge(
                f"This fit needs about {n_bytes / 2**20:,.0f} MiB and RIDGED_MEMORY leaves it "
                f"{self.memory / 2**20:,.0f} MiB. Use fewer rows, columns or centres, leave "
                "`solver` on auto, or raise RIDGED_MEMORY."
            )
