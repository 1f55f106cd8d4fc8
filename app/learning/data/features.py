"""A matrix of features whose left columns are dense and whose right ones may be sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from app.learning.arrays import Array


@dataclass(slots=True)
class Features:
    dense: Array
    sparse: Any = None  # a SciPy CSR array: one-hot levels and n-grams

    def __len__(self) -> int:
        return len(self.dense)

    @property
    def width(self) -> int:
        return int(self.dense.shape[1] + (0 if self.sparse is None else self.sparse.shape[1]))

    def __getitem__(self, rows: slice | Array) -> Features:
        return Features(self.dense[rows], None if self.sparse is None else self.sparse[rows])

    def first(self, width: int) -> Features:
        """The first features only. Those left out must be sparse ones."""
        if width == self.width:
            return self
        n_sparse = width - self.dense.shape[1]
        return Features(self.dense[:, :width], self.sparse[:, :n_sparse] if n_sparse > 0 else None)

    def __matmul__(self, V: Array) -> Array:
        """X V, for V of shape (width, k)."""
        if self.sparse is None:
            dense: Array = self.dense @ V
            return dense
        split = self.dense.shape[1]
        product: Array = self.sparse @ V[split:]
        if split:
            product += self.dense @ V[:split]
        return product

    def transposed_times(self, U: Array) -> Array:
        """Xᵀ U, for U of shape (n, k)."""
        top: Array = self.dense.T @ U
        return top if self.sparse is None else np.vstack([top, self.sparse.T @ U])

    def column_gram(self) -> Array:
        """Xᵀ X."""
        if self.sparse is None:
            gram: Array = self.dense.T @ self.dense
            return gram
        mixed = self.sparse.T @ self.dense
        corner = (self.sparse.T @ self.sparse).toarray()
        return np.block([[self.dense.T @ self.dense, mixed.T], [mixed, corner]])

    def row_gram(self) -> Array:
        """X Xᵀ."""
        gram: Array = self.dense @ self.dense.T
        if self.sparse is not None:
            gram += (self.sparse @ self.sparse.T).toarray()
        return gram

    def column_squares(self) -> Array:
        """The diagonal of Xᵀ X."""
        top: Array = np.einsum("ij,ij->j", self.dense, self.dense)
        return top if self.sparse is None else np.append(top, self.sparse.power(2).sum(axis=0))

    def squared(self) -> Features:
        return Features(
            np.square(self.dense), None if self.sparse is None else self.sparse.power(2)
        )

    def shifted(self, origin: Array) -> Features:
        """Subtracts `origin` from the dense columns; the sparse ones must stay sparse."""
        origin = origin[: self.dense.shape[1]]
        return Features(self.dense - origin, self.sparse) if np.count_nonzero(origin) else self

    def weighted(self, root_weights: Array) -> Features:
        if (root_weights == 1).all():
            return self
        column = root_weights[:, None]
        sparse = None if self.sparse is None else self.sparse.multiply(column).tocsr()
        return Features(self.dense * column, sparse)

    def toarray(self) -> Array:
        return self.dense if self.sparse is None else np.hstack([self.dense, self.sparse.toarray()])

    @staticmethod
    def stack(parts: list[Features]) -> Features:
        from scipy.sparse import vstack

        dense = np.vstack([part.dense for part in parts])
        if parts[0].sparse is None:
            return Features(dense)
        return Features(dense, vstack([part.sparse for part in parts], format="csr"))
