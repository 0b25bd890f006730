"""Whole log-mel models and inverse STFTs as `convert` writes them, against the fastest peer.

python -m benchmarks.audio [WORD]

Only the cases whose label has the word are run. All are on one thread.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench import machine
from tflite_ops.bench.interpreters import invoking, through_signature
from tflite_ops.bench.timing import Contender, Result, compare
from tflite_ops.models import log_mel

from . import audio_peers
from .audio_peers import FrontEnd, Synthesis
from .native_ops import use_one_thread
from .rows import Row, each_at_least

_GOAL = 2.5
_SECONDS = (1, 5, 30)
_RUNNER = "signature runner"


def _plain_log_mel(frame: int, step: int, length: int, bands: int) -> tuple[Any, FrontEnd]:
    """As TensorFlow's guide to MFCCs spells it."""
    bank = tf.signal.linear_to_mel_weight_matrix(bands, length // 2 + 1, log_mel.RATE, 80, 7600)

    def model(sound: Any) -> Any:
        magnitudes = tf.abs(tf.signal.stft(sound, frame, step, length))
        return tf.math.log(tf.tensordot(magnitudes, bank, 1) + 1e-6)

    return model, FrontEnd(tf.signal.hann_window(frame).numpy(), step, length, bank.numpy())


def _front_ends() -> Iterator[tuple[str, Any, FrontEnd]]:
    window = tf.signal.hann_window(log_mel.FRAME).numpy()
    whisper = FrontEnd(window, log_mel.STEP, log_mel.FRAME, log_mel.mel_bank(), is_whisper=True)
    yield "Whisper's log-mel", log_mel.features, whisper
    yield "log-mel 400 in 512", *_plain_log_mel(400, 160, 512, 64)
    yield "log-mel 1024", *_plain_log_mel(1024, 256, 1024, 80)


def _cases(
    label: str, model: Any, inputs: dict[int, Any], peers: Any, tolerance: float
) -> Iterator[Result]:
    """One file, whose batch and length are dynamic, serves every length of sound."""
    example = inputs[_SECONDS[0]]
    spec = tf.TensorSpec([None, None, *example.shape[2:]], example.dtype, "x")
    content = converter.convert(
        tf.function(lambda x: {"y": model(x)}, [spec], autograph=False), check=False, fuse_stft=True
    )
    for seconds, x in inputs.items():
        expected = model(x).numpy()

        def is_right(result: Any, expected: Any = expected) -> bool:
            y = np.asarray(result["y"] if isinstance(result, dict) else result)
            return y.shape == expected.shape and bool(abs(y - expected).max() < tolerance)

        ours = [
            call(name, tflite_ops.Interpreter(model_content=content, num_threads=1), {"x": x})
            for name, call in (("invoke", invoking), (_RUNNER, through_signature))
        ]
        traced = tf.function(model, autograph=False).get_concrete_function(tf.constant(x))
        others = [*peers(x), Contender("TensorFlow", partial(traced, tf.constant(x)))]
        yield compare(f"{label}, {seconds} s", ours, others, is_right, elements=x.size)


def _results(word: str) -> Iterator[Result]:
    sounds = {each: log_mel.example_inputs(seconds=each)["sound"] for each in _SECONDS}
    for label, model, front_end in _front_ends():
        if word in label:
            yield from _cases(label, model, sounds, partial(audio_peers.of, front_end), 2e-3)
    for frame, step in ((400, 160), (512, 128), (1024, 256)):
        if word in (label := f"inverse STFT {frame}"):
            sizes = {"frame_length": frame, "frame_step": step, "fft_length": frame}
            window_fn = tf.signal.inverse_stft_window_fn(step)
            model = partial(tf.signal.inverse_stft, **sizes, window_fn=window_fn)
            spectra = {key: tf.signal.stft(x, **sizes).numpy() for key, x in sounds.items()}
            synthesis = Synthesis(window_fn(frame, tf.float32).numpy(), step)
            yield from _cases(label, model, spectra, partial(audio_peers.of, synthesis), 1e-4)


def measure(word: str = "") -> list[Row]:
    use_one_thread()
    results = list(_results(word))
    by_runner = [replace(each, ours={_RUNNER: each.ours[_RUNNER]}) for each in results]
    return [
        each_at_least("Log-mel models and inverse STFTs", results, _GOAL),
        each_at_least("The same through the signature runner", by_runner, _GOAL),
    ]


def main() -> None:
    machine.confine(1)
    for row in measure(*sys.argv[1:]):
        print(f"{row.title}\n  {row.measured}")
        for each in row.results:
            figures = f"{each.speedup:6.2f}x{each.seconds * 1e6:9.1f} µs"
            wrong = f", with {' and '.join(each.wrong)} wrong" if each.wrong else ""
            print(f"  {each.label:28}{figures}  against {each.fastest_peer}{wrong}")


if __name__ == "__main__":
    main()
