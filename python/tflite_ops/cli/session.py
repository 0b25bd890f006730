"""A model that a command has opened, and the fitting of users' arrays to its inputs."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays.promotion import numpy_dtype
from ..runtime.registrar import Interpreter
from ..runtime.runtimes import installed
from ..runtime.strings import as_bytes
from . import text_files
from .array_files import read_inputs

Details = Mapping[str, Any]


def open_interpreter(path: Path, arguments: argparse.Namespace) -> Any:
    with path.open("rb") as stream:
        start = stream.read(8)
    if start[4:] != b"TFL3":
        problem = "is not a .tflite file; `tflite-ops convert` makes one" if start else "is empty"
        raise ValueError(f"{path} {problem}")
    try:
        return Interpreter(
            path,
            num_threads=arguments.threads,
            runtime=arguments.runtime,
            library=arguments.library,
            delegate_options={"checkpoint_folder": getattr(arguments, "checkpoint_folder", None)},
        )
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error


class Session:
    """One signature or, in a file that has none, the main graph."""

    def __init__(self, path: Path, interpreter: Any, signature: str | None) -> None:
        self._path = path
        self.interpreter = interpreter
        known = list(interpreter.get_signature_list())
        if signature is None and (len(known) == 1 or "serving_default" in known):
            signature = known[0] if len(known) == 1 else "serving_default"
        if (known or signature) and signature not in known:
            raise ValueError(
                f"choose a --signature of {path} from: {', '.join(known)}"
                if known
                else f"{path} has no signatures, so leave out --signature"
            )
        self.signature = signature
        self._runner = interpreter.get_signature_runner(signature) if signature else interpreter
        try:
            self.inputs, self.outputs = self._details()
        except ValueError:
            numpy_dtype("bfloat16")  # A runtime cannot describe such a tensor until NumPy can.
            self.inputs, self.outputs = self._details()

    def _details(self) -> tuple[dict[str, Details], dict[str, Details]]:
        inputs, outputs = self._runner.get_input_details(), self._runner.get_output_details()
        return (inputs, outputs) if self.signature else (_by_name(inputs), _by_name(outputs))

    def __call__(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """Takes what `fitted` gives."""
        try:
            return self._run(inputs)
        except RuntimeError as error:
            lacks_op = "unresolved custom op" in str(error) or "Flex delegate" in str(error)
            if lacks_op or "failed to prepare" not in str(error):
                raise
            shapes = ", ".join(f"{name} {list(array.shape)}" for name, array in inputs.items())
            raise RuntimeError(
                f"the model failed on the shapes {shapes}; if their sizes do not fit it, give "
                f"input files whose sizes do. The runtime says: {error}"
            ) from error

    def _run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if self.signature:
            return dict(self._runner(**inputs))
        interpreter = self.interpreter
        for name, array in inputs.items():
            interpreter.resize_tensor_input(self.inputs[name]["index"], array.shape)
        interpreter.allocate_tensors()
        for name, array in inputs.items():
            interpreter.set_tensor(self.inputs[name]["index"], array)
        interpreter.invoke()
        return {name: interpreter.get_tensor(each["index"]) for name, each in self.outputs.items()}

    def read(self, files: Sequence[str]) -> dict[str, Any]:
        """With the lines of a text file along the first axis."""
        texts = [name for name, each in self.inputs.items() if each["dtype"] is np.bytes_]
        return {
            name: text_files.shaped(name, array, self.inputs[name]["shape_signature"].tolist())
            for name, array in read_inputs(files, self.inputs, texts).items()
        }

    def calls(self, arrays: Mapping[str, Any]) -> list[dict[str, Any]]:
        """One, or one for each line if the model takes a single example at a time."""
        counts = {len(x) for name, x in arrays.items() if self.goes_by_line(name, x)}
        if not counts:
            return [self.fitted(arrays)]
        if len(counts) > 1:
            raise ValueError(f"the text files need one number of lines, got {sorted(counts)}")
        (count,) = counts

        def part(name: str, array: Any, row: int) -> Any:
            """An array that has no row for each line serves them all."""
            shape = self.inputs[name]["shape_signature"].tolist()
            if array.shape[:1] == (count,) and array.ndim == len(shape) + 1:
                return array[row, ...]
            has_rows = array.shape[:1] == (count,) and shape[:1] in ([1], [-1])
            return array[row : row + 1] if has_rows else array

        return [
            self.fitted({name: part(name, array, row) for name, array in arrays.items()})
            for row in range(count)
        ]

    def goes_by_line(self, name: str, array: Any) -> bool:
        if not isinstance(array, text_files.Lines):
            return False
        shape = self.inputs[name]["shape_signature"].tolist()
        return bool(shape[0] == 1) if shape else not self._has_unknown_rank(name)

    def fitted(self, arrays: Mapping[str, Any]) -> dict[str, Any]:
        """In the model's types, with the shapes checked. Floats for a quantized input are real."""
        fitted = {}
        for name, array in arrays.items():
            details = self.inputs[name]
            self._check_shape(name, array.shape)
            fitted[name] = converted(name, _quantized(array, details), np.dtype(details["dtype"]))
        return fitted

    def _check_shape(self, name: str, shape: tuple[int, ...]) -> None:
        wanted = self.inputs[name]["shape_signature"].tolist()
        pairs = zip(wanted, shape, strict=False)
        if len(wanted) == len(shape) and all(size in (-1, given) for size, given in pairs):
            return
        if wanted or not self._has_unknown_rank(name):
            sizes = ", ".join("any" if size < 0 else str(size) for size in wanted)
            raise ValueError(f"the input {name!r} takes the shape [{sizes}], got {list(shape)}")

    def _has_unknown_rank(self, name: str) -> bool:
        """The interpreter shows such an input as a scalar, so only the file can tell."""
        if "litert" not in installed():
            return True  # Reading the file needs LiteRT's schema, so leave it to the runtime.
        from ..model_file import load

        model = load(self._path)
        graph = model.signatures[self.signature].subgraph if self.signature else model.subgraphs[0]
        return graph.loaded_tensors[self.inputs[name]["index"]].shape is None

    def generated(self) -> dict[str, Any]:
        """For timing. Integers are 0 or 1, which suits indices and masks."""
        random = np.random.default_rng(0)
        arrays = {}
        for name, details in self.inputs.items():
            sizes = details["shape_signature"].tolist()
            is_batched = len(sizes) > 1
            shape = [
                size if size >= 0 else 1 if axis == 0 and is_batched else 32
                for axis, size in enumerate(sizes)
            ]
            kind = np.dtype(details["dtype"]).kind
            if kind in "SUO":
                raise ValueError(f"cannot make up strings for the input {name!r}; give a file")
            if kind in "iub" and not _scale(details):
                arrays[name] = np.asarray(random.integers(0, 2, shape))
                continue
            real, imaginary = random.uniform(0.1, 0.9, (2, *shape))
            arrays[name] = np.asarray(real + 1j * imaginary if kind == "c" else real)
        return arrays

    def real_values(
        self, arrays: Mapping[str, Any], details: Mapping[str, Details]
    ) -> dict[str, Any]:
        """Dequantizes those of the inputs or outputs that are quantized."""
        return {name: _dequantized(array, details[name]) for name, array in arrays.items()}


