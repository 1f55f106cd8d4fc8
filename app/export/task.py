"""Writes a stored model's ONNX file, in a worker: building one holds the GIL, and much memory."""

from pathlib import Path

from app.errors import TooLarge
from app.registry.catalog import Version
from app.registry.store import Registry
from app.workers.monitor import BudgetedMonitor


def write_onnx(monitor: BudgetedMonitor, models_dir: Path, ref: str, path: Path) -> Version:
    from app.export.model import to_onnx  # Only a process that exports pays for importing onnx.

    stored = Registry(models_dir).open(ref)
    # `nbytes` is twice the model's arrays. The graph, its encoding and the bytes are three more.
    if (needed := 5 * stored.nbytes // 2) > monitor.memory:
        raise TooLarge(
            f"Exporting model {stored.version} needs about {needed / 2**20:,.0f} MiB and "
            f"RIDGED_MEMORY leaves {monitor.memory / 2**20:,.0f} MiB. Raise it."
        )
    monitor.book(needed)
    path.write_bytes(to_onnx(stored.model, stored.ref).SerializeToString())
    return stored.version
