"""The diagonals and bands of matrices, whose axes are the last two.

The ops that write whole matrices are native, since builtins move those one element at a time.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from ..language import builder as b
from ..language.builder import CannotLower, Size, Term
from .composite import builtin_form, composite
from .drawing import Arguments, Draw
from .native import at_least, native
from .nodes import Node

_MAIN = b.constant(0, "int32")
_INFERRED = b.constant(-1, "int32")
_UNALIGNED = "LEFT_LEFT"


@dataclass(frozen=True)
class _Band:
    """The diagonals from `low` to `high`. Packed, each is a row, and the highest comes first."""

    low: Size
    high: Size
    count: int
    align: str
    """Where a short diagonal lies in its row: first for those above the main one, then below."""

    @classmethod
    def of(cls, k: Term, align: str) -> _Band:
        if k.shape in ((), (1,)):
            return cls(only := b.size_in(k), only, 1, align)
        ends = k.integers("k")
        if len(ends) != 2 or ends[0] > ends[1]:
            raise CannotLower("its k is neither one number nor a rising pair")
        return cls(ends[0], ends[1], ends[1] - ends[0] + 1, align)

    def length(self, rows: Size, columns: Size) -> Size:
        """Of the longest diagonal."""
        return b.maximum(_longest(self.low, self.high, rows, columns), 0)

    def packed_sizes(self, rows: Size, columns: Size) -> list[Size]:
        return [*[self.count] * (self.count > 1), self.length(rows, columns)]

    def fits(self, rows: Size, columns: Size) -> Term | bool:
        return b.all_of(
            b.any_of([b.equal(end, 0), b.all_of([end + rows > 0, end < columns])])
            for end in (self.low, self.high)
        )

    def indent(self, diagonal: Term, rows: Size, columns: Size) -> Size:
        """The padding before a diagonal in its row."""
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        if self.count == 1 or not (above or below):
            return 0
        spare = self.length(rows, columns) - _longest(diagonal, diagonal, rows, columns)
        if above and below:
            return spare
        return b.size_where(diagonal > 0 if above else diagonal < 0, spare, 0)


def _longest(low: Size, high: Size, rows: Size, columns: Size) -> Size:
    return b.minimum(rows + b.minimum(high, 0), columns - b.maximum(low, 0))


def _flat(x: Term, batch: Sequence[Size]) -> Term:
    return x.reshape(b.product(batch), b.product(x.sizes[len(batch) :]))


def _unpacked(band: _Band, packed: Term, rest: Term, rows: Size, columns: Size) -> Term:
    """Flat matrices with that band. `rest` has their other elements, or else one for them all."""
    row, column = b.arange(rows).reshape(rows, 1), b.arange(columns)
    diagonal = column - row
    start = (band.high - diagonal) * band.length(rows, columns)
    inside = start + band.indent(diagonal, rows, columns) + b.minimum(row, column)
    outside = packed.sizes[1] + b.minimum(row * columns + column, rest.sizes[1] - 1)
    places = b.where((diagonal >= band.low) & (diagonal <= band.high), inside, outside)
    return b.concatenate([packed, rest], 1).take(places, 1)


def _band_call(d: Draw) -> tuple[list[int], list[int], object]:
    """The shape of some matrices, that of a band of them when packed, and its k."""
    shape = d.shape(2, 4)
    *batch, rows, columns = shape
    low, high = sorted(d.between(1 - rows, columns - 1, 2)) if rows * columns else (0, 0)
    low = d.one_of(low, low, high)
    k: object = [low, high] if low < high else d.one_of(low, [low], [low, low])
    length = min(rows + min(high, 0), columns - max(low, 0))
    return shape, [*batch, *[high - low + 1] * (low < high), length], k


def _timed_shapes(n: int) -> list[list[int]]:
    return [[n // 16, 4, 4], [math.isqrt(n)] * 2]


_native = functools.partial(native, source="array/diagonals.cc")


@_native(
    "MatrixDiag",
    "matrices with given main diagonals",
    ranks={"diagonal": at_least(1)},
    timed=lambda d, n: [{"diagonal": d.values(shape[:-1])} for shape in _timed_shapes(n)],
)
def _main_diagonals(d: Draw) -> Arguments:
    return {"diagonal": d.values(d.shape(1, 3))}


def _timed_diagonals(d: Draw, n: int) -> list[Arguments]:
    rest = {"k": 1, "num_rows": -1, "num_cols": -1, "padding_value": 0}
    return [{"diagonal": d.values([*s[:-2], s[-1] - 1]), **rest} for s in _timed_shapes(n)]


def _may_have_several(node: Node) -> bool:
    """Several diagonals crash the stock converter."""
    return node.inputs[1].shape not in ((), (1,))


_from_band = functools.partial(
    _native,
    timed=_timed_diagonals,
    whole=_may_have_several,
    ranks={"diagonal": at_least(1), "k": (0, 1), "num_rows": 0, "num_cols": 0, "padding_value": 0},
)


@_from_band("MatrixDiagV2", "matrices with given diagonals", name="matrix_diag_v2")
@_from_band("MatrixDiagV3", "matrices with given diagonals, aligned as asked")
def _diagonals(d: Draw) -> Arguments:
    (*_, rows, columns), packed, k = _band_call(d)
    rows, columns = d.one_of((rows, columns), (-1, -1), (-1, columns), (rows, -1))
    sizes = {"num_rows": rows, "num_cols": columns}
    return {"diagonal": d.values(packed), "k": k, **sizes, "padding_value": d.values([])}


@builtin_form("MatrixDiag")
@builtin_form("MatrixDiagV2")
@builtin_form("MatrixDiagV3")
def matrix_diag(
    packed: Term,
    k: Term = _MAIN,
    num_rows: Term = _INFERRED,
    num_cols: Term = _INFERRED,
    padding: b.Operand = 0,
    *,
    align: str = _UNALIGNED,
) -> Term:
    band = _Band.of(k, align)
    batch, length = packed.sizes[: -2 if band.count > 1 else -1], packed.sizes[-1]
    least = length - b.minimum(band.high, 0), length + b.maximum(band.low, 0)
    given = b.size_in(num_rows), b.size_in(num_cols)
    is_square = b.same_sizes(given, (-1, -1))
    rows, columns = (
        b.size_where(b.equal(size, -1), b.size_where(is_square, b.maximum(*least), smallest), size)
        for size, smallest in zip(given, least, strict=True)
    )
    holds = [
        b.same_sizes(packed.sizes[len(batch) : -1], [band.count] * (band.count > 1)),
        b.equal(b.minimum(rows - least[0], columns - least[1]), 0),
    ]
    packed = b.checked(packed, b.all_of(holds), "its diagonals do not fit its k and sizes")
    rest = b.full([b.product(batch), 1], padding, packed.dtype)
    return _unpacked(band, _flat(packed, batch), rest, rows, columns).reshape(*batch, rows, columns)


def _timed_new_diagonals(d: Draw, n: int, **more: int) -> list[Arguments]:
    return [{"input": d.values(s), "diagonal": d.values(s[:-1]), **more} for s in _timed_shapes(n)]


@_native(
    "MatrixSetDiag",
    "matrices with new main diagonals",
    ranks={"input": at_least(2), "diagonal": at_least(1)},
    timed=_timed_new_diagonals,
)
def _new_main_diagonals(d: Draw) -> Arguments:
    shape = d.shape(2, 4)
    return {"input": d.values(shape), "diagonal": d.values([*shape[:-2], min(shape[-2:])])}


_with_band = functools.partial(
    _native,
    timed=functools.partial(_timed_new_diagonals, k=0),
    ranks={"input": at_least(2), "diagonal": at_least(1), "k": (0, 1)},
)


@_with_band("MatrixSetDiagV2", "matrices with new diagonals", name="matrix_set_diag_v2")
@_with_band("MatrixSetDiagV3", "matrices with new diagonals, aligned as asked")
def _new_diagonals(d: Draw) -> Arguments:
    shape, packed, k = _band_call(d)
    return {"input": d.values(shape), "diagonal": d.values(packed), "k": k}


@builtin_form("MatrixSetDiag")
@builtin_form("MatrixSetDiagV2")
@builtin_form("MatrixSetDiagV3")
def matrix_set_diag(x: Term, packed: Term, k: Term = _MAIN, *, align: str = _UNALIGNED) -> Term:
    band, (*batch, rows, columns) = _Band.of(k, align), x.sizes
    wanted = [*batch, *band.packed_sizes(rows, columns)]
    holds = b.all_of([band.fits(rows, columns), b.same_sizes(packed.sizes, wanted)])
    packed = b.checked(packed, holds, "its diagonals do not fit its k and its matrices")
    return _unpacked(band, _flat(packed, batch), _flat(x, batch), rows, columns).reshape_like(x)


def _matrices(d: Draw) -> Arguments:
    return {"input": d.values(d.shape(2, 4))}


def _parts(d: Draw) -> Arguments:
    shape, _, k = _band_call(d)
    return {"input": d.values(shape), "k": k, "padding_value": d.values([])}


def _timed_parts(d: Draw, n: int) -> list[Arguments]:
    return [{"input": d.values(s), "k": 0, "padding_value": 0} for s in _timed_shapes(n)]


_PARTS = {
    "draw": _parts,
    "timed": _timed_parts,
    "ranks": {"input": at_least(2), "k": (0, 1), "padding_value": 0},
}


@composite(
    "MatrixDiagPart", "the main diagonals of matrices", draw=_matrices, ranks={"input": at_least(2)}
)
@composite("MatrixDiagPartV2", "some diagonals of matrices", **_PARTS)
@composite("MatrixDiagPartV3", "some diagonals of matrices, aligned as asked", **_PARTS)
def matrix_diag_part(
    x: Term, k: Term = _MAIN, padding: b.Operand = 0, *, align: str = _UNALIGNED
) -> Term:
    band, (*batch, rows, columns) = _Band.of(k, align), x.sizes
    diagonal = band.high - b.arange(band.count).reshape(band.count, 1)
    diagonal = b.checked(diagonal, band.fits(rows, columns), "its k is outside its matrices")
    step = b.arange(band.length(rows, columns)) - band.indent(diagonal, rows, columns)
    row, column = step - b.minimum(diagonal, 0), step + b.maximum(diagonal, 0)
    places, flat = row * columns + column, _flat(x, batch)
    if band.count == 1:
        packed = flat.take(places, 1)
    else:
        is_inside = (step >= 0) & (row < rows) & (column < columns)
        packed = b.where(is_inside, flat.take(b.where(is_inside, places, 0), 1), padding)
    return packed.reshape(*batch, *band.packed_sizes(rows, columns))


def _timed_band_parts(d: Draw, n: int) -> list[Arguments]:
    return [{"input": d.values(s), "num_lower": -1, "num_upper": 0} for s in _timed_shapes(n)]


@_native(
    "MatrixBandPart",
    "matrices with zeros outside a band",
    timed=_timed_band_parts,
    # The stock converter fails to make a zero of this type.
    whole=lambda node: node.inputs[0].dtype == "uint32",
    ranks={"input": at_least(2), "num_lower": 0, "num_upper": 0},
)
def _band_parts(d: Draw) -> Arguments:
    shape = d.shape(2, 4)
    below, above = (d.one_of(-1, 0, d.between(0, size)) for size in shape[-2:])
    return {"input": d.values(shape), "num_lower": below, "num_upper": above}


@builtin_form("MatrixBandPart")
def matrix_band_part(x: Term, num_lower: Term, num_upper: Term) -> Term:
    *batch, rows, columns = x.sizes
    below, above = b.size_in(num_lower), b.size_in(num_upper)
    diagonal = b.arange(columns) - b.arange(rows).reshape(rows, 1)
    is_kept = (diagonal + b.size_where(below < 0, rows, below) >= 0) & (
        diagonal <= b.size_where(above < 0, columns, above)
    )
    fits = b.all_of([below <= rows, above <= columns])
    is_kept = b.checked(is_kept, fits, "its band is wider than its matrices")
    return b.where(is_kept.reshape(rows * columns), _flat(x, batch), 0).reshape_like(x)


def _tensor_diagonal(d: Draw) -> Arguments:
    return {"diagonal": d.values(d.between(1, 4, d.between(1, 3)))}


@composite(
    "Diag",
    "a tensor of twice the rank, with a given diagonal",
    draw=_tensor_diagonal,
    timed=lambda d, n: {"diagonal": d.values([math.isqrt(n)])},
    ranks={"diagonal": at_least(1)},
)
def diag(x: Term) -> Term:
    count = b.product(x.sizes)
    return b.op("MatrixDiag", [x.reshape(count)], [count, count]).reshape(*x.sizes, *x.sizes)


def _square_tensor(d: Draw) -> Arguments:
    return {"input": d.values(d.between(1, 4, d.between(1, 3)) * 2)}


@composite(
    "DiagPart",
    "the diagonal of a tensor of even rank",
    draw=_square_tensor,
    timed=lambda d, n: {"input": d.values([math.isqrt(n)] * 2)},
    ranks={"input": at_least(2)},
)
def diag_part(x: Term) -> Term:
    sizes = x.sizes[: x.rank // 2]
    count = b.product(sizes)
    is_square = b.same_sizes(sizes, x.sizes[x.rank // 2 :])
    ones = b.checked(b.vector([1, 1]), is_square, "the two halves of its shape differ")
    square = x if x.rank == 2 else x.reshape(count, count)
    places = b.arange(count).reshape(count, 1) * ones
    return b.op("GATHER_ND", [square, places], [count]).reshape(*sizes)
