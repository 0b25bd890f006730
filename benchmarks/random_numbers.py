"""Uniform and normal numbers against TensorFlow, NumPy and PyTorch, on one thread.

python -m benchmarks.random_numbers

Ours are converted models. Each peer has its own algorithm, and NumPy its two fastest.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
import torch

from tflite_ops import converter
from tflite_ops.bench import machine
from tflite_ops.bench.timing import Contender, Result, compare

from .native_ops import invoke, use_one_thread
from .rows import Row, each_at_least, for_reference

_SHAPES = {"thumbnail": (64, 64, 3), "camera frame": (720, 1280, 3)}
# The mean and the deviation.
_LAWS = {"uniform": (0.5, math.sqrt(1 / 12)), "normal": (0, 1)}
_SEED = np.int32([1, 2])
_SECONDS = 0.1


def _peers(law: str, shape: tuple[int, ...], dtype: str) -> Iterator[Contender]:
    """Those that can write into an array that they are given do."""
    sizes = tf.constant(shape)
    key, counter = tf.raw_ops.StatelessRandomGetKeyCounter(seed=_SEED)
    keyed = getattr(tf.raw_ops, f"StatelessRandom{law.title()}V2")
    yield Contender(
        "TensorFlow", partial(keyed, shape=sizes, key=key, counter=counter, alg=1, dtype=dtype)
    )
    for bits in (np.random.PCG64, np.random.SFC64):
        generator = np.random.Generator(bits(0))
        draw = generator.random if law == "uniform" else generator.standard_normal
        yield Contender("NumPy", partial(draw, dtype=dtype, out=np.empty(shape, dtype)))
    yield Contender("PyTorch", getattr(torch.empty(shape, dtype=getattr(torch, dtype)), f"{law}_"))


def _has_moments(law: str, values: Any) -> bool:
    values = np.asarray(tf.nest.flatten(values)[0], np.float64)
    return np.allclose((values.mean(), values.std()), _LAWS[law], atol=6 / math.sqrt(values.size))


def _time(law: str, size: str, dtype: str, *, is_stateless: bool) -> Result:
    shape = _SHAPES[size]

    def draw(seed: Any) -> Any:
        if is_stateless:
            return getattr(tf.random, f"stateless_{law}")(shape, seed, dtype=dtype)
        return getattr(tf.random, law)(shape, dtype=dtype)

    function = tf.function(draw, [tf.TensorSpec([2], tf.int32, "seed")], autograph=False)
    ours = invoke("invoke", converter.convert(function, check=False), {"seed": _SEED})
    return compare(
        f"{'stateless ' * is_stateless}{law}, {dtype}, {size}",
        [ours],
        list(_peers(law, shape, dtype)),
        partial(_has_moments, law),
        elements=math.prod(shape),
        seconds=_SECONDS,
    )


def measure() -> list[Row]:
    use_one_thread()
    torch.set_num_threads(1)
    cases = [(law, size) for law in _LAWS for size in _SHAPES]
    single = [_time(*each, "float32", is_stateless=x) for each in cases for x in (True, False)]
    double = [_time(*each, "float64", is_stateless=True) for each in cases]
    return [
        each_at_least("Uniform and normal numbers", single, 2),
        for_reference("The same in float64", double),
    ]


def main() -> None:
    machine.confine(1)
    for row in measure():
        print(f"{row.title}\n  {row.measured}")
        for each in row.results:
            times = f"{each.speedup:8.2f}x{each.seconds * 1e6:9.1f} µs"
            print(f"  {each.label:44}{times}  {each.fastest_peer}")


if __name__ == "__main__":
    main()
