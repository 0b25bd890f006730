"""Loads .keras and .h5 files."""

from __future__ import annotations

import importlib.util
import json
import math
import re
import shutil
import tempfile
import types
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from ...arrays.calls import function_for
from ...ops import registry
from ..errors import ConversionError
from .keras_formats import CONFIG, Format, format_of

_LAMBDA = "Lambda"
_USUAL_IMPORTS = {
    "K": tf.keras.backend,
    "keras": keras,
    "math": math,
    "np": np,
    "ops": keras.ops,
    "tf": tf,
}


def load(path: Path, custom_objects: Mapping[str, Any] | None, safe_mode: bool) -> Any:
    # An own op has its plain name in the file if the model was saved before it ever ran.
    own = [op for op in registry.elementwise_ops().values() if op.group == "own"]
    objects = {prefix + op.name: function_for(op) for op in own for prefix in ("", "tflite_ops>")}
    objects |= custom_objects or {}
    with _explaining(path):
        form = format_of(path)
        # Keras 2, and older versions of Keras 3, ignore `safe_mode` in an .h5 file.
        if safe_mode and form.holds_code:
            raise ValueError("safe_mode forbids a Lambda")
    obstacle = _obstacle_to_keras_2(form, objects) if form.is_keras_2 else None
    remedy = f" (the file is from Keras {form.keras_version}: {obstacle})" if obstacle else ""
    with _explaining(path, remedy), tempfile.TemporaryDirectory() as folder:
        named = _named_by_content(path, form, Path(folder))
        if form.is_keras_2 and not obstacle:
            return _load_keras_2(named, objects, safe_mode)
        if form.is_keras_2 and any(value == "hard_sigmoid" for _, value in form.values()):
            raise ValueError("Keras 3 would give its hard_sigmoid another slope")
        if safe_mode:
            return keras.saving.load_model(named, objects, compile=False)
        return _load_with_lambdas(named, objects)


@contextmanager
def _explaining(path: Path, remedy: str = "") -> Iterator[None]:
    try:
        yield
    except ConversionError:
        raise
    except Exception as error:  # Loading runs the constructors of the user's layers.
        raise ConversionError(f"cannot load {path}: {_explain(error)}{remedy}") from error


def _named_by_content(path: Path, form: Format, folder: Path) -> Path:
    """Keras chooses its reader by the extension, which must be in lower case."""
    suffix = ".h5" if form.is_hdf5 else ".keras"
    if path.is_dir() or path.suffix == suffix:
        return path
    return Path(shutil.copyfile(path, folder / f"model{suffix}"))


def _obstacle_to_keras_2(form: Format, objects: Mapping[str, Any]) -> str | None:
    """What to do so that tf_keras can load the file. Until then, Keras 3 reads simple ones."""
    if importlib.util.find_spec("tf_keras") is None:
        release = ".".join(tf.__version__.split(".")[:2])
        return f"install tf_keras to load it, with pip install 'tf_keras=={release}.*'"
    for key, name in form.values():
        layer = objects.get(name) if key == "class_name" else None
        if isinstance(layer, type) and issubclass(layer, keras.Layer):
            return f"derive {name} from tf_keras.layers.Layer, so that tf_keras can load it"
    return None


def _load_keras_2(path: Path, objects: Mapping[str, Any], safe_mode: bool) -> Any:
    tf_keras = importlib.import_module("tf_keras")

    # Here a lambda's code sees the custom objects.
    imports = {} if safe_mode else _USUAL_IMPORTS | {"K": tf_keras.backend, "keras": tf_keras}
    # A file that is given with --import may also have imported the layers of Keras 3.
    usable = {
        name: each
        for name, each in objects.items()
        if not getattr(each, "__module__", "").startswith("keras.")
    }
    return tf_keras.models.load_model(path, imports | usable, compile=False, safe_mode=safe_mode)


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
    config = json.loads((folder / CONFIG).read_bytes(), object_hook=registered)
    (folder / CONFIG).write_text(json.dumps(config))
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
