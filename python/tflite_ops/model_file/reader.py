"""From a file's bytes to a `Model`."""

from __future__ import annotations

import io
import os
import struct
import zipfile
from collections.abc import Sequence
from mmap import mmap
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .graph import ABSENT, Model, Operator, Quantization, Signature, Subgraph, Tensor
from .newer_fields import newer_table
from .schema import BUFFER_LOCATION, BUILTIN_NAMES, DTYPE_NAMES, FILE_IDENTIFIER, ModelError, schema

Item = TypeVar("Item")

_ARCHIVE_END = b"PK\x05\x06"
_LONGEST_ARCHIVE_END = 2**16 + 22
_OTHER_KINDS = {
    b"PK\x03\x04": "a zip archive or a .keras file",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy array",
    b"\x1f\x8b": "compressed with gzip",
    b"version https://git-lfs": "a Git LFS pointer; fetch it with `git lfs pull`",
}


def load(source: bytes | bytearray | memoryview | mmap | str | os.PathLike[str]) -> Model:
    """Reads a path or a file's content. Raises ModelError if it is not a whole model."""
    if isinstance(source, bytes | bytearray | memoryview | mmap):
        label, content = "the model", source if isinstance(source, mmap) else bytes(source)
    else:
        label, content = os.fspath(source), Path(source).read_bytes()
    if not content:
        raise ModelError(f"{label} is empty")
    if content[4:8] != FILE_IDENTIFIER:
        kinds = [f": it is {kind}" for m, kind in _OTHER_KINDS.items() if content[: len(m)] == m]
        raise ModelError(f"{label} is not a .tflite file{''.join(kinds)}")
    try:
        return _Reader(content).model()
    except ModelError as error:
        raise ModelError(f"{label} {error}") from None
    except (struct.error, LookupError, TypeError, ValueError, OverflowError) as error:
        raise ModelError(f"{label} is truncated or damaged") from error


class _Bounded(np.ndarray[Any, Any]):
    """A view that refuses a slice past its end, which would read a cut-off name as a whole one."""

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice) and (key.stop or 0) > len(self):
            raise IndexError(key)
        return super().__getitem__(key)


def _items(vector: Any) -> list[Any]:
    return [] if vector is None else vector.tolist() if isinstance(vector, np.ndarray) else vector


def _text(string: bytes | None) -> str:
    return (string or b"").decode(errors="surrogateescape")


def _at(items: Sequence[Item], index: int) -> Item:
    if index < 0:
        raise IndexError(index)
    return items[index]


