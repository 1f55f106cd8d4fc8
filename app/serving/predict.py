"""A request to `/predict`, and its answer as JSON or as a table."""

from dataclasses import dataclass
from typing import IO, Any

import orjson
from pydantic import ConfigDict, Field

from app.errors import Invalid
from app.model.evaluate import evaluate
from app.model.outputs import OutputOptions
from app.registry.store import StoredModel
from app.requests.fields import Names
from app.requests.payload import Payload
from app.requests.validation import validated
from app.serving.request import JSON_HEADERS, Headers, ParsedRequest
from app.serving.table_reply import ARROW_STREAM, CSV, write_table
from app.tables.options import ReadOptions
from app.tables.table import Dataset
from app.workers.monitor import BudgetedMonitor

JSON = "application/json"
# Rows are predicted apart from each other, so a large file gains nothing by being read whole.
WHOLE_FILE_BYTES = 2**30


class PredictOptions(OutputOptions, ReadOptions):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(description="A ref: `houses`, `houses:3` or `houses@prod`.")
    sample_weight: str | None = Field(None, description="The column that weights the risk.")
    keep: Names | None = Field(None, description="Input columns to copy into a CSV or Arrow reply.")


@dataclass(slots=True)
class TableRequest:
    payload: Payload
    media_type: str  # Of the reply.

    def read(self, monitor: BudgetedMonitor | None) -> ParsedRequest[PredictOptions]:
        data, fields = self.payload.open(monitor)
        options = validated(PredictOptions, fields)
        if data is not None:
            return ParsedRequest(options.model, data, options)
        parts = None
        if monitor is not None and self.media_type in (CSV, ARROW_STREAM):
            parts = self.payload.partitions(options, monitor, WHOLE_FILE_BYTES)
        return ParsedRequest(
            options.model, parts or self.payload.read_file(options, monitor), options
        )

    def answer(
        self, parsed: ParsedRequest[PredictOptions], stored: StoredModel, body: IO[bytes]
    ) -> Headers:
        options, keep = parsed.options, parsed.options.keep
        if parsed.options.sample_weight and isinstance(parsed.rows, Dataset):
            parsed.rows.weights = parsed.rows.weights_from(parsed.options.sample_weight)
        if self.media_type != JSON:
            return write_table(body, self.media_type, stored, parsed.rows, options, keep or ())
        if keep:
            raise Invalid("`keep` applies to table replies. Send `Accept: text/csv`, or drop it.")
        assert isinstance(parsed.rows, Dataset)
        body.write(
            orjson.dumps(_reply(stored, parsed.rows, options), option=orjson.OPT_SERIALIZE_NUMPY)
        )
        return JSON_HEADERS


def _reply(stored: StoredModel, data: Dataset, options: OutputOptions) -> dict[str, Any]:
    model = stored.model
    prediction = model.predict(data.X, options)
    reply: dict[str, Any] = {"model": str(stored.version)}
    for output, values in prediction.outputs:
        if output.labels_key:
            reply[output.labels_key] = output.axes(model, options)[-1]
        reply[output.name] = values
    if evaluation := evaluate(model, data, prediction.scores):
        prediction.warnings += evaluation.warnings
        if evaluation.metrics is not None:
            reply.update(empirical_risk=evaluation.risk, metrics=evaluation.metrics.model_dump())
    reply["warnings"] = prediction.warnings
    return reply
