"""Prints the table that op_table.h declares."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..language.dtypes import float64
from ..ops.definition import Kernel, Op, Signature
from ..ops.native import NativeOp
from .builtin_codes import BUILTIN_CODES
from .cost import cost
from .emit_body import literal
from .emit_kernel import shape, symbol
from .emit_records import is_per_isa
from .isa import Isa

Selection = Mapping[Op | NativeOp, Sequence[Any]]
"""The ops of a build, each with the signatures that it keeps; a native op with its types' names."""


def emit_isa_list(isas: Sequence[Isa]) -> str:
    return f"#define TFLITE_OPS_ISAS(X) {' '.join(f'X({isa.name})' for isa in isas)}\n"


def emit_table(selection: Selection, isas: Sequence[Isa], links: Mapping[Kernel, int]) -> str:
    declarations: dict[str, None] = {"extern const Chains kChains;": None}
    arrays: list[str] = []
    rows: list[str] = []
    for op in sorted(selection, key=lambda op: op.custom_name):
        name = op.custom_name
        names = _braces([*(f'"{each}"' for each in (name, *op.aliases)), "nullptr"])
        arrays.append(f"const char* const names_{name}[] = {names};")
        head = f"names_{name}, {BUILTIN_CODES[op.builtin] if op.builtin else -1}"
        if isinstance(op, NativeOp):
            declarations[f"extern const NativeKernel kKernelOf{name};"] = None
            compiled_for = isas if is_per_isa(op.source) else [isas[-1]] * len(isas)
            native_kernels = _braces(f"&{isa.name}::kKernelOf{name}" for isa in compiled_for)
            rows.append(f"{{{head}, false, 0, 0, 0, nullptr, nullptr, {native_kernels}}},")
            continue
        kernels = [(s, kernel) for s in selection[op] for kernel in op.kernels(s)]
        for _, kernel in kernels:
            declarations[f"void {symbol(kernel)}(const KernelCall&, size_t);"] = None
        attributes = [
            _braces([f'"{attribute}"', _bool(isinstance(default, bool)), literal(default, float64)])
            for attribute, default in op.attributes.items()
        ]
        attributes_array = _array(arrays, "Attribute", attributes)
        kernels_array = _array(
            arrays, "Kernel", [_kernel(s, k, isas, links.get(k, -1), arrays) for s, k in kernels]
        )
        rows.append(
            f"{{{head}, {_bool(op.replaces_builtin)}, {len(op.inputs)}, {len(attributes)}, "
            f"{len(kernels)}, {attributes_array}, {kernels_array}, {{}}}},"
        )
    lines = ['#include "base/op_table.h"', "namespace tflite_ops {"]
    for isa in isas:
        lines += [f"namespace {isa.name} {{", *declarations, "}"]
    lines += ["namespace {", *arrays, "}", "const Op kOps[] = {", *rows, "};"]
    chains = _braces(f"&{isa.name}::kChains" for isa in isas if links)
    lines.append(f"const Chains* const kChains[kIsaCount] = {chains};")
    return "\n".join([*lines, f"const size_t kOpCount = {len(rows)};", "}\n"])


def _kernel(
    signature: Signature, kernel: Kernel, isas: Sequence[Isa], link: int, arrays: list[str]
) -> str:
    fixed = [literal(kernel.fixed.get(name, math.nan), float64) for name in kernel.op.attributes]
    return _braces(
        [
            _types(signature),
            _types(kernel.signature),
            min(cost(kernel.graph), 0xFFFF),
            link,
            _braces(math.prod(shape(kernel, isa)) for isa in isas),
            _array(arrays, "double", fixed if kernel.fixed else []),
            _braces(f"{isa.name}::{symbol(kernel)}" for isa in isas),
        ]
    )


def _types(signature: Signature) -> str:
    return _braces([_braces(dtype.c_enum for dtype in signature.inputs), signature.output.c_enum])


def _array(arrays: list[str], element_type: str, elements: Sequence[str]) -> str:
    """Adds an array's definition to `arrays`, and returns its name."""
    if not elements:
        return "nullptr"
    name = f"array_{len(arrays)}"
    arrays.append(f"const {element_type} {name}[] = {_braces(elements)};")
    return name


def _braces(items: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, items)) + "}"


def _bool(value: bool) -> str:
    return str(value).lower()
