"""A request to `/predict`, and its answer as JSON or as a table."""

from dataclasses import dataclass
from typing import IO, Any

import orjson
from pydantic import ConfigDict, Field

from app.errors import Invalid
from app.model.model import Prediction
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


class PredictOptions(ReadOptions):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(description="A ref: `houses`, `houses:3` or `houses@prod`.")
    interval: float | None = Field(
        None, gt=0, lt=1, description="Adds `lower` and `upper`, which cover this share of rows."
    )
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
        interval, keep = parsed.options.interval, parsed.options.keep
        if parsed.options.sample_weight and isinstance(parsed.rows, Dataset):
            parsed.rows.weights = parsed.rows.weights_from(parsed.options.sample_weight)
        if self.media_type != JSON:
            return write_table(body, self.media_type, stored, parsed.rows, interval, keep or ())
        if keep:
            raise Invalid("`keep` applies to table replies. Send `Accept: text/csv`, or drop it.")
        assert isinstance(parsed.rows, Dataset)
        prediction = stored.model.predict(parsed.rows, interval)
        body.write(orjson.dumps(_reply(stored, prediction), option=orjson.OPT_SERIALIZE_NUMPY))
        return JSON_HEADERS


def _reply(stored: StoredModel, prediction: Prediction) -> dict[str, Any]:
    reply: dict[str, Any] = {"model": str(stored.version), "predictions": prediction.predictions}
    if prediction.scores is not None:
        reply["scores"] = prediction.scores
    if prediction.lower is not None:
        reply.update(lower=prediction.lower, upper=prediction.upper)
    if prediction.metrics is not None:
        reply.update(
            empirical_risk=prediction.empirical_risk, metrics=prediction.metrics.model_dump()
        )
    reply["warnings"] = prediction.warnings
    return reply
