"""Whole tensors as symbols. Arithmetic on them builds the graph that `convert` writes into a file.

`builder` has the functions on them. An op is a builtin, named as in TFLite's schema, or one of ours
by its name in a file. Where a runtime lacks a builtin for a type, the converter finds a stand-in.

The stock kernels of SHAPE, GATHER, MUL, RANGE, RESHAPE, STRIDED_SLICE and CONCATENATION run in
Prepare when they can. Shapes made with those alone leave no tensor dynamic, which would turn
XNNPACK off on 2.14.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, TypeAlias

Shape: TypeAlias = tuple[int, ...] | None
"""-1 is a dynamic size, and None an unknown rank."""

# Past this rank, most kernels of 2.14 abort when they broadcast.
_MOST_BROADCAST_AXES = 4
_BROADCAST_FIVE_AXES = ("ADD", "SUB", "MUL", "DIV")
# Only our kernels compute in these, and they take any rank. A selection only moves their bits.
_NEVER_STOCK = ("float64", "complex128")
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")


class CannotLower(Exception):
    """These operands cannot be written out. The message says why, as in "its axis is not 0"."""


@dataclass(frozen=True, eq=False)
class Step:
    """One operator."""

    name: str
    operands: tuple[Term, ...]
    options: Mapping[str, Any]
    results: tuple[tuple[str, Shape], ...]
    """The type and shape of each."""


def _binary(name: str, *, is_reflected: bool = False) -> Callable[[Term, Operand], Term]:
    return lambda x, y: elementwise(name, y, x) if is_reflected else elementwise(name, x, y)


@dataclass(frozen=True, eq=False)
class Term:
    """A step's result, a constant, or a tensor that the file already has."""

    dtype: str
    known_shape: Shape
    step: Step | None = field(default=None, repr=False)
    position: int = 0
    """Among the step's results."""
    value: Any = field(default=None, repr=False)
    """A constant's: a number, nested lists or a NumPy array; or the bytes of one string."""
    tensor: Any = field(default=None, repr=False)
    quantization: Any = None
    is_resizable: bool = False
    """Callers may change even its fixed sizes, so `sizes` reads them all at run time."""

    @property
    def shape(self) -> tuple[int, ...]:
        """-1 is a dynamic size."""
        if self.known_shape is None:
            raise CannotLower("the rank of an input is unknown")
        return self.known_shape

    @property
    def operands(self) -> tuple[Term, ...]:
        return self.step.operands if self.step else ()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @functools.cached_property
    def sizes(self) -> tuple[Size, ...]:
        """Python numbers where they are fixed, and else int32 scalars."""
        return tuple(
            size if size >= 0 and not self.is_resizable else self.size_vector.take(axis)
            for axis, size in enumerate(self.shape)
        )

    @functools.cached_property
    def size_vector(self) -> Term:
        """The sizes as one int32 tensor, even if the rank is unknown."""
        shape = self.known_shape
        if shape == () or (shape and -1 not in shape and not self.is_resizable):
            return constant(shape, "int32")
        return self.read_sizes()

    def read_sizes(self) -> Term:
        """As `size_vector`, but always at run time."""
        rank = -1 if self.known_shape is None else self.rank
        return op("SHAPE", [self], [rank], "int32", outType="int32")

    def axis(self, given: int) -> int:
        """Counted from the front."""
        if not -self.rank <= given < self.rank:
            raise CannotLower(f"axis {given} is out of range for rank {self.rank}")
        return given % self.rank

    def integers(self, name: str) -> list[int]:
        """The values of a constant, flat. `name` is the operand's, for the refusal."""
        if self.value is None:
            raise CannotLower(f"its {name} is not a constant")
        return [int(each) for each in _flat(self.value)]

    def reshape(self, *sizes: Size) -> Term:
        return op("RESHAPE", [self, vector(sizes)], sizes)

    def reshape_like(self, other: Term) -> Term:
        return op("RESHAPE", [self, other.size_vector], other.known_shape)

    def take(self, indices: Size | Sequence[int], axis: int = 0) -> Term:
        """Gathers along an axis. An index out of range is an error at run time."""
        picks, axis = term(indices, "int32"), self.axis(axis)
        shape = None
        if picks.known_shape is not None:
            shape = (*self.shape[:axis], *picks.shape, *self.shape[axis + 1 :])
        return op("GATHER", [self, picks], shape, axis=axis)

    def to(self, dtype: str) -> Term:
        return self if self.dtype == dtype else op("CAST", [self], self.known_shape, dtype)

    def __getitem__(self, key: Any) -> Term:
        """Integers, slices and one ellipsis. A bound may be an int32 scalar."""
        parts = list(key) if isinstance(key, tuple) else [key]
        at = parts.index(...) if ... in parts else len(parts)
        parts[at : at + 1] = [slice(None)] * (self.rank - len(parts) + (... in parts))
        spans = [each if isinstance(each, slice) else slice(each, each + 1) for each in parts]

        def mask(flags: Iterable[bool]) -> int:
            return sum(flag << axis for axis, flag in enumerate(flags))

        return op(
            "STRIDED_SLICE",
            [
                self,
                vector([0 if each.start is None else each.start for each in spans]),
                vector([0 if each.stop is None else each.stop for each in spans]),
                vector([1 if each.step is None else each.step for each in spans]),
            ],
            [_length(n, p) for n, p in zip(self.shape, parts, strict=True) if isinstance(p, slice)],
            beginMask=mask(each.start is None for each in spans),
            endMask=mask(each.stop is None for each in spans),
            shrinkAxisMask=mask(not isinstance(each, slice) for each in parts),
        )

    def __bool__(self) -> NoReturn:
        raise TypeError("a term's value is not known yet; choose with `where`, not with `if`")

    def __iter__(self) -> NoReturn:
        raise TypeError("a term cannot be iterated; use `unstack`")

    def __neg__(self) -> Term:
        # XNNPACK's NEG gives +0 for +0.
        return self * -1 if "float" in self.dtype else 0 - self

    def __abs__(self) -> Term:
        return elementwise("ABS", self)

    def __invert__(self) -> Term:
        return elementwise("LOGICAL_NOT", self)

    __add__, __radd__ = _binary("ADD"), _binary("ADD", is_reflected=True)
    __sub__, __rsub__ = _binary("SUB"), _binary("SUB", is_reflected=True)
    __mul__, __rmul__ = _binary("MUL"), _binary("MUL", is_reflected=True)
    __truediv__, __rtruediv__ = _binary("DIV"), _binary("DIV", is_reflected=True)
    __floordiv__, __rfloordiv__ = _binary("FLOOR_DIV"), _binary("FLOOR_DIV", is_reflected=True)
    __mod__, __rmod__ = _binary("FLOOR_MOD"), _binary("FLOOR_MOD", is_reflected=True)
    __lt__, __le__ = _binary("LESS"), _binary("LESS_EQUAL")
    __gt__, __ge__ = _binary("GREATER"), _binary("GREATER_EQUAL")
    __and__, __rand__ = _binary("LOGICAL_AND"), _binary("LOGICAL_AND", is_reflected=True)
    __or__, __ror__ = _binary("LOGICAL_OR"), _binary("LOGICAL_OR", is_reflected=True)


