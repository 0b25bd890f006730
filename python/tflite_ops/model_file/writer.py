"""From a `Model` to a file's bytes."""

from __future__ import annotations

import copy
import io
import os
import struct
import zipfile
from collections.abc import Mapping
from typing import Any

import flatbuffers
import numpy as np

from .graph import ABSENT, Model, Operator, Subgraph, Tensor
from .positions import check_saveable, valid_metadata
from .schema import BUFFER_LOCATION, BUILTIN_CODES, DTYPE_CODES, FILE_IDENTIFIER, schema

# Kernels read constants in place, with vector loads.
_ALIGNMENT = 16
# A FlatBuffer holds 2 GiB, some of which the graph needs.
_MOST_INLINE_BYTES = 2**31 - 2**27
_DATA_SLOT = 4
_WORD = struct.Struct("<I")

Piece = bytes | bytearray | memoryview


def to_bytes(model: Model) -> bytes:
    """Raises ModelError rather than lose a part of the file, such as NPU bytecode."""
    return b"".join(_pieces(model))


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """As `to_bytes`, with no copy of the weights in memory."""
    pieces = _pieces(model)
    with open(path, "wb") as file:
        file.writelines(pieces)


def file_size(model: Model) -> int:
    return sum(map(len, _pieces(model)))


def _pieces(model: Model) -> list[Piece]:
    check_saveable(model)
    pieces = _Writer(model).pieces()
    if not model.associated_files:
        return pieces
    # An archive's offsets count from the start of the file, so it cannot just be copied.
    file = io.BytesIO(b"".join(pieces))
    with zipfile.ZipFile(file, "a") as archive:
        for info, data in model.associated_files:
            archive.writestr(copy.copy(info), data)
    return [file.getvalue()]


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


class _Writer:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.codes: dict[tuple[str, bool, int], int] = {}
        # Buffer 0 is the empty one, by convention.
        self.buffers: list[bytes | memoryview] = [b""]
        self.buffer_of_data: dict[int, int] = {}
        self.large_options: list[tuple[Any, bytes]] = []
        self.indices = {
            subgraph: {tensor: index for index, tensor in enumerate(subgraph.tensors)}
            for subgraph in model.subgraphs
        }

    def pieces(self) -> list[Piece]:
        """The tables, and then the data, which FlatBuffers' builder would copy three times."""
        stored = self.root()
        is_large = self.large_options or sum(map(len, self.buffers)) > _MOST_INLINE_BYTES
        inline = set(range(len(self.buffers)))
        if is_large or self.model.has_outside_buffers:
            name, location = _encoded(BUFFER_LOCATION), self.buffer(b"outside flatbuffers")
            stored.metadata.append(schema.MetadataT(name=name, buffer=location))
            # Only constants move out: tools read the metadata through the FlatBuffer alone.
            inline = {each.buffer for each in stored.metadata} | set(stored.metadataBuffer or ())
        stored.buffers = [schema.BufferT() for _ in self.buffers]
        vectors: dict[int, Piece] = {}
        outside: list[tuple[Any, str, Piece]] = [
            (record, "largeCustomOptionsOffset", data) for record, data in self.large_options
        ]
        for index, (record, data) in enumerate(zip(stored.buffers, self.buffers, strict=True)):
            if data and index in inline:
                record.data, vectors[index] = [], data
            elif data:
                record.offset, record.size = 1, len(data)
                outside.append((record, "offset", data))

        tables = _packed(stored)
        end, starts = len(tables), {}
        pieces: list[Piece] = []

        def append(prefix: bytes, data: Piece) -> int:
            nonlocal end
            padding = -(end + len(prefix)) % _ALIGNMENT
            pieces.extend((bytes(padding), prefix, data))
            end += padding + len(prefix) + len(data)
            return end - len(data)

        for index, vector in vectors.items():
            starts[index] = append(_WORD.pack(len(vector)), vector) - _WORD.size
        for record, field, piece in outside:
            setattr(record, field, append(b"", piece))
        if outside:  # The true offsets take the same room as the placeholders.
            tables = _packed(stored)
        root = schema.Model.GetRootAs(tables)
        for index, start in starts.items():
            table = root.Buffers(index)._tab
            pointer = table.Pos + table.Offset(_DATA_SLOT)
            _WORD.pack_into(tables, pointer, start - pointer)
        return [tables, *pieces]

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
            self.large_options.append((stored, options))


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


def _packed(stored: Any) -> bytearray:
    builder = flatbuffers.Builder()
    builder.Finish(stored.Pack(builder), FILE_IDENTIFIER)
    return bytearray(builder.Output())
