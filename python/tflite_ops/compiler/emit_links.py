"""Prints the shortest kernels again, as the links that chain.h describes."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping

from ..ops.definition import Kernel
from .cost import cost
from .dtypes import float32, float64
from .emit_body import Body, Unit, scalar_type
from .emit_kernel import shape, source_file, symbol
from .isa import Isa

# By the number of inputs.
_FORMS = {1: 4, 2: 12}
_LONGEST_LINK = 4


def link_numbers(kernels: Iterable[Kernel]) -> dict[Kernel, int]:
    """The kernels that are links too, and where the forms of each start among all the codes."""
    links = list(filter(_is_link, kernels))
    starts = itertools.accumulate((_FORMS[len(each.op.inputs)] for each in links), initial=0)
    return dict(zip(links, starts, strict=False))


def _is_link(kernel: Kernel) -> bool:
    op, (inputs, output) = kernel.op, kernel.signature
    types = {*inputs, output}
    if op.takes_output_dtype:
        return sorted(each.bits for each in types if each.is_float) == [16, 32]
    # Binary links have many forms, so they are kept to the arithmetic of fused groups.
    is_common = op.group != "own" if len(inputs) == 1 else op.builtin is not None
    return types in ({float32}, {float64}) and is_common and cost(kernel.graph) <= _LONGEST_LINK


def emit_links(links: Mapping[Kernel, int], isa: Isa) -> str:
    unit = Unit(isa)
    steps = [line for kernel in links for line in _step(kernel, unit)]
    codes = [
        f"reinterpret_cast<LinkCode>(RunLink<{symbol(kernel)}_step, {form}>),"
        for kernel in links
        for form in range(_FORMS[len(kernel.op.inputs)])
    ]
    check = f"static_assert(kUnaryForms == {_FORMS[1]} && kBinaryForms == {_FORMS[2]});"
    lines = [check, "namespace {", *steps, "const LinkCode kCodes[] = {", *codes, "};", "}"]
    chains = "extern const Chains kChains = {RunChain, kCodes};"
    return source_file(unit, [*lines, chains], header="per_isa/link.h")


def _step(kernel: Kernel, unit: Unit) -> list[str]:
    inputs, output = kernel.signature
    body = Body(unit, shape(kernel, unit.isa)[0], 1)
    is_unary = len(inputs) == 1
    operands = ["x"] if is_unary else ["x", "y"]
    for k in kernel.free_attributes:
        operands.append(f"Splat<Input>(static_cast<{scalar_type(inputs[0])}>(attributes[{k}]))")
    ((result,),) = body.run(kernel.graph, [(each,) for each in operands])
    second = "const double* attributes" if is_unary else "Input y"
    return [
        f"struct {symbol(kernel)}_step {{",
        f"using Input = {body.type(inputs[0])};",
        f"using Output = {body.type(output)};",
        f"static constexpr bool kIsUnary = {str(is_unary).lower()};",
        f"TFLITE_OPS_INLINE Output Apply(Input x, {second}) {{",
        *body.lines,
        f"return {result};\n}}\n}};",
    ]
