"""The Fourier transforms, and the short-time transform and its inverse as one op each."""

from __future__ import annotations

import importlib
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from ..language import dtypes as dt
from .drawing import Arguments, Draw
from .native import at_least, native
from .nodes import Node
from .op_defs import Attribute, OpDef, arguments

_fourier = partial(native, source="fft/fft.cc", per_isa=True, roundings=8)

_REALS = (dt.float32, dt.float64)
_COMPLEX_OF = {"float32": "complex64", "float64": "complex128"}
_MOST = 2**31 - 1
# Each butterfly, primes with and without a pass of their own, and lengths that are split.
_LENGTHS = (*range(1, 19), 22, 30, 34, 35, 49, 64, 67, 100, 131, 143, 256, 262, 400, 512, 729, 1024)
_KINDS = {
    "FFT": "the Fourier transform",
    "IFFT": "the inverse Fourier transform",
    "RFFT": "the Fourier transform of real numbers",
    "IRFFT": "the inverse Fourier transform to real numbers",
}
_AXES = {
    "": "the last axis",
    "2D": "the last two axes",
    "3D": "the last three axes",
    "ND": "any number of last axes",
}


def _match_precisions(d: Draw) -> None:
    if "Treal" in d.types:
        d.types["Tcomplex"] = _COMPLEX_OF[d["Treal"]]


def _counterpart(node: Node) -> str:
    """The real type for a complex input, and the complex type for a real one."""
    return (_COMPLEX_OF | {z: x for x, z in _COMPLEX_OF.items()})[node.inputs[0].dtype]


