"""Our ops on TensorFlow and Keras tensors.

An op becomes ordinary TensorFlow ops, so a model trains, saves and loads with no kernel of ours.
Unless that is a single op with the same meaning, they sit in a function whose mark names the op,
which is how `convert` finds it again.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ..arrays.promotion import unsupported
from ..language import dtypes as dt
from ..language.backend import Backend
from ..language.expr import Expr
from ..language.trace import Call
from ..ops.definition import Op, Signature
from .internals import op_definition
from .uses import Use, mark

_PRIMITIVES: dict[str, Callable[..., Any]] = {
    "add": tf.add,
    "subtract": tf.subtract,
    "multiply": tf.multiply,
    "divide": tf.realdiv,
    "negate": tf.negative,
    "abs": tf.abs,
    "sqrt": tf.sqrt,
    "fma": lambda a, b, c: a * b + c,
    "less": tf.less,
    "less_equal": tf.less_equal,
    "equal": tf.equal,
    "not_equal": tf.not_equal,
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "xor": lambda a, b: a ^ b,
    "not": lambda a: ~a,
    "shift_left": tf.bitwise.left_shift,
    "shift_right": tf.bitwise.right_shift,
    "select": tf.where,
}


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def apply(op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Any:
    """`op` on inputs of which some are tensors. The others take their type."""
    if any(isinstance(each, keras.KerasTensor) for each in inputs):
        from .keras_layer import OpLayer

        return OpLayer.on(op, inputs, attributes)
    use = use_on(op, inputs, attributes)
    tensors = [
        tf.convert_to_tensor(each if _is_tensor(each) else np.asarray(each).tolist(), dtype.name)
        for each, dtype in zip(inputs, use.signature.inputs, strict=True)
    ]
    if tf.executing_eagerly() or _is_one_tensorflow_op(use):
        return _spell(use, tensors)
    return marked_function(use)(*tensors)


def use_on(op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any]) -> Use:
    """Picks the signature by the tensors among `inputs`."""
    attributes = dict(attributes)
    output = str(attributes.pop("dtype")) if op.takes_output_dtype else None
    given = {i: tf.as_dtype(x.dtype).base_dtype.name for i, x in enumerate(inputs) if _is_tensor(x)}
    fitting = [
        each
        for each in op.signatures
        if all(each.inputs[i].name == name for i, name in given.items())
        and output in (None, each.output.name)
    ]
    if not fitting:
        raise TypeError(unsupported(op, list(given.values())))
    return Use(op, min(fitting, key=lambda each: each.dtype is not dt.float32), attributes)


def marked_function(use: Use, *, for_any_shape: bool = False) -> Any:
    """A tf.function of the op's inputs.

    One that was traced for any shape would serve every later call too, and lose a model its shapes.
    """
    attributes = tuple(use.all_attributes.items())
    return _marked_function(use.op, use.signature, attributes, for_any_shape)


@lru_cache(maxsize=1024)
def _marked_function(
    op: Op,
    signature: Signature,
    attributes: tuple[tuple[str, float | bool], ...],
    for_any_shape: bool,
) -> Any:
    def spelled(*inputs: Any) -> Any:
        return _spell(Use(op, signature, dict(attributes)), inputs)

    spelled.__name__ = op.name
    implements = mark(op.custom_name, dict(attributes))
    specs = [tf.TensorSpec(None, each.name) for each in signature.inputs] if for_any_shape else None
    return tf.function(spelled, specs, autograph=False, experimental_implements=implements)


def _is_tensor(value: object) -> bool:
    return tf.is_tensor(value) or isinstance(value, keras.Variable | keras.KerasTensor)


def _is_one_tensorflow_op(use: Use) -> bool:
    return (
        use.op.tensorflow is None
        and use.has_default_attributes
        and use.op.kernel_signature(use.signature) == use.signature
        and _tensorflow_op(use.op, use.signature.dtype.name) is not None
    )


def _tensorflow_op(op: Op, dtype: str) -> Any:
    """The definition of a TensorFlow op with this meaning that takes the type, or None."""
    wanted = tf.as_dtype(dtype).as_datatype_enum
    for definition in filter(None, map(op_definition, (op.tf or "", *op.aliases))):
        allowed = [each.allowed_values.list.type for each in definition.attr if each.name == "T"]
        if all(not types or wanted in types for types in allowed):
            return definition
    return None


def _spell(use: Use, inputs: Sequence[Any]) -> Any:
    op, output = use.op, use.signature.output
    if op.takes_output_dtype:
        return tf.cast(inputs[0], output.name)
    types = op.kernel_signature(use.signature)
    if types.dtype.is_integer and types.output.is_float:
        types = Signature((types.output,) * len(inputs), types.output)
    widened = [tf.cast(x, dtype.name) for x, dtype in zip(inputs, types.inputs, strict=True)]
    result = _spell_directly(op, widened, use.all_attributes, types.output.name)
    if result is None:
        result = _spell_definition(Use(op, types, use.attributes), widened)
    return tf.cast(result, output.name)


def _spell_directly(
    op: Op, inputs: Sequence[Any], attributes: Mapping[str, Any], output: str
) -> Any:
    """By the op's `tensorflow` or `tf`; None if it has neither."""
    if op.tensorflow is not None:
        return op.tensorflow(tf, *inputs, **attributes)
    definition = _tensorflow_op(op, inputs[-1].dtype.name)
    if definition is None or any(map(_is_tensor, attributes.values())):
        return None
    if op.attributes | dict(attributes) != op.attributes:
        return None
    keywords = {each.name: x for each, x in zip(definition.input_arg, inputs, strict=True)}
    keywords |= {each.name: output for each in definition.attr if each.name in ("Tout", "DstT")}
    return getattr(tf.raw_ops, definition.name)(**keywords)


