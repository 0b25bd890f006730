"""One call of an op, and what TensorFlow makes of it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.ops import registry
from tflite_ops.ops.drawing import Arguments, Draw
from tflite_ops.ops.record import Record

_NO_KERNEL = (tf.errors.NotFoundError, tf.errors.UnimplementedError)
_REFUSALS = (tf.errors.OpError, ValueError)
_DOUBLE = dict.fromkeys(("float16", "bfloat16", "float32"), "float64") | {"complex64": "complex128"}


class Refused(Exception):
    """TensorFlow refuses the call."""


@dataclass(frozen=True)
class ListOf:
    """A TensorList, by its stacked elements."""

    rows: Any


class VariableOf(ListOf):
    """A variable, by its value. An op that has no outputs gives it as its result."""


def type_name(array: Any) -> str:
    return "string" if array.dtype == object else str(array.dtype.name)


def cast(values: Any, dtype: str) -> Any:
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.asarray(values, object if dtype == "string" else None)
        if dtype == "string":
            return array
        return (array if "complex" in dtype else array.real).astype(numpy_dtype(dtype))


@dataclass(frozen=True)
class Call:
    op: Record
    inputs: list[Any]
    """In the OpDef's order: an array, a list of arrays, or a `ListOf`."""
    attributes: dict[str, Any] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    """By attribute. Those that the inputs tell may be left out."""

    @classmethod
    def of(cls, name: str, inputs: list[Any], attributes: dict[str, Any] | None = None) -> Call:
        op = registry.find(name)
        assert isinstance(op, Record)
        arrays = [[*map(np.asarray, x)] if isinstance(x, list) else np.asarray(x) for x in inputs]
        return cls(op, arrays, attributes or {})

    @classmethod
    def drawn(cls, op: Record, draw: Draw, arguments: Arguments) -> Call:
        given = draw.attributes | arguments
        inputs: list[Any] = []
        for argument in op.definition.inputs:
            value, dtype = given.pop(argument.name), draw.types.get(argument.type, argument.type)
            if argument.type in op.type_lists:
                inputs.append(list(map(np.asarray, value)))
            elif dtype == "resource":
                held = "int64" if op.is_random else draw.types[op.data_variable or ""]
                inputs.append(VariableOf(cast(value, held)))
            elif dtype == "variant":
                held = draw.types.get("element_dtype", "float32")
                lists = [ListOf(cast(x, held)) for x in (value if argument.count else [value])]
                inputs.append(lists if argument.count else lists[0])
            else:
                inputs.append(
                    [cast(x, dtype) for x in value] if argument.count else cast(value, dtype)
                )
        return cls(op, inputs, given, dict(draw.types))

    def __str__(self) -> str:
        def shown(x: Any) -> str:
            if isinstance(x, ListOf):
                return f"{type(x).__name__}({shown(x.rows)})"
            return f"{type_name(x)}{list(x.shape)}" + (f"={x.tolist()}" if x.size < 9 else "")

        operands = ", ".join(map(shown, self.operands))
        return f"{self.op.custom_name}({operands}) {self.attributes} {self.types}"

    @property
    def operands(self) -> list[Any]:
        return [x for each in self.inputs for x in (each if isinstance(each, list) else [each])]

    @property
    def data(self) -> list[Any]:
        """The operands other than sizes, axes, patterns and the like."""
        pairs = zip(self.op.definition.inputs, self.inputs, strict=False)
        return [
            x
            for argument, each in pairs
            for x in (each if isinstance(each, list) else [each])
            if argument.type == self.op.data_variable or x.dtype.kind != "i"
            if x.ndim or x.dtype != object
        ]

    @property
    def arguments(self) -> Arguments:
        names = (each.name for each in self.op.definition.inputs)
        return dict(zip(names, self.inputs, strict=False)) | self.attributes

    @property
    def all_types(self) -> dict[str, str]:
        found = dict(self.types)
        for argument, value in zip(self.op.definition.inputs, self.inputs, strict=False):
            is_empty = isinstance(value, list) and not value
            if argument.type in self.op.variables.keys() - self.op.type_lists and not is_empty:
                found[argument.type] = type_name(value[0] if isinstance(value, list) else value)
        return found

    @property
    def lists(self) -> dict[str, Any]:
        """The attributes that describe its lists of operands: each a length, or the types."""
        found = {name: self.attributes[name] for name in self.op.counts if name in self.attributes}
        for argument, value in zip(self.op.definition.inputs, self.inputs, strict=False):
            if argument.count:
                is_typed = argument.count in self.op.type_lists
                found[argument.count] = [*map(type_name, value)] if is_typed else len(value)
        return found

    def with_types(self, changes: Mapping[str, str]) -> Call:
        def changed(variable: str, value: Any) -> Any:
            if isinstance(value, ListOf):
                return type(value)(changed(self._type_within(value), value.rows))
            if variable not in changes:
                return value
            to = partial(cast, dtype=changes[variable])
            return [*map(to, value)] if isinstance(value, list) else to(value)

        pairs = zip(self.op.definition.inputs, self.inputs, strict=False)
        inputs = [changed(argument.type, value) for argument, value in pairs]
        return replace(self, inputs=inputs, types={**self.types, **changes})

    def in_tensorflow(self) -> Callable[[], Any]:
        """The op on tensors that are made beforehand."""
        function = getattr(tf.raw_ops, self.op.custom_name, None)
        if self.op.reference:
            function = partial(self.op.reference, tf)
        assert function
        parameters = inspect.signature(function).parameters
        types = {key: tf.as_dtype(name) for key, name in self.types.items() if key in parameters}
        # Python renames some inputs.
        tensors = dict(zip(parameters, tf.nest.map_structure(_tensor, self.inputs), strict=False))
        attributes = dict(self.attributes)
        for name, attribute in self.op.attributes.items():
            if attribute.kind == "list(shape)" and name in attributes:
                attributes[name] = [[None if n < 0 else n for n in x] for x in attributes[name]]
        return partial(function, **tensors, **attributes, **types)

    def expected(self) -> list[Any]:
        """TensorFlow's results. Where it has no kernel for these types, it is asked in others."""
        for changes in self._stand_ins():
            call = self.with_types(changes)
            try:
                function = call.in_tensorflow()
                if self.op.is_random:
                    tf.random.set_seed(None)  # A seeded kernel starts again.
                results = function()
                if not self.op.definition.outputs:
                    return [self._in_own_type("", call._array(_first_argument(function)))]
                results = list(results) if isinstance(results, tuple) else [results]
                if len(results) != len(self.op.definition.outputs):
                    results = [results]
                return [
                    self._in_own_type(argument.type, call._array(tensor))
                    for argument, each in zip(self.op.definition.outputs, results, strict=True)
                    for tensor in tf.nest.flatten(each)
                ]
            except _NO_KERNEL as error:
                last: Exception = error
            except _REFUSALS as error:
                last = error
                if not any(words in str(error) for words in ("list of allowed values", "OpKernel")):
                    break
        raise Refused(str(last).strip()[:400]) from None

    def blank_results(self) -> list[Any]:
        """Of the right number and types, for a call that has no results."""
        lists, types = self.lists, {"element_dtype": "float32"} | self.all_types
        if not self.op.definition.outputs:
            return self.inputs[:1]
        names: list[str] = []
        for each in self.op.definition.outputs:
            given = lists[each.count] if each.count else 1
            names += given if isinstance(given, list) else [types.get(each.type, each.type)] * given
        return [
            ListOf(cast([], types["element_dtype"])) if name == "variant" else cast([], name)
            for name in names
        ]

    def is_refused_in_a_graph(self) -> bool:
        """A shape function may be stricter than the kernel, and then no model has the call."""
        try:
            with tf.Graph().as_default():
                self.in_tensorflow()()
        except ValueError:
            return True
        return False

    def _stand_ins(self) -> Iterator[dict[str, str]]:
        if self.op.is_random:
            yield {}
            return
        types, data = self.all_types, self.op.data_variable
        wider = {key: _usual_type(name, key == data) for key, name in types.items()}
        indices = {key: name for key, name in wider.items() if key != data}
        if self.op.roundings:
            doubles = {key: _DOUBLE[name] for key, name in types.items() if name in _DOUBLE}
            yield from (doubles, indices | doubles, wider)
        yield from ({}, indices, wider)
        if data in wider and wider[data] != "string":
            yield wider | {data: "int32" if "int" in wider[data] else "float32"}

    def _type_within(self, container: ListOf) -> str:
        is_variable = isinstance(container, VariableOf)
        return (self.op.data_variable or "dtype") if is_variable else "element_dtype"

    def _array(self, tensor: Any) -> Any:
        if tensor.dtype == tf.resource:
            dtype = self.all_types[self.op.data_variable or "dtype"]
            return VariableOf(self._array(tf.raw_ops.ReadVariableOp(resource=tensor, dtype=dtype)))
        if tensor.dtype != tf.variant:
            return np.asarray(tensor.numpy(), object if tensor.dtype == tf.string else None)
        kind = self.all_types.get("element_dtype", "float32")
        rows = tf.raw_ops.TensorListStack(input_handle=tensor, element_shape=-1, element_dtype=kind)
        return ListOf(self._array(rows))

    def _in_own_type(self, variable: str, result: Any) -> Any:
        if isinstance(result, ListOf):
            return type(result)(self._in_own_type(self._type_within(result), result.rows))
        return cast(result, self.all_types.get(variable, type_name(result)))


def _usual_type(name: str, is_data: bool) -> str:
    """One that TensorFlow is likelier to have a kernel for."""
    if "int" in name or name == "bool":
        return "int64" if is_data else "int32"
    return "float32" if name in ("float16", "bfloat16") else name


def _first_argument(function: Any) -> Any:
    return next(iter(function.keywords.values()))


def _tensor(value: Any) -> Any:
    if isinstance(value, VariableOf):
        return tf.Variable(_tensor(value.rows)).handle
    if isinstance(value, ListOf):
        shape = np.int32(value.rows.shape[1:])
        return tf.raw_ops.TensorListFromTensor(tensor=_tensor(value.rows), element_shape=shape)
    if tf.is_tensor(value):
        return value
    return tf.constant(value, tf.string if value.dtype == object else None, value.shape)
