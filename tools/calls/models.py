"""Calls as a `.tflite` model, and the judging of its results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from tflite_ops.model_file import Model, Subgraph, Tensor, constant, operator
from tflite_ops.model_file.schema import DTYPE_CODES

from .call import Call, ListOf, VariableOf, cast, type_name
from .tables import Result, TableCall

# Some runtime's Python can neither feed nor read these.
_AS_FLOAT32 = ("bfloat16", "uint16")

Case = tuple[Call, Sequence[Any]]
"""A call, and its results or arrays of their types and ranks."""


def _half_of_the_indices(number: int, array: Any) -> bool:
    return bool(number % 2 and array.dtype.kind == "i")


def options_of(call: Call) -> dict[str, Any]:
    types = {
        key: DTYPE_CODES[name] for key, name in call.types.items() if key in call.op.attributes
    }
    # Among several lists, only their attributes tell where each ends.
    lists = call.lists if len(call.op.counts) > 1 else {}
    options: dict[str, Any] = types | call.attributes | lists
    for name in options.keys() & call.op.type_lists:
        options[name] = [DTYPE_CODES[each] for each in options[name]]
    return options


def model_of(
    cases: Sequence[Case], is_constant: Callable[[int, Any], bool] = _half_of_the_indices
) -> tuple[Model, list[Any]]:
    """One model of them all, and its inputs. Lists and scalar strings cannot be fed."""
    graph = Subgraph()
    feeds: list[Any] = []

    def assigned(number: int, handle: Tensor, value: Any) -> Tensor:
        graph.operators.append(operator("AssignVariableOp", [handle, operand(number, value)], []))
        return handle

    def operand(number: int, value: Any) -> Tensor:
        if isinstance(value, VariableOf):
            handle = result(f"variable{number}", value)
            graph.operators.append(operator("VarHandleOp", [], [handle]))
            return assigned(number, handle, value.rows)
        if isinstance(value, ListOf):
            shape = operand(number, np.int32(value.rows.shape[1:]))
            rows = operand(number, value.rows)
            return graph.add("TensorListFromTensor", rows, shape, dtype="variant", shape=())
        if value.dtype == object and not value.ndim:
            return constant(value)
        if value.size and value.dtype != object and is_constant(number, value):
            return constant(value)
        if type_name(value) in _AS_FLOAT32:
            fed = operand(number, cast(value, "float32"))
            return graph.add("Cast", fed, dtype=type_name(value))
        graph.inputs.append(Tensor(f"x{len(feeds)}", type_name(value), value.shape))
        feeds.append(value)
        return graph.inputs[-1]

    def result(name: str, like: Any) -> Tensor:
        if isinstance(like, ListOf):
            return Tensor(name, "resource" if isinstance(like, VariableOf) else "variant", ())
        return Tensor(name, type_name(like), (-1,) * like.ndim)

    def readable(tensor: Tensor, like: Any) -> Tensor:
        if isinstance(like, ListOf):
            rows = result(f"{tensor.name}/rows", like.rows)
            if isinstance(like, VariableOf):
                reader = operator("ReadVariableOp", [tensor], [rows])
            else:
                reader = operator("TensorListStack", [tensor, constant(-1, "int32")], [rows])
            graph.operators.append(reader)
            return readable(rows, like.rows)
        return graph.add("Cast", tensor, dtype="float32") if tensor.dtype in _AS_FLOAT32 else tensor

    def step(
        number: int, name: str, inputs: Sequence[Any], attributes: Any, results: Sequence[Result]
    ) -> list[Tensor]:
        tensors = [x if isinstance(x, Tensor) else operand(number, x) for x in inputs]
        outputs = [Tensor(f"{name}{number}", dtype, (-1,) * rank) for dtype, rank in results]
        options = {k: DTYPE_CODES[x] if "dtype" in k else x for k, x in attributes.items()}
        graph.operators.append(operator(name, tensors, outputs, options))
        return outputs

    for number, (call, likes) in enumerate(cases):
        if isinstance(call, TableCall):
            graph.outputs += call.program(partial(step, number))
            continue
        inputs = [operand(number, value) for value in call.operands]
        outputs = [result(f"y{number}_{k}", like) for k, like in enumerate(likes)]
        written = outputs if call.op.definition.outputs else []
        graph.operators.append(operator(call.op.custom_name, inputs, written, options_of(call)))
        for handle, like in zip(written, likes, strict=False):
            if isinstance(like, VariableOf):
                assigned(number, handle, like.rows)
        graph.outputs += map(readable, written or inputs, likes)
    return Model([graph]), feeds


def composite_model_of(cases: Sequence[Case], dynamic_axes: int) -> tuple[Model, list[Any]]:
    """Only the data is fed, and the file leaves open the sizes of its first `dynamic_axes`."""
    data = {id(x) for call, _ in cases for x in call.data}
    model, feeds = model_of(cases, lambda _, x: id(x) not in data and x.dtype.kind == "i")
    for tensor in model.subgraphs[0].tensors:
        if tensor.shape and not tensor.is_constant:
            tensor.shape = tuple(-1 if k < dynamic_axes else n for k, n in enumerate(tensor.shape))
    return model, feeds


def _aligned(cases: Sequence[Case], results: Sequence[Any]) -> list[Any]:
    aligned, first = list(results), 0
    for call, expected in cases:
        own = slice(first, first := first + len(expected))
        if call.op.aligned and [x.shape for x in aligned[own]] == [x.shape for x in expected]:
            aligned[own] = call.op.aligned(aligned[own], list(expected))
    return aligned


def assert_results(cases: Sequence[Case], results: Sequence[Any], roundings: float = 0) -> None:
    """`roundings` is for a form of the op that rounds more than its record says."""
    expected = [(call, each) for call, results in cases for each in results]
    for (call, want), got in zip(expected, _aligned(cases, results), strict=True):
        want = want.rows if isinstance(want, ListOf) else want
        dtype = type_name(want)
        want = cast(want, "float32") if dtype in _AS_FLOAT32 else want
        assert (type_name(got), got.shape) == (type_name(want), want.shape), str(call)
        steps = 0 if "int" in dtype else max(call.op.roundings, roundings)
        if want.dtype.kind not in "fc" or not steps:
            if not np.array_equal(got, want):
                np.testing.assert_array_equal(got, want, str(call))
            continue
        # A half is rounded once, from float32.
        is_half = dtype in ("float16", "bfloat16")
        error = (1 if is_half else steps) * float(ml_dtypes.finfo(dtype).eps)
        largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
        rtol, atol = (error, roundings * 1e-7) if call.op.is_relative else (0, error * largest)
        if not np.allclose(got, want, rtol, atol, equal_nan=True):
            np.testing.assert_allclose(got, want, rtol, atol, err_msg=str(call))
