"""Wraps a traced op in the loop that op_table.h describes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from ..ops.definition import Kernel
from .dtypes import DType, bool_, int8
from .emit_body import Body, Unit, Value, scalar_type
from .isa import Isa
from .trace import Graph

MAX_BLOCK = 64
_FREE_KINDS = ("constant", "bitcast", "result")
# Past these costs, fewer vectors in flight keep the chains busy, and more would only spill.
_COST_TO_UNROLL_FULLY = 45
_COST_TO_UNROLL_TWICE = 120


def symbol(kernel: Kernel) -> str:
    types = "_".join(dtype.name for dtype in (*kernel.signature.inputs, kernel.signature.output))
    variants = [each.fixed for each in kernel.op.kernels(kernel.signature)]
    return f"{kernel.op.custom_name}_{types}_{variants.index(kernel.fixed)}"


@cache
def cost(graph: Graph) -> int:
    """Roughly, the instructions on the hot path for one vector."""
    total = 0
    for node in graph.nodes:
        if node.kind == "call":
            total += cost(node.data.graph)
        elif node.kind == "branch":
            total += 1 if node.data.is_cold else cost(node.data.call.graph)
        elif node.kind == "loop":
            total += cost(node.data.step.graph) * min(node.data.limit, 10)
        elif node.kind not in _FREE_KINDS:
            total += 1
    return total


def shape(kernel: Kernel, isa: Isa) -> tuple[int, int]:
    """The lanes of a vector, and the vectors of a block."""
    signature = kernel.signature
    widest = max(dtype.part.bits for dtype in (*signature.inputs, signature.output))
    lanes = 8 * isa.vector_bytes // widest
    work = cost(kernel.graph)
    fitting = isa.unroll if work <= _COST_TO_UNROLL_FULLY else 1 + (work <= _COST_TO_UNROLL_TWICE)
    return lanes, min(kernel.op.unroll or fitting, isa.unroll, MAX_BLOCK // lanes)


def emit_kernels(kernels: Iterable[Kernel], isa: Isa) -> str:
    """One translation unit."""
    unit = Unit(isa)
    functions = [_emit_loop(kernel, unit) for kernel in kernels]
    return "\n".join(
        [
            '#include "kernel_call.h"',
            '#include "simd.h"',
            # A definition may ignore an argument, or a result of a function that it calls.
            '#pragma clang diagnostic ignored "-Wunused-variable"',
            '#pragma clang diagnostic ignored "-Wunused-but-set-variable"',
            '#pragma clang diagnostic ignored "-Wunused-parameter"',
            f"namespace tflite_ops::{isa.name} {{",
            "namespace {",
            *unit.declarations,
            "}",
            *functions,
            "}\n",
        ]
    )


def _emit_loop(kernel: Kernel, unit: Unit) -> str:
    lanes, unroll = shape(kernel, unit.isa)
    body = Body(unit, lanes, unroll)
    block = lanes * unroll
    inputs, output = kernel.signature
    setup = ["auto* out = static_cast<char*>(call.output);"]
    advance = [f"out += {block * output.bits // 8}"]
    values: list[Value] = []
    for i, dtype in enumerate(inputs):
        step = str(block * dtype.bits // 8)
        setup.append(f"auto* in{i} = static_cast<const char*>(call.inputs[{i}]);")
        if len(inputs) > 1:
            setup.append(f"const size_t step{i} = call.repeated >> {i} & 1 ? 0 : {step};")
            step = f"step{i}"
        advance.append(f"in{i} += {step}")
        values += _load(body, f"in{i}", dtype)
    for i, name in enumerate(kernel.op.attributes):
        if name not in kernel.fixed:
            dtype = kernel.graph.inputs[len(values)].dtype
            value = f"static_cast<{scalar_type(dtype)}>(call.attributes[{i}])"
            setup.append(f"const auto attribute{i} = Splat<{body.type(dtype)}>({value});")
            values.append((f"attribute{i}",) * unroll)
    _store(body, body.run(kernel.graph, values), output)
    return "\n".join(
        [
            f"void {symbol(kernel)}(const KernelCall& call, size_t count) {{",
            *setup,
            f"const char* const end = out + count * {output.bits // 8};",
            "#pragma nounroll",
            "do {",
            *body.lines,
            f"{', '.join(advance)};",
            "} while (out != end);\n}",
        ]
    )


def _addresses(body: Body, pointer: str, dtype: DType) -> Value:
    return tuple(f"{pointer} + {i * body.lanes * dtype.bits // 8}" for i in range(body.unroll))


def _load(body: Body, pointer: str, dtype: DType) -> list[Value]:
    if dtype.is_complex:
        templates = ["LoadPart<{type}, 0>({0})", "LoadPart<{type}, 1>({0})"]
    elif dtype is bool_:
        templates = [f"Convert<{{type}}>(Load<{body.type(int8)}>({{0}}) != 0)"]
    else:
        templates = ["Load<{type}>({0})"]
    addresses = [_addresses(body, pointer, dtype)]
    return [body.apply(each, addresses, type=body.type(dtype.part)) for each in templates]


def _store(body: Body, parts: Sequence[Value], dtype: DType) -> None:
    if dtype.is_complex:
        template = "StoreParts<{type}>({0}, {1}, {2});"
    elif dtype is bool_:
        template = f"Store({{0}}, Convert<{body.type(int8)}>({{1}}) & 1);"
    else:
        template = "Store<{type}>({0}, {1});"
    for each in zip(_addresses(body, "out", dtype), *parts, strict=True):
        body.lines.append(template.format(*each, type=body.type(dtype.part)))
