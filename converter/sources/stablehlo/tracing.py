"""Runs a StableHLO program on the tensors of a TensorFlow function that is being traced."""

from __future__ import annotations

import math
import re
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from . import indexing, lapack, products, reductions
from .elementwise import function_of
from .program import Block, Op, Slot, UnsupportedOp
from .shapes import Sizes, along, is_same, padded, reshaped, sizes_of, transposed, unstacked

# A vector of integers no longer than this may be a shape, whose entries must stay known.
_MOST_SIZES = 8


class _Value(NamedTuple):
    """StableHLO broadcasts every operand, which would make a whole tensor of each bias."""

    compact: Any
    sizes: Sizes | None = None
    """What it has yet to be broadcast to."""

    def whole(self) -> Any:
        return self.compact if self.sizes is None else tf.broadcast_to(self.compact, self.sizes)


_Scope = MutableMapping[Slot, _Value]


def run(block: Block, arguments: Sequence[Any], outer: _Scope | None = None) -> list[Any]:
    values = [_Value(_typed(x, slot)) for x, slot in zip(arguments, block.arguments, strict=True)]
    results = zip(_run(block, values, outer or {}), block.results, strict=True)
    return [_typed(value.whole(), slot) for value, slot in results]


def _typed(x: Any, slot: Slot) -> Any:
    """A shape that is only set on a tensor would not reach the stock converter."""
    if x.shape.is_subtype_of(slot.spec.shape):
        return x
    known = enumerate(slot.spec.shape)
    return reshaped(x, [tf.shape(x)[axis] if size is None else size for axis, size in known])


def _run(block: Block, arguments: Sequence[_Value], outer: _Scope) -> list[_Value]:
    scope = ChainMap(dict(zip(block.arguments, arguments, strict=True)), outer)
    for op in block.ops:
        with _at_line(op.line):
            results = _results(op, [scope[each] for each in op.operands], scope)
        for slot, value in zip(op.results, results, strict=True):
            scope[slot] = _Value(_typed(value.compact, slot)) if value.sizes is None else value
    return [scope[each] for each in block.results]


@contextmanager
def _at_line(line: str | None) -> Iterator[None]:
    """Names the new nodes after it, since TensorFlow's stack traces would only lead here."""
    name = re.sub(r"[^\w.]", "_", PurePath(line or "").name, flags=re.ASCII)
    try:
        with tf.name_scope(f"at_{name}") if line else nullcontext():
            yield
    except UnsupportedOp as error:
        error.line = error.line or line
        raise


def _results(op: Op, operands: Sequence[_Value], scope: _Scope) -> Sequence[_Value]:
    if function := function_of(op):
        return [_elementwise(op, function, operands)]
    if op.name in _DEFERRED:
        return [_DEFERRED[op.name](op, *operands)]
    if op.name in _NO_WORK:
        return operands[: len(op.results)]
    name = op.attributes["name"] if op.name == "composite" else op.name
    if op.name in ("call", "composite") and name not in _RULES:
        return _run(op.regions[0], operands, {})
    tensors = [_typed(x.whole(), slot) for x, slot in zip(operands, op.operands, strict=True)]
    if name in _CONTROL_FLOW:
        results = _CONTROL_FLOW[name](op, scope, *tensors)
    elif name in _RULES:
        results = _RULES[name](op, *tensors)
    elif rule := lapack.rule_of(op):
        results = rule(op, lambda slot: _typed(scope[slot].whole(), slot), *tensors)
    else:
        raise UnsupportedOp(op)
    return list(map(_Value, tf.nest.flatten(results)))


def _elementwise(op: Op, function: Callable[..., Any], operands: Sequence[_Value]) -> _Value:
    if op.name == "atan2":  # The builtin does not broadcast.
        return _Value(function(*(each.whole() for each in operands)))
    # A condition or a bound may be a scalar, and then says nothing of the result's shape.
    rank = op.results[0].spec.shape.rank
    shaped = [
        x for x, slot in zip(operands, op.operands, strict=True) if slot.spec.shape.rank == rank
    ]
    is_whole = any(each.sizes is None for each in shaped)
    return _Value(function(*(x.compact for x in operands)), None if is_whole else shaped[0].sizes)


def _result_sizes(op: Op, given: _Value | None) -> Sizes:
    known = op.results[0].spec.shape.as_list()
    return known if given is None else unstacked(given.whole(), known)


def _constant(op: Op) -> _Value:
    value, sizes = op.attributes["value"], _result_sizes(op, None)
    if np.ndim(value) < len(sizes) and math.prod(sizes) <= _MOST_SIZES and value.dtype.kind == "i":
        value = np.broadcast_to(value, sizes)
    return _Value(tf.constant(value), sizes if np.ndim(value) < len(sizes) else None)


