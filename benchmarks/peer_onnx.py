"""A scikit-learn model of a table, converted for ONNX Runtime, the quickest way to serve it.

Features and ridge are in float32, as skl2onnx makes them. A sum of kernels cancels, so that is in
float64, like ridged's.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd
from onnx import TensorProto
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.algebra import onnx_ops as ops
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType, StringTensorType
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

OPSET = 21


class OnnxModel:
    """The numbers are one input, which is quicker than one for each column."""

    def __init__(self, table: pd.DataFrame, y: Any, estimator: Any) -> None:
        self.categories = list(table.select_dtypes("str"))
        self.numbers = [name for name in table if name not in self.categories]
        self.names = self.numbers + self.categories
        width = len(self.numbers)
        columns = make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), list(range(width))),
            *((OneHotEncoder(handle_unknown="ignore"), [i]) for i in range(width, table.shape[1])),
            sparse_threshold=0,
        )
        self.pipeline = make_pipeline(columns, estimator)
        self.pipeline.fit(table[self.names].to_numpy(object), y)
        inputs = [("numbers", FloatTensorType([None, width]))]
        inputs += [(name, StringTensorType([None, 1])) for name in self.categories]
        self._session = session_of(self.pipeline, inputs)

    def predict(self, columns: Mapping[str, Any]) -> Any:
        inputs = {name: np.asarray(columns[name], object)[:, None] for name in self.categories}
        inputs["numbers"] = np.array([columns[name] for name in self.numbers], np.float32).T
        return self._session.run(None, inputs)[0].ravel()


def session_of(model: Any, inputs: list[tuple[str, Any]]) -> Any:
    """A thread for each core, which sleeps between requests and so leaves the cores to others."""
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.force_spinning_stop", "1")
    graph = convert_sklearn(model, initial_types=inputs, target_opset=OPSET)
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def _rbf_shape(operator: Any) -> None:
    operator.outputs[0].type = DoubleTensorType([None, 1])


def _rbf_graph(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx has no `KernelRidge`. This is one product and one exponential for each centre."""
    model, at = operator.raw_operator, {"op_version": OPSET}
    centres, gamma = np.asarray(model.X_fit_, float), np.array([model.gamma], float)
    X = ops.OnnxCast(operator.inputs[0], to=TensorProto.DOUBLE, **at)
    exponents = ops.OnnxMatMul(X, np.ascontiguousarray(2 * gamma * centres.T), **at)
    weights = model.dual_coef_ * np.exp(-gamma * np.square(centres).sum(axis=1))
    sums = ops.OnnxMatMul(ops.OnnxExp(exponents, **at), weights[:, None], **at)
    squares = ops.OnnxReduceSumSquare(X, np.array([1]), **at)
    decay = ops.OnnxExp(ops.OnnxMul(squares, -gamma, **at), **at)
    ops.OnnxMul(sums, decay, output_names=operator.outputs[:1], **at).add_to(scope, container)


update_registered_converter(KernelRidge, "KernelRidge", _rbf_shape, _rbf_graph)
