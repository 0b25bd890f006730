"""Prints the tables of Unicode that the string kernels search."""

from __future__ import annotations

from ..ops.strings.code_points import table


def emit_unicode() -> str:
    """`tools/code_points.py` describes them. A run is packed, with its value in the low byte."""
    lines = ["#include <stdint.h>", "namespace tflite_ops::unicode {"]
    for name in ("casing", "scripts"):
        runs = ",".join(str(first << 8 | value) for first, value in table(name))
        lines.append(f"inline constexpr int32_t k{name.title()}[] = {{{runs}}};")
    for case in ("lower", "upper"):
        for kind, item in (("shifts", "int32_t"), ("expansions", "uint16_t")):
            rows = ",".join(f"{{{','.join(map(str, row))}}}" for row in table(f"{case} {kind}"))
            lines.append(
                f"inline constexpr {item} k{case.title()}{kind.title()}[][4] = {{{rows}}};"
            )
    return "\n".join([*lines, "}\n"])
