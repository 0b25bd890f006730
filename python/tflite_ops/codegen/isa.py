"""The instruction sets that kernels are compiled for."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Isa:
    name: str
    """The C++ namespace of its kernels, and the value of TFLITE_OPS_ISA that forces it."""
    flags: tuple[str, ...]
    vector_bytes: int
    unroll: int
    """Vectors in flight in a short kernel's loop, to hide latency without spilling."""
    has_fma: bool
    has_rounding: bool
    can_bypass_cache: bool = False
    """Its loops can store past the caches, which has only been measured on x86."""
    long_link_vectors: int = 0
    """If its chains take polynomials too, the vectors of a block: see link.h."""
    avoids_calls: bool = False
    """Even its longest kernels get a hot loop, and shared functions are expanded in it."""


# LLVM's scheduler would undo the interleaving of the unrolled chains, to save registers.
_AVX2_FLAGS = ("-mavx2", "-mfma", "-mf16c", "-mllvm", "-enable-misched=false")
_AVX512_FLAGS = (*_AVX2_FLAGS, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl")

AVX2 = Isa(
    "avx2",
    _AVX2_FLAGS,
    32,
    unroll=4,
    has_fma=True,
    has_rounding=True,
    can_bypass_cache=True,
    long_link_vectors=7,
)
AVX512 = replace(AVX2, name="avx512", flags=_AVX512_FLAGS, vector_bytes=64)
BASELINE = Isa("baseline", (), 16, unroll=2, has_fma=False, has_rounding=False)
NEON = Isa(
    "neon",
    (),
    16,
    unroll=4,
    has_fma=True,
    has_rounding=True,
    long_link_vectors=8,
    avoids_calls=True,
)

# 32-bit ARM. Without NEON, the compiler turns each vector into scalar VFP instructions, which
# follow IEEE 754. ARMV7's kernels are made of the other two: see emit_armv7.py.
VFP = Isa("vfp", (), 16, unroll=1, has_fma=False, has_rounding=False)
NEON32 = Isa("neon32", ("-mfpu=neon",), 16, unroll=2, has_fma=False, has_rounding=False)
ARMV7 = Isa("armv7", (), 16, unroll=NEON32.unroll, has_fma=False, has_rounding=False)
