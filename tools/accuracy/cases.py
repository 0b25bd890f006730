"""What gets measured: an op on one signature, with one setting of its attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tflite_ops.arrays.array_kernels import NativeKernel
from tflite_ops.language.dtypes import complex64, complex128, float32
from tflite_ops.ops import registry
from tflite_ops.ops.definition import Kernel, Op, Signature
from tflite_ops.runtime.library import LibraryPath

Array = NDArray[Any]
Inputs = Sequence[Array]
Runner = Callable[[Inputs], Array]

_OTHER_SETTINGS: dict[str, list[dict[str, float | bool]]] = {
    "softplus": [{"beta": 3.0}, {"beta": 0.1}, {"beta": -2.0}],
    "scale": [
        {"scale": 3.3, "bias": -1.7},
        {"scale": -2.5, "bias": 7.1, "bias_after_scale": False},
    ],
}


@dataclass(frozen=True, eq=False)
class Case:
    op: Op
    signature: Signature
    attributes: Mapping[str, float | bool] = field(default_factory=dict)
    """Those that differ from the defaults."""

    @property
    def name(self) -> str:
        settings = ",".join(f"{name}={value}" for name, value in self.attributes.items())
        target = f"->{self.signature.output}" if self.op.takes_output_dtype else ""
        return f"{self.op.name}{settings and f'({settings})'} {self.signature.dtype}{target}"

    @property
    def kernel(self) -> Kernel:
        return self.op.kernel(self.signature, **self.attributes)

    @property
    def bound(self) -> float:
        if self.op.accuracy.bound(float32) == 0:
            return 0
        dtype = self.signature.dtype
        return self.op.accuracy.bound(dtype if dtype.is_complex else self.signature.output)

    @property
    def rounded_attributes(self) -> dict[str, Any]:
        """All the attributes, as the kernel receives them: in the type that it computes in."""
        dtype = self.kernel.signature.dtype.part
        rounded = dtype.nearest if dtype.is_float else int
        return {
            name: value if isinstance(self.op.attributes[name], bool) else rounded(value)
            for name, value in {**self.op.attributes, **self.attributes}.items()
        }

    def runner(self, isa: str | None = None, library: LibraryPath = None) -> Runner:
        kernel = NativeKernel(self.op, self.signature, self.attributes, isa=isa, library=library)

        def run(inputs: Inputs) -> Array:
            out = np.empty(inputs[0].shape, kernel.output_type)
            kernel(inputs, out)
            return out

        return run


def case_of(name: str, dtype: str = "float32") -> Case:
    op = registry.elementwise_ops()[name]
    return Case(op, next(each for each in op.signatures if each.dtype.name == dtype))


def cases(op: Op) -> Iterator[Case]:
    """Each signature with the default attributes, and with others."""
    changed = [
        {name: not default if isinstance(default, bool) else 1.5 * default + 0.25}
        for name, default in op.attributes.items()
    ]
    for attributes in ({}, *_OTHER_SETTINGS.get(op.name, changed)):
        for signature in op.signatures:
            yield Case(op, signature, attributes)


POW_REACH = {complex64: 2.0**24, complex128: 2.0**10}
"""The bound on z^w holds up to this |w log z|. For every float, log z would need 1,000 bits."""


def is_in_reach(case: Case, inputs: Inputs) -> Array:
    """Which points the op's bound speaks of."""
    if case.op.name != "pow" or not case.signature.dtype.is_complex:
        return np.ones(len(inputs[0]), bool)
    with np.errstate(all="ignore"):
        exponent = inputs[1].astype(np.clongdouble) * np.log(inputs[0].astype(np.clongdouble))
        # Past float64's own range there is no modulus to count ULPs of.
        within: Array = (abs(exponent) <= POW_REACH[case.signature.dtype]) & (exponent.real < 709)
    return within
