"""Text and tabular models against TensorFlow on one thread, and how they scale.

python -m benchmarks.text

`real_text.py` has the models, and says what data they need. Ours are timed through the signature
runner, which copies the strings in. TensorFlow's graph is given tensors that are made beforehand.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench import machine
from tflite_ops.bench.interpreters import through_signature
from tflite_ops.bench.timing import Contender, Result, best_times, compare
from tflite_ops.models import text_classifier

from . import real_text
from .native_ops import is_close, use_one_thread
from .rows import Row, each_at_least

_SECONDS = 0.3
_WORDS = 1_000_000
_MOST_LOADING_SECONDS = 0.5
# Linear is 10. The larger text no longer fits in the cache.
MOST_GROWTH = 15


def _interpreter(content: bytes) -> Any:
    return tflite_ops.Interpreter(model_content=content, runtime="litert", num_threads=1)


def _against_tensorflow(trained: real_text.Trained) -> Iterator[Result]:
    content = converter.convert(trained.model, check=False)
    for count in (1, 1000):
        inputs = {name: x[np.arange(count) % len(x)] for name, x in trained.inputs.items()}
        tensors = tf.nest.map_structure(tf.constant, inputs)
        graph = partial(trained.function().get_concrete_function(**tensors), **tensors)
        yield compare(
            f"{trained.name}, batch of {count:,}",
            [through_signature("tflite-ops", _interpreter(content), inputs)],
            [Contender("TensorFlow", graph)],
            partial(is_close, graph()),
            seconds=_SECONDS,
        )


def _loading() -> Row:
    """From the file's bytes to the first answer."""
    words = np.array([b"%x" % (k * 2654435761 % 2**36) for k in range(_WORDS)], object)
    entries = tf.lookup.KeyValueTensorInitializer(words, np.arange(_WORDS))
    table = tf.lookup.StaticHashTable(entries, -1)
    function = tf.function(lambda x: table.lookup(x), [tf.TensorSpec([None], tf.string, "x")])
    content = converter.convert(function, check=False)

    def load() -> None:
        found = _interpreter(content).get_signature_runner()(x=words[[0, -1]])
        if found["output_0"].tolist() != [0, _WORDS - 1]:
            raise RuntimeError("the lookup is wrong")

    (seconds,) = best_times([Contender("loading", load)], _SECONDS).values()
    return Row(
        "Loading a vocabulary of a million words",
        f"under {_MOST_LOADING_SECONDS} s",
        f"{seconds:.3f} s",
        seconds < _MOST_LOADING_SECONDS,
        [],
    )


def _growth() -> Iterator[Row]:
    """No text is cut short, so every word goes through the whole model."""
    texts, _ = real_text.sentences()
    content = converter.convert(text_classifier.build(texts, length=None), check=False)
    whole = b" ".join(texts)
    for title, length in (("one text", None), ("texts of 200 bytes", 200)):
        times = []
        for size in (10**6, 10**7):
            text, step = (whole * (1 + size // len(whole)))[:size], length or size
            pieces = np.array([text[at : at + step] for at in range(0, size, step)], object)
            call = through_signature("tflite-ops", _interpreter(content), {"text": pieces})
            # Beside the small text, the large one would get only its first call, which allocates.
            times += best_times([call], _SECONDS).values()
        small, large = times
        yield Row(
            f"The classifier from 1 MB to 10 MB, as {title}",
            f"at most {MOST_GROWTH}x the time",
            f"{large / small:.1f}x ({1e3 * small:.0f} ms to {1e3 * large:.0f} ms)",
            large / small <= MOST_GROWTH,
            [],
        )


def measure() -> list[Row]:
    use_one_thread()
    models = (real_text.classifier(), real_text.feature_model())
    results = [each for trained in models for each in _against_tensorflow(trained)]
    title = "Text and tabular models, against TensorFlow"
    return [each_at_least(title, results, 2), _loading(), *_growth()]


if __name__ == "__main__":
    machine.confine(1, None)
    for row in measure():
        print(f"{row.title}: {row.measured}")
        for each in row.results:
            print(f"  {each.label}: {1e6 * each.seconds:.0f} µs, {each.speedup:.1f}x")
