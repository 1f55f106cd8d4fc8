"""A request to `/predict`, and its answer as JSON or as a table."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import IO, Any

import orjson
from pydantic import ConfigDict, Field

from app.errors import Invalid
from app.model.evaluate import evaluate, labels_in
from app.model.model import Prediction
from app.model.outputs import OutputOptions
from app.registry.store import StoredModel
from app.requests.fields import Names
from app.requests.payload import Payload
from app.requests.validation import validated
from app.serving.request import JSON_HEADERS, Answer, ParsedRequest
from app.serving.table_reply import ARROW_STREAM, CSV, write_table
from app.tables.options import ReadOptions
from app.tables.table import Dataset
from app.workers.monitor import BudgetedMonitor

JSON = "application/json"
STREAMED = (CSV, ARROW_STREAM)
# Rows are predicted apart from each other, so a large file gains nothing by being read whole.
WHOLE_FILE_BYTES = 2**30
LONGEST_REF = 200  # of those whose options are remembered


class PredictOptions(OutputOptions, ReadOptions):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(description="A ref: `houses`, `houses:3` or `houses@prod`.")
    sample_weight: str | None = Field(None, description="The column that weights the risk.")
    keep: Names | None = Field(None, description="Input columns to copy into a CSV or Arrow reply.")


@dataclass(slots=True)
class TableRequest:
    payload: Payload
    media_type: str  # Of the reply.

    def read_plain(self) -> ParsedRequest[PredictOptions, Any] | None:
        data, fields = self.payload.open()
        options = _options(fields)
        if (data := data or self.payload.plain_rows(options)) is None:
            return None
        return ParsedRequest(options.model, data, options, options, self.media_type in STREAMED)

    def read(self, monitor: BudgetedMonitor | None) -> ParsedRequest[PredictOptions, Any]:
        data, fields = self.payload.open(monitor)
        options = _options(fields)
        streams = self.media_type in STREAMED
        if data is not None:
            return ParsedRequest(options.model, data, options, options, streams)
        parts = self.payload.parts(
            None, options, monitor, at_once=WHOLE_FILE_BYTES, whole=not streams
        )
        rows = parts[0].read() if len(parts) == 1 else parts
        return ParsedRequest(options.model, rows, options, options, streams)

    def answer(
        self,
        parsed: ParsedRequest[PredictOptions, Any],
        stored: StoredModel,
        rows: Dataset | Iterable[Dataset],
        body: IO[bytes],
    ) -> Answer:
        options, keep = parsed.options, parsed.options.keep or ()
        if self.media_type != JSON:
            blocks = [rows] if isinstance(rows, Dataset) else rows
            weighted = map(partial(_weighted, options=options), blocks)
            return write_table(
                body, self.media_type, stored, weighted, options, keep, blocks is not rows
            )
        if keep:
            raise Invalid("`keep` applies to table replies. Send `Accept: text/csv`, or drop it.")
        assert isinstance(rows, Dataset)
        prediction = stored.model.predict(rows.X, options)
        reply = _reply(stored, rows, options, prediction)
        body.write(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY))
        return Answer(JSON_HEADERS, stored.ref, len(rows.X.rows), prediction.n_unusual)


def _options(fields: dict[str, Any]) -> PredictOptions:
    ref = fields.get("model")
    is_usual = len(fields) == 1 and type(ref) is str and len(ref) <= LONGEST_REF
    return _plain_options(ref) if is_usual else validated(PredictOptions, fields)


@lru_cache(maxsize=256)
def _plain_options(ref: str) -> PredictOptions:
    return validated(PredictOptions, {"model": ref})


def _weighted(data: Dataset, options: PredictOptions) -> Dataset:
    column = options.sample_weight
    return replace(data, weights=data.weights_from(column)) if column else data


def _reply(
    stored: StoredModel, data: Dataset, options: PredictOptions, prediction: Prediction
) -> dict[str, Any]:
    model, data = stored.model, _weighted(data, options) if options.sample_weight else data
    reply: dict[str, Any] = {"model": stored.ref}
    for output, values in prediction.outputs:
        if output.labels_key:
            reply[output.labels_key] = output.axes(model, options)[-1]
        reply[output.name] = output.as_json(model, values)
    has_labels = labels_in(data, model) is not None  # Quicker to ask than `evaluate`.
    if has_labels and (evaluation := evaluate(model, data, prediction.scores, options.threshold)):
        prediction.warnings += evaluation.warnings
        if evaluation.metrics is not None:
            reply.update(empirical_risk=evaluation.risk, metrics=evaluation.metrics.model_dump())
    reply["warnings"] = prediction.warnings
    return reply
