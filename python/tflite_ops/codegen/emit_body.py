"""Prints a graph as C++ statements over simd.h. LLVM does the optimising."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Iterable, Sequence

from ..language import primitives
from ..language.backend import Backend
from ..language.dtypes import HALVES, DType, bool_, float32, float64
from ..language.expr import Expr
from ..language.trace import Branch, Call, Function, Loop
from ..ops.definition import Kernel
from .isa import AVX512, NEON, Isa

Value = tuple[str, ...]
"""A C++ expression for each unrolled vector."""

_TEMPLATES = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "negate": "-{0}",
    "abs": "__builtin_elementwise_abs({0})",
    "sqrt": "__builtin_elementwise_sqrt({0})",
    "fma": "Fma({0}, {1}, {2})",
    "less": "Convert<{type}>({0} < {1})",
    "less_equal": "Convert<{type}>({0} <= {1})",
    "equal": "Convert<{type}>({0} == {1})",
    "not_equal": "Convert<{type}>({0} != {1})",
    "and": "{0} & {1}",
    "or": "{0} | {1}",
    "xor": "{0} ^ {1}",
    "not": "~{0}",
    "shift_left": "{0} << {1}",
    "shift_right": "{0} >> {1}",
    "select": "Select({0}, {1}, {2})",
    "convert": "Convert<{type}>({0})",
    "bitcast": "BitCast<{type}>({0})",
}


def instructions(isa: Isa) -> dict[object, str]:
    """The functions that this ISA does in one instruction."""
    known: dict[object, str] = {primitives.at_most: "AtMost", primitives.at_least: "AtLeast"}
    if isa.has_fma:
        known[primitives.exact_fma] = "Fma"
        known[primitives.estimate_rsqrt] = "EstimateRsqrt"
        known[primitives.has_close_estimate] = "HasCloseEstimate"
    if isa.has_rounding:
        known[primitives.round_even] = "__builtin_elementwise_roundeven"
        known[primitives.round_down] = "__builtin_elementwise_floor"
        known[primitives.round_up] = "__builtin_elementwise_ceil"
        known[primitives.round_to_zero] = "__builtin_elementwise_trunc"
        # Every ISA that rounds to integers also converts float16.
        known[primitives.widen_half] = "WidenHalf"
        known[primitives.narrow_to_half] = "NarrowToHalf"
    if isa is AVX512:
        known[primitives.times_power_of_two] = "TimesPowerOfTwo"
        known[primitives.magnitude_at_most] = "MagnitudeAtMost"
        known[primitives.significand] = "Significand"
        known[primitives.exponent] = "Exponent"
    return known


def scalar_type(dtype: DType) -> str:
    if dtype in HALVES:
        return "uint16_t"
    return {float32: "float", float64: "double"}.get(dtype, f"{dtype.name}_t")


def literal(value: float, dtype: DType) -> str:
    if dtype is bool_:
        return str(-int(value))
    if dtype.is_integer:
        return f"{scalar_type(dtype)}({int(value) % (1 << dtype.bits):#x}ull)"
    suffix = "f" if dtype is float32 else ""
    if math.isnan(value):
        return f'__builtin_nan{suffix}("")'
    if math.isinf(value):
        return f"{'-' * (value < 0)}__builtin_inf{suffix}()"
    return float(value).hex() + suffix


class Unit:
    """What the kernels of one translation unit share: types, tables and out-of-line functions."""

    def __init__(self, isa: Isa) -> None:
        self.isa = isa
        self.instructions = instructions(isa)
        self.tables: dict[str, str] = {}
        self.declarations: list[str] = []
        self._names: dict[object, str] = {}

    def vector_type(self, dtype: DType, lanes: int) -> str:
        """A condition is a mask that fills one register."""
        scalar = f"int{8 * self.isa.vector_bytes // lanes}_t" if dtype is bool_ else None
        definition = f"Vec<{scalar or scalar_type(dtype)}, {lanes}>"
        name = f"{dtype.name}_{lanes}"
        if name not in self._names:
            self._names[name] = name
            self.declarations.append(f"using {name} = {definition};")
        return name

    def table(self, values: Sequence[float], dtype: DType) -> str:
        """Named by its content, so that the linker keeps one copy for all files and ISAs."""
        entries = ", ".join(literal(value, dtype) for value in values)
        name = f"table_{hashlib.sha256(entries.encode()).hexdigest()[:16]}"
        array = f"{scalar_type(dtype)} {name}[]"
        self.tables[name] = f"alignas(16) inline constexpr {array} = {{{entries}}};"
        return name

    def subroutine(self, call: Call, lanes: int) -> str:
        """A function of one vector per input, which returns a struct with fields r0, r1, ..."""
        if (call, lanes) not in self._names:
            body = Body(self, lanes, unroll=1)
            inputs = [(f"a{i}",) for i in range(len(call.graph.inputs))]
            results = ", ".join(result for (result,) in body.run(call.graph, inputs))
            body.lines.append(f"return {{{results}}};")
            fields = " ".join(
                f"{body.type(output.dtype)} r{i};" for i, output in enumerate(call.graph.outputs)
            )
            parameters = ", ".join(
                f"{body.type(each.dtype)} a{i}" for i, each in enumerate(call.graph.inputs)
            )
            label = call.function.__name__.strip("_<>")
            name = self._names[call, lanes] = f"call_{len(self._names)}_{label}"
            self.declarations += [
                f"struct {name}_result {{ {fields} }};",
                "__attribute__((noinline)) TFLITE_OPS_ALIGNED_STACK",
                f"{name}_result {name}({parameters}) {{",
                *body.lines,
                "}",
            ]
        return self._names[call, lanes]


class Body(Backend[Value]):
    """The statements of one function. Each is printed once per vector, to interleave the chains."""

    def __init__(self, unit: Unit, lanes: int, unroll: int) -> None:
        self.unit = unit
        self.lanes = lanes
        self.unroll = unroll
        self.lines: list[str] = []
        self._counter = itertools.count()
        self._float_tests: set[Value] = set()

    @property
    def can_call(self) -> bool:
        return True

    def type(self, dtype: DType) -> str:
        return self.unit.vector_type(dtype, self.lanes)

    def define(self, expressions: Iterable[str]) -> Value:
        number = next(self._counter)
        names = tuple(f"v{number}_{copy}" for copy in range(self.unroll))
        self.lines += [f"auto {n} = {e};" for n, e in zip(names, expressions, strict=True)]
        return names

    def apply(self, template: str, operands: Sequence[Value], **fields: str) -> Value:
        return self.define(template.format(*each, **fields) for each in zip(*operands, strict=True))

    def attributes(self, kernel: Kernel, array: str) -> list[Value]:
        """Those that arrive at run time, from a C++ array of them all."""
        dtype = kernel.signature.dtype.part
        values = (
            f"static_cast<{scalar_type(dtype)}>({array}[{k}])" for k in kernel.free_attributes
        )
        return [self._splat(each, dtype) for each in values]

    def _splat(self, scalar: str, dtype: DType) -> Value:
        name = f"c{next(self._counter)}"
        self.lines.append(f"auto {name} = Splat<{self.type(dtype)}>({scalar});")
        return (name,) * self.unroll

    def primitive(self, node: Expr, operands: Sequence[Value]) -> Value:
        vector = self.type(node.dtype)
        if node.kind == "constant":
            return self._splat(literal(node.data, node.dtype), node.dtype)
        if node.kind == "lookup":
            table = self.unit.table(node.data, node.dtype)
            return self.apply("Lookup<{type}>({table}, {0})", operands, type=vector, table=table)
        if node.kind in ("and", "or"):
            operands = [self._to_combine(each) for each in operands]
        value = self.apply(_TEMPLATES[node.kind], operands, type=vector)
        if node.dtype is bool_ and (
            node.operands[0].dtype.is_float or operands[0] in self._float_tests
        ):
            self._float_tests.add(value)
        return value

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.apply(_TEMPLATES["select"], [condition, if_true, if_false])

    def call(self, call: Call, arguments: Sequence[Value]) -> list[Value]:
        if call.function in self.unit.instructions:
            return [self._invoke(self.unit.instructions[call.function], arguments)]
        if call.function is primitives.lookup_row:
            return self._look_up_rows("LookupRow", call, arguments[0])
        if isinstance(call.function, Function) and call.function.is_shared and self.can_call:
            return self._call_out_of_line(call, arguments)
        return super().call(call, arguments)

    def branch(
        self,
        branch: Branch,
        condition: Value,
        otherwise: Sequence[Value],
        arguments: Sequence[Value],
    ) -> list[Value]:
        results = [self.define(each) for each in otherwise]
        test = self._any(condition)
        self.lines.append(f"if ({f'__builtin_expect({test}, 0)' if branch.is_cold else test}) {{")
        taken = (self._call_out_of_line if branch.is_cold else self.call)(branch.call, arguments)
        self._assign_where(condition, results, taken)
        self.lines.append("}")
        return results

    def loop(self, loop: Loop, state: Sequence[Value], arguments: Sequence[Value]) -> list[Value]:
        variables = [self.define(each) for each in state]
        active = self.define([f"Splat<{self.type(bool_)}>(-1)"] * self.unroll)
        self.lines.append("#pragma nounroll")
        self.lines.append(
            f"for (int step = 0; step < {loop.limit} && {self._any(active)}; ++step) {{"
        )
        again, *stepped = self.call(loop.step, [*variables, *arguments])
        again = self.define(again)
        self._assign_where(active, variables, stepped)
        self.lines += [f"{mask} &= {more};" for mask, more in zip(active, again, strict=True)]
        self.lines.append("}")
        return variables

    def _look_up_rows(self, function: str, call: Call, where: Value) -> list[Value]:
        table = self.unit.table(call.fixed_keywords["table"], float32)
        rows = self.apply(f"{function}<{self.type(float32)}>({table}, {{0}})", [where])
        return _fields(rows, call)

    def _any(self, mask: Value) -> str:
        return f"Any({' | '.join(self._to_combine(mask) if len(mask) > 1 else mask)})"

    def _to_combine(self, mask: Value) -> Value:
        """Hides from LLVM that a mask compares floats, on AArch64.

        It would turn (a < c) | (b < c) into fminnm(a, b) < c, where a signalling NaN in a hides b.
        """
        if self.unit.isa.name != NEON.name or mask not in self._float_tests:
            return mask
        return self._invoke("Opaque", [mask])

    def _invoke(self, name: str, arguments: Sequence[Value]) -> Value:
        return self.define(f"{name}({', '.join(each)})" for each in zip(*arguments, strict=True))

    def _call_out_of_line(self, call: Call, arguments: Sequence[Value]) -> list[Value]:
        return _fields(self._invoke(self.unit.subroutine(call, self.lanes), arguments), call)

    def _assign_where(
        self, mask: Value, variables: Sequence[Value], values: Sequence[Value]
    ) -> None:
        # A value may itself be one of the variables, so choose them all before assigning any.
        chosen = [self.select(mask, new, old) for new, old in zip(values, variables, strict=True)]
        for variable, value in zip(variables, chosen, strict=True):
            self.lines += [f"{a} = {b};" for a, b in zip(variable, value, strict=True)]


def _fields(structs: Value, call: Call) -> list[Value]:
    return [tuple(f"{each}.r{i}" for each in structs) for i in range(len(call.graph.outputs))]
