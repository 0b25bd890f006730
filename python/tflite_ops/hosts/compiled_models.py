"""Gives our delegate to LiteRT's `CompiledModel`, or refuses to make one.

The library's `hosts/compiled_model.cc` has the accelerator.
"""

from __future__ import annotations

import ctypes
import functools
import mmap
import os
import struct
import sys
import weakref
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ..runtime.library import Library
from . import causes
from .imports import when_imported

_USE = "tflite_ops_use_in_compiled_models"
_ON_ERROR = "tflite_ops_on_compiled_model_error"
_CALLS_THAT_RUN_KERNELS = ("run_by_", "create_", "resize_", "get_input_buffer", "get_output_buffer")
# The accelerator makes a variant again of each resource whose name starts with this.
_LIST_IN_DISGUISE = "tflite_ops/list/"


class CompiledModels:
    def __init__(self, library: Library, delegate: Any) -> None:
        self._library, self._delegate = library, delegate
        self._refusal: str | None = None
        self._environments: weakref.WeakSet[Any] = weakref.WeakSet()
        when_imported("ai_edge_litert", lambda _: self.use(self._library, self._delegate))
        when_imported("ai_edge_litert.environment", self._note_environments)
        when_imported("ai_edge_litert.compiled_model", self._check_models)

    def use(self, library: Library, delegate: Any) -> None:
        self._library, self._delegate = library, delegate
        if litert := sys.modules.get("ai_edge_litert"):
            self._refusal = self._turn_on(Path(litert.__file__ or "").parent)

    def _turn_on(self, folder: Path) -> str | None:
        """Returns the reason if it cannot."""
        if sys.platform == "win32":
            return "CompiledModel cannot run our ops on Windows; use Interpreter"
        for runtime in folder.glob("libLiteRt.*"):
            ctypes.CDLL(str(runtime), os.RTLD_LAZY | os.RTLD_GLOBAL)
        # LiteRT finds the first accelerator in the process, which serves any library's delegate.
        process = ctypes.CDLL(None)
        host = process if hasattr(process, _USE) else self._library.c
        if not hasattr(host, _ON_ERROR):
            return f"{self._library.path} was built without the code for CompiledModel"
        host[_ON_ERROR](causes.listener)
        use = host[_USE]
        error = ctypes.create_string_buffer(512)
        address = ctypes.c_void_p(self._delegate._get_native_delegate_pointer())
        return error.value.decode() if use(address, error, ctypes.c_size_t(len(error))) else None

    def _note_environments(self, module: ModuleType) -> None:
        stock = module.Environment.__init__

        @functools.wraps(stock)
        def __init__(environment: Any, *arguments: Any, **keywords: Any) -> None:
            stock(environment, *arguments, **keywords)
            self._environments.add(environment)

        module.Environment.__init__ = __init__

    def _check_models(self, module: ModuleType) -> None:
        stock = module.CompiledModel
        stock_file, stock_buffer = stock.from_file.__func__, stock.from_buffer.__func__

        @functools.wraps(stock_file)
        def from_file(cls: type, model_path: str, *arguments: Any, **keywords: Any) -> Any:
            if os.path.isfile(model_path) and os.path.getsize(model_path):
                with open(model_path, "rb") as file:
                    content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
                if edited := self._fitted(content):
                    return self._compile(stock_buffer, cls, edited, *arguments, **keywords)
            return self._compile(stock_file, cls, model_path, *arguments, **keywords)

        @functools.wraps(stock_buffer)
        def from_buffer(cls: type, model_data: bytes, *arguments: Any, **keywords: Any) -> Any:
            content = self._fitted(model_data) or model_data
            return self._compile(stock_buffer, cls, content, *arguments, **keywords)

        stock.from_file, stock.from_buffer = classmethod(from_file), classmethod(from_buffer)
        for name in dir(stock):
            if name.startswith(_CALLS_THAT_RUN_KERNELS):
                setattr(stock, name, causes.named_by(getattr(stock, name)))

    def _compile(self, stock: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        if self._refusal:
            raise RuntimeError(f"tflite-ops: {self._refusal}")
        model = causes.named_by(stock)(*arguments, **keywords)
        causes.keep_notes(model)
        if model.environment not in self._environments:
            raise RuntimeError(
                "tflite-ops: this Environment is older than the call of install(), so its models "
                "would not get our ops; call install() first"
            )
        return model

    def _fitted(self, content: bytes | mmap.mmap) -> bytes | None:
        """A file with our ops as CompiledModel needs it, or None if it can stay as it is."""
        from .. import model_file

        try:
            root = model_file.schema.Model.GetRootAs(content)
            codes = map(root.OperatorCodes, range(root.OperatorCodesLength()))
            names = {(each.CustomCode() or b"").decode() for each in codes}
            ours = self._library.op_names
            if not any(each.startswith("Flex") or each in ours for each in names):
                return None
            model = model_file.load(content)
        except (struct.error, TypeError, ValueError):
            return None  # LiteRT says what is wrong with the file.
        from ..converter.passes.compiled_model import fit_outputs

        has_changed = fit_outputs(model)
        # Its loader refuses variants, though the interpreter behind it treats them like resources.
        lists = [x for each in model.subgraphs for x in each.tensors if x.dtype == "variant"]
        for each in lists:
            each.dtype, each.name = "resource", _LIST_IN_DISGUISE + each.name
            each.stored.variantTensors = None
        return model_file.to_bytes(model) if has_changed or lists else None
