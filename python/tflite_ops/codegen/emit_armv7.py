"""32-bit ARM's kernels: NEON where it is right, and VFP where it is not. See armv7_guard.h."""

from __future__ import annotations

from collections.abc import Sequence

from ..ops.definition import Kernel
from .emit_kernel import emit_kernels, symbol
from .isa import ARMV7, NEON32, VFP, Isa


def emit_armv7(kernels: Sequence[Kernel]) -> dict[Isa, str]:
    """Three translation units, by the ISA that each is compiled for."""
    lines = ['#include "simd/armv7_guard.h"', "namespace tflite_ops {"]
    for kernel in kernels:
        name = symbol(kernel)
        head = f"void {name}(const KernelCall& call, size_t count)"
        lines.append(f"namespace {VFP.name} {{ {head}; }}")
        if _suits_neon(kernel):
            inputs, output = kernel.signature
            sizes = ", ".join(str(dtype.bits // 8) for dtype in inputs)
            pair = f"{{{NEON32.name}::{name}, {VFP.name}::{name}, {{{sizes}}}, {output.bits // 8}}}"
            lines.append(f"namespace {NEON32.name} {{ {head}; }}")
            body = f"static constexpr GuardedKernel k = {pair}; RunGuarded(k, call, count);"
        else:
            body = f"{VFP.name}::{name}(call, count);"
        lines.append(f"namespace {ARMV7.name} {{ {head} {{ {body} }} }}")
    return {
        ARMV7: "\n".join([*lines, "}\n"]),
        VFP: emit_kernels(kernels, VFP),
        NEON32: emit_kernels(filter(_suits_neon, kernels), NEON32),
    }


def _suits_neon(kernel: Kernel) -> bool:
    """It has no float64, and too little of int64 to pay."""
    return all(each.part.bits <= 32 for each in (*kernel.signature.inputs, kernel.signature.output))
