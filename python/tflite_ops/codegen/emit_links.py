"""Prints the shorter kernels again, as the links that chain.h describes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

from ..language.dtypes import float32, float64
from ..language.primitives import lookup_row
from ..language.trace import Graph
from ..ops.definition import Kernel
from .cost import cost
from .emit_body import Body, Unit
from .emit_hot_body import HotBody
from .emit_kernel import shape, source_file, symbol
from .isa import Isa

# By the number of inputs.
_FORMS = {1: 9, 2: 36}
# Costs. A short link has a code for each form, and a long one the hot path of its kernel alone.
_SHORT, _LONG = 4, 40
_HEADER = "elementwise/per_isa/link.h"


def link_numbers(kernels: Iterable[Kernel]) -> dict[Kernel, int]:
    """The kernels that are links too, and where the forms of each start among all the codes."""
    links = list(filter(_is_link, kernels))
    # Long links gain nothing alone, and would only weigh on a small library.
    if not any(map(_is_short, links)):
        return {}
    starts = itertools.accumulate((_FORMS[len(each.op.inputs)] for each in links), initial=0)
    return dict(zip(links, starts, strict=False))


def _is_link(kernel: Kernel) -> bool:
    op, (inputs, output) = kernel.op, kernel.signature
    types = {*inputs, output}
    if op.takes_output_dtype:
        return sorted(each.bits for each in types if each.is_float) == [16, 32]
    if not _is_short(kernel):
        # Table rows need the two passes of a loop.
        fits = cost(kernel.graph) <= _LONG and kernel.call_of(lookup_row) is None
        return fits and types == {float32} and len(inputs) == 1 and op.group != "own"
    # Binary links have many forms, so they are kept to the arithmetic of fused groups.
    is_common = op.group != "own" if len(inputs) == 1 else op.builtin is not None
    return types in ({float32}, {float64}) and is_common


def _is_short(kernel: Kernel) -> bool:
    return kernel.op.takes_output_dtype or cost(kernel.graph) <= _SHORT


def emit_links(links: Mapping[Kernel, int], isa: Isa) -> dict[str, str]:
    """Two translation units, by name."""
    short, long = Unit(isa), Unit(isa)
    steps, functions, declarations, codes = [], [], [], []
    for kernel in links:
        name, forms = f"{symbol(kernel)}_link", range(_FORMS[len(kernel.op.inputs)])
        if _is_short(kernel):
            steps += _short_step(name, kernel, short)
            codes += [f"reinterpret_cast<LinkCode>(RunShortLink<{name}, {k}>)," for k in forms]
        elif isa.long_link_vectors:
            functions += _long_link(name, kernel.on(isa.name), long)
            declarations.append(f"TFLITE_OPS_LINK {name}(TFLITE_OPS_LINK_PARAMETERS);")
            codes += [f"reinterpret_cast<LinkCode>({name}),"] * len(forms)
        else:
            codes += ["nullptr,"] * len(forms)
    check = f"static_assert(kUnaryForms == {_FORMS[1]} && kBinaryForms == {_FORMS[2]});"
    table = ["namespace {", *steps, "const LinkCode kCodes[] = {", *codes, "};", "}"]
    chains = "extern const Chains kChains = {RunChain, kBlockLength, kCommonBlock, kCodes};"
    return {
        "links": source_file(short, [check, *declarations, *table, chains], header=_HEADER),
        "long_links": source_file(long, functions, header=_HEADER),
    }


def _short_step(name: str, kernel: Kernel, unit: Unit) -> list[str]:
    inputs, output = kernel.signature
    body = Body(unit, shape(kernel, unit.isa)[0], 1)
    is_unary = len(inputs) == 1
    operands = [("x",)] if is_unary else [("x",), ("y",)]
    ((result,),) = body.run(kernel.graph, [*operands, *body.attributes(kernel, "attributes")])
    second = "const double* attributes" if is_unary else "Input y"
    return [
        f"struct {name} {{",
        f"using Input = {body.type(inputs[0])};",
        f"using Output = {body.type(output)};",
        f"static constexpr bool kIsUnary = {str(is_unary).lower()};",
        f"TFLITE_OPS_INLINE Output Apply(Input x, {second}) {{",
        *body.lines,
        f"return {result};\n}}\n}};",
    ]


def _long_link(name: str, kernel: Kernel, unit: Unit) -> list[str]:
    assert unit.isa.has_fma, "shortcuts need it"

    def function(name: str, shortcut: Graph | None, if_rare: str) -> list[str]:
        return [
            f"TFLITE_OPS_INLINE bool {name}_step(Block& block, const double* attributes) {{",
            f"static_assert(kRegisters == {unit.isa.long_link_vectors});",
            *_long_body(kernel, unit, shortcut).lines,
            "return true;\n}",
            f"TFLITE_OPS_LONG_LINK({name}, {name}_step, {if_rare})",
        ]

    if not kernel.shortcut:
        return function(name, None, "RunKernelAsLink")
    in_full = function(f"{name}_in_full", None, "RunKernelAsLink")
    return [*in_full, *function(name, kernel.shortcut, f"{name}_in_full")]


def _long_body(kernel: Kernel, unit: Unit, shortcut: Graph | None) -> HotBody:
    count = unit.isa.long_link_vectors
    body = HotBody(unit, shape(kernel, unit.isa)[0], count, leave="return false;")
    block = body.define(f"block[{k}]" for k in range(count))
    part_count = 3 if kernel.op.tuning.links_in_parts else 1
    results: dict[str, str] = {}
    for part in (block[k::part_count] for k in range(part_count)):
        body.unroll = len(part)
        inputs = [part, *body.attributes(kernel, "attributes")]
        values = (
            body.take_shortcut(shortcut, inputs) if shortcut else body.run(kernel.graph, inputs)[0]
        )
        results.update(zip(part, values, strict=True))
    body.lines += [f"block[{k}] = {results[each]};" for k, each in enumerate(block)]
    return body
