"""Whisper's front end: the log-mel spectrogram of sound at 16 kHz, for any batch and length.

Its transform has 400 points, which no stock kernel takes. Whisper itself wants 30 seconds.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

RATE, FRAME, STEP, BANDS = 16000, 400, 160, 80
FLOOR, DECADES = 1e-10, 8.0


def mel_bank() -> NDArray[Any]:
    """[bins, bands]: triangles of equal area on Slaney's scale, which is linear up to 1 kHz."""
    log_step = math.log(6.4) / 27
    mels = np.linspace(0, 15 + math.log(RATE / 2000) / log_step, BANDS + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(log_step * (mels - 15)))
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.linspace(0, RATE / 2, FRAME // 2 + 1)[:, None]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    return np.asarray(np.maximum(triangles, 0) * 2 / (high - low), np.float32)


def features(sound: Any) -> Any:
    """From [batch, samples] to [batch, bands, frames]."""
    centred = tf.pad(sound, [[0, 0], [FRAME // 2, FRAME // 2]], "REFLECT")
    power = tf.abs(tf.signal.stft(centred, FRAME, STEP, FRAME)[:, :-1]) ** 2
    levels = tf.math.log(tf.maximum(power @ mel_bank(), FLOOR)) * (1 / math.log(10))
    levels = tf.maximum(levels, tf.reduce_max(levels, [1, 2], keepdims=True) - DECADES)
    return tf.transpose((levels + 4) / 4, [0, 2, 1])


def build() -> Any:
    spec = tf.TensorSpec([None, None], name="sound")
    return tf.function(lambda sound: {"features": features(sound)}, [spec], autograph=False)


def example_inputs(count: int = 1, seed: int = 0, seconds: float = 1) -> dict[str, NDArray[Any]]:
    """Warbling tones over noise."""
    random = np.random.default_rng(seed)
    time = np.arange(round(seconds * RATE)) / RATE
    pitch = random.uniform(100, 2000, (count, 1))
    tone = 0.3 * np.sin(2 * np.pi * pitch * (time + 0.01 * np.sin(20 * time)))
    return {"sound": np.asarray(tone + random.normal(0, 0.01, tone.shape), np.float32)}
