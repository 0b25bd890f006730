"""The sentence encoder all-MiniLM-L6-v2 in TensorFlow, with its published weights.

It needs the packages huggingface-hub, safetensors and tokenizers, and downloads 90 MB once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import tensorflow as tf
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Padding, Tokenizer

REPOSITORY = "sentence-transformers/all-MiniLM-L6-v2"
LAYERS, HEADS, WIDTH = 6, 12, 384
SENTENCES = (
    "A man is playing a guitar on the street.",
    "Someone performs music outdoors.",
    "The central bank raised interest rates by half a point on Thursday, citing inflation.",
    "How do I replace the battery in my phone?",
    "Rain.",
    "Photosynthesis turns light, water and carbon dioxide into sugar and oxygen.",
    "The train to the coast leaves at a quarter past nine from the second platform.",
    "She didn't enjoy the film, although the reviews had been glowing.",
)

_GELUS: dict[str, Callable[[Any], Any]] = {
    # The stock converter does not recognise this grouping, and asks for Flex.
    "erf": lambda x: x * (0.5 * (1 + tf.math.erf(x / math.sqrt(2)))),
    "builtin": tf.nn.gelu,
}


class Encoder:
    def __init__(self, weights: Mapping[str, NDArray[Any]], gelu: Callable[[Any], Any]) -> None:
        self._weights = weights
        self._gelu = gelu

    def encode(self, input_ids: Any, attention_mask: Any) -> dict[str, Any]:
        mask = tf.cast(attention_mask, tf.float32)
        padding = (tf.expand_dims(tf.expand_dims(mask, 1), 1) - 1) * 1e4
        x = self._embed(input_ids)
        for index in range(LAYERS):
            x = self._layer(x, padding, f"encoder.layer.{index}")
        # The mean over tokens differs from their sum by a factor, which normalising removes.
        total = tf.reduce_sum(x * tf.expand_dims(mask, 2), axis=1)
        return {"embedding": tf.math.l2_normalize(total, axis=1)}

    def _embed(self, input_ids: Any) -> Any:
        words, positions, segments = (
            self._weights[f"embeddings.{kind}_embeddings.weight"]
            for kind in ("word", "position", "token_type")
        )
        places = tf.gather(positions + segments[0], tf.range(tf.shape(input_ids)[1]))
        return self._normalize(tf.gather(words, input_ids) + places, "embeddings.LayerNorm")

    def _layer(self, x: Any, padding: Any, name: str) -> Any:
        attended = self._attend(x, padding, f"{name}.attention.self")
        x += self._dense(attended, f"{name}.attention.output.dense")
        x = self._normalize(x, f"{name}.attention.output.LayerNorm")
        hidden = self._gelu(self._dense(x, f"{name}.intermediate.dense"))
        x += self._dense(hidden, f"{name}.output.dense")
        return self._normalize(x, f"{name}.output.LayerNorm")

    def _attend(self, x: Any, padding: Any, name: str) -> Any:
        batch, head_width = tf.shape(x)[0], WIDTH // HEADS
        query, key, value = (
            tf.transpose(
                tf.reshape(self._dense(x, f"{name}.{part}"), [batch, -1, HEADS, head_width]),
                [0, 2, 1, 3],
            )
            for part in ("query", "key", "value")
        )
        scores = tf.matmul(query, key, transpose_b=True) * head_width**-0.5 + padding
        mixed = tf.matmul(tf.nn.softmax(scores), value)
        return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [batch, -1, WIDTH])

    def _dense(self, x: Any, name: str) -> Any:
        return tf.matmul(x, self._weights[f"{name}.weight"].T) + self._weights[f"{name}.bias"]

    def _normalize(self, x: Any, name: str) -> Any:
        centred = x - tf.reduce_mean(x, axis=-1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), axis=-1, keepdims=True)
        unit = centred * tf.math.rsqrt(variance + 1e-12)
        return unit * self._weights[f"{name}.weight"] + self._weights[f"{name}.bias"]


def build(gelu: Literal["erf", "builtin"] = "erf") -> Any:
    """For any batch size and up to 512 tokens. The stock converter can take gelu="builtin"."""
    encoder = Encoder(load_file(hf_hub_download(REPOSITORY, "model.safetensors")), _GELUS[gelu])
    specs = [
        tf.TensorSpec([None, None], tf.int32, name=name) for name in ("input_ids", "attention_mask")
    ]
    return tf.function(lambda *inputs: encoder.encode(*inputs), specs, autograph=False)


def example_inputs(sentences: Sequence[str] = SENTENCES) -> dict[str, NDArray[Any]]:
    """Tokens, padded to the longest sentence."""
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    encoded = tokenizer.compile().encode_batch(list(sentences), padding=Padding())
    return {
        "input_ids": np.array([each.ids for each in encoded], np.int32),
        "attention_mask": np.array([each.attention_mask for each in encoded], np.int32),
    }
