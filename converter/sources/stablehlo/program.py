"""A StableHLO program as plain data. Only reading it needs JAX."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from ...errors import ConversionError
from ..origins import users_line

_DTYPES = {
    "i1": "bool",
    "index": "int32",
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
_PRINTED = (tf.bool, tf.bfloat16, tf.complex64, tf.complex128)
_KINDS = {"f": "float", "i": "int", "ui": "uint"}


@dataclass(eq=False)
class Slot:
    """An argument of a block, or a result of an op."""

    spec: Any
    source: Op | None = None
    readers: list[str] = field(default_factory=list)
    """The names of the ops that take it."""


@dataclass(eq=False)
class Op:
    name: str
    """Without its dialect, as in "add"."""
    operands: Sequence[Slot]
    results: Sequence[Slot]
    attributes: Mapping[str, Any]
    regions: Sequence[Block]
    function: str
    line: str | None
    """In the user's code. Inside a function of JAX's own, only the call has one."""


class UnsupportedOp(Exception):
    def __init__(self, op: Op, circumstance: str = "") -> None:
        self.name, self.line, self.circumstance = op.name, op.line, circumstance

    def __str__(self) -> str:
        place = f" at {self.line}" if self.line else ""
        verdict = f"JAX's op {self.name}{place} is not supported {self.circumstance}".rstrip()
        return f"{verdict}. Write that step with other ops, or move it out of the model"


@dataclass(eq=False)
class Block:
    arguments: Sequence[Slot]
    ops: Sequence[Op]
    results: Sequence[Slot]


def read(artifact: bytes) -> Block:
    """The main function. The functions that an op calls are among its regions."""
    if importlib.util.find_spec("jax") is None:
        raise ConversionError("the model was made with JAX; to convert it, pip install jax")
    from jax.extend.mlir import deserialize_portable_artifact
    from jax.interpreters.mlir import make_ir_context

    with make_ir_context():
        try:
            module = deserialize_portable_artifact(artifact)
        except (RuntimeError, ValueError) as error:
            raise ConversionError(
                "the installed JAX cannot read the model's StableHLO; upgrade jax"
            ) from error
        return _Reader(module).function("main")


class _Reader:
    def __init__(self, module: Any) -> None:
        self._stored = {each.attributes["sym_name"].value: each for each in module.body.operations}
        self._functions: dict[str, Block] = {}
        self._slots: dict[Any, Slot] = {}

    def function(self, name: str) -> Block:
        if name not in self._functions:
            self._functions[name] = self._block(self._stored[name].regions[0], name)
        return self._functions[name]

    def _block(self, region: Any, function: str) -> Block:
        (block,) = region.blocks
        arguments = list(map(self._slot, block.arguments))
        *ops, last = (self._op(each.operation, function) for each in block.operations)
        return Block(arguments, ops, last.operands)

    def _slot(self, value: Any) -> Slot:
        self._slots[value] = Slot(_spec(value.type))
        return self._slots[value]

    def _op(self, stored: Any, function: str) -> Op:
        results = list(map(self._slot, stored.results))
        if stored.name.endswith(".constant") and results[0].spec.dtype in _PRINTED:
            attributes = {"value": _printed_constant(stored, results[0].spec)}
        else:
            attributes = {name: _plain(stored.attributes[name]) for name in stored.attributes}
        called = [attributes[key] for key in ("callee", "decomposition") if key in attributes]
        called += attributes.get("called_computations", ())
        name = stored.name.rpartition(".")[2]
        if name == "custom_call":
            name = attributes["call_target_name"].rpartition(".")[2]
        frames = re.findall(r'"([^"]+)":(\d+)', str(stored.location))
        op = Op(
            name,
            [self._slots[each] for each in stored.operands],
            results,
            attributes,
            [*(self._block(x, function) for x in stored.regions), *map(self.function, called)],
            function,
            users_line((file, int(line)) for file, line in reversed(frames)),
        )
        for slot in op.results:
            slot.source = op
        for slot in op.operands:
            slot.readers.append(name)
        return op


def _spec(kind: Any) -> Any:
    if not hasattr(kind, "element_type"):
        raise ConversionError(
            "the JAX function has an effect, such as a callback or a print; take that out"
        )
    element = str(kind.element_type)
    number = re.fullmatch(r"(f|i|ui)(8|16|32|64)", element)
    dtype = _KINDS[number[1]] + number[2] if number else _DTYPES.get(element)
    if dtype is None:
        raise ConversionError(f"JAX's type {element} is not supported; use float32 or int32")
    return tf.TensorSpec([size if size >= 0 else None for size in kind.shape], dtype)


def _plain(attribute: Any) -> Any:
    """An array, a list, a dict or a number; or the text of a name or of an enumeration."""
    from jax.extend.mlir import ir
    from jax.extend.mlir.dialects import stablehlo

    if isinstance(attribute, ir.DenseElementsAttr):
        return _array(attribute)
    if isinstance(attribute, ir.DictAttr):
        return {each.name: _plain(each.attr) for each in attribute}
    if isinstance(attribute, ir.ArrayAttr):
        return list(map(_plain, attribute))
    if isinstance(attribute, ir.DenseI64ArrayAttr | ir.DenseBoolArrayAttr):
        return list(attribute)
    for name in ("Gather", "Scatter", "Dot", "Conv"):
        kind = getattr(stablehlo, f"{name}DimensionNumbers")
        if kind.isinstance(attribute):
            fields = (key for key, value in vars(kind).items() if isinstance(value, property))
            return {key: getattr(kind(attribute), key) for key in fields}
    if hasattr(attribute, "value"):
        return attribute.value
    return str(attribute).rpartition(" ")[2].removesuffix(">")


def _array(attribute: Any) -> Any:
    """One that repeats a single value is a scalar."""
    values = np.array(attribute, _spec(attribute.type).dtype.as_numpy_dtype)
    return values.flat[0] if attribute.is_splat and values.size else values


def _printed_constant(op: Any, spec: Any) -> Any:
    """For the types of which the bindings give no array."""
    text = str(op).partition("dense<")[2].partition("> :")[0]
    values = np.asarray(_parsed(text, spec.dtype), spec.dtype.as_numpy_dtype)
    return values.reshape(spec.shape) if values.size == spec.shape.num_elements() else values[0]


def _parsed(text: str, dtype: Any) -> Any:
    if text.startswith('"0x'):  # A long array prints as its bytes.
        return np.frombuffer(bytes.fromhex(text[3:-1]), dtype.as_numpy_dtype)
    words = re.findall(r"[^][(), ]+", text)
    if dtype == tf.bool:
        return [word == "true" for word in words]
    part = np.dtype(dtype.real_dtype.as_numpy_dtype)
    numbers = [
        np.array(int(word, 16), f"u{part.itemsize}").view(part) if "x" in word else float(word)
        for word in words
    ]
    return np.array(numbers, part).view(dtype.as_numpy_dtype)