def _by_name(details: list[Details]) -> dict[str, Details]:
    names = [each["name"] for each in details]
    return {
        name if name and names.count(name) == 1 else f"{name}#{position}": each
        for position, (name, each) in enumerate(zip(names, details, strict=True))
    }


def _scale(details: Details) -> float:
    return float(details["quantization"][0]) if np.dtype(details["dtype"]).kind in "iu" else 0.0


def _dequantized(array: Any, details: Details) -> Any:
    if not _scale(details):
        return array
    steps = array.astype(np.float64) - details["quantization"][1]
    return np.asarray(steps * _scale(details), np.float32)


def _quantized(array: Any, details: Details) -> Any:
    if not _scale(details) or array.dtype.kind != "f":
        return array
    steps = np.rint(array.astype(np.float64) / _scale(details)) + details["quantization"][1]
    limits = np.iinfo(details["dtype"])
    return np.asarray(np.clip(steps, limits.min, limits.max))


def converted(name: str, array: Any, wanted: np.dtype[Any]) -> Any:
    """Rounds floats, and refuses any other change of value."""
    takes_strings, has_strings = wanted.kind in "SUO", array.dtype.kind in "SUO"
    if takes_strings and has_strings:
        return as_bytes(array)
    if takes_strings or has_strings:
        kinds = (
            ("strings", array.dtype.name) if takes_strings else (f"{wanted.name} values", "strings")
        )
        raise ValueError("the input {!r} takes {}, got {}".format(name, *kinds))
    if wanted.name == "bfloat16" and array.dtype == "V2":  # How np.save stores bfloat16.
        array = array.view(wanted).astype(np.float32)
    takes = "biufc" if wanted.kind == "c" else "biuf"
    if array.dtype.kind not in takes:
        raise ValueError(f"the input {name!r} takes {wanted.name} values, got {array.dtype.name}")
    with np.errstate(all="ignore"):
        result = array.astype(wanted, order="C", copy=False)
        if result is array:
            return result
        is_lost = result != array if wanted.kind in "iub" else np.isinf(result) & ~np.isinf(array)
    if is_lost.any():
        raise ValueError(
            f"the input {name!r} takes {wanted.name} values, which cannot hold {array[is_lost][0]}"
        )
    return result
