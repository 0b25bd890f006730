"""Makes a graph round differently at each call, as any other right implementation might.

The spread of its results is the model's sensitivity to rounding. Noise on the inputs alone would
miss a model whose inputs are integers, and a sum that cancels further in. Three edits are made:

- Each rounded result moves by a few ULPs.
- So does each operand of a sum, whose error follows its terms and not its total.
- An op that TensorFlow computes coarsely runs in a wider type, so that its own error shows too.
"""

from __future__ import annotations

import itertools
import re
from functools import cache, partial
from typing import Any

import tensorflow as tf

from ...language import dtypes as dt
from ...ops import registry
from ...ops.definition import Op
from ..graph.graphs import attribute
from .factorisations import BY_ELIMINATION, BY_REFLECTIONS, is_open, turning
from .nodes import add_call, add_node, operands, traced_whole, type_attribute

# The epsilon of each type, and how many of them the noise reaches. The wide types must cover a sum
# of thousands of terms in another order. The halves are summed in float32.
_NOISE = {
    tf.float16: (2.0**-10, 1.5),
    tf.bfloat16: (2.0**-7, 1.5),
    tf.float32: (2.0**-23, 32),
    tf.complex64: (2.0**-23, 32),
    tf.float64: (2.0**-52, 32),
    tf.complex128: (2.0**-52, 32),
}
_WIDER_HALVES = {tf.float16: tf.float32, tf.bfloat16: tf.float32}
_WIDER = {**_WIDER_HALVES, tf.float32: tf.float64, tf.complex64: tf.complex128}

_SUMS = re.compile(
    "^(Add|AddV2|AddN|Sub|BiasAdd|SquaredDifference|L2Loss|Range|LinSpace|XlaCallModule)$|MatMul"
    "|Conv|Einsum|Sum|Mean|Prod|^Cum|Softmax|Norm$|BatchNorm|LRN|AvgPool|FFT|Resize(?!Nearest)"
    "|TensorScatter(Add|Sub)|^ScatterNd$|Bincount|HSV|^Adjust|LSTM|GRU"
    "|^Cross$|^CTC|^ScaleAndTranslate|^SparseSegment|^Isotonic"
    f"|{BY_REFLECTIONS.pattern}|{BY_ELIMINATION.pattern}"
)
_LONG_SUMS = ("Sum", "Mean", "Prod", "Cumsum", "Cumprod")
_ARITHMETIC = ("Mul", "MulNoNan", "Div", "RealDiv", "DivNoNan", "Square", "Cast")
# fmt: off
_EXACT = (
    "Abs", "Ceil", "Complex", "Conj", "Floor", "FloorDiv", "FloorMod", "Imag", "Maximum", "Minimum",
    "Mod", "Neg", "NextAfter", "Real", "Relu", "Relu6", "Rint", "Round", "SelectV2", "Sign",
    "TruncateDiv", "TruncateMod",
)
# fmt: on
# TensorFlow's kernels for these err by an epsilon of 1, however small the result.
_CANCELLING = (
    "Erfinv",
    "Lgamma",
    "Digamma",
    "Elu",
    "Selu",
    "AdjustHue",
    "AdjustSaturation",
    "HSVToRGB",
)
# Their weights add up to 1 only roughly, so a flat white need not stay a whole number.
_FILTERS = ("ResizeArea", "ResizeBicubic", "ResizeBilinear", "ScaleAndTranslate")
# TensorFlow's float64 kernel takes its logarithms in float32.
_AT_MOST_FLOAT32 = ("CTCBeamSearchDecoder",)
# These are never zero, but TensorFlow flushes a subnormal result, which a comparison then shows.
_POSITIVE = ("Exp", "Erfc", "Sigmoid", "Softmax", "Softplus")


def add_noise(graph: Any, *, turns_vectors: bool = False) -> dict[str, str]:
    """Returns what to fetch in the place of each value of the main graph that got noise.

    `turns_vectors` also chooses the signs and orders that an eigenproblem or an SVD leaves open.
    """
    functions: dict[str, Any] = {}
    editor = partial(_Editor, functions=functions, seeds=itertools.count(1), turns=turns_vectors)
    for function in graph.library.function:
        renamed = editor(function.node_def, is_function=True).edit()
        for name, reference in list(function.ret.items()):
            function.ret[name] = renamed.get(reference, reference)
    renamed = editor(graph.node, is_function=False).edit()
    graph.library.function.extend(functions.values())
    return renamed


