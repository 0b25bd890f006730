"""The sizes of a subgraph's tensors as formulas, found by following its arithmetic on shapes."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....inspection import use_of
from ....model_file import ModelError, Operator, Subgraph, Tensor
from ....ops.definition import Op
from . import formulas
from .formulas import Size, unknown

WHOLE = slice(None, None, 1)
_MOST_SIZES = 64
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "ADD": np.add,
    "SUB": np.subtract,
    "MUL": np.multiply,
    "NEG": np.negative,
    "FLOOR_DIV": np.frompyfunc(formulas.quotient, 2, 1),
    "MAXIMUM": np.frompyfunc(formulas.maximum, 2, 1),
}


class Mismatch(Exception):
    """The graph is not what was looked for, or cannot be shown to be."""


# A file may have operands that do not fit their op, which the final check reports.
MISMATCHES = (Mismatch, ModelError, ValueError, IndexError)


def require(condition: object) -> None:
    if not condition:
        raise Mismatch


def kind(op: Operator) -> str:
    """Its name, or its builtin's if it is elementwise. "" if the op does more than that."""
    if getattr(op.options, "fusedActivationFunction", 0) or any(x.quantization for x in op.tensors):
        return ""
    return name_of(op)


def name_of(op: Operator) -> str:
    if not op.is_custom:
        return op.name
    use = use_of(op)
    if use is None or not use.has_kernel:
        return ""
    return (isinstance(use.op, Op) and use.op.builtin) or use.op.custom_name


