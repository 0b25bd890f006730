"""A model in memory."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from zipfile import ZipInfo

import numpy as np
from flatbuffers import flexbuffers
from numpy.typing import ArrayLike, NDArray

from ..arrays.promotion import numpy_dtype
from .attributes import read_attributes
from .schema import BUILTIN_CODES, ModelError, schema

Shape = tuple[int, ...] | None

# fmt: off
_STATEFUL_BUILTINS = {
    "ASSIGN_VARIABLE", "CALL_ONCE", "HASHTABLE_IMPORT", "IF", "WHILE", "STABLEHLO_WHILE",
    "STABLEHLO_CASE", "STABLEHLO_COMPOSITE", "STABLEHLO_CUSTOM_CALL",
}
# fmt: on
_SUBGRAPH_FIELDS = ("subgraph", "SubgraphIndex", "SubgraphIndices", "calledComputations")


@dataclass(frozen=True)
class Quantization:
    """real = scale * (stored - zero_point), for the whole tensor or for each index of `axis`."""

    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    axis: int = 0

    def real(self, stored: NDArray[Any]) -> NDArray[np.float64]:
        scale, zero_point = self._along(stored)
        return np.asarray((stored - zero_point) * scale)

    def stored(self, real: NDArray[Any], dtype: str) -> NDArray[Any]:
        """The nearest steps. They saturate, and NaN counts as zero."""
        scale, zero_point = self._along(real)
        limits = np.iinfo(dtype)
        steps = np.rint(np.nan_to_num(real / scale)) + zero_point
        return np.asarray(np.clip(steps, limits.min, limits.max), dtype)

    def _along(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        shape = [-1 if axis == self.axis else 1 for axis in range(values.ndim)]
        return np.reshape(self.scale, shape), np.reshape(self.zero_point or 0, shape)


@dataclass(eq=False)
class Tensor:
    name: str
    dtype: str = "float32"
    """As NumPy names it, or "string", "resource", "variant", "int4" and so on."""
    shape: Shape = None
    """-1 is a dynamic size, and None an unknown rank."""
    data: bytes | memoryview | None = field(default=None, repr=False)
    quantization: Quantization | None = None
    stored: Any = field(default_factory=schema.TensorT, repr=False)
    """The file's record, for the fields that are not above."""
    quantization_tensors: tuple[Tensor, ...] = field(default=(), repr=False)
    """The scales and zero points (or `ABSENT`) of blockwise and multi-axis quantization."""

    @property
    def is_constant(self) -> bool:
        return self.data is not None

    @property
    def is_external(self) -> bool:
        """A weight whose values are in another file."""
        return bool(getattr(self.stored, "externalBuffer", 0))

    @property
    def has_channel_scales(self) -> bool:
        return self.quantization is not None and len(self.quantization.scale) > 1

    def array(self) -> NDArray[Any]:
        """A constant's stored values, read-only."""
        if self.data is None or self.stored.sparsity is not None:
            raise ModelError(f"the tensor {self.name!r} is not a dense constant")
        try:
            return np.frombuffer(self.data, numpy_dtype(self.dtype)).reshape(self.shape or ())
        except (TypeError, ValueError) as error:
            raise ModelError(
                f"the data of the tensor {self.name!r} is not {self.dtype} of shape {self.shape}"
            ) from error

    def like(self, name: str, **changes: Any) -> Tensor:
        """A new computed tensor of this type and shape, with no quantization."""
        return dataclasses.replace(Tensor(name, self.dtype, self.shape), **changes)


def constant(value: ArrayLike, dtype: str | None = None, name: str = "constant") -> Tensor:
    array = np.asarray(value, numpy_dtype(dtype) if dtype else None)
    if array.dtype != object:
        return Tensor(name, array.dtype.name, array.shape, array.tobytes())
    # `strings.py` describes the layout.
    texts = array.ravel().tolist()
    offsets = 4 * (len(texts) + 2) + np.cumsum([0, *map(len, texts)])
    if offsets[-1] >= 2**31:
        raise ModelError(f"the strings of {name!r} are past TFLite's limit of 2 GB a tensor")
    header = np.concatenate([[len(texts)], offsets]).astype("<i4")
    return Tensor(name, "string", array.shape, header.tobytes() + b"".join(texts))


@dataclass(eq=False)
class Operator:
    name: str
    """A builtin as in the schema ("ADD"), or a custom op's name ("Erf", "FlexErf")."""
    is_custom: bool
    inputs: list[Tensor]
    """An optional input that is left out is `ABSENT`."""
    outputs: list[Tensor]
    options: Any = None
    """A builtin's options, such as `schema.AddOptionsT()`."""
    custom_options: bytes = b""
    version: int = 1
    intermediates: list[Tensor] = field(default_factory=list)
    stored: Any = field(default_factory=schema.OperatorT, repr=False)
    """The file's record, for the fields that are not above."""

    @property
    def attributes(self) -> dict[str, Any]:
        """A custom op's. A Flex op gives types by name, and shapes as `Tensor.shape` does."""
        return read_attributes(self.name, self.custom_options)

    @property
    def tensors(self) -> list[Tensor]:
        operands = (*self.inputs, *self.outputs, *self.intermediates)
        return [tensor for tensor in operands if tensor is not ABSENT]

    @property
    def called_subgraphs(self) -> list[int]:
        """Indices into `Model.subgraphs`: a WHILE's condition and body, an IF's two sides."""
        fields = vars(self.options) if self.options is not None else {}
        called = (each for name, each in fields.items() if name.endswith(_SUBGRAPH_FIELDS))
        return [int(index) for each in called if each is not None for index in np.ravel(each)]

    @property
    def may_have_effects(self) -> bool:
        """Whether it could matter even if nothing reads its outputs."""
        return (
            not self.outputs
            or self.name in _STATEFUL_BUILTINS
            or any(tensor.stored.isVariable for tensor in self.inputs)
            or (self.is_custom and any(tensor.dtype == "resource" for tensor in self.inputs))
        )


