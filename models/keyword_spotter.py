"""A keyword spotter that takes a second of sound, with its log-mel spectrogram in the graph.

`build` trains it for some seconds on words that the program espeak-ng speaks, in several voices
and over light noise. It has heard no person, so it is a model to quantize and not one to deploy.
"""

from __future__ import annotations

import io
import subprocess
import wave
from typing import Any

import keras
import numpy as np
import scipy.signal
import tensorflow as tf
from numpy.typing import NDArray

WORDS = ("yes", "no", "up", "down", "left", "right", "stop", "go")
RATE = 16000
_FRAME, _HOP, _BANDS = 512, 320, 40
_ACCENTS = ("en-gb", "en-us", "en-gb-scotland", "en-029")
_VOICES = ("m1", "m2", "m3", "m4", "f1", "f2", "f3", "f4")


def speech(text: str, *options: str) -> NDArray[Any]:
    """As espeak-ng speaks it with these options, at `RATE`."""
    command = ["espeak-ng", "--stdout", "-z", *options, text]
    file = subprocess.run(command, capture_output=True, check=True).stdout
    with wave.open(io.BytesIO(file)) as sound:
        # A header that was written to a pipe does not have the length.
        steps = np.frombuffer(sound.readframes(len(file)), "<i2")
        return np.asarray(scipy.signal.resample_poly(steps / 2**15, RATE, sound.getframerate()))


def _spoken(word: str, random: np.random.Generator) -> NDArray[Any]:
    voice = f"{random.choice(_ACCENTS)}+{random.choice(_VOICES)}"
    speed, pitch = str(random.integers(130, 200)), str(random.integers(25, 75))
    sound = speech(word, "-v", voice, "-s", speed, "-p", pitch)
    clip = np.pad(sound * random.uniform(0.2, 1), (int(random.integers(RATE // 4)), RATE))[:RATE]
    return np.asarray(clip + random.normal(0, 10 ** random.uniform(-4, -2.5), RATE), np.float32)


def recordings(count: int, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Clips, and for each the index of its word."""
    random = np.random.default_rng(seed)
    labels = random.permutation(count) % len(WORDS)
    return np.stack([_spoken(WORDS[each], random) for each in labels]), labels


def log_mel(sound: Any) -> Any:
    bank = tf.signal.linear_to_mel_weight_matrix(_BANDS, _FRAME // 2 + 1, RATE, 60, 7600)
    power = tf.abs(tf.signal.stft(sound, _FRAME, _HOP)) ** 2
    return tf.math.log(tf.matmul(power, bank, name="mel") + 1e-6)


def build() -> Any:
    sounds, labels = recordings(320, seed=0)
    features = log_mel(sounds).numpy()
    keras.utils.set_random_seed(0)
    layers = keras.layers
    network = keras.Sequential(
        [
            keras.Input(features.shape[1:]),
            layers.Normalization(None, features.mean(), features.var()),
            *(layers.Conv1D(n, 5, strides=2, activation="relu") for n in (64, 128, 128)),
            layers.GlobalMaxPooling1D(),
            layers.Dense(len(WORDS)),
        ]
    )
    network.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    network.fit(features, labels, epochs=20, verbose=0)
    spec = tf.TensorSpec([None, RATE], name="sound")
    return tf.function(lambda sound: {"logits": network(log_mel(sound))}, [spec], autograph=False)


def example_inputs(count: int = 8, seed: int = 1) -> dict[str, NDArray[Any]]:
    return {"sound": recordings(count, seed)[0]}
