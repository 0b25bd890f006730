"""Hands our kernels to a stock interpreter."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .library import LibraryPath, load
from .runtimes import Runtime, interpreter_module
from .strings import mend_scalar_strings

# tflite::MutableOpResolver::AddCustom(name, registration, min_version, max_version)
_ADD_CUSTOM = "_ZN6tflite17MutableOpResolver9AddCustomEPKcPK18TfLiteRegistrationii"


def load_delegate(
    *, library: LibraryPath = None, runtime: Runtime | None = None, **options: Any
) -> Any:
    """Our delegate, to put first in any stock interpreter's `experimental_delegates`.

    Args:
        library: A library from `tflite-ops build`, in place of the installed one.
        runtime: The runtime whose loader is used. The delegate works with all of them.
        **options: `isa` forces an instruction set, `fusion=False` runs each op alone, and
            `replace_builtins=False` leaves even the builtins that it gets wrong to the runtime.
            `checkpoint_folder` is the one folder where the model may save and restore files.
    """
    path = load(library).path
    if (folder := options.pop("checkpoint_folder", None)) is not None:
        # The runtime would pass on the `str` of anything, and C would stop at a NUL.
        options["checkpoint_folder"] = folder = os.path.expanduser(os.fsdecode(folder))
        if "\0" in folder:
            raise ValueError(f"the checkpoint_folder {folder!r} has a NUL character")
    return interpreter_module(runtime).load_delegate(path, options)


def Interpreter(
    model_path: str | os.PathLike[str] | None = None,
    model_content: bytes | None = None,
    experimental_delegates: Sequence[Any] | None = None,
    *arguments: Any,
    runtime: Runtime | None = None,
    library: LibraryPath = None,
    delegate_options: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> Any:
    """A stock interpreter with our delegate applied, and then the caller's own.

    It takes the stock arguments, such as `num_threads`, and these:

    Args:
        runtime: "litert", "tflite-runtime" or "tensorflow"; by default the first that is installed.
        library: A library from `tflite-ops build`, in place of the installed one.
        delegate_options: The options of `load_delegate`.
    """
    if isinstance(model_path, bytes | bytearray) and model_path[4:8] == b"TFL3":
        raise TypeError("the first argument is a path; pass a model's bytes as model_content=")
    ours = load_delegate(library=library, runtime=runtime, **(delegate_options or {}))
    interpreter = interpreter_module(runtime).Interpreter(
        None if model_path is None else os.fspath(model_path),
        None if model_content is None else bytes(model_content),
        [ours, *(experimental_delegates or ())],
        *arguments,
        **keywords,
    )
    mend_scalar_strings(interpreter)
    return interpreter


def registerer(resolver: int, *, library: LibraryPath = None) -> None:
    """For `InterpreterWithCustomOps(custom_op_registerers=[tflite_ops.registerer])`.

    It adds our ops as plain custom ops, so nothing is fused and no builtin is replaced. It works on
    tflite-runtime and TensorFlow. For another library, wrap it in `functools.partial`.
    """
    runtime = None if sys.platform == "win32" else _library_that_made(resolver)
    add_custom = getattr(runtime, _ADD_CUSTOM, None)
    if add_custom is None:
        raise RuntimeError(
            "this runtime does not let a library register custom ops (LiteRT does not, nor does "
            "any on Windows); use tflite_ops.Interpreter(...), or "
            "experimental_delegates=[tflite_ops.load_delegate()]"
        )
    if load(library).c.tflite_ops_register_all(resolver, add_custom):
        raise MemoryError


def _library_that_made(cpp_object: int) -> ctypes.CDLL:
    """The one that holds its virtual table. A process can have several runtimes loaded."""
    table = ctypes.c_void_p.from_address(cpp_object)
    dl_info = (ctypes.c_char_p * 4)()  # The file's name comes first.
    ctypes.CDLL(None).dladdr(table, dl_info)
    path = Path(os.fsdecode(dl_info[0] or b"")).resolve()
    if tensorflow := sys.modules.get("tensorflow"):
        # Its interpreter hides its symbols, but the same class is exported from its main library.
        root = Path(tensorflow.__file__ or "").resolve().parent
        if path.is_relative_to(root):
            path = next(root.glob("libtensorflow_cc.*"), path)
    return ctypes.CDLL(str(path))