class _Editor:
    def __init__(
        self, nodes: Any, functions: dict[str, Any], seeds: Any, *, is_function: bool, turns: bool
    ) -> None:
        self._nodes = nodes
        self._functions = functions
        self._seeds = seeds
        self._is_function = is_function
        self._turns = turns
        constants = (node for node in nodes if node.op == "Const")
        self._scalars = {
            node.name for node in constants if not attribute(node, "value").tensor.tensor_shape.dim
        }

    def edit(self) -> dict[str, str]:
        originals = list(self._nodes)
        renamed: dict[str, str] = {}
        for node in originals:
            renamed |= self._disturb_results(node)
        for node in originals:
            node.input[:] = [renamed.get(each, each) for each in node.input]
            self._disturb_inputs(node)
        return renamed

    def _disturb_results(self, node: Any) -> dict[str, str]:
        renamed: dict[str, str] = {}
        if not (_is_elementary(node.op) or node.op in _ARITHMETIC or _SUMS.search(node.op)):
            return renamed
        wider, choices = _wider_type(node), None
        for position, result in enumerate(operands(node)[1]):
            if result.dtype not in _NOISE or result.place.startswith("reserve_space"):
                continue
            value = f"{node.name}:{result.place if self._is_function else position}"
            names = [value] if self._is_function or position else [value, node.name]
            if wider and result.is_generic:
                value = self._cast(value, wider, result.dtype)
            if self._turns and is_open(node, position):
                matrix, values = operands(node)[0][0], operands(node)[1][0]
                first = f"{node.name}:{values.place if self._is_function else 0}"
                choices = choices or self._uniform(first, wider or values.dtype)
                function = turning(node.op, position, result.dtype, matrix.dtype)
                value = self._call(function, value, node.input[0], choices)
            if node.op in _POSITIVE and result.dtype in (tf.bfloat16, tf.float32, tf.float64):
                value = self._apply(_unflushed(result.dtype), value, result.dtype)
            kind = _kind_of_result(node.op)
            renamed |= dict.fromkeys(names, self._noisy(value, result.dtype, kind))
        return renamed

    def _disturb_inputs(self, node: Any) -> None:
        is_sum, wider = _SUMS.search(node.op), _wider_type(node)
        has_ties = node.op.startswith(("NonMaxSuppression", "CTCBeam"))  # Ties come in any order.
        if not (is_sum or has_ties or wider or node.op == "Cast"):
            return
        inputs, results = operands(node)
        for position, each in enumerate(inputs):
            value = node.input[position]
            if each.dtype not in _NOISE:
                continue
            if is_sum or has_ties:
                kind = "absolute" if has_ties else _kind_of_operand(node.op, each.is_generic)
                value = self._noisy(value, each.dtype, kind)
            if wider and each.is_generic:
                value = self._cast(value, each.dtype, wider)
            if node.op == "Cast" and self._widens_literal(value, each.dtype, results[0].dtype):
                value = self._noisy(value, each.dtype, "fractions")
            if node.op == "Cast" and results[0].dtype.is_integer:
                value = self._apply(_castable(each.dtype, results[0].dtype), value, each.dtype)
            node.input[position] = value
        if wider:
            node.attr["T"].type = wider.as_datatype_enum

    def _widens_literal(self, value: str, old: Any, new: Any) -> bool:
        """tf.cast rounds a Python number to float32 on its way, as in TensorFlow's float64 GELU."""
        return (old, new) == (tf.float32, tf.float64) and value.partition(":")[0] in self._scalars

    def _noisy(self, value: str, dtype: Any, kind: str) -> str:
        return self._apply(_moved(dtype, kind), value, dtype)

    def _apply(self, function: Any, value: str, dtype: Any) -> str:
        """The random numbers come from outside the function, so that each use has its own."""
        return self._call(function, value, self._uniform(value, dtype))

    def _call(self, function: Any, *inputs: str) -> str:
        return add_call(self._nodes, self._is_function, function, inputs, self._functions)

    def _uniform(self, like: str, dtype: Any) -> str:
        shape = self._add("Shape", [like], T=type_attribute(dtype))
        return self._add(
            "RandomUniform",
            [shape],
            T=type_attribute(tf.int32),
            dtype=type_attribute(tf.float32),
            seed={"i": next(self._seeds)},
        )

    def _cast(self, value: str, old: Any, new: Any) -> str:
        return self._add("Cast", [value], "y", SrcT=type_attribute(old), DstT=type_attribute(new))

    def _add(self, op: str, inputs: list[str], result: str = "output", **attributes: Any) -> str:
        return add_node(self._nodes, self._is_function, op, inputs, result, **attributes)


