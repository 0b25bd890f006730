"""Gives each kernel its name and the shape of its loop, and prints a file of them."""

from __future__ import annotations

from collections.abc import Iterable

from ..ops.definition import Kernel
from .cost import cost
from .emit_body import Unit
from .emit_loop import LoopEmitter
from .isa import AVX2, Isa

MAX_BLOCK = 64
# Past these costs, fewer vectors in flight keep the chains busy, and more would only spill.
_COST_TO_UNROLL_FULLY = 90
_COST_TO_UNROLL_TWICE = 160


def symbol(kernel: Kernel) -> str:
    types = "_".join(dtype.name for dtype in (*kernel.signature.inputs, kernel.signature.output))
    variants = [each.fixed for each in kernel.op.kernels(kernel.signature)]
    return f"{kernel.op.custom_name}_{types}_{variants.index(kernel.fixed)}"


def shape(kernel: Kernel, isa: Isa) -> tuple[int, int]:
    """The lanes of a vector, and the vectors of a block."""
    signature = kernel.signature
    widest = max(dtype.part.bits for dtype in (*signature.inputs, signature.output))
    lanes = 8 * isa.vector_bytes // widest
    work = cost(kernel.graph)
    # Complex steps come in pairs, which already overlap and take twice the registers.
    is_short = work * (1 + signature.dtype.is_complex) <= _COST_TO_UNROLL_FULLY
    fitting = isa.unroll if is_short else 1 + (work <= _COST_TO_UNROLL_TWICE)
    measured = kernel.op.tuning.unroll.get(signature.dtype) if isa.name == AVX2.name else None
    return lanes, min(measured or fitting, isa.unroll, MAX_BLOCK // lanes)


def emit_kernels(kernels: Iterable[Kernel], isa: Isa) -> str:
    """One translation unit."""
    unit = Unit(isa)
    return source_file(unit, [_emit_loop(kernel, unit) for kernel in kernels])


def source_file(
    unit: Unit, definitions: Iterable[str], *, header: str = "simd/simd_tables.h"
) -> str:
    return "\n".join(
        [
            '#include "base/kernel_call.h"',
            f'#include "{header}"',
            # A definition may ignore an argument, or a result of a function that it calls.
            '#pragma clang diagnostic ignored "-Wunused-variable"',
            '#pragma clang diagnostic ignored "-Wunused-but-set-variable"',
            '#pragma clang diagnostic ignored "-Wunused-parameter"',
            # A definition may compare a value with itself.
            '#pragma clang diagnostic ignored "-Wtautological-compare"',
            "namespace tflite_ops {",
            *unit.tables.values(),
            "}",
            f"namespace tflite_ops::{unit.isa.name} {{",
            "namespace {",
            *unit.declarations,
            "}",
            *definitions,
            "}\n",
        ]
    )


def _emit_loop(kernel: Kernel, unit: Unit) -> str:
    lanes, unroll = shape(kernel, unit.isa)
    emitter = LoopEmitter(kernel, unit, lanes=lanes, unroll=unroll)
    return "\n".join(emitter.function(symbol(kernel)))
