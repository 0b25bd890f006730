"""Reads `calibration=` and `examples=`, in every form that `representative_dataset` takes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays.promotion import numpy_dtype
from ..model_file import Signature, Tensor
from ..runtime.strings import as_bytes
from .errors import ConversionError


class Sample(NamedTuple):
    """The arguments of one call. It is itself a form that `read_samples` takes."""

    key: str
    inputs: dict[str, NDArray[Any]]


def read_samples(signatures: Mapping[str, Signature], data: Any, option: str) -> Iterator[Sample]:
    """Goes through `data` once, as it is asked. `option` names it in errors."""
    source = getattr(data, "input_gen", data)
    samples = source() if callable(source) else source
    if isinstance(samples, str | bytes | Mapping) or not isinstance(samples, Iterable):
        raise ConversionError(
            f"{option} must be an iterable of samples, or a function that gives one, not "
            f"{type(samples).__name__}"
        )
    for number, sample in enumerate(samples):
        try:
            yield _read(signatures, sample)
        except ValueError as error:
            raise ConversionError(f"{option} sample {number}: {error}") from error


def _read(signatures: Mapping[str, Signature], sample: Any) -> Sample:
    """A sample is (signature key, dict), a dict, a list in the inputs' order, or one array."""
    if isinstance(sample, tuple) and len(sample) == 2 and isinstance(sample[0], str):
        key, sample = sample
        if key not in signatures:
            raise ValueError(f"there is no signature {key!r}, only {list(signatures)}")
    elif len(signatures) > 1:
        raise ValueError(f"give (signature key, inputs), since the model has {list(signatures)}")
    else:
        (key,) = signatures
    signature = signatures[key]
    if not isinstance(sample, Mapping):
        values = sample if isinstance(sample, list | tuple) else [sample]
        names = sorted(
            signature.inputs, key=lambda n: signature.subgraph.inputs.index(signature.inputs[n])
        )
        if len(values) != len(names):
            raise ValueError(f"it has {len(values)} values for the inputs {names}")
        sample = dict(zip(names, values, strict=True))
    if set(sample) != set(signature.inputs):
        raise ValueError(f"it names {list(sample)}, but the inputs are {list(signature.inputs)}")
    return Sample(key, {n: _array(n, sample[n], each) for n, each in signature.inputs.items()})


def _strings(name: str, value: Any) -> NDArray[Any]:
    try:
        return as_bytes(value)
    except ValueError as error:
        raise ValueError(f"the input {name!r} takes strings: {error}") from error


def _array(name: str, value: Any, tensor: Tensor) -> NDArray[Any]:
    array = _strings(name, value) if tensor.dtype == "string" else np.asarray(value)
    if tensor.shape is not None:
        sizes = zip(tensor.shape, array.shape, strict=False)
        if array.ndim != len(tensor.shape) or any(want not in (-1, got) for want, got in sizes):
            raise ValueError(f"the input {name!r} has shape {array.shape}, not {tensor.shape}")
    if tensor.dtype == "string":
        return array
    dtype = numpy_dtype(tensor.dtype)
    if array.dtype.kind in "iu" and dtype.kind in "iu":
        if (array.astype(dtype) != array).any():
            raise ValueError(f"the input {name!r} has values that {tensor.dtype} cannot hold")
    elif not np.can_cast(array.dtype, dtype, "same_kind"):
        raise ValueError(f"the input {name!r} is {array.dtype}, not {tensor.dtype}")
    return array.astype(dtype, order="C")
