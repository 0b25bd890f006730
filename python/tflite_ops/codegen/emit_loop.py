"""Wraps a traced op in the function that kernel_call.h describes."""

from __future__ import annotations

from collections.abc import Sequence

from ..language.dtypes import DType, bool_, float32, int8
from ..language.expr import Expr
from ..language.primitives import lookup_row
from ..language.trace import Graph
from ..ops.definition import Kernel
from .cost import cost
from .emit_body import Body, Unit, Value
from .emit_hot_body import HotBody, RareBody
from .isa import Isa

_CACHE_LINE = 64
# Both in elements.
_LONGEST_GENERAL_RUN = 512
_ROW_BATCH = 512
# A lookup takes so many registers that more vectors in flight would spill.
_ROW_UNROLL = 2
# Only an own op costs more. Expanded, it would be large, and slow to build.
_COST_TO_EXPAND = 3000


def avoids_calls(kernel: Kernel, isa: Isa) -> bool:
    return isa.avoids_calls and cost(kernel.graph) <= _COST_TO_EXPAND


class LoopEmitter:
    """Prints one kernel. In its loops, `i` is the first element of the current block."""

    def __init__(self, kernel: Kernel, unit: Unit, *, lanes: int, unroll: int) -> None:
        self.kernel = kernel.on(unit.isa.name)
        self.unit = unit
        self.lanes = lanes
        self.unroll = unroll
        self.block = lanes * unroll
        inputs, output = kernel.signature
        # The order of the lanes is free where all operands are split and joined alike.
        self.run = 128 // output.part.bits if set(inputs) == {output} else lanes

    def function(self, name: str) -> list[str]:
        """An unrolled kernel leaves a block that has a rare lane to a second, general loop.

        Each time the hot loop gets nowhere, the general one takes twice as much.
        """
        head = f"TFLITE_OPS_ALIGNED_STACK void {name}(const KernelCall& call, size_t count) {{"
        if self.unroll == 1 and not avoids_calls(self.kernel, self.unit.isa):
            loop = self._plain_loop(Body(self.unit, self.lanes, 1), "count")
            return [head, *self._setup(), "size_t i = 0;", *loop, "}"]
        body = self._hot_body()
        loop = self._hot_loop(body)
        if not body.can_leave:
            return [head, *self._setup(), "size_t i = 0;", *loop, "}"]
        return [
            "static __attribute__((noinline)) TFLITE_OPS_ALIGNED_STACK",
            f"size_t hot_{name}(const KernelCall& call, size_t i, size_t count) {{",
            *self._setup(),
            *loop,
            "return count;\n}",
            head,
            *self._setup(),
            "size_t i = 0, end = SIZE_MAX, run = 0;",
            f"while (i != count && (i = hot_{name}(call, i, count)) != count) {{",
            f"run = i != end ? {self.block} : run < {_LONGEST_GENERAL_RUN} ? 2 * run : run;",
            "end = count - i < run ? count : i + run;",
            *self._general_loop(),
            "}\n}",
        ]

    def _setup(self) -> list[str]:
        """Reads `call` once: the compiler must assume that each store may change it."""
        lines = ["auto* const out = static_cast<char*>(call.output);"]
        lines.append("const bool bypasses_cache = call.bypasses_cache;")
        count = len(self.kernel.signature.inputs)
        for k in range(count):
            lines.append(f"auto* const in{k} = static_cast<const char*>(call.inputs[{k}]);")
            is_repeated = f"call.repeated >> {k} & 1" if count > 1 else "false"
            lines.append(f"const size_t moving{k} = {is_repeated} ? 0 : SIZE_MAX;")
        if places := self.kernel.free_attributes:
            values = ", ".join(f"call.attributes[{k}]" for k in range(places[-1] + 1))
            lines.append(f"const double attributes[] = {{{values}}};")
        return lines

    def _plain_loop(self, body: Body, end: str) -> list[str]:
        self._store(body, body.run(self.kernel.graph, self._load(body)))
        return _repeat(body, end)

    def _hot_body(self, leave: str = "return i;") -> HotBody:
        return HotBody(self.unit, self.lanes, self.unroll, leave)

    def _general_loop(self) -> list[str]:
        """It is unrolled too if only a shortcut made it necessary."""
        body = self._hot_body()
        loop = self._plain_loop(body, "end")
        if body.can_leave:
            return self._plain_loop(RareBody(self.unit, self.lanes, 1), "end")
        return loop

    def _hot_loop(self, body: HotBody) -> list[str]:
        kernel, shortcut = self.kernel, self.kernel.shortcut
        if (lookup := kernel.call_of(lookup_row)) is not None:
            loop = self._loop_with_rows(body, lookup)
            # Its short passes would feel the test, which the compiler drops from each copy.
            return _unless_bypassing(loop, loop) if self._can_bypass_cache(body) else loop
        if not (shortcut and kernel.op.tuning.shortcut and self.unit.isa.has_fma):
            return self._plain_loop(body, "count")
        if kernel.op.tuning.shortcut.spares_divider:
            result = body.share(kernel.graph, shortcut, self._load(body))
        else:
            result = body.take_shortcut(shortcut, self._load(body))
        self._store(body, [result])
        return _repeat(body, "count")

    def _loop_with_rows(self, body: HotBody, lookup: Expr) -> list[str]:
        """Finds the rows of a batch first. A load that waits for its address holds up the rest."""
        graph = self.kernel.graph
        finder = self._hot_body("break;")
        finder.watch(graph)
        to_index = Graph(graph.inputs, lookup.operands)
        (index,) = finder.run(to_index, self._load(finder))
        start = "offsets + (i - first) * 4"
        for place, each in zip(self._addresses(finder, start, float32), index, strict=True):
            finder.lines.append(f"Store({place}, RowOffsets({each}));")

        body.unroll = _ROW_UNROLL
        body.can_leave = True
        body.passed = {id(node) for node in to_index.nodes if node.dtype is bool_}
        body.stored_offsets[id(lookup)] = self._addresses(body, start, float32)
        self._store(body, body.run(graph, self._load(body)))
        return [
            f"alignas({_CACHE_LINE}) char offsets[{_ROW_BATCH} * 4];",
            "do {",
            f"const size_t first = i, last = count - i < {_ROW_BATCH} ? count : i + {_ROW_BATCH};",
            *_repeat(finder, "last"),
            "const size_t found = i;",
            "if (found == first) return i;",
            "i = first;",
            *_repeat(body, "found"),
            "if (i != last) return i;",
            "} while (i != count);",
        ]

    def _operands(self) -> list[tuple[str, DType]]:
        """Where each input's block starts, and then the output's."""
        inputs, output = self.kernel.signature
        starts = [f"in{k} + (i & moving{k})" for k in range(len(inputs))] + ["out + i"]
        return [
            (f"{start} * {dtype.bits // 8}", dtype)
            for start, dtype in zip(starts, (*inputs, output), strict=True)
        ]

    def _can_bypass_cache(self, body: Body) -> bool:
        """It takes whole cache lines, stored from whole registers."""
        isa, output = self.unit.isa, self.kernel.signature.output
        fills_register = not output.is_complex and self.lanes * output.bits == 8 * isa.vector_bytes
        return isa.can_bypass_cache and body.unroll > 1 and fills_register and output is not bool_

    def _addresses(self, body: Body, start: str, dtype: DType) -> Value:
        return tuple(f"{start} + {k * self.lanes * dtype.bits // 8}" for k in range(body.unroll))

    def _load(self, body: Body) -> list[Value]:
        values = []
        for start, dtype in self._operands()[:-1]:
            if dtype.is_complex:
                templates = [f"LoadPart<{{type}}, {part}, {self.run}>({{0}})" for part in (0, 1)]
            elif dtype is bool_:
                templates = [f"Convert<{{type}}>(Load<{body.type(int8)}>({{0}}) != 0)"]
            else:
                templates = ["Load<{type}>({0})"]
            addresses = [self._addresses(body, start, dtype)]
            values += [
                body.apply(each, addresses, type=body.type(dtype.part)) for each in templates
            ]
        return values + body.attributes(self.kernel, "attributes")

    def _store(self, body: Body, parts: Sequence[Value]) -> None:
        start, dtype = self._operands()[-1]
        if dtype is bool_:
            body.lines.append(f"Store({start}, Flags({', '.join(*parts)}));")
            return
        if dtype.is_complex:
            template = f"StoreParts<{{type}}, {self.run}>({{0}}, {{1}}, {{2}});"
        else:
            template = "Store<{type}>({0}, {1});"
        stores = list(zip(self._addresses(body, start, dtype), *parts, strict=True))
        lines = [template.format(*each, type=body.type(dtype.part)) for each in stores]
        if self._can_bypass_cache(body):
            lines = _unless_bypassing(lines, [f"StorePastCache({a}, {b});" for a, b in stores])
        body.lines += lines


def _unless_bypassing(usual: Sequence[str], bypassing: Sequence[str]) -> list[str]:
    return ["if (__builtin_expect(!bypasses_cache, 1)) {", *usual, "} else {", *bypassing, "}"]


def _repeat(body: Body, end: str) -> list[str]:
    step = body.lanes * body.unroll
    return ["#pragma nounroll", "do {", *body.lines, f"}} while ((i += {step}) != {end});"]
