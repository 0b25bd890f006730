"""Prints the butterflies as C++ templates, which serve every ISA and both precisions."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cache

from ..language.complex import Complex
from ..language.dtypes import DType, bool_, float64
from ..language.expr import Expr
from ..language.trace import Graph
from ..ops import butterflies
from .emit_body import Body, Unit, Value
from .isa import BASELINE

OnComplex = Callable[[Sequence[Complex]], Sequence[Complex]]


class _TemplateBody(Body):
    """Statements on any vector type V. Constants are doubles, which C++ rounds to its lanes."""

    def __init__(self) -> None:
        super().__init__(Unit(BASELINE), lanes=1, unroll=1)

    def type(self, dtype: DType) -> str:
        return "MaskOf<V>" if dtype is bool_ else "V"

    @property
    def operation_count(self) -> int:
        return sum("= Splat<" not in line and "= -" not in line for line in self.lines)


def _inputs(count: int) -> tuple[Expr, ...]:
    return tuple(Expr("input", float64) for _ in range(count))


def _streaming(formula: OnComplex, count: int) -> _TemplateBody:
    """Calls `in(k)` as late and `out(k, z)` as early as it can, since registers are few."""
    inputs = _inputs(2 * count)
    results = formula(butterflies.pairs(inputs))
    body, unwritten = _TemplateBody(), dict(enumerate(results))
    places = {id(each): k // 2 for k, each in enumerate(inputs)}
    values: dict[int, Value] = {}

    def value(node: Expr) -> Value:
        if id(node) not in values:
            k = places[id(node)]
            body.lines.append(f"const Complex<V> x{k} = in({k});")
            values[id(inputs[2 * k])] = (f"x{k}.real",)
            values[id(inputs[2 * k + 1])] = (f"x{k}.imag",)
        return values[id(node)]

    def write(k: int) -> None:
        (real,), (imag,) = map(value, unwritten.pop(k))
        body.lines.append(f"out({k}, Complex<V>{{{real}, {imag}}});")

    # The results of one call are adjacent, so that each is stored before the next call starts.
    by_call = sorted(results, key=lambda z: _first_sibling(z, results))
    for node in Graph(inputs, butterflies.parts_of(by_call)).nodes:
        values[id(node)] = body.visit(node, [value(each) for each in node.operands])
        for k in [k for k, z in unwritten.items() if all(id(part) in values for part in z)]:
            write(k)
    for k in list(unwritten):
        write(k)
    return body


def _first_sibling(z: Complex, results: Sequence[Complex]) -> int:
    def origin(each: Complex) -> Expr:
        return each.real.operands[0] if each.real.kind == "result" else each.real

    return next(k for k, each in enumerate(results) if origin(each) is origin(z))


def _on_complex(head: str, body: Body) -> str:
    start = f"template <class V, class In, class Out>\nTFLITE_OPS_INLINE void {head}In in, Out out)"
    return "\n".join([start + " {", *body.lines, "}"])


def _on_reals(formula: Callable[..., Expr]) -> str:
    names = list(inspect.signature(formula).parameters)
    inputs, body = _inputs(len(names)), _TemplateBody()
    ((result,),) = body.run(Graph(inputs, (formula(*inputs),)), [(name,) for name in names])
    parameters = ", ".join(f"V {name}" for name in names)
    start = f"template <class V>\nTFLITE_OPS_INLINE V {formula.__name__.title()}({parameters}) {{"
    return "\n".join([start, *body.lines, f"return {result};", "}"])


@cache
def emit_butterflies() -> str:
    bodies = {n: _streaming(butterflies.butterfly, n) for n in butterflies.RADICES}
    counts = (
        bodies[n].operation_count - 2 * n if n in bodies else 0 for n in range(max(bodies) + 1)
    )
    return "\n".join(
        [
            "#pragma once",
            '#include "kernels/support/for_type.h"',
            '#include "simd/simd.h"',
            "namespace tflite_ops::TFLITE_OPS_ISA::fft {",
            "template <int> struct Radix {};",
            f"using Radices = Sequence<int, {', '.join(map(str, bodies))}>;",
            f"constexpr int kButterflyOperations[] = {{{', '.join(map(str, counts))}}};",
            *(_on_complex(f"Butterfly(Radix<{n}>, ", body) for n, body in bodies.items()),
            _on_complex("Product(", _streaming(butterflies.product, 2)),
            _on_complex("Untangle(", _streaming(butterflies.untangle, 3)),
            _on_reals(butterflies.power),
            _on_reals(butterflies.magnitude),
            "}\n",
        ]
    )
