"""A published ResNet with its preprocessing in the graph, on photographs of several sizes.

python -m benchmarks.photographs

Each file takes uint8 pixels, resizes the shorter side to 256, crops the middle and normalises. On
LiteRT and on tf.lite, its five best classes must be TensorFlow's.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import skimage.data
import tensorflow as tf

import tflite_ops
from tflite_ops import converter
from tflite_ops.models import resnet18

_PHOTOGRAPHS = ("chelsea", "coffee", "astronaut", "rocket", "hubble_deep_field", "retina")
# TensorFlow's default, and what the network was trained with.
_RESIZES = (("bilinear", False), ("bicubic", True))
_SHORTER_SIDE = 256


def classifier(method: str, antialias: bool) -> Any:
    network = resnet18.build()

    def classify(pixels: Any) -> dict[str, Any]:
        sides = tf.shape(pixels)[:2]
        size = sides * _SHORTER_SIDE // tf.reduce_min(sides)
        image = tf.image.resize(pixels, size, method, antialias=antialias)
        middle = tf.image.resize_with_crop_or_pad(image, resnet18.SIDE, resnet18.SIDE)
        logits = network(middle[None] / 255)["logits"][0]
        return {"logits": logits, "classes": tf.math.top_k(logits, 5).indices}

    spec = tf.TensorSpec([None, None, 3], tf.uint8, "pixels")
    return tf.function(classify, [spec], autograph=False)


def main() -> int:
    photographs = {name: getattr(skimage.data, name)() for name in _PHOTOGRAPHS}
    photographs["small chelsea"] = photographs["chelsea"][::3, ::3].copy()
    wrong = 0
    for method, antialias in _RESIZES:
        function = classifier(method, antialias)
        content = converter.convert(function, examples=[{"pixels": photographs["chelsea"]}])
        runners = [
            tflite_ops.Interpreter(model_content=content, runtime=each).get_signature_runner()
            for each in ("litert", "tensorflow")
        ]
        for name, pixels in photographs.items():
            expected, results = function(pixels), [run(pixels=pixels) for run in runners]
            agree = all(np.array_equal(y["classes"], expected["classes"]) for y in results)
            error = max(np.abs(y["logits"] - expected["logits"]).max() for y in results)
            verdict = f"{'as' if agree else 'NOT as'} in TensorFlow, logits within {error:.0e}"
            print(f"{method:9}{name:18}{pixels.shape!s:16}{results[0]['classes']} {verdict}")
            wrong += not agree
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
