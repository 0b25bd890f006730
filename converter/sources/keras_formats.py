"""Says what a Keras file is, without loading it. Its content decides, since names often mislead."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py

from ..errors import ConversionError

CONFIG = "config.json"
_WEIGHTS = "model.weights.h5"
_SUFFIXES = (".keras", ".h5", ".hdf5")


@dataclass(frozen=True)
class Format:
    is_hdf5: bool
    keras_version: str
    config: Any

    @property
    def is_keras_2(self) -> bool:
        return self.keras_version.startswith(("1.", "2."))

    def values(self) -> Iterator[tuple[str, Any]]:
        """The plain values of the configuration, however deep, each with its key."""
        pending = [("", self.config)]
        while pending:
            key, value = pending.pop()
            if isinstance(value, dict):
                pending += value.items()
            elif isinstance(value, list):
                pending += [(key, each) for each in value]
            else:
                yield key, value

    @property
    def holds_code(self) -> bool:
        return any(
            (key, value) == ("class_name", "__lambda__")
            or (key.endswith("_type") and value == "lambda")
            for key, value in self.values()
        )


def is_keras_file(path: Path) -> bool:
    if path.is_dir():
        return (path / CONFIG).is_file() and (path / _WEIGHTS).is_file()
    if path.suffix.lower() in _SUFFIXES or h5py.is_hdf5(path):
        return True
    try:
        with zipfile.ZipFile(path) as archive:
            return {CONFIG, _WEIGHTS} <= {*archive.namelist()}
    except zipfile.BadZipFile:
        return False


def format_of(path: Path) -> Format:
    if path.is_dir():
        return _of_parts(path)
    # Up to TensorFlow 2.12, a .keras file was HDF5.
    if h5py.is_hdf5(path):
        with h5py.File(path) as file:
            version, config = (file.attrs.get(key) for key in ("keras_version", "model_config"))
        if config is None:
            raise ConversionError(
                f"{path} holds weights but no model; build the model, call its load_weights, and "
                "convert that"
            )
        version = version.decode() if isinstance(version, bytes) else str(version)
        return Format(True, version, json.loads(config))
    if not zipfile.is_zipfile(path):
        raise ConversionError(
            f"cannot load {path}: not a Keras model, as it is neither HDF5 nor a whole zip archive"
        )
    with zipfile.ZipFile(path) as archive:
        return _of_parts(zipfile.Path(archive))


def _of_parts(folder: Path | zipfile.Path) -> Format:
    metadata = folder / "metadata.json"
    facts = json.loads(metadata.read_bytes()) if metadata.exists() else {}
    return Format(False, facts.get("keras_version", ""), json.loads((folder / CONFIG).read_bytes()))
