"""Makes up inputs, and searches for sizes and values that the model takes."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays.promotion import numpy_dtype
from ...model_file import Tensor
from . import texts
from .interpreter import Arrays

_MOST_DRAWS = 160
_MOST_ELEMENTS = 2**21
_LARGE_INPUT = 2**13
_Shapes = tuple[tuple[int, ...], ...]


class _Sizes(NamedTuple):
    """For dynamic dimensions. An axis mostly has one size in all inputs, as a mask needs."""

    first: int
    others: int
    step: int = 0
    """From one axis to the next, so that a mix-up of two shows."""
    rank: int = 2
    """For an input that has none."""
    shift: int = 0
    """From one input to the next, in all but a batch."""

    def shapes(self, tensors: Iterable[Tensor]) -> _Shapes:
        return tuple(self._shape(each, self.shift * i) for i, each in enumerate(tensors))

    def _shape(self, tensor: Tensor, shift: int) -> tuple[int, ...]:
        declared = (-1,) * self.rank if tensor.shape is None else tensor.shape
        first = self.first + (shift if len(declared) == 1 else 0)
        return tuple(
            size if size >= 0 else self.others + self.step * (axis - 1) + shift if axis else first
            for axis, size in enumerate(declared)
        )


_VARIED = (_Sizes(5, 7, 2), _Sizes(2, 4, 1, rank=1), _Sizes(19, 10, 1, shift=1), _Sizes(19, 10, 1))
_VARIED_AND_SMALL = (_Sizes(2, 7, 2), _Sizes(1, 12, 1, rank=1))
_FALLBACKS = (
    *(_Sizes(size, size, rank=rank) for size, rank in ((8, 3), (3, 2), (2, 4), (4, 2), (6, 2))),
    *(_Sizes(1 + i % 2, size, rank=4) for i, size in enumerate((32, 64, 224, 256, 4096, 16000))),
    *(_Sizes(size, size, rank=1) for size in (60, 1024, 16000)),
    _Sizes(1, 1, rank=0),
)


class _Values(NamedTuple):
    floats: tuple[float, float] | None
    """None draws whole numbers, as for indices that come as floats."""
    integers: tuple[int, int]
    strings: texts.Kind = "digits"
    is_sorted: bool = False


# The first few differ on purpose: each is in the domain of functions that the others miss.
_VALUES = (
    _Values((-3, 3), (0, 9), "sentences"),
    _Values((0.05, 0.95), (0, 1), "words"),
    _Values((1.05, 4), (1, 4), "odd"),
    _Values(None, (0, 2)),
    _Values(None, (0, 1), is_sorted=True),
    _Values(None, (1, 1)),
    _Values(None, (0, 0)),
)


def search(
    inputs: Mapping[str, Tensor], words: Sequence[bytes] = (), *, is_large: bool
) -> Generator[Arrays, bool, None]:
    """Yields inputs, and is sent whether they were of use. A large model gets few, and small."""
    random = np.random.default_rng(0)
    is_large |= any(_static_size(each) > _LARGE_INPUT for each in inputs.values())
    wanted, size_count = (2, 2) if is_large else (4, 3)
    untried = _candidate_shapes(inputs, is_large)
    good_shapes: list[_Shapes] = []
    good_values: list[_Values] = []
    draws = 0
    while len(good_values) < wanted and draws < _MOST_DRAWS:
        is_new = bool(untried) and len(set(good_shapes)) < size_count
        if not (is_new or good_shapes):
            return
        shapes = untried.pop(0) if is_new else good_shapes[-min(2, len(good_shapes))]
        fresh = [each for each in _VALUES if each not in good_values]
        # Where values that were good elsewhere fail, the sizes are to blame.
        for values in [*fresh[: 1 if good_values else None], *good_values[-1:]]:
            draws += 1
            pairs = zip(inputs.items(), shapes, strict=True)
            if (yield {n: _draw(n, t, shape, values, words, random) for (n, t), shape in pairs}):
                good_shapes.append(shapes)
                good_values.append(values)
                break


def _static_size(tensor: Tensor) -> int:
    return abs(math.prod(tensor.shape or ()))


def _candidate_shapes(inputs: Mapping[str, Tensor], is_large: bool) -> list[_Shapes]:
    tensors = inputs.values()
    # A dynamic size may have to equal a static one.
    static = sorted({size for each in tensors for size in each.shape or () if size > 1})
    plans = [
        *(_VARIED_AND_SMALL if is_large else _VARIED),
        *(_Sizes(size, size) for size in static[-4:]),
        *(each for each in _FALLBACKS if not is_large or each.first <= 3 or each.rank == 1),
    ]
    most = max(_MOST_ELEMENTS, 2 * sum(map(_static_size, tensors)))
    found = dict.fromkeys(plan.shapes(tensors) for plan in plans)
    return [shapes for shapes in found if sum(map(math.prod, shapes)) <= most]


def _draw(
    name: str,
    tensor: Tensor,
    shape: tuple[int, ...],
    values: _Values,
    words: Sequence[bytes],
    random: np.random.Generator,
) -> NDArray[Any]:
    low, high = values.integers
    if tensor.dtype == "bool" or ("mask" in name.lower() and "int" in tensor.dtype):
        low, high = min(low, 1) if high == low else 0, min(high, 1)
    elif not shape and high > 3:
        low = 3  # A lone integer is often a count, and a loop's faults need a few turns to show.
    drawn: Any = random.integers(low, high, shape, endpoint=True)
    if tensor.dtype == "string":
        return texts.draw(values.strings, np.asarray(drawn), words, random)
    dtype = numpy_dtype(tensor.dtype)
    if values.floats and (tensor.quantization or dtype.kind not in "iub"):
        real, imaginary = random.uniform(*values.floats, (2, *shape))
        drawn = real + 1j * imaginary if dtype.kind == "c" else real
    if values.is_sorted:
        drawn = np.sort(drawn, axis=None).reshape(shape)
    if tensor.quantization:
        return tensor.quantization.stored(np.asarray(drawn), tensor.dtype)
    return np.asarray(drawn).astype(dtype)
