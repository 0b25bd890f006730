"""From a `Model` to a file's bytes."""

from __future__ import annotations

import copy
import io
import zipfile
from collections.abc import Mapping
from typing import Any, NamedTuple

import flatbuffers
import numpy as np

from .graph import ABSENT, Model, Operator, Subgraph, Tensor
from .positions import check_saveable, valid_metadata
from .schema import BUFFER_LOCATION, BUILTIN_CODES, DTYPE_CODES, FILE_IDENTIFIER, schema

# Kernels read constants in place, with vector loads.
_ALIGNMENT = 16
# A FlatBuffer holds 2 GiB, some of which the graph needs.
_MOST_INLINE_BYTES = 2**31 - 2**27


def to_bytes(model: Model) -> bytes:
    """Raises ModelError rather than lose a part of the file, such as NPU bytecode."""
    check_saveable(model)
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


class _Outside(NamedTuple):
    """Data that follows the FlatBuffer, and the field that says where."""

    record: Any
    offset_field: str
    data: bytes | memoryview


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.codes: dict[tuple[str, bool, int], int] = {}
        # Buffer 0 is the empty one, by convention.
        self.buffers: list[bytes | memoryview] = [b""]
        self.buffer_of_data: dict[int, int] = {}
        self.large_options: list[_Outside] = []
        self.indices = {
            subgraph: {tensor: index for index, tensor in enumerate(subgraph.tensors)}
            for subgraph in model.subgraphs
        }

    def content(self) -> bytes:
        stored = self.root()
        size = sum(map(len, self.buffers))
        if not (self.model.has_outside_buffers or self.large_options or size > _MOST_INLINE_BYTES):
            stored.buffers = [_InlineBuffer(d) if d else schema.BufferT() for d in self.buffers]
            return _packed(stored, size)
        location = self.buffer(b"outside flatbuffers")
        stored.metadata.append(schema.MetadataT(name=_encoded(BUFFER_LOCATION), buffer=location))
        # Only constants move out: tools read the metadata through the FlatBuffer alone.
        inline = {each.buffer for each in stored.metadata} | set(stored.metadataBuffer or ())
        stored.buffers = [schema.BufferT() for _ in self.buffers]
        outside = list(self.large_options)
        for index, data in enumerate(self.buffers):
            if index in inline:
                stored.buffers[index] = _InlineBuffer(data)
            elif data:
                stored.buffers[index] = schema.BufferT(offset=1, size=len(data))
                outside.append(_Outside(stored.buffers[index], "offset", data))
        # The true offsets take the same room as the placeholders.
        end = len(_packed(stored, 0))
        parts: list[bytes | memoryview] = []
        for record, offset_field, data in outside:
            padding = -end % _ALIGNMENT
            setattr(record, offset_field, end + padding)
            parts += [bytes(padding), data]
            end += padding + len(data)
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
        metadata = valid_metadata(model, stored.subgraphs)
        stored.metadata = [
            schema.MetadataT(name=_encoded(name), buffer=self.buffer(data))
            for name, data in metadata
            if name
        ]
        stored.metadataBuffer = [self.buffer(data) for name, data in metadata if not name] or None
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
        stored.tensors = [self.tensor(each, indices) for each in self.indices[subgraph]]
        stored.inputs = [indices[each] for each in subgraph.inputs]
        stored.outputs = [indices[each] for each in subgraph.outputs]
        stored.operators = [self.operator(each, indices) for each in subgraph.operators]
        # Debug metadata is listed by subgraph, so it does not follow an operator into another.
        own = set(subgraph.stored.operators or ())
        for operator, record in zip(subgraph.operators, stored.operators, strict=True):
            if operator.stored not in own:
                record.debugMetadataIndex = -1
        return stored

    def tensor(self, tensor: Tensor, indices: Mapping[Tensor, int]) -> Any:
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
            if tensor.quantization_tensors:
                details = ranges.details = copy.copy(ranges.details)
                details.scales, details.zeroPoints = map(indices.get, tensor.quantization_tensors)
            stored.quantization = ranges
        return stored

    def operator(self, operator: Operator, indices: Mapping[Tensor, int]) -> Any:
        stored = copy.copy(operator.stored)
        key = (operator.name, operator.is_custom, operator.version)
        stored.opcodeIndex = self.codes.setdefault(key, len(self.codes))
        stored.inputs = [indices[each] for each in operator.inputs]
        stored.outputs = [indices[each] for each in operator.outputs]
        stored.intermediates = [indices[each] for each in operator.intermediates] or None
        if len(operator.inputs) != np.size(stored.mutatingVariableInputs):
            stored.mutatingVariableInputs = None
        self.place_options(operator.custom_options, stored)
        kind = type(operator.options).__name__.removesuffix("T")
        stored.builtinOptionsType = getattr(schema.BuiltinOptions, kind, 0)
        stored.builtinOptions2Type = getattr(schema.BuiltinOptions2, kind, 0)
        stored.builtinOptions = operator.options if stored.builtinOptionsType else None
        stored.builtinOptions2 = operator.options if stored.builtinOptions2Type else None
        return stored

    def place_options(self, options: bytes, stored: Any) -> None:
        """Options that followed the FlatBuffer stay there, since they may not fit in it."""
        is_large = options and stored.largeCustomOptionsOffset > 1
        stored.customOptions = (
            np.frombuffer(options, np.uint8) if options and not is_large else None
        )
        stored.largeCustomOptionsOffset = 1 if is_large else 0
        stored.largeCustomOptionsSize = len(options) if is_large else 0
        if is_large:
            self.large_options.append(_Outside(stored, "largeCustomOptionsOffset", options))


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
    # A builder that runs out of room doubles, and `Output` copies.
    room = data_size + data_size // 8 + 2**16
    builder = flatbuffers.Builder(min(room, flatbuffers.Builder.MAX_BUFFER_SIZE))
    builder.Finish(stored.Pack(builder), FILE_IDENTIFIER)
    return bytes(memoryview(builder.Bytes)[builder.Head() :])
