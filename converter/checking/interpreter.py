"""The file's side of a comparison. It lives in a child process, and imports no TensorFlow."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays.promotion import numpy_dtype
from ...model_file import Model
from ...runtime.library import LibraryPath
from ...runtime.registrar import Interpreter
from ...runtime.runtimes import Runtime, interpreter_module
from ...runtime.strings import feedable
from ..samples import Sample

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class File:
    """A .tflite file, and how it is run."""

    source: Path | bytes
    is_bare: bool = False
    """On the stock interpreter alone."""
    runtime: Runtime | None = "litert"
    library: LibraryPath = None
    threads: int = 1
    scratch: Path | None = None
    """Each time that it is opened, it gets an empty folder in here for its checkpoints."""

    @property
    def size(self) -> int:
        return len(self.source) if isinstance(self.source, bytes) else self.source.stat().st_size

    def opener(self, model: Model) -> Callable[[], OpenFile]:
        """It can be sent to a child, which then need not read the model's tables."""
        subgraphs = {key: model.subgraphs.index(s.subgraph) for key, s in model.signatures.items()}
        has_bfloat16 = any(t.dtype == "bfloat16" for each in model.subgraphs for t in each.tensors)
        return partial(OpenFile, self, subgraphs, has_bfloat16)


class OpenFile:
    def __init__(self, file: File, subgraphs: dict[str, int], has_bfloat16: bool) -> None:
        """`subgraphs` has the index of each signature's."""
        self._is_bare, self._subgraphs = file.is_bare, subgraphs
        if has_bfloat16:
            numpy_dtype("bfloat16")
        common: dict[str, Any] = {"num_threads": file.threads}
        if isinstance(file.source, bytes):
            common["model_content"] = file.source
        else:
            common["model_path"] = str(file.source)
        if file.scratch and not file.is_bare:
            common["delegate_options"] = {"checkpoint_folder": tempfile.mkdtemp(dir=file.scratch)}
        if file.is_bare:
            self._interpreter = interpreter_module(file.runtime).Interpreter(**common)
        else:
            self._interpreter = Interpreter(runtime=file.runtime, library=file.library, **common)

    def run(self, call: Sample) -> Arrays:
        runner = self._interpreter.get_signature_runner(call.key)
        try:
            return dict(runner(**{name: feedable(x) for name, x in call.inputs.items()}))
        except ValueError as error:
            if not (self._is_bare and "Invalid tensor size" in str(error)):
                raise
        # The model has run. It is only Python's wrapper that cannot read an empty output.
        return {
            name: self._interpreter.get_tensor(each["index"], self._subgraphs[call.key])
            if all(each["shape"])
            else np.empty(each["shape"], each["dtype"])
            for name, each in runner.get_output_details().items()
        }
