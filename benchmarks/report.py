"""What a benchmark finds, and how it is printed."""

import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from benchmarks.measure import Median

UNITS = [("s", 1), ("ms", 1e-3), ("µs", 1e-6)]


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float | None = None  # peak bytes
    error: float | None = None  # on rows that the fit did not see


@dataclass(frozen=True)
class Comparison:
    work: str
    peer_name: str
    ours: Cost
    peer: Cost
    target: float = 2

    @property
    def ratio(self) -> float:
        return self.peer.seconds / self.ours.seconds


@dataclass(frozen=True)
class Figure:
    name: str
    value: str
    target: str = ""
    met: bool = True


Job = Callable[[str], Iterable[Comparison | Figure]]


def two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):,.12g}"


def duration(seconds: float) -> str:
    """With its range, if it is the median of several."""
    rounded = float(f"{seconds:.2g}")
    unit, size = next((pair for pair in UNITS if rounded >= pair[1]), UNITS[-1])
    shown = f"{two_digits(seconds / size)} {unit}"
    if isinstance(seconds, Median) and seconds.low < seconds.high:
        return f"{shown} ({two_digits(seconds.low / size)}–{two_digits(seconds.high / size)})"
    return shown


def megabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:,.0f}"


def print_tables(rows: list[Comparison | Figure]) -> None:
    comparisons = [row for row in rows if isinstance(row, Comparison)]
    if comparisons:
        print("\n| Work | Peer | ridged | Peer's | Ratio | Target | Peak MB | Test error |")
        print("|---|---|--:|--:|--:|--:|--:|--:|")
    for row in comparisons:
        ours, peer = row.ours, row.peer
        memory = " / ".join(megabytes(c.memory) for c in (ours, peer) if c.memory is not None)
        error = " / ".join(f"{c.error:.4g}" for c in (ours, peer) if c.error is not None)
        target = f"{row.target:.2g}x" + " **missed**" * (row.ratio < row.target)
        times = f"{duration(ours.seconds)} | {duration(peer.seconds)} | {two_digits(row.ratio)}x"
        print(f"| {row.work} | {row.peer_name} | {times} | {target} | {memory} | {error} |")
    figures = [row for row in rows if isinstance(row, Figure)]
    if figures:
        print("\n| Figure | Measured | Target |\n|---|---|---|")
    for figure in figures:
        target = figure.target + " **missed**" * (not figure.met)
        print(f"| {figure.name} | {figure.value} | {target} |")
    print(end="", flush=True)


def describe_machine() -> str:
    import numpy  # noqa: F401  (loads the BLAS)
    from threadpoolctl import threadpool_info

    blas = threadpool_info()[0]
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(": ")[1] for line in lines if line.startswith("model name")), "")
    packages = ("numpy", "scipy", "polars", "pandas", "scikit-learn", "fastapi")
    return (
        f"{model}, {blas['num_threads']} threads, {blas['internal_api']} {blas['version']} "
        f"({blas.get('architecture')} kernel), Python {platform.python_version()}, "
        + ", ".join(f"{name} {version(name)}" for name in packages)
    )
