"""Prints the traced functions that a source of native ops calls."""

from __future__ import annotations

from collections.abc import Iterable

from ..language.routine import Routine
from .emit_body import Body, Unit
from .emit_kernel import source_file
from .isa import Isa


def emit_routines(routines: Iterable[Routine], isa: Isa) -> list[str]:
    unit = Unit(isa)
    functions = [_function(each, unit) for each in dict.fromkeys(routines)]
    if not functions:
        return []
    return [
        "#pragma clang diagnostic push",
        '#pragma clang diagnostic ignored "-Wunused-function"',
        source_file(unit, ["namespace { namespace traced {", *functions, "}}"]),
        "#pragma clang diagnostic pop",
    ]


def _function(routine: Routine, unit: Unit) -> str:
    call = routine.trace()
    body = Body(unit, 8 * unit.isa.vector_bytes // routine.lane_bits, unroll=1)
    inputs, outputs = call.graph.inputs, call.graph.outputs
    parameters = ", ".join(f"{body.type(each.dtype)} a{i}" for i, each in enumerate(inputs))
    values = body.run(call.graph, [(f"a{i}",) for i in range(len(inputs))])
    result = ", ".join(value for (value,) in values)
    if call.returns_tuple:
        fields = " ".join(f"{body.type(each.dtype)} r{i};" for i, each in enumerate(outputs))
        body.lines.append(f"struct Results {{ {fields} }};")
        result = f"Results{{{result}}}"
    head = f"TFLITE_OPS_INLINE auto {routine.name}({parameters}) {{"
    return "\n".join([head, *body.lines, f"return {result};", "}"])