class Sizes:
    """No two of these share an unknown, so each may stand for one step of a loop."""

    def __init__(self, subgraph: Subgraph) -> None:
        self._producers = subgraph.producers()
        self._sizes: dict[Tensor, tuple[Size, ...]] = {}
        self._values: dict[Tensor, NDArray[Any]] = {}
        self._start(subgraph)
        for op in subgraph.operators:
            self._follow(op)

    def _start(self, subgraph: Subgraph) -> None:
        """For a subclass that knows something of the inputs."""

    def _follow(self, op: Operator) -> None:
        with contextlib.suppress(*MISMATCHES):
            self._learn_sizes(op.outputs[0], self._result_sizes(op))
        with contextlib.suppress(*MISMATCHES):
            require(op.outputs[0].dtype in ("int32", "int64"))
            results = (np.asarray(each, object) for each in self._result_values(op))
            self._values.update(zip(op.outputs, results, strict=True))

    def of(self, tensor: Tensor) -> tuple[Size, ...]:
        if tensor in self._sizes:
            return self._sizes[tensor]
        if tensor.shape is None:
            raise Mismatch
        sizes = enumerate(tensor.shape)
        return tuple(unknown(self, tensor, axis) if n < 0 else n for axis, n in sizes)

    def value(self, tensor: Tensor) -> NDArray[Any]:
        """Of a few integers, as an array of sizes."""
        if tensor in self._values:
            return self._values[tensor]
        shape = () if tensor.is_constant and not tensor.shape else tensor.shape
        if shape is None or -1 in shape or math.prod(shape) > _MOST_SIZES:
            raise Mismatch
        require(tensor.dtype in ("int32", "int64"))
        if tensor.is_constant:
            return tensor.array().astype(object)
        each = [unknown(self, tensor, "element", i) for i in range(math.prod(shape))]
        return np.array(each, object).reshape(shape)

    def integers(self, tensor: Tensor) -> list[int]:
        """Flat. They must not depend on the model's inputs."""
        return fixed(self.value(tensor).flat)

    def maker(self, tensor: Tensor, *kinds: str) -> Operator:
        op = self._producers.get(tensor)
        if op is None or (kinds and kind(op) not in kinds):
            raise Mismatch
        return op

    def is_reshape(self, op: Operator) -> bool:
        if kind(op) == "STRIDED_SLICE":
            return all(each in (None, WHOLE) for each in self.subscript(op))
        return kind(op) in ("RESHAPE", "EXPAND_DIMS", "SQUEEZE")

    def before_reshapes(self, tensor: Tensor) -> Tensor:
        with contextlib.suppress(*MISMATCHES):
            while self.is_reshape(op := self.maker(tensor)):
                tensor = op.inputs[0]
        return tensor

    def subscript(self, op: Operator) -> tuple[Any, ...]:
        """A STRIDED_SLICE's, as NumPy takes it, with a part for each axis."""
        require(kind(op) == "STRIDED_SLICE" and op.options and not op.options.offset)
        options, sizes = op.options, list(self.of(op.inputs[0]))
        parts: list[Any] = []
        bounds = zip(*(self.value(each).flat for each in op.inputs[1:]), strict=True)
        for position, (start, stop, step) in enumerate(bounds):
            bit = 1 << position
            if options.ellipsisMask & bit:
                parts.append(...)
            elif options.newAxisMask & bit:
                parts.append(None)
            elif options.shrinkAxisMask & bit:
                parts.append(start)
            else:
                start = None if options.beginMask & bit or (start, step) == (0, 1) else start
                parts.append(slice(start, None if options.endMask & bit else stop, step))
        at = parts.index(...) if ... in parts else len(parts)
        named = sum(each is not None and each is not ... for each in parts)
        parts[at : at + 1] = [WHOLE] * (len(sizes) - named)
        require(... not in parts)
        for position, each in enumerate(parts):
            if each is not None and each == slice(None, sizes.pop(0), 1):
                parts[position] = WHOLE
        return tuple(parts)

    def zero_padding(self, op: Operator) -> list[Size]:
        """How many zeros the op puts at the end of each axis. It must put none at the start."""
        require(kind(op) in ("PAD", "PADV2"))
        require(all(each.is_constant and not each.array().any() for each in op.inputs[2:]))
        before, after = self.value(op.inputs[1]).T.tolist()
        require(all(each == 0 for each in before))
        return list(after)

    def _learn_sizes(self, tensor: Tensor, found: Sequence[Size]) -> None:
        stored = [-1] * len(found) if tensor.shape is None else tensor.shape
        self._sizes[tensor] = tuple(x if n < 0 else n for n, x in zip(stored, found, strict=True))

    def _result_sizes(self, op: Operator) -> Sequence[Size]:
        name, use = kind(op), use_of(op)
        if name == "RESHAPE":
            return self._reshaped(*op.inputs)
        if name == "COMPLEX_ABS" or (use and isinstance(use.op, Op)):
            return broadcast([self.of(each) for each in op.inputs])
        x = list(self.of(op.inputs[0]))
        match name:
            case "EXPAND_DIMS":
                x.insert(self.integers(op.inputs[1])[0] % (len(x) + 1), 1)
                return x
            case "SQUEEZE" if op.options and op.options.squeezeDims is not None:
                dropped = [range(len(x))[axis] for axis in op.options.squeezeDims]
                require(dropped)
                return [size for axis, size in enumerate(x) if axis not in dropped]
            case "PAD" | "PADV2" | "MIRROR_PAD":
                return [n + sum(ends) for n, ends in zip(x, self.value(op.inputs[1]), strict=True)]
            case "STRIDED_SLICE":
                parts = ((each, 1 if each is None else x.pop(0)) for each in self.subscript(op))
                return [_sliced(n, p or WHOLE) for p, n in parts if isinstance(p, slice | None)]
            case "RFFT" | "RFFT2D" | "IRFFT":
                *lengths, last = self.integers(op.inputs[1])
                last = last if name == "IRFFT" else last // 2 + 1
                return [*x[: len(x) - len(lengths) - 1], *lengths, last]
            case "FULLY_CONNECTED" if op.options:
                rows, depth = self.of(op.inputs[1])
                require(x[-1] == depth)
                return [*x[:-1], rows] if op.options.keepNumDims else [math.prod(x[:-1]), rows]
            case "BATCH_MATMUL" if op.options and not op.options.adjX:
                rows, columns = self.of(op.inputs[1])
                return [*x[:-1], rows if op.options.adjY else columns]
            case "GATHER" if op.options and not op.options.batchDims:
                axis = range(len(x))[op.options.axis]
                return [*x[:axis], *self.of(op.inputs[1]), *x[axis + 1 :]]
            case "RANGE":
                start, stop, step = (self.value(each).item() for each in op.inputs)
                require(isinstance(step, int) and step > 0)
                return [formulas.quotient(stop - start + step - 1, step)]
        raise Mismatch

    def _reshaped(self, x: Tensor, *shape: Tensor) -> list[Size]:
        (given,) = shape
        sizes: list[Size] = list(self.value(given).flat)
        if -1 in sizes:
            rest, divisor = list(self.of(x)), 1
            for each in sizes:
                if isinstance(each, int):
                    divisor *= abs(each)
                else:
                    rest.remove(each)
            sizes[sizes.index(-1)] = formulas.quotient(math.prod(rest), divisor)
        return sizes

    def _result_values(self, op: Operator) -> Sequence[Any]:
        name = kind(op)
        if name == "SHAPE":
            return [self.of(op.inputs[0])]
        values = [self.value(each) for each in op.inputs]
        x = values[0]
        if name in _ARITHMETIC:
            return [_ARITHMETIC[name](*values)]
        if name in ("RESHAPE", "EXPAND_DIMS", "SQUEEZE"):
            return [x.reshape(fixed(self.of(op.outputs[0])))]
        axis = getattr(op.options, "axis", 0)
        match name:
            case "CAST":
                return [x]
            case "PACK":
                return [np.stack(values, axis)]
            case "UNPACK":
                return list(np.moveaxis(x, axis, 0))
            case "CONCATENATION":
                return [np.concatenate(values, axis)]
            case "SPLIT_V" if min(lengths := fixed(values[1].flat)) >= 0:
                return np.split(x, np.cumsum(lengths[:-1]), *fixed(values[2].flat))
            case "GATHER" if x.ndim == 1:
                return [x[np.array(fixed(values[1].flat), int).reshape(values[1].shape)]]
            case "REDUCE_PROD" if x.ndim == 1 and values[1].size == 1:
                return [np.prod(x, keepdims=bool(getattr(op.options, "keepDims", False)))]
            case "STRIDED_SLICE":
                fixed(size for each in values[1:] for size in each.flat)
                return [x[self.subscript(op)]]
        raise Mismatch


def fixed(sizes: Iterable[Any]) -> list[int]:
    """Sizes that must not depend on the model's inputs."""
    found = list(sizes)
    require(all(isinstance(each, int) for each in found))
    return found


def _sliced(size: Size, part: slice) -> Size:
    bounds = (part.start, part.stop, part.step)
    if isinstance(size, int) and all(isinstance(each, int | None) for each in bounds):
        return len(range(size)[part])
    return size if part == WHOLE else unknown("slice", size, *bounds)


def broadcast(shapes: Sequence[Sequence[Size]]) -> list[Size]:
    columns = itertools.zip_longest(*(each[::-1] for each in shapes), fillvalue=1)
    others = [frozenset(each) - {1} or frozenset({1}) for each in columns][::-1]
    return [unknown("broadcast", each) if len(each) > 1 else next(iter(each)) for each in others]
