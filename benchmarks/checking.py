"""Converts real models with the check on, and fails if it raises an alarm or cannot run.

`python -m benchmarks.checking` takes the example models and ten Keras applications. Name
`distilbert gpt2 whisper` for those, in an environment with what `published.py` needs.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np

from tflite_ops import converter, models

from . import published

_APPLICATIONS = (
    "ConvNeXtTiny",
    "DenseNet121",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "InceptionV3",
    "MobileNetV2",
    "MobileNetV3Small",
    "NASNetMobile",
    "ResNet50",
    "Xception",
)
_PUBLISHED = ("distilbert", "gpt2", "whisper")
_IMAGE = (96, 96, 3)


def _application(name: str) -> Any:
    """With untrained statistics the signal dies out, and any file would pass. So they are set."""
    keras.utils.set_random_seed(0)
    build = getattr(keras.applications, name)
    model = build(weights=None, input_shape=_IMAGE, classifier_activation=None)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    random = np.random.default_rng(0)
    model(random.uniform(-3, 3, (16, *_IMAGE)).astype(np.float32), training=True)
    first, second = np.asarray(model(random.uniform(-3, 3, (2, *_IMAGE)).astype(np.float32)))
    if not np.abs(first - second).mean() > 2e-3 * np.abs(first).mean() > 1e-9:
        raise ValueError(f"the outputs of {name} hardly depend on the image")
    return model


def _example(name: str) -> Any:
    return importlib.import_module(f"{models.__name__}.{name}").build()


def _usual_sources() -> dict[str, Callable[[], Any]]:
    names = (each.name for each in pkgutil.iter_modules(models.__path__))
    return {
        **{name: partial(_example, name) for name in names},
        **{name: partial(_application, name) for name in _APPLICATIONS},
    }


def _passes(name: str, source: Any) -> bool:
    starts: dict[str, float] = {}
    try:
        converter.convert(source, progress=lambda stage, *_: starts.update({stage: time.time()}))
    except (converter.ConversionError, converter.CheckWarning) as error:
        print(f"{name}: FAILED: {error}", flush=True)
        return False
    converting, checking = np.diff([starts["Converting"], starts["Checking"], time.time()])
    print(f"{name}: ok; converted in {converting:.1f} s, checked in {checking:.1f} s", flush=True)
    return True


def main() -> int:
    usual = _usual_sources()
    sources = usual | {name: getattr(published, name) for name in _PUBLISHED}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(sources))
    names = parser.parse_args().names or list(usual)
    if unknown := set(names) - set(sources):
        parser.error(f"no model is named {', '.join(sorted(unknown))}")
    warnings.simplefilter("error", converter.CheckWarning)
    return sum(not _passes(name, sources[name]()) for name in names)


if __name__ == "__main__":
    sys.exit(main())
