"""pandas and Polars frames, to and from Arrow. Neither library is loaded until a frame is given."""

import sys
from io import BytesIO
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeGuard

if TYPE_CHECKING:
    import polars as pl


class Frame(Protocol):
    @property
    def columns(self) -> Any: ...

    def head(self, n: int = ...) -> Self: ...


def is_frame(data: object) -> TypeGuard[Frame]:
    return _is_from("polars", data) or _is_from("pandas", data)


def to_arrow(frame: Any) -> bytes:
    """By way of Polars, which comes with ridged: pandas would need pyarrow. An index stays out."""
    import polars as pl

    if _is_from("pandas", frame):
        frame = pl.DataFrame([_series(str(name), column) for name, column in frame.items()])
    output = BytesIO()
    frame.write_ipc(output)
    return output.getvalue()


def from_arrow[SameFrame: Frame](stream: bytes, like: SameFrame) -> SameFrame:
    """A frame of the same library as `like`, and for pandas with its index."""
    import polars as pl

    table: Any = pl.read_ipc_stream(stream)
    if _is_from("pandas", like):
        table = sys.modules["pandas"].DataFrame({each.name: each.to_numpy() for each in table})
        table.index = like.index  # type: ignore[attr-defined]
    frame: SameFrame = table
    return frame


def with_prefix[SameFrame: Frame](frame: SameFrame, prefix: str) -> SameFrame:
    """The columns whose names start with `prefix`, under the rest of their names."""
    whole: Any = frame
    chosen = {
        name.removeprefix(prefix): whole[name] for name in frame.columns if name.startswith(prefix)
    }
    part: SameFrame = type(whole)(chosen)
    return part


def is_missing(value: object) -> bool:
    """Whether it is the empty cell of pandas' nullable types."""
    return value is getattr(sys.modules.get("pandas"), "NA", None)


def _is_from(library: str, data: object) -> bool:
    return isinstance(data, getattr(sys.modules.get(library), "DataFrame", ()))


def _series(name: str, column: Any) -> pl.Series:
    import numpy as np
    import polars as pl

    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    pandas = sys.modules["pandas"]
    held = column.cat.categories if isinstance(column.dtype, pandas.CategoricalDtype) else column
    if isinstance(held.dtype, pandas.StringDtype):  # Text needs no look at each cell.
        if getattr(column.dtype, "storage", None) == "pyarrow":
            return pl.Series(name, column)
        return pl.Series(name, column.to_numpy(object, na_value=None).tolist(), pl.String)
    cells = column.astype(object).where(column.notna(), None).tolist()
    # As text, a time keeps the clock and the zone that it was written in.
    cells = [cell.isoformat() if hasattr(cell, "isoformat") else cell for cell in cells]
    series = pl.Series(name, cells, strict=False)
    if series.dtype == pl.Object:  # Arrow has no such type: periods, intervals, UUIDs and the like.
        return pl.Series(name, [None if cell is None else str(cell) for cell in cells])
    return series