def _kind_of_result(op: str) -> str:
    if op in _CANCELLING:
        return "absolute"
    if op in _AT_MOST_FLOAT32:
        return "float32"
    return "all" if op in _FILTERS or _is_elementary(op) else "fractions"


def _kind_of_operand(op: str, is_data: bool) -> str:
    if is_data and BY_REFLECTIONS.search(op):
        return "matrix"
    return "all" if BY_ELIMINATION.search(op) else "fractions"


def _is_elementary(name: str) -> bool:
    """A function such as Tanh, whose result may be inexact even if it is a whole number."""
    op = registry.find(name)
    is_plain = name in _EXACT or name in _ARITHMETIC or _SUMS.search(name)
    return isinstance(op, Op) and op.group != "own" and not is_plain


def _wider_type(node: Any) -> Any:
    code = attribute(node, "T").type
    if not code or attribute(node, "Tout").type:
        return None
    if _is_elementary(node.op) or node.op in _LONG_SUMS:
        return _WIDER.get(tf.as_dtype(code))
    return _WIDER_HALVES.get(tf.as_dtype(code)) if _SUMS.search(node.op) else None


def _select(condition: Any, x: Any, y: Any) -> Any:
    """Of one shape. tf.where stops at rank 8, and the gradient of a tile has twice its rank."""
    return tf.raw_ops.Select(condition=condition, x=x, y=y)


@cache
def _moved(dtype: Any, kind: str) -> Any:
    epsilon, ulps = _NOISE[tf.float32 if kind == "float32" else dtype]
    wide = _WIDER_HALVES.get(dtype, dtype)

    def moved(x: Any, uniform: Any) -> Any:
        x = tf.cast(x, wide)
        step = tf.cast((2 * uniform - 1) * (epsilon * ulps), wide)
        step *= 1 + 1j if wide.is_complex else 1
        y = x * (1 + step) + step if kind == "absolute" else x * (1 + step)
        if kind == "matrix":
            largest = tf.maximum(tf.reduce_max(abs(x), [-2, -1], keepdims=True), 0)
            y = x + step * tf.cast(largest, wide)
        if kind == "fractions" and wide.is_floating:
            # Arithmetic on small whole numbers, such as sizes, is exact everywhere.
            y = _select((tf.floor(x) == x) & (abs(x) < 1 / (16 * epsilon)), x, y)
        return tf.cast(y, dtype)

    return traced_whole(moved, dtype, tf.float32)


@cache
def _unflushed(dtype: Any) -> Any:
    # Far enough from a subnormal that the noise which follows leaves it.
    tiny = 2 * dt.BY_NAME[dtype.name].smallest_normal

    def unflushed(x: Any, uniform: Any) -> Any:
        return _select(
            (x == 0) & (uniform < 0.5), tf.fill(tf.shape(x), tf.constant(tiny, dtype)), x
        )

    return traced_whole(unflushed, dtype, tf.float32)


@cache
def _castable(dtype: Any, integer: Any) -> Any:
    """TensorFlow leaves open what a cast gives for a value that the integer cannot hold."""

    def castable(x: Any, uniform: Any) -> Any:
        wide = tf.cast(tf.math.real(x), tf.float64)
        fits = (wide > float(integer.min - 1)) & (wide < float(integer.max + 1))
        return _select(fits, x, tf.cast(100 * uniform, dtype))

    return traced_whole(castable, dtype, tf.float32)
