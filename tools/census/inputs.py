"""The inputs that a case can name. The first axis of each but `seed` is the dynamic batch."""

from __future__ import annotations

import io
import zlib
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

BATCHES = (3, 5)
STATIC = ("seed",)

_Draw: TypeAlias = Callable[[np.random.Generator, int], Any]
_WORDS = ["the", "cat", "Dog", "dog", "naïve", "猫", "sat"]
# Two rows of four pixels, in the one format that Pillow does not write.
_JPEG_XL = bytes.fromhex("ff0a087010090800010050004b188b15c209635cf8f900ea386031a280530100")


def _floats(low: float, high: float, *shape: int) -> _Draw:
    return lambda random, n: random.uniform(low, high, (n, *shape)).astype(np.float32)


def _integers(low: int, high: int, *shape: int, dtype: str = "int32") -> _Draw:
    return lambda random, n: random.integers(low, high, (n, *shape)).astype(dtype)


def _mask(random: np.random.Generator, n: int) -> Any:
    return random.random((n, 6)) < 0.7


def _with(*values: float) -> _Draw:
    """Rows that have each of these values somewhere."""

    def draw(random: np.random.Generator, n: int) -> Any:
        x = _floats(-2, 2, 6)(random, n)
        x[:, : len(values)] = values
        return random.permuted(x, axis=1)

    return draw


def _positive_definite(random: np.random.Generator, n: int) -> Any:
    root = _floats(-1, 1, 4, 4)(random, n)
    return root @ root.swapaxes(1, 2) + np.diag(np.arange(1, 5, dtype=np.float32))


def _strings(draw: Callable[[np.random.Generator], Any]) -> _Draw:
    encoded = np.frompyfunc(str.encode, 1, 1)
    return lambda random, n: encoded(np.array([draw(random) for _ in range(n)], object))


def _files(image_format: str) -> _Draw:
    def encoded(pixels: Any) -> bytes:
        Image.fromarray(pixels).save(file := io.BytesIO(), image_format)
        return file.getvalue()

    return lambda random, n: np.array(list(map(encoded, INPUTS["pixels"](random, n))), object)


INPUTS: dict[str, _Draw] = {
    **dict.fromkeys(("x", "y", "z"), _floats(-2, 2, 6)),
    "unit": _floats(0.05, 0.95, 6),
    "positive": _floats(0.5, 3, 6),
    "ascending": lambda random, n: np.sort(INPUTS["x"](random, n)),
    "gaps": _with(np.nan),
    "extremes": _with(np.nan, np.inf, -np.inf),
    "waves": lambda random, n: INPUTS["x"](random, n) + 1j * INPUTS["x"](random, n),
    "vector": _floats(-2, 2),
    "matrix": _floats(-1, 1, 4, 4),
    "positive_definite": _positive_definite,
    "triangle": lambda random, n: np.linalg.cholesky(_positive_definite(random, n)),
    "sound": _floats(-1, 1, 64),
    "sequence": _floats(-1, 1, 8, 4),
    "image": _floats(0, 1, 8, 8, 3),
    "volume": _floats(-1, 1, 4, 4, 4, 2),
    "boxes": lambda random, n: np.hstack([_floats(a, a + 0.4, 2)(random, n) for a in (0, 0.6)]),
    "pixels": _integers(0, 256, 8, 8, 3, dtype="uint8"),
    **dict.fromkeys(("mask", "other_mask"), _mask),
    "integers": _integers(-9, 10, 6),
    "counts": _integers(0, 6, 6),
    **dict.fromkeys(("ids", "other_ids"), _integers(0, 6)),
    "labels": _integers(0, 6, 1, dtype="int64"),
    "sorted_ids": lambda random, n: np.arange(n, dtype=np.int32) * 2 // 3,
    "permutation": lambda random, n: np.roll(np.arange(n, dtype=np.int32), 1),
    "pairs": lambda random, n: np.stack(
        [INPUTS[each](random, n) for each in ("permutation", "ids")], 1
    ),
    "pivots": lambda random, n: np.argsort(random.random((n, 4))).astype(np.int32),
    "seed": lambda random, n: random.integers(0, 1000, 2, np.int32),
    "words": _strings(lambda random: random.choice(_WORDS, 3).tolist()),
    "text": _strings(lambda random: " " + " ".join(random.choice(_WORDS, random.integers(2, 5)))),
    "numerals": _strings(lambda random: f"{random.normal():.3f}"),
    **{f"{each}_files": _files(each) for each in ("bmp", "gif", "jpeg", "png", "webp")},
    "jxl_files": lambda random, n: np.array([_JPEG_XL] * n, object),
}


def draw(name: str, batch: int) -> Any:
    """The same on every call."""
    return INPUTS[name](np.random.default_rng([zlib.crc32(name.encode()), batch]), batch)
