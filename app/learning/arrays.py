"""The array type that every formula here takes and returns."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
