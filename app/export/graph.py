"""Formulas on tensors, written as in NumPy, that add their nodes to an ONNX graph."""

from collections.abc import Callable, Collection, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import GraphProto, TensorProto, helper, numpy_helper

from app.errors import Invalid
from app.learning.arrays import Array

DOUBLE, INT64, BOOL = TensorProto.DOUBLE, TensorProto.INT64, TensorProto.BOOL
ML = "ai.onnx.ml"
OPSETS = {"": 20, ML: 4}  # the first that split strings and look up doubles
MAX_BYTES = 2**31 - 2**24  # Protocol Buffers end at 2 GiB, and the inputs' names need some room
BLOCK_VALUES = 2**17  # a few such tensors stay in the cache
END = np.iinfo(np.int64).max


class Graph:
    """Writes into `proto`. No name of its own is among those that are `taken`."""

    def __init__(self, proto: GraphProto, taken: Collection[str]) -> None:
        self._scopes = [proto]
        self._names = (name for number in count() if (name := f"t{number}") not in taken)
        self._n_bytes = 0

    def tensor(self, name: str | None = None) -> Tensor:
        return Tensor(self, name or next(self._names))

    def constant(self, value: Any) -> Tensor:
        """A Python float becomes a double, and an int an int64."""
        if isinstance(value, Tensor):
            return value
        array, tensor = np.asarray(value), self.tensor()
        self._count(array.nbytes)
        self._scopes[0].initializer.append(numpy_helper.from_array(array, tensor.name))
        return tensor

    def node(
        self, kind: str, inputs: Sequence[Any], outputs: Sequence[Tensor], **attributes: Any
    ) -> None:
        names = [self.constant(each).name for each in inputs]
        node = helper.make_node(kind, names, [each.name for each in outputs], **attributes)
        self._count(node.ByteSize())
        self._scopes[-1].node.append(node)

    def subgraph(self, inputs: list[Any], body: Callable[[], Sequence[Tensor]]) -> GraphProto:
        """The nodes that `body` adds, which may use any tensor from before."""
        self._scopes.append(helper.make_graph([], next(self._names), inputs, []))
        outputs = [op("Identity", each) for each in body()]
        self._scopes[-1].output.extend(map(_untyped, outputs))
        return self._scopes.pop()

    def _count(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes
        if self._n_bytes > MAX_BYTES:
            raise Invalid(
                "This model is larger than the 2 GiB that an ONNX file can hold. Fit it on fewer "
                "rows or columns, or with `solver` nystrom."
            )


def _binary(kind: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def apply(self: Tensor, other: Any) -> Tensor:
        if not isinstance(other, Tensor) and _passes_for_neutral(np.asarray(other)):
            other = op("Expand", other, op("Shape", self))
        return op(kind, other, self) if reflected else op(kind, self, other)

    return apply


def _passes_for_neutral(constant: Array) -> bool:
    """ONNX Runtime drops a term or factor that is one constant, and 0 or 1 as a float32."""
    return constant.size == 1 and (
        0 < abs(value := constant.item()) < 1e-37 or 0 < abs(value - 1) < 2e-7
    )


class Tensor:
    __array_ufunc__ = None  # so that `array * tensor` comes here

    def __init__(self, graph: Graph, name: str) -> None:
        self.graph, self.name = graph, name

    __add__ = __radd__ = _binary("Add")
    __mul__ = __rmul__ = _binary("Mul")
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", reflected=True)
    __lt__, __le__, __gt__ = _binary("Less"), _binary("LessOrEqual"), _binary("Greater")
    __or__ = _binary("Or")
    # Not MatMul: ONNX Runtime would fuse a neighbouring factor into that, as a float32.
    __matmul__ = _binary("Gemm")
    equals = _binary("Equal")

    def __neg__(self) -> Tensor:
        return op("Neg", self)

    @property
    def T(self) -> Tensor:
        return op("Transpose", self, perm=[1, 0])

    def size(self, axis: int = 0) -> Tensor:
        return op("Shape", self).take(axis)

    def take(self, indices: Any, axis: int = 0) -> Tensor:
        return op("Gather", self, indices, axis=axis)

    def between(self, start: Any, stop: Any = END, axis: int = 0) -> Tensor:
        ends = (end.unsqueeze(0) if isinstance(end, Tensor) else [end] for end in (start, stop))
        return op("Slice", self, *ends, [axis])

    def unsqueeze(self, axis: int) -> Tensor:
        return op("Unsqueeze", self, [axis])

    def ravel(self) -> Tensor:
        return op("Reshape", self, [-1])

    def shaped_as(self, other: Tensor) -> Tensor:
        return op("Reshape", self, op("Shape", other), allowzero=1)

    def cast(self, to: int = DOUBLE) -> Tensor:
        return op("Cast", self, to=to)

    def sum(self, axis: int, keepdims: bool = False) -> Tensor:
        return op("ReduceSum", self, [axis], keepdims=keepdims)

    def nonzero(self) -> Tensor:
        """The positions in the flattened tensor."""
        return op("NonZero", self.ravel()).take(0)


def op(kind: str, *inputs: Any, **attributes: Any) -> Tensor:
    return ops(kind, 1, *inputs, **attributes)[0]


def ops(kind: str, n_outputs: int, *inputs: Any, **attributes: Any) -> list[Tensor]:
    """The outputs of a new node. At least one input is a tensor; the others become constants."""
    graph = next(each.graph for each in inputs if isinstance(each, Tensor))
    outputs = [graph.tensor() for _ in range(n_outputs)]
    graph.node(kind, inputs, outputs, **attributes)
    return outputs


def where(condition: Tensor, chosen: Any, otherwise: Any) -> Tensor:
    return op("Where", condition, chosen, otherwise)


def side_by_side(*parts: Tensor) -> Tensor:
    return op("Concat", *parts, axis=1)


def cos(angles: Tensor) -> Tensor:
    """From the sine: older runtimes have no cosine of doubles."""
    half = op("Sin", angles * 0.5)
    return 1.0 - 2.0 * half * half


def waves(angles: Tensor) -> Tensor:
    """For each row, the sine and then the cosine of each of its angles in turn."""
    pairs = op("Concat", op("Sin", angles).unsqueeze(-1), cos(angles).unsqueeze(-1), axis=-1)
    return op("Flatten", pairs, axis=1)


def look_up(keys: Tensor, table: dict[Any, int], default: int) -> Tensor:
    """Strings are looked up by a list, which takes less room than an array of them."""
    known = list(table)
    by = (
        {"keys_strings": known}
        if isinstance(known[0], str)
        else {"keys_tensor": numpy_helper.from_array(np.array(known))}
    )
    found = {"values_int64s": list(table.values()), "default_int64": default}
    return op("LabelEncoder", keys, domain=ML, **by, **found)


def branch(condition: Tensor, then: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
    """Only computes `then` where it is needed."""
    graph = condition.graph
    first, second = graph.subgraph([], lambda: [then()]), graph.subgraph([], lambda: [otherwise])
    return op("If", condition, then_branch=first, else_branch=second)


def loop(
    n_steps: Tensor, start: Sequence[Tensor], step: Callable[..., Sequence[Tensor]]
) -> list[Tensor]:
    """The last state, from `step(number, *state)`, and then all its further results, stacked."""
    graph = n_steps.graph
    number, goes_on, *state = (graph.tensor() for _ in range(len(start) + 2))
    inputs = [
        helper.make_tensor_value_info(number.name, INT64, []),
        helper.make_tensor_value_info(goes_on.name, BOOL, []),
        *map(_untyped, state),
    ]
    body = graph.subgraph(inputs, lambda: [goes_on, *step(number, *state)])
    return ops("Loop", len(body.output) - 1, n_steps, True, *start, body=body)


def in_blocks(
    like: Tensor, width: int, compute: Callable[[Tensor], Tensor], at_least: int = 1
) -> Tensor:
    """A matrix with the rows of `like`, from `compute(row numbers)` of a few rows at a time.

    `width` is how many values a row takes meanwhile, so memory does not grow with the batch.
    """
    n_rows, most = like.size(), max(BLOCK_VALUES // max(width, 1), at_least)
    n_blocks = op("Max", (n_rows + (most - 1)) / most, 1)
    size = (n_rows + n_blocks - 1) / n_blocks
    first, last = op("Range", 0, size, 1), n_rows - 1
    # A loop's results must have one shape, so the last row fills up the last block.
    (blocks,) = loop(n_blocks, [], lambda i: [compute(op("Min", first + i * size, last))])
    return op("Flatten", blocks, axis=2).between(0, n_rows)


def _untyped(tensor: Tensor) -> Any:
    return helper.make_empty_tensor_value_info(tensor.name)
