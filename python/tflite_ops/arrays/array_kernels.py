"""An op's loop for one signature, on NumPy arrays that already have the right types."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..language.evaluate import NumPyBackend
from ..language.trace import Call
from ..ops.definition import Op, Signature
from ..runtime.library import LibraryPath, load
from .promotion import numpy_dtype

# An array's data pointer follows the object header, as NumPy's ABI has always had it. Reading it
# there is ten times as fast as `array.ctypes.data`, and is what keeps a small call cheap.
DATA_OFFSET = object.__basicsize__
pointer_at = ctypes.c_void_p.from_address

_TILE = 32_768


class NativeKernel:
    """`isa` and `library` are as for the delegate."""

    def __init__(
        self,
        op: Op,
        signature: Signature,
        attributes: Mapping[str, Any],
        *,
        isa: str | None = None,
        library: LibraryPath = None,
    ) -> None:
        self._c = load(library).c
        types = [dtype.c_enum for dtype in (*signature.inputs, signature.output)]
        values = [attributes.get(name, default) for name, default in op.attributes.items()]
        error = ctypes.create_string_buffer(1024)
        handle = self._c.tflite_ops_function_create(
            op.custom_name.encode(),
            (ctypes.c_int * len(types))(*types),
            len(signature.inputs),
            (ctypes.c_double * len(values))(*values),
            isa and os.fsencode(isa),
            error,
            len(error),
        )
        if not handle:
            raise ValueError(error.value.decode(errors="replace"))
        # At exit another thread may still be running it.
        weakref.finalize(self, self._c.tflite_ops_function_delete, handle).atexit = False
        self.handle = ctypes.c_void_p(handle)
        self.output_type = numpy_dtype(signature.output)
        self.contiguous = self._c.tflite_ops_function_run
        """Takes `handle`, a c_size_t count, and pointers to the output and to each input."""

    def __call__(self, inputs: Sequence[Any], out: Any) -> None:
        """The inputs broadcast to `out`, and each is either exactly `out` or apart from it."""
        operands = [*inputs, out]
        pointers = [pointer_at(id(each) + DATA_OFFSET) for each in operands]
        if all(each.shape == out.shape and each.flags.c_contiguous for each in operands):
            failed = self.contiguous(
                self.handle, ctypes.c_size_t(out.size), pointers[-1], *pointers[:-1]
            )
        else:
            # The innermost loop should follow the output's memory, whatever the order of its axes.
            axes = sorted(range(-out.ndim, 0), key=lambda axis: -abs(out.strides[axis]))
            strides = [
                each.strides[axis] if each.ndim >= -axis and each.shape[axis] > 1 else 0
                for each in operands
                for axis in axes
            ]
            failed = self._c.tflite_ops_function_run_strided(
                self.handle,
                out.ndim,
                (ctypes.c_size_t * out.ndim)(*[out.shape[axis] for axis in axes]),
                (ctypes.c_void_p * len(pointers))(*pointers),
                (ctypes.c_ssize_t * len(strides))(*strides),
                1,
            )
        if failed:
            raise MemoryError


class InterpretedKernel(NumPyBackend):
    """For an own op, which needs no build to run here: our ops within it use their kernels."""

    def __init__(self, op: Op, signature: Signature, attributes: Mapping[str, Any]) -> None:
        kernel = op.kernel(signature, **attributes)
        self._graph = kernel.graph
        self._type = numpy_dtype(kernel.signature.dtype)
        free = [name for name in op.attributes if name not in kernel.fixed]
        self._attributes = [np.array(attributes[name], self._type) for name in free]
        self._natives: dict[Any, NativeKernel] = {}

    def __call__(self, inputs: Sequence[Any], out: Any) -> None:
        tiles = np.nditer(
            [*inputs, out],
            ["external_loop", "buffered", "zerosize_ok"],
            [*[["readonly"]] * len(inputs), ["writeonly"]],  # type: ignore[list-item]
            buffersize=_TILE,
        )
        with tiles, np.errstate(all="ignore"):
            for *operands, result in tiles:
                widened = [each.astype(self._type, copy=False) for each in operands]
                (result[...],) = self.run(self._graph, [*widened, *self._attributes])

    def call(self, call: Call, arguments: Sequence[Any]) -> list[Any]:
        op = call.function
        count = len(arguments) - len(call.traced_keywords)
        types = tuple(each.dtype for each in call.graph.inputs[:count])
        signature = Signature(types, call.graph.outputs[0].dtype)
        is_native = isinstance(op, Op) and op.group != "own" and signature in op.signatures
        if not is_native or any(each.ndim for each in arguments[count:]):
            return super().call(call, arguments)
        assert isinstance(op, Op)
        traced = dict(zip(call.traced_keywords, map(float, arguments[count:]), strict=True))
        key = (call, repr(traced))
        if key not in self._natives:
            self._natives[key] = NativeKernel(op, signature, {**call.fixed_keywords, **traced})
        inputs = [np.asarray(each) for each in arguments[:count]]
        out = np.empty(np.broadcast_shapes(*(each.shape for each in inputs)), signature.output.name)
        self._natives[key](inputs, out)
        return [out]
