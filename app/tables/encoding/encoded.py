"""The features of some rows, and what was odd about them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from app.errors import Notice
from app.tables.encoding.findings import Mask
from app.tables.encoding.sparse import BLOCK_VALUES, SparseFeatures
from app.tables.parsing.cells import Floats

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(slots=True)
class Encoded:
    """Features in the user's units."""

    dense: Floats
    unbuilt: SparseFeatures | None
    notices: list[Notice]
    unusual: Mask | None = None  # None when no row is
    # The cells that were filled in or unseen, by the position of their column.
    unknown: dict[int, Mask] = field(default_factory=dict)
    _built: csr_array | None = None

    @property
    def sparse(self) -> csr_array | None:
        """Of all the rows at once. See `Encoder.encoding_bytes` for what that takes."""
        if self.unbuilt is not None:
            self._built, self.unbuilt = self.unbuilt.whole(), None
        return self._built

    @property
    def is_large(self) -> bool:
        """Whether `blocks` gives more than one."""
        return self.unbuilt is not None and self.unbuilt.max_values > BLOCK_VALUES

    def blocks(self) -> Iterator[tuple[slice, Floats, csr_array | None]]:
        """Rows with their dense and sparse features, in blocks that take little memory."""
        if (unbuilt := self.unbuilt) is None or not self.is_large:
            yield slice(0, len(self.dense)), self.dense, self.sparse
            return
        for rows in unbuilt.blocks():
            yield rows, self.dense[rows], unbuilt.rows(rows)