Size: TypeAlias = int | Term
Operand: TypeAlias = float | Term


def ops(
    name: str,
    operands: Sequence[Term],
    results: Sequence[tuple[str, Sequence[Size] | None]],
    /,
    **options: Any,
) -> list[Term]:
    """Any op, with the type and sizes of each result.

    The options are a custom op's attributes, or the fields of a builtin's table in the schema.
    A type or a padding is given by name. `table` is a table to start from, and `version` the op's.
    A result of the first operand's type shares its scales.
    """
    kinds = tuple((dtype, _shape(sizes)) for dtype, sizes in results)
    step = Step(name, tuple(operands), options, kinds)
    scales = {each.dtype: each.quantization for each in operands[:1]}
    is_resizable = any(each.is_resizable for each in operands)
    return [
        Term(dtype, shape, step, i, quantization=scales.get(dtype), is_resizable=is_resizable)
        for i, (dtype, shape) in enumerate(kinds)
    ]


def op(
    name: str,
    operands: Sequence[Term],
    sizes: Sequence[Size] | None,
    dtype: str | None = None,
    /,
    **options: Any,
) -> Term:
    """As `ops`, for one result, which has the first operand's type unless told."""
    return ops(name, operands, [(dtype or operands[0].dtype, sizes)], **options)[0]