def _operands(indices: Any, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [ABSENT if index == -1 else _at(tensors, index) for index in _items(indices)]


def _scale_indices(tensor: Any) -> list[int]:
    details: Any = getattr(tensor.quantization, "details", None)
    return [details.scales, details.zeroPoints] if hasattr(details, "scales") else []


class _Reader:
    def __init__(self, content: bytes | mmap) -> None:
        self.content = content
        self.stored = schema.ModelT.InitFromPackedBuf(
            np.frombuffer(content, np.uint8).view(_Bounded)
        )
        self.buffers = [self.buffer(each) for each in _items(self.stored.buffers)]

    def model(self) -> Model:
        stored = self.stored
        subgraphs = [self.subgraph(each) for each in _items(stored.subgraphs)]
        if not subgraphs:
            raise ModelError("holds no graph")
        signatures = {
            _text(each.signatureKey): _signature(each, subgraphs[each.subgraphIndex])
            for each in _items(stored.signatureDefs)
        }
        metadata = [(_text(each.name), each.buffer) for each in _items(stored.metadata)]
        # The oldest files list metadata buffers with no name.
        metadata += [("", index) for index in _items(stored.metadataBuffer)]
        metadata = [(name, index) for name, index in metadata if name != BUFFER_LOCATION]
        model = Model(
            subgraphs,
            signatures,
            [(name, bytes(_at(self.buffers, index) or b"")) for name, index in metadata],
            self.associated_files(),
            any(each.offset > 1 for each in _items(stored.buffers)),
            stored,
            newer_table(self.content),
        )
        for operator in model.operators():
            for index in operator.called_subgraphs:
                _at(subgraphs, index)
        return model

    def outside(self, offset: int, size: int) -> memoryview:
        if offset + size > len(self.content):
            raise ModelError(
                f"is truncated: it has {len(self.content)} bytes of at least {offset + size}"
            )
        return memoryview(self.content)[offset : offset + size]

    def buffer(self, stored: Any) -> memoryview | None:
        # The stock converter uses an offset of 1 as a placeholder.
        if stored.offset > 1:
            return self.outside(stored.offset, stored.size)
        return None if stored.data is None else memoryview(stored.data)

    def subgraph(self, stored: Any) -> Subgraph:
        tensors = [self.tensor(each) for each in _items(stored.tensors)]
        operators = [self.operator(each, tensors) for each in _items(stored.operators)]
        inputs = [_at(tensors, index) for index in _items(stored.inputs)]
        outputs = [_at(tensors, index) for index in _items(stored.outputs)]
        # A constant with no elements has no buffer to tell it by.
        computed = {*inputs, *(tensor for each in operators for tensor in each.outputs)}
        for tensor in tensors:
            if 0 in (tensor.shape or ()) and tensor not in computed:
                tensor.data = b""
            tensor.quantization_tensors = tuple(_operands(_scale_indices(tensor.stored), tensors))
        name = _text(stored.name)
        return Subgraph(inputs, outputs, operators, name, stored, tuple(tensors), tuple(operators))

    def tensor(self, stored: Any) -> Tensor:
        if stored.type not in DTYPE_NAMES:
            raise ModelError(f"has the unknown tensor type {stored.type}; upgrade ai-edge-litert")
        data = (self.buffers[stored.buffer] or None) if stored.buffer else None
        shape = tuple(_items(stored.shapeSignature) or _items(stored.shape))
        has_rank = shape or stored.hasRank or data is not None
        ranges, quantization = stored.quantization, None
        if ranges is not None and _items(ranges.scale):
            quantization = Quantization(
                tuple(_items(ranges.scale)),
                tuple(_items(ranges.zeroPoint)),
                ranges.quantizedDimension,
            )
        name, dtype = _text(stored.name), DTYPE_NAMES[stored.type]
        return Tensor(name, dtype, shape if has_rank else None, data, quantization, stored)

    def operator(self, stored: Any, tensors: Sequence[Tensor]) -> Operator:
        code = self.stored.operatorCodes[stored.opcodeIndex]
        builtin = max(code.builtinCode, code.deprecatedBuiltinCode)
        if builtin not in BUILTIN_NAMES:
            raise ModelError(f"has the unknown builtin op {builtin}; upgrade ai-edge-litert")
        is_custom = builtin == schema.BuiltinOperator.CUSTOM
        custom_options = stored.customOptions
        if stored.largeCustomOptionsOffset > 1:
            custom_options = self.outside(
                stored.largeCustomOptionsOffset, stored.largeCustomOptionsSize
            )

        return Operator(
            _text(code.customCode) if is_custom else BUILTIN_NAMES[builtin],
            is_custom,
            _operands(stored.inputs, tensors),
            _operands(stored.outputs, tensors),
            stored.builtinOptions or stored.builtinOptions2,
            b"" if custom_options is None else bytes(custom_options),
            code.version,
            _operands(stored.intermediates, tensors),
            stored,
        )

    def associated_files(self) -> list[tuple[zipfile.ZipInfo, bytes]]:
        if self.content.rfind(_ARCHIVE_END, -_LONGEST_ARCHIVE_END) < 0:
            return []
        try:
            archive = zipfile.ZipFile(io.BytesIO(self.content))
        except zipfile.BadZipFile:
            return []
        try:
            return [(each, archive.read(each)) for each in archive.infolist()]
        except zipfile.BadZipFile as error:
            raise ModelError(f"has a damaged associated file: {error}") from error


def _signature(stored: Any, subgraph: Subgraph) -> Signature:
    inputs, outputs = (
        {_text(each.name): subgraph.loaded_tensors[each.tensorIndex] for each in _items(maps)}
        for maps in (stored.inputs, stored.outputs)
    )
    return Signature(subgraph, inputs, outputs)