def _needed(kind: str, lengths: list[int]) -> list[int]:
    """The sizes of an input that is neither cropped nor padded."""
    return [*lengths[:-1], lengths[-1] // 2 + 1] if kind == "IRFFT" else lengths


def _call(kind: str, axes: str, d: Draw, sizes: list[int], lengths: list[int]) -> Arguments:
    _match_precisions(d)
    call = {"input": d.values(sizes, of="Treal" if kind == "RFFT" else "Tcomplex")}
    if "R" in kind or axes == "ND":
        call["fft_length"] = lengths
    if axes == "ND":
        call["axes"] = [axis + d.one_of(0, len(sizes)) for axis in range(-len(lengths), 0)]
    return call


def _padded(kind: str, tf: Any, x: Any, fft_length: Any) -> Any:
    """TensorFlow's kernels refuse the short input that their documentation says is padded."""
    lengths = fft_length.numpy()
    if lengths.ndim != 1 or not 0 < lengths.size <= x.ndim or lengths.min() < 1:
        return x
    needed = [0] * (x.ndim - lengths.size) + _needed(kind, lengths.tolist())
    return tf.pad(x, [[0, max(0, n - size)] for n, size in zip(needed, x.shape, strict=True)])


def _real_reference(kind: str, axes: str) -> Callable[..., Any]:
    def reference(tf: Any, input: Any, fft_length: Any, Treal: Any, Tcomplex: Any) -> Any:
        output = {"Tcomplex": Tcomplex} if kind == "RFFT" else {"Treal": Treal}
        x = _padded(kind, tf, input, fft_length)
        return getattr(tf.raw_ops, kind + axes)(input=x, fft_length=fft_length, **output)

    return reference


def _in_numpy(kind: str, tf: Any, input: Any, fft_length: Any, axes: Any) -> Any:
    """TensorFlow has these ops only on GPUs, and only for the last axes."""
    x, lengths, axes = input.numpy(), fft_length.numpy(), axes.numpy()
    is_list = axes.ndim == 1 and lengths.shape == axes.shape and 0 < axes.size <= x.ndim
    if not is_list or any(a not in (k, k + x.ndim) for k, a in enumerate(axes, -axes.size)):
        raise ValueError("axes must be the last axes, each with a length")
    if lengths.min() < 1:
        raise ValueError("a length is not positive")
    transform = getattr(importlib.import_module("numpy.fft"), f"{kind.lower()}n")
    return tf.constant(transform(x, lengths, axes))


def _lacks_builtin(node: Node) -> bool:
    """The stock converter would make it RFFT2D all the same."""
    x, lengths = node.inputs
    return x.dtype != "float32" or not lengths.is_constant or 0 in (x.shape or ())


def _define(kind: str, axes: str) -> None:
    least_rank = {"2D": 2, "3D": 3}.get(axes, 1)

    def draw(d: Draw) -> Arguments:
        rank = d.between(1, 4) if axes == "ND" else least_rank
        lengths = [d.one_of(1, 2, 3, 4, 6, 11, 40 if rank == 2 else 5) for _ in range(rank)]
        lengths[d.axis(rank)] = d.one_of(*(n for n in _LENGTHS if rank == 1 or n < 300 // rank))
        sizes = [max(1, n + d.one_of(0, 0, 0, 3, -1, -4)) for n in _needed(kind, lengths)]
        batch = d.one_of([], [1], [2, 3], [0], [19 if rank < 3 else 2])
        return _call(kind, axes, d, [*batch, *sizes], lengths)

    def timed(d: Draw, n: int) -> Arguments:
        lengths = {1: [400], 2: [20, 32], 3: [8, 8, 10]}[least_rank]
        return _call(kind, axes, d, [n // 500, *_needed(kind, lengths)], lengths)

    ranks: dict[str, Any] = {"input": at_least(least_rank)}
    facts: dict[str, Any] = {"ranks": ranks, "timed": timed}
    if "R" in kind:
        facts["output_type"] = _counterpart
    if axes == "ND":
        ranks |= {"fft_length": 1, "axes": 1}
        facts["reference"] = partial(_in_numpy, kind)
    elif "R" in kind:
        ranks["fft_length"] = 1
        facts["reference"] = _real_reference(kind, axes)
    if kind == "RFFT" and axes in ("", "2D"):
        facts["whole"] = _lacks_builtin
    if kind + axes == "RFFT2D":
        facts |= {"builtin": "RFFT2D", "outdoes_builtin": True}
    _fourier(kind + axes, f"{_KINDS[kind]}, over {_AXES[axes]}", **facts)(draw)


for _kind, _axes in itertools.product(_KINDS, _AXES):
    _define(_kind, _axes)


_FRAMING = {
    "frame_step": Attribute("int", least=1, most=_MOST),
    "fft_length": Attribute("int", least=1, most=_MOST),
}
_SPECTRA = ("complex", "magnitude", "power")


def _framing(d: Draw) -> Arguments:
    fft_length = d.one_of(*_LENGTHS)
    frame_length = max(1, fft_length + d.one_of(0, 0, 5, -1, -fft_length // 3))
    return {
        "window": d.values([frame_length], of="Treal"),
        "frame_step": d.one_of(1 + frame_length // 4, frame_length, frame_length + 3, 1),
        "fft_length": fft_length,
    }


def _expect_window(window: Any) -> int:
    if window.ndim != 1 or not window.shape[0]:
        raise ValueError("the window must be a vector of some length")
    return int(window.shape[0])


def _stft_in_tensorflow(tf: Any, signal: Any, window: Any, bank: list[Any], **options: Any) -> Any:
    frames = tf.signal.frame(signal, _expect_window(window), options["frame_step"])
    lengths = tf.constant([options["fft_length"]])
    y = tf.signal.rfft(_padded("RFFT", tf, frames * window, lengths), lengths)
    if options["spectrum"] != "complex":
        y = tf.abs(y) ** (2 if options["spectrum"] == "power" else 1)
    return tf.einsum("...k,kb->...b", y, *bank) if bank else y


def _spectrum_type(node: Node) -> str:
    is_complex = node.attributes.get("spectrum", "complex") in ("complex", b"complex")
    return _counterpart(node) if is_complex else node.inputs[0].dtype


def _timed_stft(d: Draw, n: int) -> Arguments:
    d.types["Tout"] = "complex64"
    sizes = {"frame_step": 160, "fft_length": 400}
    return {"signal": d.values([n]), "window": d.values([400]), "bank": []} | sizes


@_fourier(
    "Stft",
    "the spectra of a signal's windowed frames, or their sums in bands",
    own_definition=OpDef(
        "Stft",
        arguments("signal:Treal window:Treal bank:banks*Treal"),
        arguments("output:Tout"),
        {
            **dict.fromkeys(("Treal", "Tout"), Attribute("type")),
            **_FRAMING,
            "spectrum": Attribute("string", True, "complex", choices=_SPECTRA),
            "banks": Attribute("int", least=0, most=1),
        },
    ),
    types={"Treal": _REALS, "Tout": (*_REALS, *dt.COMPLEX)},
    ranks={"signal": at_least(1), "window": 1, "bank": 2},
    output_type=_spectrum_type,
    reference=_stft_in_tensorflow,
    timed=_timed_stft,
)
def _stft(d: Draw) -> Arguments:
    call, is_complex = _framing(d), d["spectrum"] == "complex"
    d.types["Tout"] = _COMPLEX_OF[d["Treal"]] if is_complex else d["Treal"]
    samples = call["window"].size + d.one_of(-1, 0, 2, 5, 21) * call["frame_step"] + d.between(0, 2)
    bins, bands = call["fft_length"] // 2 + 1, d.one_of(1, 3, 16, 21)
    starts, places = d.integers(-3, bins, bands), d.np.arange(bins)[:, None]
    bank = abs(d.values([bins, bands])) * (abs(places - starts) < d.one_of(3, 40))
    signal = d.values([*d.one_of([], [1], [3], [2, 2], [0]), max(0, samples)])
    return call | {"signal": signal, "bank": [] if is_complex or d.flag() else [bank]}


def _inverse_in_tensorflow(tf: Any, spectra: Any, window: Any, **options: Any) -> Any:
    sizes = _expect_window(window), options["frame_step"], options["fft_length"]
    return tf.signal.inverse_stft(spectra, *sizes, window_fn=lambda _, dtype: window)


@_fourier(
    "InverseStft",
    "the inverse transforms of spectra, windowed and added where they overlap",
    own_definition=OpDef(
        "InverseStft",
        arguments("spectra:Tcomplex window:Treal"),
        arguments("output:Treal"),
        {**dict.fromkeys(("Treal", "Tcomplex"), Attribute("type")), **_FRAMING},
    ),
    types={"Treal": _REALS, "Tcomplex": dt.COMPLEX},
    ranks={"spectra": at_least(2), "window": 1},
    output_type=_counterpart,
    reference=_inverse_in_tensorflow,
    timed=lambda d, n: {
        "spectra": d.values([n // 200, 201], of="Tcomplex"),
        "window": d.values([400]),
        "frame_step": 160,
        "fft_length": 400,
    },
)
def _inverse_stft(d: Draw) -> Arguments:
    _match_precisions(d)
    call = _framing(d)
    bins = max(1, call["fft_length"] // 2 + 1 + d.one_of(0, 0, 0, 2, -1))
    shape = [*d.one_of([], [1], [3], [2, 2]), d.one_of(1, 2, 5, 21), bins]
    return call | {"spectra": d.values(shape, of="Tcomplex")}
