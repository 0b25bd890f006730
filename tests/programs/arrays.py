"""Draws the shapes and elements of inputs and constants."""

import numpy as np

CALLS = 3
_SIZES = (1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8)
_LONG_SIZES = (9, 16, 17, 33, 70)
_LANDMARKS = (0, 0, 1, 1, -1, -1, 2, 0.5, -0.5, 3, 6, -2, 1 / 6, 255)


def draw_dims(rng, rank):
    """For each axis, its size in each call."""
    is_dynamic = rng.random() < 0.6
    dims = []
    for axis in range(rank):
        sizes = _SIZES if rank < 5 else (1, 2, 2, 3)
        if rank < 4 and axis == rank - 1 and rng.random() < 0.12:
            sizes = _LONG_SIZES
        if is_dynamic and rng.random() < (0.8 if axis == 0 else 0.2 if axis == rank - 1 else 0.4):
            dim = rng.choices(sizes, k=CALLS)
            if rng.random() < 0.25:
                dim[rng.choice((0, 1, 1, 2))] = 0
        else:
            dim = [0 if rng.random() < 0.01 else rng.choice(sizes)] * CALLS
        dims.append(tuple(dim))
    return dims


def draw_array(rng, shape, dtype, *, special=False):
    """Short decimals, which print well. `special` mixes in infinities and NaN, or an int's ends."""
    dtype, numbers = np.dtype(dtype), np.random.default_rng(rng.getrandbits(32))
    if dtype.kind == "b":
        return np.asarray(numbers.random(shape) < rng.choice((0, 0.5, 0.5, 0.5, 1)))
    if dtype.kind == "c":
        real, imag = (draw_array(rng, shape, "float32") for _ in range(2))
        return np.asarray(real + 1j * imag, dtype)
    if dtype.kind in "iu":
        limits, reach = np.iinfo(dtype), rng.choice((3, 9, 9, 100))
        array = numbers.integers(max(-reach, limits.min), reach, shape, dtype)
        rare = np.array([limits.max, limits.min + (dtype.kind == "i"), limits.max // 3], dtype)
    else:
        array = rng.choice(
            (
                lambda: numbers.normal(0, 1.5, shape).round(2),
                lambda: numbers.normal(0, 1.5, shape).round(2),
                lambda: numbers.uniform(0.01, 1, shape).round(2),
                lambda: numbers.integers(-6, 7, shape) / 2,
                lambda: (numbers.normal(0, 1, shape) * 10.0 ** rng.randint(-3, 2)).round(5),
            )
        )()
        rare = rng.choice(([np.inf], [-np.inf], [np.nan], [np.inf, -np.inf, np.nan, 0]))
    if special:
        array = np.where(numbers.random(shape) < 0.25, numbers.choice(rare, shape), array)
    return np.asarray(array, dtype)


def draw_constant(rng, shape, dtype):
    """Often one of the numbers that the stock converter's patterns look for."""
    kind = np.dtype(dtype).kind
    if rng.random() < (0.6 if np.prod(shape) == 1 else 0.25):
        value = rng.choice(_LANDMARKS)
        if kind == "f" and rng.random() < 0.06:
            value = rng.choice((np.inf, -np.inf))
        return np.full(shape, abs(value) if kind == "u" else value).astype(dtype)
    return draw_array(rng, shape, dtype, special=rng.random() < 0.03)
