"""The native ops on colours, and the maths of one pixel that their kernels are traced from."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..language import dtypes as dt
from ..language.expr import Expr, constant, select
from ..language.primitives import clamp, round_down
from ..language.routine import Routine
from .drawing import Arguments, Draw
from .native import at_least, native

Pixel = tuple[Expr, Expr, Expr]


def _extremes(red: Expr, green: Expr, blue: Expr) -> tuple[Expr, Expr]:
    """The lowest channel and the highest."""
    low, high = select(green < red, green, red), select(green > red, green, red)
    return select(blue < low, blue, low), select(blue > high, blue, high)


def _sector(red: Expr, green: Expr, blue: Expr, high: Expr, *, third: float) -> tuple[Expr, Expr]:
    """The hue of the nearest primary, and how far the other two channels lean from it."""
    is_red, is_green = red == high, green == high
    lean = select(is_red, green - blue, select(is_green, blue - red, red - green))
    return select(is_red, 0, select(is_green, constant(third, high.dtype), 2 * third)), lean


def _pure(sixths: Expr) -> Pixel:
    """The fully saturated colour of a hue from 0 to 6."""
    red, green, blue = abs(sixths - 3) - 1, 2 - abs(sixths - 2), 2 - abs(sixths - 4)
    return clamp(red, 0, 1), clamp(green, 0, 1), clamp(blue, 0, 1)


def rgb_to_hsv(red: Expr, green: Expr, blue: Expr) -> Pixel:
    low, high = _extremes(red, green, blue)
    chroma = high - low
    primary, lean = _sector(red, green, blue, high, third=1 / 3)
    hue = select(chroma > 0, 1 / chroma * (1 / 6) * lean + primary, 0)
    return select(hue < 0, hue + 1, hue), select(high > 0, chroma / high, 0), high


def hsv_to_rgb(hue: Expr, saturation: Expr, value: Expr) -> Pixel:
    red, green, blue = ((1 - saturation + saturation * each) * value for each in _pure(hue * 6))
    return red, green, blue


def adjust_hue(red: Expr, green: Expr, blue: Expr, turns: Expr) -> Pixel:
    """The lowest and the highest channel keep their values."""
    low, high = _extremes(red, green, blue)
    chroma = high - low
    primary, lean = _sector(red, green, blue, high, third=2)
    # The hue starts from -1, so this sum is under 11.
    sixths = select(chroma > 0, lean / chroma, 0) + primary + 6 * (turns - round_down(turns))
    sixths = select(sixths < 0, sixths + 6, select(sixths < 6, sixths, sixths - 6))
    red, green, blue = (low + chroma * each for each in _pure(sixths))
    return red, green, blue


def adjust_saturation(red: Expr, green: Expr, blue: Expr, factor: Expr) -> Pixel:
    """Each channel's distance from the highest grows by the factor, until the lowest is 0."""
    low, high = _extremes(red, green, blue)
    most = high / (high - low)
    stretch = select(factor > 0, select(most < factor, most, factor), 0)
    stretch = select((high > 0) & (high > low), stretch, 0)
    red, green, blue = (high - (high - each) * stretch for each in (red, green, blue))
    return red, green, blue


def _colours(d: Draw, least_rank: int, *, top: float = 1) -> Any:
    """Few digits make greys and ties."""
    shape = [*d.shape(least_rank - 1, 3), 3]
    return d.random.uniform(d.one_of(0, -0.2), 1, shape).round(d.one_of(0, 1, 7)) * top


def _image(d: Draw, size: int) -> Any:
    return d.random.uniform(0, 1, (1, size // 300, 100, 3))


def _in_both_widths(conversion: Callable[..., Pixel]) -> tuple[Routine, ...]:
    return tuple(Routine(conversion, (each,) * 3, each.bits) for each in (dt.float32, dt.float64))


_colour = partial(native, source="image/colour.cc", per_isa=True, needs=("cast",))


@_colour(
    "RGBToHSV",
    "the hue, saturation and value of each pixel",
    name="rgb_to_hsv",
    routines=_in_both_widths(rgb_to_hsv),
    ranks={"images": at_least(1)},
    roundings=2,
    timed=lambda d, n: {"images": _image(d, n)},
)
@_colour(
    "HSVToRGB",
    "the red, green and blue of each pixel",
    name="hsv_to_rgb",
    routines=_in_both_widths(hsv_to_rgb),
    ranks={"images": at_least(1)},
    roundings=4,
    timed=lambda d, n: {"images": _image(d, n)},
)
def _conversions(d: Draw) -> Arguments:
    return {"images": _colours(d, 1)}


@_colour(
    "AdjustHue",
    "each pixel turned around the colour wheel",
    routines=(Routine(adjust_hue, (dt.float32,) * 4),),
    ranks={"images": at_least(3), "delta": 0},
    roundings=16,
    timed=lambda d, n: {"images": _image(d, n), "delta": 0.2},
)
def _hues(d: Draw) -> Arguments:
    delta = d.one_of(0, -1, 1, 0.5, *d.random.uniform(-1, 1, 4))
    return {"images": _colours(d, 3, top=d.one_of(1, 255)), "delta": delta}


@_colour(
    "AdjustSaturation",
    "each pixel's saturation times a factor",
    routines=(Routine(adjust_saturation, (dt.float32,) * 4),),
    ranks={"images": at_least(3), "scale": 0},
    roundings=8,
    timed=lambda d, n: {"images": _image(d, n), "scale": 1.5},
)
def _saturations(d: Draw) -> Arguments:
    scale = d.one_of(-1, 0, 0.3, 1, 1.5, 40)
    return {"images": _colours(d, 3, top=d.one_of(1, 255)), "scale": scale}


@_colour(
    "AdjustContrastv2",
    "each channel's distance from its mean, times a factor",
    name="adjust_contrast",
    ranks={"images": at_least(3), "contrast_factor": 0},
    roundings=8,
    timed=lambda d, n: {"images": _image(d, n), "contrast_factor": 1.5},
)
def _contrasts(d: Draw) -> Arguments:
    shape = [*d.between(1, 3, d.between(0, 2)), *d.between(1, d.one_of(5, 70), 2)]
    return {
        "images": d.values([*shape, d.one_of(1, 2, 3, 4, 19)], around=2),
        "contrast_factor": d.one_of(-1, 0, 0.5, 2.5),
    }