def _broadcast(op: Op, value: _Value, given: _Value | None = None) -> _Value:
    x, sizes = value.compact, _result_sizes(op, given)
    axes = op.attributes["broadcast_dimensions"]
    axes = axes[len(axes) - x.shape.rank :]
    own = dict(zip(axes, sizes_of(x), strict=True))
    x = transposed(x, np.argsort(axes).tolist())
    spread = [own.get(axis, 1) for axis in range(len(sizes))]
    # A size that is dynamic cannot be the 1 that broadcasts.
    if all(is_same(a, b) or tf.is_tensor(a) for a, b in zip(spread, sizes, strict=True)):
        return _Value(reshaped(x, spread))
    while spread and is_same(spread[0], 1):
        del spread[0]
    return _Value(reshaped(x, spread), sizes)


def _iota(op: Op, given: _Value | None = None) -> _Value:
    sizes, axis = _result_sizes(op, given), op.attributes["iota_dimension"]
    counts = tf.cast(tf.range(sizes[axis]), op.results[0].spec.dtype)
    return _Value(along(counts, axis, len(sizes)), sizes if len(sizes) > 1 else None)


def _size(op: Op, value: _Value) -> _Value:
    sizes = sizes_of(value.compact) if value.sizes is None else value.sizes
    return _Value(tf.convert_to_tensor(sizes[op.attributes["dimension"]], tf.int32))


def _slice(op: Op, x: Any, *given: Any) -> Any:
    names = ("start_indices", "limit_indices", "strides")
    bounds = map(unstacked, given) if given else (op.attributes[name] for name in names)
    return tf.strided_slice(x, *bounds) if x.shape.rank else x


def _pad(op: Op, x: Any, value: Any, *given: Any) -> Any:
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    return padded(x, value, *(map(unstacked, given) if given else map(op.attributes.get, names)))


def _fft(op: Op, x: Any) -> Any:
    kind, lengths = op.attributes["fft_type"].lower(), op.attributes["fft_length"]
    transform = getattr(tf.signal, kind + (f"{len(lengths)}d" if len(lengths) > 1 else ""))
    return transform(x, lengths) if "r" in kind else transform(x)


def _while(op: Op, scope: _Scope, *initial: Any) -> Any:
    condition, body = op.regions
    return tf.while_loop(
        lambda *state: run(condition, state, scope)[0],
        lambda *state: run(body, state, scope),
        list(initial),
        [each.spec.shape for each in op.results],
    )


def _case(op: Op, scope: _Scope, index: Any) -> Any:
    return tf.switch_case(index, [partial(run, each, [], scope) for each in op.regions])


def _if(op: Op, scope: _Scope, condition: Any) -> Any:
    return tf.cond(condition, *(partial(run, each, [], scope) for each in op.regions))


# Hints to the compiler, and assertions, which the stock converter strips from any graph.
_NO_WORK = ("optimization_barrier", "sharding_constraint", "Sharding", "shape_assertion")
_DEFERRED: dict[str, Callable[..., _Value]] = {
    "broadcast_in_dim": _broadcast,
    "constant": _constant,
    "dynamic_broadcast_in_dim": _broadcast,
    "dynamic_iota": _iota,
    "get_dimension_size": _size,
    "iota": _iota,
}
_CONTROL_FLOW: dict[str, Callable[..., Any]] = {"case": _case, "if": _if, "while": _while}
_RULES: dict[str, Any] = {
    "bitcast_convert": lambda op, x: tf.bitcast(x, op.results[0].spec.dtype),
    "chlo.top_k": reductions.top_k,
    "concatenate": lambda op, *parts: tf.concat(parts, op.attributes["dimension"]),
    "convolution": products.convolution,
    "dot_general": products.dot_general,
    "dynamic_conv": products.convolution,
    "dynamic_gather": indexing.gather,
    "dynamic_pad": _pad,
    "dynamic_reduce_window": reductions.reduce_window,
    "dynamic_reshape": lambda op, x, sizes: reshaped(x, _result_sizes(op, _Value(sizes))),
    "dynamic_slice": indexing.dynamic_slice,
    "dynamic_top_k": reductions.top_k,
    "dynamic_update_slice": indexing.dynamic_update_slice,
    "fft": _fft,
    "gather": indexing.gather,
    "pad": _pad,
    "real_dynamic_slice": _slice,
    "reduce": reductions.reduce,
    "reduce_window": reductions.reduce_window,
    "reshape": lambda op, x: reshaped(x, _result_sizes(op, None)),
    "reverse": lambda op, x: tf.reverse(x, op.attributes["dimensions"]),
    "scatter": indexing.scatter,
    "slice": _slice,
    "sort": reductions.sort,
    "topk": reductions.top_k,
    "transpose": lambda op, x: transposed(x, op.attributes["permutation"]),
}
