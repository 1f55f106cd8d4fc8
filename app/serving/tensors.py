"""Tensors on the wire: as JSON lists, or as little-endian bytes after the JSON."""

import math
import struct
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BaseModel,
    Field,
    StrictBool,
    StrictFloat,
    StrictStr,
    TypeAdapter,
    ValidationError,
)

from app.errors import Invalid

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64",
    "FP16", "FP32", "FP64", "BYTES",
]  # fmt: skip
Size = Annotated[int, Field(ge=0, lt=2**40)]
Values = np.ndarray | list[Any]

TEXT_LENGTH = struct.Struct("<I")
CELLS: dict[str, TypeAdapter[Any]] = {
    "BYTES": TypeAdapter(Annotated[list[StrictStr | None], Field(fail_fast=True)]),
    "BOOL": TypeAdapter(Annotated[list[StrictBool | None], Field(fail_fast=True)]),
    "number": TypeAdapter(Annotated[list[StrictFloat | None], Field(fail_fast=True)]),
}


class InputParameters(BaseModel):
    binary_data_size: Size | None = None


class InputTensor(BaseModel):
    name: str
    shape: list[Size] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: InputParameters | None = None
    data: list[Any] | None = Field(None, description="Row-major, flat or nested.")

    @property
    def binary_size(self) -> int | None:
        return self.parameters.binary_data_size if self.parameters else None

    def values(self, binary: memoryview) -> Values:
        """The flat values, from `data` or from this tensor's part of the binary data."""
        values = self._from_json() if self.binary_size is None else self._from_bytes(binary)
        if 0 in self.shape:
            raise Invalid(f"The tensor {self.name[:64]!r} is empty. Send at least one row.")
        if len(values) != math.prod(self.shape):
            raise self._fault(f"holds {len(values):,} values, but its shape is {self.shape}")
        return values

    def _from_json(self) -> list[Any]:
        data = self.data or []
        if data and all(isinstance(row, list) and len(row) == self.shape[-1] for row in data):
            data = list(chain.from_iterable(data))
        try:
            CELLS.get(self.datatype, CELLS["number"]).validate_python(data)
        except ValidationError as error:
            index = error.errors(include_input=False)[0]["loc"][0]
            raise self._fault(
                f"has an element at index {index} that is not {self.datatype} or breaks its shape"
            ) from None
        return data

    def _from_bytes(self, binary: memoryview) -> Values:
        try:
            if self.datatype == "BYTES":
                return _texts(binary)
            return np.frombuffer(binary, _dtype(self.datatype))
        except ValueError, struct.error:
            raise self._fault(f"has bytes that are not whole {self.datatype} values") from None

    def _fault(self, cause: str) -> Invalid:
        return Invalid(
            f"The tensor {self.name[:64]!r} {cause}. Make its shape, datatype and data agree."
        )


def datatype_of(values: Values) -> Datatype:
    """Of numbers, or of a classifier's labels."""
    kinds = (
        {bool if values.dtype == bool else float}
        if isinstance(values, np.ndarray)
        else set(map(type, values))
    )
    if kinds == {bool}:
        return "BOOL"
    if kinds == {int}:
        return "INT64"
    return "FP64" if kinds <= {int, float} else "BYTES"


def as_bytes(values: Values, datatype: Datatype) -> bytes:
    if datatype != "BYTES":
        return np.asarray(values, _dtype(datatype)).tobytes()
    texts = (str(value).encode() for value in values)
    return b"".join(TEXT_LENGTH.pack(len(text)) + text for text in texts)


def _dtype(datatype: str) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")


def _texts(binary: memoryview) -> list[str]:
    texts, start = [], 0
    while start < len(binary):
        (length,) = TEXT_LENGTH.unpack_from(binary, start)
        start += TEXT_LENGTH.size + length
        if start > len(binary):
            raise ValueError("the last element is cut short")
        texts.append(str(binary[start - length : start], "utf-8"))
    return texts