ABSENT = Tensor("", "absent")


def _with_scales(tensors: Sequence[Tensor]) -> list[Tensor]:
    """Scales may be quantized in their turn."""
    found = list(tensors)
    for tensor in found:
        found += [each for each in tensor.quantization_tensors if each not in (ABSENT, *found)]
    return found


def operator(
    name: str,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    options: Any = None,
    *,
    version: int = 1,
) -> Operator:
    """A builtin with its schema options, or any other name with a mapping of attributes.

    RFFT2D is the name of both a builtin and a TensorFlow op, which a mapping asks for.
    """
    if name in BUILTIN_CODES and not (name == "RFFT2D" and isinstance(options, dict)):
        return Operator(name, False, list(inputs), list(outputs), options, version=version)
    encoded = bytes(flexbuffers.Dumps(dict(options))) if options else b""
    return Operator(name, True, list(inputs), list(outputs), custom_options=encoded)


@dataclass(eq=False)
class Subgraph:
    inputs: list[Tensor] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    """In the order in which they run."""
    name: str = "main"
    stored: Any = field(default_factory=schema.SubGraphT, repr=False)
    loaded_tensors: tuple[Tensor, ...] = field(default=(), repr=False)
    loaded_operators: tuple[Operator, ...] = field(default=(), repr=False)

    @property
    def tensors(self) -> list[Tensor]:
        """Those in use. The ones from the file keep their order, and come first."""
        operands = (tensor for each in self.operators for tensor in each.tensors)
        used = dict.fromkeys(_with_scales([*self.inputs, *operands, *self.outputs]))
        kept = dict.fromkeys(tensor for tensor in self.loaded_tensors if tensor in used)
        return list(kept | used)

    def add(self, name: str, *inputs: Tensor, options: Any = None, **output: Any) -> Tensor:
        """Appends an operator with one output, which is like the last input unless told."""
        result = inputs[-1].like(f"{name}_{len(self.operators)}", **output)
        self.operators.append(operator(name, inputs, [result], options))
        return result

    def producers(self) -> dict[Tensor, Operator]:
        return {tensor: each for each in self.operators for tensor in each.outputs}

    def consumers(self) -> defaultdict[Tensor, list[Operator]]:
        """Each tensor's readers, once per use. Being an output of the subgraph is not a use."""
        readers = defaultdict(list)
        for each in self.operators:
            for tensor in each.inputs:
                readers[tensor].append(each)
        return readers

    def rewrite(self, replace: Callable[[Operator], Sequence[Operator] | None]) -> None:
        """Puts in each operator's place what `replace` gives for it; None keeps it."""
        replacements = [(each, replace(each)) for each in self.operators]
        self.operators = [
            new for old, news in replacements for new in ([old] if news is None else news)
        ]

    def redirect(self, replacements: Mapping[Tensor, Tensor]) -> None:
        """Makes the operators that read each key read its value."""
        for each in self.operators:
            each.inputs = [replacements.get(tensor, tensor) for tensor in each.inputs]

    def drop_unused(self) -> None:
        """Removes the operators that neither lead to an output nor have an effect."""
        needed = set(_with_scales(self.outputs))
        kept = []
        for each in reversed(self.operators):
            if each.may_have_effects or not needed.isdisjoint(each.outputs):
                needed.update(_with_scales(each.inputs))
                kept.append(each)
        self.operators = kept[::-1]


@dataclass(eq=False)
class Signature:
    subgraph: Subgraph
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]


@dataclass(eq=False)
class Model:
    subgraphs: list[Subgraph]
    """Control flow refers to these by position, so only append."""
    signatures: dict[str, Signature] = field(default_factory=dict)
    metadata: list[tuple[str, bytes]] = field(default_factory=list, repr=False)
    associated_files: list[tuple[ZipInfo, bytes]] = field(default_factory=list, repr=False)
    """Labels and vocabularies, from the zip archive that metadata tools append."""
    has_outside_buffers: bool = False
    """Constants follow the FlatBuffer, as they must past 2 GB."""
    stored: Any = field(default_factory=lambda: schema.ModelT(version=3), repr=False)
    newer_table: str | None = None
    """A table of the file with a field that the installed schema lacks, so it cannot be saved."""

    @classmethod
    def of(cls, subgraph: Subgraph, *others: Subgraph) -> Model:
        """A new model, whose one signature names the first subgraph's tensors as they are named."""
        inputs = {tensor.name: tensor for tensor in subgraph.inputs}
        outputs = {tensor.name: tensor for tensor in subgraph.outputs}
        return cls([subgraph, *others], {"serving_default": Signature(subgraph, inputs, outputs)})

    def operators(self) -> Iterator[Operator]:
        for subgraph in self.subgraphs:
            yield from subgraph.operators
