"""Element types, named as in NumPy."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, eq=False, repr=False)
class DType:
    name: str
    kind: Literal["float", "int", "uint", "bool", "complex"]
    bits: int
    c_enum: int
    """The value of `TfLiteType` in the C ABI. The file format numbers types differently."""
    mantissa_bits: int = 0
    """Stored fraction bits of a float."""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        # Types compare by identity, so a copy must be the module's own object.
        return "bool_" if self.kind == "bool" else self.name

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def is_integer(self) -> bool:
        return self.kind in ("int", "uint")

    @property
    def is_complex(self) -> bool:
        return self.kind == "complex"

    @property
    def part(self) -> DType:
        """The type of a complex number's parts; any other type itself."""
        return BY_NAME[f"float{self.bits // 2}"] if self.is_complex else self

    @property
    def signed(self) -> DType:
        return BY_NAME[f"int{self.bits}"]

    @property
    def unsigned(self) -> DType:
        return BY_NAME[f"uint{self.bits}"]

    @property
    def bias(self) -> int:
        """A float's exponent bias, which is also its largest exponent."""
        return (1 << (self.bits - self.mantissa_bits - 2)) - 1

    @property
    def epsilon(self) -> float:
        return 2.0**-self.mantissa_bits

    @property
    def smallest_normal(self) -> float:
        return 2.0 ** (1 - self.bias)

    @property
    def largest(self) -> float:
        return (2 - self.epsilon) * 2.0**self.bias

    def nearest(self, value: float) -> float:
        """`value` rounded to this type, which is float32 or float64."""
        if self is float64:
            return float(value)
        if abs(value) >= (2 - self.epsilon / 2) * 2.0**self.bias:
            return value * float("inf")
        return float(struct.unpack("f", struct.pack("f", value))[0])

    def bit_pattern(self, value: float) -> int:
        """The bits of `value` in this type, which is float32 or float64, as a signed integer."""
        packed = struct.pack("<f" if self is float32 else "<d", self.nearest(value))
        return int.from_bytes(packed, "little", signed=True)


float16 = DType("float16", "float", 16, 10, mantissa_bits=10)
bfloat16 = DType("bfloat16", "float", 16, 19, mantissa_bits=7)
float32 = DType("float32", "float", 32, 1, mantissa_bits=23)
float64 = DType("float64", "float", 64, 11, mantissa_bits=52)
complex64 = DType("complex64", "complex", 64, 8)
complex128 = DType("complex128", "complex", 128, 12)
int8 = DType("int8", "int", 8, 9)
int16 = DType("int16", "int", 16, 7)
int32 = DType("int32", "int", 32, 2)
int64 = DType("int64", "int", 64, 4)
uint8 = DType("uint8", "uint", 8, 3)
uint16 = DType("uint16", "uint", 16, 17)
uint32 = DType("uint32", "uint", 32, 16)
uint64 = DType("uint64", "uint", 64, 13)
bool_ = DType("bool", "bool", 8, 6)

HALVES = (float16, bfloat16)
FLOATS = (*HALVES, float32, float64)
COMPLEX = (complex64, complex128)
WIDE_INTEGERS = (int32, int64)
INTEGERS = (int8, int16, int32, int64, uint8, uint16, uint32, uint64)
ALL = (*FLOATS, *COMPLEX, *INTEGERS, bool_)
BY_NAME = {dtype.name: dtype for dtype in ALL}
