"""How the time of the string ops grows from 1 MB of text to 10 MB, beside TensorFlow's.

python -m benchmarks strings
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

from tflite_ops import converter
from tflite_ops.bench.timing import Contender, Result, compare, geometric_mean
from tflite_ops.ops.drawing import Draw
from tflite_ops.ops.strings.samples import sentences

from .native_ops import invoke, is_close, use_one_thread
from .rows import Row, mean_at_least
from .text import MOST_GROWTH

_MEGABYTE = 1_000_000
_SECONDS = 0.2


@cache
def _rows(size: int) -> Any:
    return sentences(Draw(0, {}, {}, None), size)


def _one_text(size: int) -> Any:
    return np.array([b" ".join(_rows(size))], object)


def _two_letters(size: int) -> Any:
    return np.array([np.random.default_rng(0).integers(97, 99, size, np.uint8).tobytes()], object)


def _replacing(pattern: str, rewrite: str) -> Callable[[Any], Any]:
    return lambda x: tf.strings.regex_replace(x, pattern, rewrite)


_CASES: dict[str, tuple[Callable[[Any], Any], Callable[[int], Any]]] = {
    "lower, ASCII": (tf.strings.lower, _rows),
    "lower, Unicode": (lambda x: tf.strings.lower(x, "utf-8"), _rows),
    "split": (lambda x: tf.strings.split(x).values, _rows),
    "split, one text": (lambda x: tf.strings.split(x).values, _one_text),
    "split and bigrams": (lambda x: tf.strings.ngrams(tf.strings.split(x), 2).values, _rows),
    "hash": (lambda x: tf.strings.to_hash_bucket_fast(x, 1000), _rows),
    "decode": (lambda x: tf.strings.unicode_decode(x, "UTF-8").values, _rows),
    "full match": (lambda x: tf.strings.regex_full_match(x, r".*(fox|dog) \w+.*"), _rows),
    "remove punctuation": (_replacing("[[:punct:]]", ""), _rows),
    "swap words, one text": (_replacing(r"(\pL+) (\pL+)", r"\2 \1"), _one_text),
    "too many states to keep": (_replacing("[ab]{16}a", ""), _two_letters),
}


def _compare(label: str, function: Any, model: bytes, texts: Any) -> Result:
    graph = partial(function, tf.constant(texts))
    return compare(
        label,
        [invoke("invoke", model, {"x": texts})],
        [Contender("TensorFlow", graph)],
        partial(is_close, graph()),
        seconds=_SECONDS,
    )


def measure() -> list[Row]:
    use_one_thread()
    results, growth = [], {}
    for name, (body, texts) in _CASES.items():
        function = tf.function(body, [tf.TensorSpec([None], tf.string, "x")], autograph=False)
        model = converter.convert(function, check=False)
        small, large = (
            _compare(f"{name}, {size} MB", function, model, texts(size * _MEGABYTE))
            for size in (1, 10)
        )
        results += [small, large]
        growth[name] = large.seconds / small.seconds
    worst = max(growth, key=growth.__getitem__)
    return [
        mean_at_least("String ops on long texts, against TensorFlow", results, 2),
        Row(
            "String ops from 1 MB to 10 MB",
            f"at most {MOST_GROWTH}x the time",
            f"mean {geometric_mean(growth.values()):.1f}x of {len(growth)}, "
            f"at most {growth[worst]:.1f}x ({worst})",
            growth[worst] <= MOST_GROWTH,
            [],
        ),
    ]
