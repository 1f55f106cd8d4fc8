"""A whole model as ONNX: its inputs, its four stages in turn, and its outputs."""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper

from app import __version__
from app.errors import Invalid
from app.export.columns import encode
from app.export.features import Features
from app.export.functions import FUNCTIONS
from app.export.graph import DOUBLE, OPSETS, Graph, Tensor, in_blocks, look_up, op, where
from app.export.input_maps import INPUT_MAPS
from app.export.links import LINKS
from app.learning.data import features
from app.learning.kernels.nonstationary import Precomputed
from app.model.model import Model
from app.tables.encoding.encoder import Encoder
from app.tables.parsing.cells import quote_list
from app.tables.table import positional_names

ROWS = "n"
MATRIX = "X"

Output = tuple[Tensor, int, list[int]]  # with its type, and its shape after the rows


def to_onnx(model: Model, ref: str) -> ModelProto:
    _refuse_unexportable(model)
    opsets = [helper.make_opsetid(*each) for each in OPSETS.items()]
    proto = ModelProto(
        ir_version=helper.find_min_ir_version_for(opsets),
        opset_import=opsets,
        producer_name="ridged",
        producer_version=__version__,
    )
    proto.graph.name = ref
    facts = {"model": ref, "targets": json.dumps(model.targets.names)}
    if model.targets.classes:
        facts["classes"] = json.dumps(model.targets.classes)
    helper.set_model_props(proto, facts)

    graph = Graph(proto.graph, taken=model.encoder.kinds)
    X = encode(model.encoder, _inputs(model.encoder, graph, proto.graph.input))
    for name, (tensor, kind, widths) in _outputs(model, X).items():
        output = graph.tensor(_free(name, model.encoder.kinds))
        graph.node("Identity", [tensor], [output])
        proto.graph.output.append(helper.make_tensor_value_info(output.name, kind, [ROWS, *widths]))
    return proto


def _refuse_unexportable(model: Model) -> None:
    if not model.encoder.kinds:
        raise Invalid(
            "This model uses no columns, so an ONNX file would have no input. It predicts the same "
            "for every row: take that from /predict."
        )
    if texts := [name for name, kind in model.encoder.kinds.items() if kind == "text"]:
        raise Invalid(
            f"ONNX cannot count the n-grams of free text, which this model reads in "
            f"{quote_list(texts)}. Fit it with those in `ignore`, or as categories in `types`."
        )
    if isinstance(getattr(model.function, "kernel", None), Precomputed):
        raise Invalid(
            "A precomputed kernel has no ONNX form, since the model does not hold its formula. "
            "Name a `kernel` in the fit, or multiply your kernel's values by /coefficients."
        )


def _inputs(encoder: Encoder, graph: Graph, declared: Any) -> dict[str, Tensor] | Tensor:
    if encoder.matrix_width is None or set(encoder.kinds.values()) != {"number"}:
        inputs = {name: graph.tensor(name or _free("_", encoder.kinds)) for name in encoder.kinds}
        for name, kind in encoder.kinds.items():
            element = TensorProto.STRING if kind == "category" else DOUBLE
            declared.append(
                helper.make_tensor_value_info(inputs[name].name, element, [ROWS, 1], kind)
            )
        return inputs
    X, n_used, n_sent = graph.tensor(MATRIX), len(encoder.kinds), encoder.matrix_width
    width = n_used if n_used == n_sent else "columns"
    declared.append(helper.make_tensor_value_info(MATRIX, DOUBLE, [ROWS, width]))
    if n_used == n_sent:
        return X
    # As at /predict: the columns that are used, or all that were sent. Any other width fails.
    used = np.flatnonzero(np.isin(positional_names("x", n_sent), list(encoder.kinds)))
    layout = look_up(X.size(1).unsqueeze(0), {n_used: 0, n_sent: 1}, default=2).take(0)
    return X.take(op("Gather", [np.arange(n_used), used], layout), axis=1)


def _outputs(model: Model, X: Features) -> dict[str, Output]:
    """They are named and shaped as at /v2."""
    # A graph cannot refuse a row, so one that the service would refuse gets NaN.
    is_refused = op("IsNaN", (X.dense * 0.0).sum(axis=1, keepdims=True))
    scores = _scores(model, Features(where(is_refused, 0.0, X.dense), X.n_dense, X.sparse))
    is_refused |= op("IsNaN", (scores * 0.0).sum(axis=1, keepdims=True))
    n_scores, classes = model.function.n_outputs, model.targets.classes
    values = LINKS[type(model.link)](model.link, scores, n_scores)

    def numbers(tensor: Tensor, width: int) -> Output:
        tensor = where(is_refused, np.nan, tensor)
        return (tensor, DOUBLE, [width]) if width > 1 else (tensor.ravel(), DOUBLE, [])

    if classes is None:
        return {"predictions": numbers(values, n_scores)}
    labels = np.array(classes)
    chosen = op("Gather", labels, op("ArgMax", values, axis=1, keepdims=0))
    kind = helper.np_dtype_to_tensor_dtype(labels.dtype)
    outputs: dict[str, Output] = {"predictions": (chosen, kind, [])}
    if model.has_probabilities:
        outputs["probabilities"] = numbers(values, len(classes))
    return outputs | {"scores": numbers(scores, n_scores)}


def _scores(model: Model, X: Features) -> Tensor:
    def of(block: Features) -> Tensor:
        Z = INPUT_MAPS[type(model.input_map)](model.input_map, block)
        return FUNCTIONS[type(model.function)](model.function, Z)

    if model.decision_function.is_a_sum:  # which takes no more memory than its inputs
        return of(X)
    width = model.input_map.dense_width(features.Features(np.empty((0, X.n_dense))))
    n_rows = model.function.block_rows(max(width, 1))
    return in_blocks(X.dense, width, lambda rows: of(X.take(rows)), at_least=n_rows)


def _free(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
