"""The native ops that write one value many times."""

from __future__ import annotations

from functools import partial

from .drawing import Arguments, Draw
from .native import native
from .record import PLAIN_TYPES

_filler = partial(native, source="array/fills.cc", per_isa=True)


@_filler(
    "Fill",
    "one value in a given shape",
    moves_strings=True,
    ranks={"dims": (0, 1), "value": (0, 1)},
    timed=lambda d, n: {"dims": [n], "value": 1.5},
)
def _fill(d: Draw) -> Arguments:
    return {"dims": d.shape(0), "value": d.values(())}


_like = partial(_filler, timed=lambda d, n: {"x": d.values([n])})


@_like("ZerosLike", "zeros in a tensor's shape", moves_strings=True)
@_like("OnesLike", "ones in a tensor's shape")
def _any_tensor(d: Draw) -> Arguments:
    return {"x": d.values(d.shape(0))}


def _timed_pad(d: Draw, n: int) -> Arguments:
    return {"input": d.values([n // 100, 100]), "paddings": [[1, 1], [2, 2]]}


@_filler("Pad", "pads with zeros", moves_strings=True, ranks={"paddings": 2}, timed=_timed_pad)
def _pad(d: Draw) -> Arguments:
    x = d.values(d.shape(0))
    return {"input": x, "paddings": d.integers(0, 2, (x.ndim, 2))}


@_filler(
    "PadV2",
    "pads with a constant",
    name="pad_v2",
    moves_strings=True,
    ranks={"paddings": 2, "constant_values": 0},
    timed=lambda d, n: _timed_pad(d, n) | {"constant_values": 1.5},
)
def _pad_with_value(d: Draw) -> Arguments:
    return _pad(d) | {"constant_values": d.values(())}


@_filler(
    "Size",
    "the number of elements",
    types={"T": (*PLAIN_TYPES, "string")},
    timed=lambda d, n: {"input": d.values([n])},
)
def _size(d: Draw) -> Arguments:
    return {"input": d.values(d.shape(0))}


@native(
    "MirrorPad",
    "pads with a reflection",
    source="array/mirror_pad.cc",
    builtin="MIRROR_PAD",
    outdoes_builtin=True,
    keeps_quantization=True,
    moves_strings=True,
    ranks={"input": (0, 5), "paddings": 2},
    timed=lambda d, n: [
        {"input": d.values(shape), "paddings": [[0, 0], [2, 2], [2, 2], [0, 0]][: len(shape)]}
        for shape in ([n // 100, 100], [n // 1000, 18, 18, 3])
    ],
)
def _mirror(d: Draw) -> Arguments:
    x, edge = d.values(d.shape(0, 5)), d["mode"] == "REFLECT"
    paddings = [d.between(0, min(max(size - edge, 0), 3), 2) for size in x.shape]
    return {"input": x, "paddings": d.np.reshape(paddings, (-1, 2))}
