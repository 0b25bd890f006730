"""Loads .keras and .h5 files."""

from __future__ import annotations

import json
import math
import re
import shutil
import tempfile
import types
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ...calls import function_for
from ...ops import registry
from ..errors import ConversionError

_SUFFIXES = (".keras", ".h5", ".hdf5")
_CONFIG = "config.json"
_LAMBDA = "Lambda"
_USUAL_IMPORTS = {
    "K": tf.keras.backend,
    "keras": keras,
    "math": math,
    "np": np,
    "ops": keras.ops,
    "tf": tf,
}


class _SafeLambda:
    """Older versions of Keras ignore `safe_mode` in an .h5 file."""

    @staticmethod
    def from_config(config: dict[str, Any], custom_objects: Any = None) -> Any:
        if "__lambda__" in json.dumps(config) or config.get("function_type") == "lambda":
            raise ValueError("safe_mode forbids a Lambda")
        return keras.layers.Lambda.from_config(config, custom_objects)


def is_keras_file(path: Path) -> bool:
    if path.is_dir():
        return (path / _CONFIG).is_file() and (path / "model.weights.h5").is_file()
    return path.suffix.lower() in _SUFFIXES


def load(path: Path, custom_objects: Mapping[str, Any] | None, safe_mode: bool) -> Any:
    if path.is_file() and path.suffix == ".keras" and not zipfile.is_zipfile(path):
        raise ConversionError(f"{path} is not a Keras model: it is not a whole zip archive")
    # An own op has its plain name in the file if the model was saved before it ever ran.
    own = [op for op in registry.elementwise_ops().values() if op.group == "own"]
    objects = {prefix + op.name: function_for(op) for op in own for prefix in ("", "tflite_ops>")}
    objects |= custom_objects or {}
    try:
        if safe_mode:
            return keras.saving.load_model(path, {_LAMBDA: _SafeLambda, **objects}, compile=False)
        return _load_with_lambdas(path, objects)
    except (ValueError, TypeError, KeyError, OSError, NameError, NotImplementedError) as error:
        raise ConversionError(f"cannot load {path}: {_explain(error)}") from error


def _load_with_lambdas(path: Path, objects: Mapping[str, Any]) -> Any:
    """A file holds a lambda's code but not its imports, so under Keras alone `tf.sin(x)` fails."""
    names = _USUAL_IMPORTS | dict(objects)

    class Lambda(keras.layers.Lambda):  # type: ignore[misc]
        def __init__(self, function: Any, *arguments: Any, **keywords: Any) -> None:
            if getattr(function, "__name__", None) == "<lambda>":
                function = types.FunctionType(
                    function.__code__, names, None, function.__defaults__, function.__closure__
                )
            super().__init__(function, *arguments, **keywords)

    with tempfile.TemporaryDirectory() as folder:
        if path.is_dir() or path.suffix == ".keras":
            path = _copy_with_custom_lambdas(path, Path(folder, "model"))
        return keras.saving.load_model(
            path, {_LAMBDA: Lambda, **objects}, compile=False, safe_mode=False
        )


def _copy_with_custom_lambdas(path: Path, folder: Path) -> Path:
    """Keras looks among the custom objects only for a layer that has a registered name."""

    def registered(entry: dict[str, Any]) -> dict[str, Any]:
        is_lambda = entry.get("class_name") == _LAMBDA and not entry.get("registered_name")
        return entry | {"registered_name": _LAMBDA} if is_lambda else entry

    if path.is_dir():
        shutil.copytree(path, folder, copy_function=shutil.copyfile)
    else:
        shutil.unpack_archive(path, folder, "zip")
    config = json.loads((folder / _CONFIG).read_bytes(), object_hook=registered)
    (folder / _CONFIG).write_text(json.dumps(config))
    return folder


def _explain(error: BaseException) -> str:
    """Keras wraps the cause in one error per level, each of which prints the configuration."""
    root = error
    while not isinstance(root, NameError) and (earlier := root.__cause__ or root.__context__):
        root = earlier
    text = str(root if isinstance(root, NameError) else error)
    cause = text.rpartition("Exception encountered: ")[2].partition("Full object config")[0]
    cause = " ".join(re.sub("\x1b.*?m", "", cause).split())
    if "safe_mode" in cause or "unsafe_deserialization" in cause:
        return (
            "it holds a Lambda, whose code runs when it is loaded. If you trust the file, pass "
            "safe_mode=False"
        )
    if cause.startswith(("Could not locate", "Could not interpret", "Unknown ", "name '")):
        return f"{cause.partition('. ')[0]}. Pass it in custom_objects=, or --import its file"
    return cause
