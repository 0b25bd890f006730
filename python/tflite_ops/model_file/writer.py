"""From a `Model` to a file's bytes."""

from __future__ import annotations

import copy
import io
import zipfile
from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

from .graph import ABSENT, Model, Operator, Subgraph, Tensor
from .schema import BUILTIN_CODES, DTYPE_CODES, FILE_IDENTIFIER, schema

# Kernels read constants in place, with vector loads.
_ALIGNMENT = 16
# A FlatBuffer holds 2 GiB, some of which the graph needs.
_MOST_INLINE_BYTES = 2**31 - 2**27
# These number operators and tensors, so an edit makes them wrong. A runtime that lacks the first
# keeps all operators with effects in order, and one that lacks the second plans memory itself.
_POSITIONAL_METADATA = ("model_control_dependencies", "OfflineMemoryAllocation")


def to_bytes(model: Model) -> bytes:
    content = _Writer(model).content()
    if not model.associated_files:
        return content
    # An archive's offsets count from the start of the file, so it cannot just be copied.
    file = io.BytesIO(content)
    with zipfile.ZipFile(file, "a") as archive:
        for info, data in model.associated_files:
            archive.writestr(copy.copy(info), data)
    return file.getvalue()


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class _InlineBuffer:
    """Packs like the schema's BufferT, which does not align its data."""

    def __init__(self, data: bytes | memoryview) -> None:
        self.data = np.frombuffer(data, np.uint8)

    def Pack(self, builder: Any) -> Any:
        builder.Prep(_ALIGNMENT, len(self.data))
        return schema.BufferT(data=self.data).Pack(builder)


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.codes: dict[tuple[str, bool, int], int] = {}
        # Buffer 0 is the empty one, by convention.
        self.buffers: list[bytes | memoryview] = [b""]
        self.buffer_of_data: dict[int, int] = {}
        self.indices = {
            subgraph: {tensor: index for index, tensor in enumerate(subgraph.tensors)}
            for subgraph in model.subgraphs
        }

    def content(self) -> bytes:
        stored = self.root()
        size = sum(map(len, self.buffers))
        if not self.model.has_outside_buffers and size <= _MOST_INLINE_BYTES:
            stored.buffers = [_InlineBuffer(d) if d else schema.BufferT() for d in self.buffers]
            return _packed(stored, size)
        # Only constants move out: tools read the metadata through the FlatBuffer alone.
        inline = {each.buffer for each in stored.metadata} | set(stored.metadataBuffer or ())
        stored.buffers = [schema.BufferT() for _ in self.buffers]
        outside = []
        for index, data in enumerate(self.buffers):
            if index in inline:
                stored.buffers[index] = _InlineBuffer(data)
            elif data:
                stored.buffers[index] = schema.BufferT(offset=1, size=len(data))
                outside.append((stored.buffers[index], data))
        # The true offsets take the same room as the placeholders.
        end = len(_packed(stored, 0))
        parts: list[bytes | memoryview] = []
        for buffer, data in outside:
            padding = -end % _ALIGNMENT
            buffer.offset = end + padding
            parts += [bytes(padding), data]
            end = buffer.offset + len(data)
        return b"".join([_packed(stored, 0), *parts])

    def root(self) -> Any:
        model = self.model
        stored = copy.copy(model.stored)
        stored.subgraphs = [self.subgraph(each) for each in model.subgraphs]
        stored.operatorCodes = [_operator_code(*key) for key in self.codes]
        stored.signatureDefs = [
            schema.SignatureDefT(
                inputs=_tensor_maps(signature.inputs, self.indices[signature.subgraph]),
                outputs=_tensor_maps(signature.outputs, self.indices[signature.subgraph]),
                signatureKey=_encoded(key),
                subgraphIndex=model.subgraphs.index(signature.subgraph),
            )
            for key, signature in model.signatures.items()
        ]
        is_edited = any(
            (tuple(each.operators), tuple(indices)) != (each.loaded_operators, each.loaded_tensors)
            for each, indices in self.indices.items()
        )
        stored.metadata = [
            schema.MetadataT(name=_encoded(name), buffer=self.buffer(data))
            for name, data in model.metadata
            if name and not (is_edited and name in _POSITIONAL_METADATA)
        ]
        stored.metadataBuffer = [self.buffer(d) for name, d in model.metadata if not name] or None
        return stored

    def buffer(self, data: bytes | memoryview | None) -> int:
        """Tensors that share their data share a buffer."""
        if not data:
            return 0
        if id(data) not in self.buffer_of_data:
            self.buffer_of_data[id(data)] = len(self.buffers)
            self.buffers.append(data)
        return self.buffer_of_data[id(data)]

    def subgraph(self, subgraph: Subgraph) -> Any:
        indices = {**self.indices[subgraph], ABSENT: -1}
        stored = copy.copy(subgraph.stored)
        stored.name = _encoded(subgraph.name)
        stored.tensors = [self.tensor(each) for each in self.indices[subgraph]]
        stored.inputs = [indices[each] for each in subgraph.inputs]
        stored.outputs = [indices[each] for each in subgraph.outputs]
        stored.operators = [self.operator(each, indices) for each in subgraph.operators]
        return stored

    def tensor(self, tensor: Tensor) -> Any:
        stored = copy.copy(tensor.stored)
        stored.name = _encoded(tensor.name)
        stored.type = DTYPE_CODES[tensor.dtype]
        stored.buffer = self.buffer(tensor.data)
        stored.hasRank = tensor.shape is not None
        shape = list(tensor.shape or ())
        # An unchanged dynamic shape keeps the sizes that the file starts it at.
        if stored.shapeSignature is None or list(stored.shapeSignature) != shape:
            stored.shape = [1 if size == -1 else size for size in shape]
            stored.shapeSignature = shape if -1 in shape else None
        if tensor.quantization or stored.quantization:
            ranges = copy.copy(stored.quantization) or schema.QuantizationParametersT()
            ranges.scale = ranges.zeroPoint = None
            if tensor.quantization:
                ranges.scale = np.array(tensor.quantization.scale, np.float32)
                ranges.zeroPoint = np.array(tensor.quantization.zero_point, np.int64)
                ranges.quantizedDimension = tensor.quantization.axis
            stored.quantization = ranges
        return stored

    def operator(self, operator: Operator, indices: Mapping[Tensor, int]) -> Any:
        stored = copy.copy(operator.stored)
        key = (operator.name, operator.is_custom, operator.version)
        stored.opcodeIndex = self.codes.setdefault(key, len(self.codes))
        stored.inputs = [indices[each] for each in operator.inputs]
        stored.outputs = [indices[each] for each in operator.outputs]
        stored.intermediates = [indices[each] for each in operator.intermediates] or None
        stored.customOptions = (
            np.frombuffer(operator.custom_options, np.uint8) if operator.custom_options else None
        )
        stored.largeCustomOptionsOffset = stored.largeCustomOptionsSize = 0
        kind = type(operator.options).__name__.removesuffix("T")
        stored.builtinOptionsType = getattr(schema.BuiltinOptions, kind, 0)
        stored.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind, 0)
        stored.builtinOptions = operator.options if stored.builtinOptionsType else None
        stored.builtinOptions2 = operator.options if stored.builtinOptions2Type else None
        return stored


def _operator_code(name: str, is_custom: bool, version: int) -> Any:
    code = BUILTIN_CODES["CUSTOM" if is_custom else name]
    return schema.OperatorCodeT(
        deprecatedBuiltinCode=min(code, BUILTIN_CODES["PLACEHOLDER_FOR_GREATER_OP_CODES"]),
        customCode=_encoded(name) if is_custom else None,
        version=version,
        builtinCode=code,
    )


def _tensor_maps(tensors: Mapping[str, Tensor], indices: Mapping[Tensor, int]) -> list[Any]:
    return [
        schema.TensorMapT(name=_encoded(name), tensorIndex=indices[tensor])
        for name, tensor in tensors.items()
    ]


def _packed(stored: Any, data_size: int) -> bytes:
    builder = flatbuffers.Builder(data_size + 2**16)
    builder.Finish(stored.Pack(builder), FILE_IDENTIFIER)
    return bytes(builder.Output())
