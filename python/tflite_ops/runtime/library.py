"""Finds and loads the native library, whose interface is include/tflite_ops.h."""

from __future__ import annotations

import ctypes
import itertools
import os
import platform
import sys
import threading
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p

LibraryPath = str | os.PathLike[str] | None

_PROTOTYPES = {
    "tflite_ops_register_all": (c_int, [c_void_p, c_void_p]),
    "tflite_ops_op_name": (c_char_p, [c_size_t]),
    "tflite_ops_isa_name": (c_char_p, [c_size_t]),
    "tflite_ops_function_create": (
        c_void_p,
        [c_char_p, c_void_p, c_size_t, c_void_p, c_char_p, c_char_p, c_size_t],
    ),
    "tflite_ops_function_delete": (None, [c_void_p]),
    # Checking arguments takes half of a small call. Only Apple's ABI must know the fixed ones.
    "tflite_ops_function_run": (
        c_int,
        [c_void_p, c_size_t, c_void_p] if sys.platform == "darwin" else None,
    ),
    "tflite_ops_function_run_strided": (
        c_int,
        [c_void_p, c_size_t, c_void_p, c_void_p, c_void_p, c_int],
    ),
}


def library_path() -> str:
    """The shared library, for C, `benchmark_model --external_delegate_path` and other bindings."""
    suffix = {"darwin": "dylib", "win32": "dll"}.get(sys.platform, "so")
    path = os.path.join(os.path.dirname(os.path.dirname(__file__)), f"libtflite_ops.{suffix}")
    if os.path.exists(path):
        return path
    from ..build.targets import host_target

    if host_target() is None:
        raise OSError(
            f"tflite-ops has no library for {platform.system()} on {platform.machine()}, so its "
            "kernels cannot run here. Conversion and `tflite-ops build --target` work, and a model "
            "converted with builtins_only=True runs on the stock interpreter"
        )
    raise FileNotFoundError(f"{path} has not been built; run `pip install -e .` in the checkout")


class Library:
    """One loaded build. Calls through `c` release the GIL."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            self.c = ctypes.CDLL(path)
        except OSError as error:
            raise OSError(
                f"cannot load the library {error}. It must come from `tflite-ops build`, for this "
                "machine's target"
            ) from None
        for name, (result, parameters) in _PROTOTYPES.items():
            if not hasattr(self.c, name):
                raise OSError(f"{path} is not a library that this `tflite-ops build` makes")
            function = getattr(self.c, name)
            function.restype, function.argtypes = result, parameters

    @property
    def op_names(self) -> list[str]:
        return _names(self.c.tflite_ops_op_name)

    @property
    def isas(self) -> list[str]:
        """Those that it has and this CPU runs, best first."""
        return _names(self.c.tflite_ops_isa_name)

    @property
    def isa(self) -> str:
        return os.environ.get("TFLITE_OPS_ISA") or self.isas[0]


def _names(name_at: Callable[[int], bytes]) -> list[str]:
    return [name.decode() for name in itertools.takewhile(bool, map(name_at, itertools.count()))]


_builds: dict[str, dict[int, Library]] = {}
_loading = threading.Lock()


def load(library: LibraryPath = None) -> Library:
    """Ours by default. A file that has been built again since it was last loaded is loaded anew."""
    path = os.path.realpath(os.path.expanduser(library_path() if library is None else library))
    if not os.path.isfile(path):
        raise FileNotFoundError(f"there is no library {path}; `tflite-ops build -o` makes one")
    if sys.platform == "win32" and library is not None:
        from ..build.object_cache import cached_copy

        # Windows lets nothing replace a loaded file, and that would stop the next build.
        path = str(cached_copy(path))
    # A loaded file keeps its inode, so a build that replaces it has another.
    inode = os.stat(path).st_ino
    with _loading:
        builds = _builds.setdefault(path, {})
        if inode not in builds:
            # The loader returns what it has under a name, so each build needs its own spelling.
            folder, name = os.path.split(path)
            builds[inode] = Library(os.path.join(folder, *"." * len(builds), name))
        return builds[inode]
