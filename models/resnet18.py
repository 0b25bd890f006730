"""ResNet-18 in TensorFlow, with timm's published ImageNet weights.

It needs the packages huggingface-hub, safetensors and scikit-image, and downloads 47 MB once.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import skimage.data
import tensorflow as tf
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import load_file

REPOSITORY = "timm/resnet18.a1_in1k"
SIDE = 224
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Network:
    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self._weights = weights

    def classify(self, image: Any) -> dict[str, Any]:
        x = tf.nn.relu(self._convolve((image - _MEAN) / _DEVIATION, "conv1", "bn1", 2))
        # After the ReLU, zeros are as good a padding as minus infinity.
        x = tf.nn.max_pool2d(_padded(x, 1), 3, 2, "VALID")
        for stage in range(1, 5):
            x = self._block(x, f"layer{stage}.0", 1 if stage == 1 else 2)
            x = self._block(x, f"layer{stage}.1", 1)
        features = tf.reduce_mean(x, axis=(1, 2))
        with tf.name_scope("fc"):
            return {"logits": features @ self._weights["fc.weight"].T + self._weights["fc.bias"]}

    def _block(self, x: Any, name: str, stride: int) -> Any:
        y = tf.nn.relu(self._convolve(x, f"{name}.conv1", f"{name}.bn1", stride))
        if stride > 1:
            x = self._convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return tf.nn.relu(x + self._convolve(y, f"{name}.conv2", f"{name}.bn2", 1))

    def _convolve(self, x: Any, name: str, norm: str, stride: int) -> Any:
        kernel = self._weights[f"{name}.weight"].transpose(2, 3, 1, 0)
        gain, bias, mean, variance = (
            self._weights[f"{norm}.{part}"]
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        factor = gain / np.sqrt(variance + 1e-5)
        with tf.name_scope(name):
            if stride == 1:
                return tf.nn.conv2d(x, kernel * factor, 1, "SAME") + (bias - mean * factor)
            # PyTorch pads both sides alike, which "SAME" with a stride does not.
            x = tf.nn.conv2d(_padded(x, len(kernel) // 2), kernel * factor, stride, "VALID")
            return x + (bias - mean * factor)


def _padded(x: Any, size: int) -> Any:
    return tf.pad(x, [[0, 0], [size, size], [size, size], [0, 0]]) if size else x


def build() -> Any:
    """For RGB values from 0 to 1."""
    network = Network(load_file(hf_hub_download(REPOSITORY, "model.safetensors")))
    spec = tf.TensorSpec([None, SIDE, SIDE, 3], name="image")
    return tf.function(lambda image: network.classify(image), [spec], autograph=False)


def example_inputs(photographs: Sequence[str] = ("chelsea",), crops: int = 1) -> dict[str, Any]:
    """Seeded square crops of photographs that come with scikit-image, under their names there."""
    random = np.random.default_rng(0)
    images = []
    for name in [*photographs] * crops:
        pixels = getattr(skimage.data, name)()
        pixels = pixels[0] if isinstance(pixels, tuple) else pixels  # A stereo pair.
        pixels = np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
        side = int(min(pixels.shape[:2]) * random.uniform(0.6, 1))
        top, left = (random.integers(size - side + 1) for size in pixels.shape[:2])
        crop = pixels[top : top + side, left : left + side] / 255
        images.append(tf.image.resize(crop, (SIDE, SIDE), antialias=True).numpy())
    return {"image": np.stack(images)}
