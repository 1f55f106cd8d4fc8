"""The former home of `OutputOptions`."""

from app.model.outputs import OutputOptions

__all__ = ["OutputOptions"]
