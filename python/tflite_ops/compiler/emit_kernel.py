"""Wraps a traced op in the loop that op_table.h describes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache

from ..ops.definition import Kernel
from .dtypes import DType, bool_, int8
from .emit_body import Body, HotBody, Unit, Value, scalar_type
from .isa import Isa
from .primitives import lookup_row
from .trace import Graph

MAX_BLOCK = 64
_ROW_LOOKUP_COST = 80
_FREE_KINDS = ("constant", "bitcast", "result")
# Past these costs, fewer vectors in flight keep the chains busy, and more would only spill.
_COST_TO_UNROLL_FULLY = 90
_COST_TO_UNROLL_TWICE = 160


def symbol(kernel: Kernel) -> str:
    types = "_".join(dtype.name for dtype in (*kernel.signature.inputs, kernel.signature.output))
    variants = [each.fixed for each in kernel.op.kernels(kernel.signature)]
    return f"{kernel.op.custom_name}_{types}_{variants.index(kernel.fixed)}"


@cache
def cost(graph: Graph) -> int:
    """Roughly, the instructions on the hot path for one vector."""
    total = 0
    for node in graph.nodes:
        if node.kind == "call" and node.data.function is lookup_row:
            total += _ROW_LOOKUP_COST
        elif node.kind == "call":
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
    """An unrolled kernel leaves each block that has a rare lane to a second, general loop."""
    lanes, unroll = shape(kernel, unit.isa)
    name = symbol(kernel)
    body = HotBody(unit, lanes, unroll, "return i;") if unroll > 1 else Body(unit, lanes, 1)
    setup, loop = _setup(kernel, body), _loop(kernel, body, end="count")
    head = f"void {name}(const KernelCall& call, size_t count) {{"
    if not (isinstance(body, HotBody) and body.can_leave):
        return "\n".join([head, *setup, "size_t i = 0;", *loop, "}"])
    return "\n".join(
        [
            "static __attribute__((noinline))",
            f"size_t hot_{name}(const KernelCall& call, size_t i, size_t count) {{",
            *setup,
            *loop,
            "return count;\n}",
            head,
            *setup,
            f"for (size_t i = 0; i != count && (i = hot_{name}(call, i, count)) != count;) {{",
            f"const size_t end = i + {lanes * unroll};",
            *_loop(kernel, Body(unit, lanes, 1), end="end"),
            "}\n}",
        ]
    )


def _free_attributes(kernel: Kernel) -> list[int]:
    return [i for i, name in enumerate(kernel.op.attributes) if name not in kernel.fixed]


def _setup(kernel: Kernel, body: Body) -> list[str]:
    """Reads `call` once: the compiler must assume that each store may change it."""
    lines = ["auto* const out = static_cast<char*>(call.output);"]
    count = len(kernel.signature.inputs)
    for i in range(count):
        lines.append(f"auto* const in{i} = static_cast<const char*>(call.inputs[{i}]);")
        is_repeated = f"call.repeated >> {i} & 1" if count > 1 else "false"
        lines.append(f"const size_t moving{i} = {is_repeated} ? 0 : SIZE_MAX;")
    dtype = kernel.signature.dtype.part
    for i in _free_attributes(kernel):
        value = f"static_cast<{scalar_type(dtype)}>(call.attributes[{i}])"
        lines.append(f"const auto attribute{i} = Splat<{body.type(dtype)}>({value});")
    return lines


def _loop(kernel: Kernel, body: Body, *, end: str) -> list[str]:
    inputs, output = kernel.signature
    # The order of the lanes is free where all operands are split and joined alike.
    run = 128 // output.part.bits if set(inputs) == {output} else body.lanes
    values: list[Value] = []
    for i, dtype in enumerate(inputs):
        values += _load(body, f"in{i} + (i & moving{i}) * {dtype.bits // 8}", dtype, run)
    values += [(f"attribute{i}",) * body.unroll for i in _free_attributes(kernel)]
    _store(body, body.run(kernel.graph, values), output, run)
    step = body.lanes * body.unroll
    return ["#pragma nounroll", "do {", *body.lines, f"}} while ((i += {step}) != {end});"]


def _addresses(body: Body, pointer: str, dtype: DType) -> Value:
    return tuple(f"{pointer} + {i * body.lanes * dtype.bits // 8}" for i in range(body.unroll))


def _load(body: Body, pointer: str, dtype: DType, run: int) -> list[Value]:
    if dtype.is_complex:
        templates = ["LoadPart<{type}, 0, {run}>({0})", "LoadPart<{type}, 1, {run}>({0})"]
    elif dtype is bool_:
        templates = [f"Convert<{{type}}>(Load<{body.type(int8)}>({{0}}) != 0)"]
    else:
        templates = ["Load<{type}>({0})"]
    addresses = [_addresses(body, pointer, dtype)]
    return [
        body.apply(each, addresses, type=body.type(dtype.part), run=str(run)) for each in templates
    ]


def _store(body: Body, parts: Sequence[Value], dtype: DType, run: int) -> None:
    if dtype.is_complex:
        template = "StoreParts<{type}, {run}>({0}, {1}, {2});"
    elif dtype is bool_:
        template = f"Store({{0}}, Convert<{body.type(int8)}>({{1}}) & 1);"
    else:
        template = "Store<{type}>({0}, {1});"
    for each in zip(_addresses(body, f"out + i * {dtype.bits // 8}", dtype), *parts, strict=True):
        body.lines.append(template.format(*each, type=body.type(dtype.part), run=run))
