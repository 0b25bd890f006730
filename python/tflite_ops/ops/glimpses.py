"""The native op that takes a window of each image."""

from __future__ import annotations

import math
from functools import partial

from .drawing import Arguments, Draw
from .native import native
from .random.variates import NORMAL, UNIFORM

# A drawn window of this size lies inside its image, and so has no noise.
_MOST_WITH_NOISE = 3


def _has_noise(arguments: Arguments) -> str | None:
    is_outside = arguments["size"].max(initial=0) > _MOST_WITH_NOISE
    return "the noise is random" if is_outside and arguments["noise"] != "zero" else None


_glimpse = partial(
    native,
    summary="a window of each image, with zeros or noise past its edges",
    source="image/glimpse.cc",
    routines=(*UNIFORM, *NORMAL),
    ranks={"input": 4, "size": 1, "offsets": 2},
    choices={"noise": ("uniform", "gaussian", "zero", "")},
    differs=_has_noise,
    timed=lambda d, n: {
        "input": d.values([1, *[math.isqrt(n)] * 2, 3]),
        "size": [math.isqrt(n // 3)] * 2,
        "offsets": [[0.1, -0.1]],
    },
)


@_glimpse("ExtractGlimpse", name="extract_glimpse_v1")
@_glimpse("ExtractGlimpseV2")
def _windows(d: Draw) -> Arguments:
    batch, channels = d.between(1, 3), d.one_of(1, 3, 5)
    if d.flag():
        reach = 1.5 if d["normalized"] else 12
        return {
            "input": d.values([batch, *d.between(1, 9, 2), channels]),
            "size": d.between(0, 12, 2),
            "offsets": d.random.uniform(-reach, reach, (batch, 2)).round(d.one_of(1, 6)),
            "noise": "zero",
            "uniform_noise": False,
        }
    return {
        "input": d.values([batch, *d.between(14, 17, 2), channels]),
        "size": d.between(1, _MOST_WITH_NOISE, 2),
        "offsets": d.random.uniform(*((0.3, 0.5) if d["normalized"] else (2, 3)), (batch, 2)),
    }
