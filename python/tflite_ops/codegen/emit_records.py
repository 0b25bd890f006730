"""Prints the file around each source of native ops: their structs, tables and kernels."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..language.dtypes import float32
from ..ops import registry
from ..ops.native import NativeOp
from ..ops.op_defs import TYPE_NUMBERS, Argument, Attribute
from ..ops.record import MOST_RANK
from .emit_body import literal
from .emit_routines import emit_routines
from .isa import Isa

FOLDER = "generated/native"

# The field's type, and its `AttributeRule::Kind`. A tensor is the bytes of its TensorProto.
_KINDS = {
    "int": ("int64_t", "kInt"),
    "float": ("float", "kFloat"),
    "bool": ("bool", "kBool"),
    "string": ("Text", "kString"),
    "tensor": ("Text", "kString"),
    "type": ("TfLiteType", "kType"),
    "shape": ("Dims", "kShape"),
}


def _field(attribute: str) -> str:
    return f"{attribute}_" if attribute == "template" else attribute


def ops_by_source() -> dict[str, list[NativeOp]]:
    found = defaultdict(list)
    for op in registry.native_ops().values():
        found[op.source].append(op)
    return found


def is_per_isa(source: str) -> bool:
    return any(op.per_isa for op in ops_by_source()[source])


def emit_records(source: str, kept: Mapping[NativeOp, Collection[str]], isa: Isa) -> str:
    """`kept` has the types of each op in the build. The linker drops the source's other ops."""
    ops = {op: kept.get(op, op.type_names) for op in ops_by_source()[source]}
    return "\n".join(
        [
            '#include "kernels/support/kernel.h"',
            '#include "kernels/support/string_handles.h"',
            *emit_routines((each for op in ops for each in op.routines), isa),
            "namespace tflite_ops::TFLITE_OPS_ISA { namespace { namespace record {",
            *(_struct(op, types) + _tables(op, types) for op, types in ops.items()),
            "}}}",
            "// A selective build may leave a helper without a caller.",
            '#pragma clang diagnostic ignored "-Wunneeded-internal-declaration"',
            f'#include "kernels/{source}"',
            "namespace tflite_ops::TFLITE_OPS_ISA {",
            *(_kernel(op, types) for op, types in ops.items()),
            "}\n",
        ]
    )


def _type_set(names: Iterable[str]) -> str:
    return hex(sum({1 << TYPE_NUMBERS[name] for name in names}))


def _struct(op: NativeOp, kept: Collection[str]) -> str:
    lines = []
    for variable, taken in op.variables.items():
        types = [name for name in taken if name in kept]
        if op.has_string_handles:
            types = ["int64" if name == "string" else name for name in types]
        name = "".join(word[0].upper() + word[1:] for word in variable.split("_"))
        lines.append(f"[[maybe_unused]] static constexpr uint32_t k{name} = {_type_set(types)};")
    for name, attribute in op.attributes.items():
        if name in op.counts:
            lines.append(f"int64_t {name} = kUnknownCount;")
            continue
        if attribute.item_kind not in _KINDS:
            raise ValueError(f"{op.custom_name} has a {attribute.kind}, which no file can hold")
        default = _default(name, attribute, lines)
        item = _KINDS[attribute.item_kind][0]
        kind = f"List<{item}>" if attribute.is_list else item
        lines.append(f"{kind} {_field(name)} = {default};")
    return "\n  ".join([f"struct {op.custom_name} : Fields {{", *lines]) + "\n};\n"


def _default(name: str, attribute: Attribute, lines: list[str]) -> str:
    """Adds the arrays that it points to."""

    def array(kind: str, values: list[Any]) -> str:
        items = [item(kind, each) for each in values]
        if not items:
            return "{}"
        array_name = f"{name}_{len(lines)}"
        lines.append(f"static constexpr {_KINDS[kind][0]} {array_name}[] = {{{', '.join(items)}}};")
        return f"{{{array_name}, {len(items)}}}"

    def item(kind: str, value: Any) -> str:
        if kind == "shape":
            return "{nullptr, -1}" if value is None else array("int", value)
        if kind == "string":
            return f"{{{_quoted(value)}, {len(value)}}}"
        if kind == "type":
            return f"TfLiteType({TYPE_NUMBERS.get(value, 0)})"
        return literal(value, float32) if kind == "float" else str(value).lower()

    if not attribute.has_default:
        return "{}"
    return (array if attribute.is_list else item)(attribute.item_kind, attribute.default)


def _quoted(text: str) -> str:
    return (
        '"' + "".join(c if c.isalnum() and c.isascii() else f"\\{ord(c):03o}" for c in text) + '"'
    )


def _tables(op: NativeOp, kept: Collection[str]) -> str:
    arrays: list[str] = []

    def listed(item_type: str, rows: Iterable[str]) -> str:
        items = list(rows)
        if not items:
            return "{}"
        name = f"{op.custom_name}_{len(arrays)}"
        arrays.append(f"constexpr {item_type} {name}[] = {{{', '.join(items)}}};\n")
        return f"{{{name}, {len(items)}}}"

    def operand(argument: Argument, ranks: tuple[int, int]) -> str:
        is_variable = argument.type in op.variables
        types = (name for name in op.types_of(argument) if name in kept or not is_variable)
        is_bound = is_variable and argument.type != argument.count
        variable = list(op.variables).index(argument.type) if is_bound else -1
        count = list(op.definition.attributes).index(argument.count) if argument.count else -1
        numbers = ", ".join(map(str, (variable, count, *ranks)))
        return f'{{"{argument.name}", {_type_set(types)}, {numbers}}}'

    def attribute(name: str) -> str:
        if name not in op.attributes:
            return f'{{"{name}", AttributeRule::kImplied, false, false, 0, 0, 0, {{}}}}'
        rule = op.attributes[name]
        is_count = name in op.counts
        fields = [
            f'"{name}"',
            f"AttributeRule::{'kCount' if is_count else _KINDS[rule.item_kind][1]}",
            str(rule.is_list).lower(),
            str(op.is_required(name)).lower(),
            f"offsetof({op.custom_name}, {_field(name)})",
            ("0" if is_count else "INT64_MIN") if rule.least is None else rule.least,
            "INT64_MAX" if rule.most is None else rule.most,
            listed("const char*", map(_quoted, rule.choices or ())),
        ]
        return f"{{{', '.join(map(str, fields))}}}"

    fields = [
        listed("OperandRule", (operand(x, op.ranks_of(x)) for x in op.definition.inputs)),
        listed("OperandRule", (operand(y, (0, MOST_RANK)) for y in op.definition.outputs)),
        listed("AttributeRule", map(attribute, op.definition.attributes)),
        str(op.keeps_quantization).lower(),
        _type_set(op.claimed_types),
        str(op.outdoes_builtin).lower(),
    ]
    return "".join(arrays) + f"constexpr Record k{op.custom_name} = {{{', '.join(fields)}}};"


def _kernel(op: NativeOp, kept: Collection[str]) -> str:
    name, on_strings = op.custom_name, "nullptr"
    if op.has_string_handles and "string" in kept:
        on_strings = "RunOnOrderedHandles" if op.compares_strings else "RunOnHandles"
    kernel = f"KernelOf<{name}>(record::k{name}, {on_strings})"
    relation = "!=" if op.claiming_option else "=="
    return (
        f"static_assert({name}::HasClaimingOption {relation} Fields::HasClaimingOption, "
        '"the record and the kernel must agree on claiming_option");\n'
        f"extern const NativeKernel kKernelOf{name} = {kernel};"
    )