def constant(value: Any, dtype: str) -> Term:
    return Term(dtype, _shape_of_value(value), value=value)


def term(value: Any, dtype: str) -> Term:
    """A term as it is, and anything else as a constant of this type."""
    return value if isinstance(value, Term) else constant(value, dtype)


def vector(sizes: Sequence[Size]) -> Term:
    """An int32 tensor of these numbers and scalars."""
    if all(isinstance(each, int) for each in sizes):
        return constant(list(sizes), "int32")
    pieces = [
        constant([each], "int32") if isinstance(each, int) else each.reshape(1) for each in sizes
    ]
    return op("CONCATENATION", pieces, [len(pieces)], axis=0) if pieces[1:] else pieces[0]


def elementwise(name: str, *operands: Operand, dtype: str | None = None, **options: Any) -> Term:
    """An op whose operands broadcast. Numbers take the last term's type, and so does the result."""
    common = [each for each in operands if isinstance(each, Term)][-1].dtype
    terms = [term(each, common) for each in operands]
    dtype = dtype or ("bool" if name in _COMPARISONS else common)
    shape = broadcast_shape([each.known_shape for each in terms])
    most = _MOST_BROADCAST_AXES + (name in _BROADCAST_FIVE_AXES and common == "float32")
    is_stock = name.isupper() and (common not in _NEVER_STOCK or name == "SELECT_V2")
    if terms[1:] and is_stock and (shape is None or len(shape) > most):
        together = Broadcast(terms)
        return together.restore(op(name, [*map(together.flat, terms)], [-1], dtype, **options))
    return op(name, terms, shape, dtype, **options)


class Broadcast:
    """Some terms, and the shape that they broadcast to."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self.terms = [each for each in dict.fromkeys(terms) if each.known_shape != ()] or terms[:1]
        self.shape = broadcast_shape([each.known_shape for each in self.terms])
        self.needs_flattening = self.shape is None or len(self.shape) > _MOST_BROADCAST_AXES

    @functools.cached_property
    def size_vector(self) -> Term:
        vectors = [each.size_vector for each in self.terms]
        if all(each.value is not None for each in vectors):
            return constant(self.shape, "int32")
        return functools.reduce(lambda a, b: op("BROADCAST_ARGS", [a, b], [-1]), vectors)

    def full(self, x: Term) -> Term:
        return op("BROADCAST_TO", [x, self.size_vector], self.shape)

    def flat(self, x: Term) -> Term:
        """A scalar as it is, and any other in the full shape, on one axis."""
        if x not in self.terms:
            return x
        return (self.full(x) if self.terms[1:] else x).reshape(-1)

    def restore(self, flat: Term) -> Term:
        return op("RESHAPE", [flat, self.size_vector], self.shape)


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    if None in shapes:
        return None
    columns = list(itertools.zip_longest(*((each or ())[::-1] for each in shapes), fillvalue=1))
    if any(len({*sizes} - {1, -1}) > 1 for sizes in columns):
        raise CannotLower(f"the shapes {' and '.join(map(str, shapes))} do not broadcast")
    return tuple(max({*sizes} - {1}, default=1) for sizes in reversed(columns))


def _shape(sizes: Sequence[Size] | None) -> Shape:
    return None if sizes is None else tuple(n if isinstance(n, int) else -1 for n in sizes)


def _length(size: int, span: slice) -> int:
    is_fixed = not any(isinstance(each, Term) for each in (span.start, span.stop, span.step))
    return len(range(size)[span]) if is_fixed and size >= 0 else -1


def _shape_of_value(value: Any) -> tuple[int, ...]:
    if isinstance(value, Sequence):
        return (len(value), *(_shape_of_value(value[0]) if value else ()))
    return tuple(getattr(value, "shape", ()))


def _flat(value: Any) -> list[Any]:
    if isinstance(value, Sequence):
        return [number for each in value for number in _flat(each)]
    return list(getattr(value, "flat", [value]))
