"""The native ops that resize and warp images, and the filters that their kernels call."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from ..language import dtypes as dt
from ..language.expr import Expr, constant, select
from ..language.primitives import at_least, negate_if_odd, round_product
from ..language.routine import Routine
from .drawing import Arguments, Draw
from .elementwise.exponential import exp
from .elementwise.trigonometric import sin_reduced
from .native import native

# A filter gives a pixel's weight from its distance, which is not negative.


def _sin_pi(x: Expr) -> Expr:
    whole, count = round_product(x, 1)
    return negate_if_odd(sin_reduced((x - whole) * math.pi), count)


def lanczos(x: Expr, radius: Expr) -> Expr:
    weight = radius * _sin_pi(x) * _sin_pi(x / radius) / (math.pi**2 * x * x)
    return select(x > radius, 0, select(x <= 1e-3, 1, weight))


def gaussian(x: Expr, radius: Expr) -> Expr:
    """The radius is three standard deviations."""
    return select(x < radius, exp(-4.5 * x * x / (radius * radius)), 0)


def box(x: Expr, radius: Expr) -> Expr:
    return select(2 * x < radius, 1, select(2 * x == radius, constant(0.5, x.dtype), 0))


def triangle(x: Expr, radius: Expr) -> Expr:
    return at_least(radius - x, 0)


def cubic(x: Expr, slope: Expr) -> Expr:
    """Keys's cubic convolution up to a distance of 2, by its slope at a distance of 1."""
    near = ((slope + 2) * x - (slope + 3)) * x * x + 1
    return select(x < 1, near, slope * (x - 1) * (x - 2) ** 2)


def keys_cubic(x: Expr, radius: Expr) -> Expr:
    return select(x < radius, cubic(x, constant(-0.5, x.dtype)), 0)


def mitchell_cubic(x: Expr, radius: Expr) -> Expr:
    """Mitchell and Netravali's filter with B = C = 1/3."""
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, (x - 2) ** 2 * (4 / 9 - 7 / 18 * x)
    return select(x < 1, near, select(x < radius, far, 0))


CUBIC = (Routine(cubic, (dt.float32,) * 2),)
FILTERS = tuple(
    Routine(each, (dt.float32,) * 2)
    for each in (lanczos, gaussian, box, triangle, keys_cubic, mitchell_cubic)
)
_FILTER_NAMES = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic"
FILTER_NAMES = _FILTER_NAMES.split()


def resized_images(d: Draw) -> Any:
    sides = d.between(1, d.one_of(4, 12, 45), 2)
    return d.values([d.between(1, 2), *sides, d.one_of(1, 2, 3, 3, 4, 6, 19)], around=2)


def resized_size(d: Draw) -> Any:
    return d.between(1, d.one_of(4, 12, 45), 2)


def _timed(d: Draw, size: int) -> list[Arguments]:
    """One shrinks, and one grows."""
    side = math.isqrt(size // 3)
    sides = ((side, side * 2 // 5), (side * 2 // 5, side))
    return [{"images": d.values([1, a, a, 3], around=5), "size": [b, b]} for a, b in sides]


_resize = partial(
    native, source="image/resize.cc", per_isa=True, ranks={"images": 4, "size": 1}, timed=_timed
)


@_resize(
    "ResizeBilinear",
    "an image at another size, from the four nearest pixels",
    needs=("cast",),
    # Other types are cast for the builtin. Of a frame's bytes, the kernel reads only what it needs.
    whole=lambda node: node.inputs[0].dtype == "uint8",
    builtin="RESIZE_BILINEAR",
    outdoes_builtin=True,
)
@_resize(
    "ResizeNearestNeighbor",
    "an image at another size, from the nearest pixel",
    builtin="RESIZE_NEAREST_NEIGHBOR",
    outdoes_builtin=True,
)
@_resize(
    "ResizeBicubic",
    "an image at another size, from the sixteen nearest pixels",
    needs=("cast",),
    routines=CUBIC,
    roundings=8,
)
def _on_grids(d: Draw) -> Arguments:
    return {"images": resized_images(d), "size": resized_size(d)}


@_resize(
    "ResizeArea",
    "an image at another size, as the mean of what each pixel covers",
    needs=("cast",),
    roundings=16,
)
def _areas(d: Draw) -> Arguments:
    return {"images": resized_images(d), "size": resized_size(d)}


def _scaled(arguments: Arguments) -> Arguments:
    pairs = zip(arguments["size"], arguments["images"].shape[1:3], strict=True)
    return arguments | {"scale": [new / old for new, old in pairs], "translation": [0, 0]}


@_resize(
    "ScaleAndTranslate",
    "an image scaled and moved under a filter, which may be widened against aliasing",
    needs=("cast",),
    routines=FILTERS,
    ranks={"images": 4, "size": 1, "scale": 1, "translation": 1},
    choices={"kernel_type": FILTER_NAMES},
    roundings=16,
    timed=lambda d, n: [*map(_scaled, _timed(d, n))],
)
def _filtered(d: Draw) -> Arguments:
    arguments = _scaled({"images": resized_images(d), "size": resized_size(d)})
    moved = {"scale": 2 ** d.random.uniform(-3, 2, 2), "translation": d.random.uniform(-3, 3, 2)}
    return arguments | d.one_of({}, moved)


def _transform(d: Draw) -> Any:
    """Quarters land exactly on pixels and edges, and can make a projection divide by zero."""
    turned = d.random.normal([1, 0, 0, 0, 1, 0, 0, 0], [0.3, 0.3, 4] * 2 + [0.01] * 2)
    chosen = d.one_of(turned, turned, d.integers(-6, 6, 8) / 4, [0.5, 0.02, 1, 0.02, 0.5, 1, 0, 0])
    return d.np.multiply(chosen, [1] * 6 + [d.flag()] * 2)


def _timed_warp(d: Draw, size: int, **more: Any) -> Arguments:
    side = math.isqrt(size // 3)
    return more | {
        "images": d.values([1, side, side, 3]),
        "transforms": [[0.96, -0.28, side * 0.16, 0.28, 0.96, side * -0.12, 0, 0]],
        "output_shape": [side, side],
    }


_warp = partial(
    native,
    summary="an image under an affine or projective transform",
    source="image/warp.cc",
    per_isa=True,
    needs=("cast",),
    choices={
        "interpolation": ("BILINEAR", "NEAREST"),
        "fill_mode": ("CONSTANT", "NEAREST", "REFLECT", "WRAP"),
    },
)
_WARP_RANKS = {"images": 4, "transforms": 2, "output_shape": 1}


@_warp("ImageProjectiveTransformV2", ranks=_WARP_RANKS, timed=_timed_warp)
def _warps(d: Draw) -> Arguments:
    images = resized_images(d)
    transforms = [_transform(d) for _ in range(d.one_of(1, len(images)))]
    return {"images": images, "transforms": transforms, "output_shape": resized_size(d)}


@_warp(
    "ImageProjectiveTransformV3",
    ranks=_WARP_RANKS | {"fill_value": 0},
    timed=partial(_timed_warp, fill_value=0),
)
def _filled_warps(d: Draw) -> Arguments:
    return _warps(d) | {"fill_value": d.one_of(0, 7.3, 255)}
