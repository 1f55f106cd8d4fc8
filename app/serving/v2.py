"""A request of the Open Inference Protocol, and its answer."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import orjson
from pydantic import BaseModel, ConfigDict, Field

from app.errors import Invalid, Unparsable
from app.model.outputs import OUTPUTS, OutputOptions
from app.registry.store import StoredModel
from app.requests.payload import Payload
from app.requests.validation import validated
from app.serving.request import JSON_HEADERS, Answer, ParsedRequest
from app.serving.tensors import InputTensor, Values, as_bytes, datatype_of
from app.tables.table import Dataset, Table
from app.workers.monitor import BudgetedMonitor

HEADER_LENGTH = b"inference-header-content-length"
EXAMPLE: dict[str, Any] = {
    "inputs": [{"name": "input", "shape": [1, 1], "datatype": "FP64", "data": [3]}]
}


class OutputParameters(BaseModel):
    binary_data: bool | None = None


class RequestedOutput(BaseModel):
    name: str
    parameters: OutputParameters | None = None


class InferParameters(OutputOptions):
    binary_data_output: bool = False


NO_PARAMETERS = InferParameters()


class InferRequest(BaseModel):
    """One 2-D numeric tensor under any name, or one per column. Unknown fields are ignored."""

    model_config = ConfigDict(json_schema_extra={"examples": [EXAMPLE]})

    id: str | None = None
    parameters: InferParameters | None = None
    inputs: list[InputTensor] = Field(min_length=1, fail_fast=True)
    outputs: list[RequestedOutput] | None = Field(None, max_length=len(OUTPUTS))


@dataclass(slots=True)
class TensorRequest:
    payload: Payload
    ref: str
    header_length: bytes | None  # How much of the body is JSON, if not all.

    def read_plain(self) -> ParsedRequest[InferRequest, Dataset]:
        return self.read(None)

    def read(self, monitor: BudgetedMonitor | None) -> ParsedRequest[InferRequest, Dataset]:
        body = memoryview(self.payload.json_bytes(monitor))
        try:
            split = len(body) if self.header_length is None else int(self.header_length)
            fields = orjson.loads(body[:split]) if 0 <= split <= len(body) else None
        except ValueError:
            fields = None
        if not isinstance(fields, dict):
            raise Unparsable(
                "The body must be a JSON object with `inputs`. If binary data follows it, give "
                "its length in the Inference-Header-Content-Length header."
            )
        request = validated(InferRequest, fields)
        rows = Dataset(_table(request.inputs, body[split:]))
        return ParsedRequest(self.ref, rows, request, request.parameters or NO_PARAMETERS)

    def answer(
        self,
        parsed: ParsedRequest[InferRequest, Dataset],
        stored: StoredModel,
        rows: Dataset | Iterable[Dataset],
        body: IO[bytes],
    ) -> Answer:
        assert isinstance(rows, Dataset)
        request, parameters = parsed.options, parsed.options.parameters or NO_PARAMETERS
        prediction = stored.model.predict(rows.X, parameters)
        results = {output.name: values for output, values in prediction.outputs}
        tensors, blobs = [], []
        for output in request.outputs or [RequestedOutput(name=name) for name in results]:
            if output.name not in results:
                raise Invalid(f"There is no output {output.name[:64]!r}. Ask for {[*results]}.")
            values = results[output.name]
            # The type of labels is that of all the classes, whichever of them were predicted.
            numeric = isinstance(values, np.ndarray)
            datatype = datatype_of(values if numeric else stored.model.targets.classes or [])
            shape = values.shape if numeric else [len(values)]
            tensor = {"name": output.name, "datatype": datatype, "shape": shape}
            binary = output.parameters and output.parameters.binary_data
            if parameters.binary_data_output if binary is None else binary:
                blobs.append(as_bytes(values, datatype))
                tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
            else:
                tensor["data"] = values.ravel() if numeric else values
            tensors.append(tensor)

        reply: dict[str, Any] = {
            "model_name": stored.version.name,
            "model_version": str(stored.version.number),
            "outputs": tensors,
        }
        if request.id is not None:
            reply["id"] = request.id
        if prediction.warnings:
            reply["parameters"] = {"warnings": " ".join(w.message for w in prediction.warnings)}
        length = body.write(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY))
        headers = JSON_HEADERS
        if blobs:
            body.writelines(blobs)
            headers = [
                (b"content-type", b"application/octet-stream"),
                (HEADER_LENGTH, b"%d" % length),
            ]
        return Answer(headers, stored.ref, rows.X.n_rows, prediction.n_unusual)


def _table(tensors: list[InputTensor], binary: memoryview) -> Table:
    if sum(tensor.binary_size or 0 for tensor in tensors) != len(binary):
        raise Invalid(
            f"{len(binary):,} bytes follow the JSON, which is not the sum of the tensors' "
            "`binary_data_size`. Make them agree."
        )
    columns: dict[str, Values] = {}
    for tensor in tensors:
        size = tensor.binary_size or 0
        columns[tensor.name], binary = tensor.values(binary[:size]), binary[size:]
    first = tensors[0]
    if len(tensors) == 1 and len(first.shape) == 2 and first.datatype != "BYTES":
        return _matrix(first, columns[first.name])
    is_column = ([first.shape[0]], [first.shape[0], 1])
    if len(columns) < len(tensors) or any(tensor.shape not in is_column for tensor in tensors):
        raise Invalid(
            "Send one numeric tensor of shape [rows, columns], or for each column one tensor "
            "with the column's name and shape [rows]."
        )
    return Table.from_columns(columns)


def _matrix(tensor: InputTensor, values: Values) -> Table:
    matrix = np.array(values, np.float64).reshape(tensor.shape)
    if not (finite := np.isfinite(matrix)).all():
        row, column = np.argwhere(~finite)[0]
        raise Invalid(
            f"The tensor {tensor.name[:64]!r} has no finite number at [{row}, {column}]. "
            "To leave cells empty, send one tensor per column."
        )
    return Table.from_matrix(matrix)