def _spell_definition(use: Use, inputs: Sequence[Any]) -> Any:
    kernel = use.op.kernel(use.signature, **use.all_attributes)
    graph = kernel.graph
    parts = [
        part
        for x in inputs
        for part in ((tf.math.real(x), tf.math.imag(x)) if x.dtype.is_complex else (x,))
    ]
    free = [
        tf.cast(np.float64(value), use.signature.dtype.part.name)
        for name, value in use.all_attributes.items()
        if name not in kernel.fixed
    ]
    outputs = _TensorFlow().run(graph, [*parts, *free])
    result = tf.complex(*outputs) if len(outputs) == 2 else outputs[0]
    read = {id(operand) for node in graph.nodes for operand in node.operands}
    for node, part in zip(graph.inputs, parts, strict=False):
        # An input that the definition ignores still takes part in the broadcast.
        if id(node) not in read:
            result = tf.where(tf.ones_like(part, tf.bool), result, result)
    return result


class _TensorFlow(Backend[Any]):
    def primitive(self, node: Expr, operands: Sequence[Any]) -> Any:
        dtype = node.dtype.name
        if node.kind == "constant":
            return tf.constant(node.data, dtype)
        if node.kind == "convert":
            return tf.cast(operands[0], dtype)
        if node.kind == "bitcast":
            return tf.bitcast(operands[0], dtype)
        if node.kind == "lookup":
            index = tf.bitwise.bitwise_and(operands[0], len(node.data) - 1)
            return tf.gather(tf.constant(node.data, dtype), index)
        return _PRIMITIVES[node.kind](*operands)

    def select(self, condition: Any, if_true: Any, if_false: Any) -> Any:
        return tf.where(condition, if_true, if_false)

    def call(self, call: Call, arguments: Sequence[Any]) -> list[Any]:
        """An op's own definition works on bits, which have no gradient."""
        if isinstance(call.function, Op):
            count = len(arguments) - len(call.traced_keywords)
            attributes = call.function.attributes | dict(call.fixed_keywords)
            attributes |= dict(zip(call.traced_keywords, arguments[count:], strict=True))
            attributes.pop("dtype", None)
            output = call.graph.outputs[0].dtype.name
            result = _spell_directly(call.function, arguments[:count], attributes, output)
            if result is not None:
                return [result]
        return super().call(call, arguments)
