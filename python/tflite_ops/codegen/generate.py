"""From op definitions to the C++ files of one library."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ..language import dtypes as dt
from ..ops import registry
from ..ops.composite import all_composites
from ..ops.definition import Kernel, Op, Signature
from ..ops.native import NativeOp
from .emit_armv7 import emit_armv7
from .emit_butterflies import emit_butterflies
from .emit_kernel import emit_kernels
from .emit_links import emit_links, link_numbers
from .emit_records import FOLDER, emit_records, is_per_isa
from .emit_table import Selection, emit_isa_list, emit_table
from .emit_unicode import emit_unicode
from .isa import ARMV7, Isa

Filter = Callable[[Any, Any], bool]
"""Whether to keep an elementwise op's signature, or a native op's type, given by its name."""

# What native kernels widen their operands to.
_WORKING_TYPES = ("float32", "float64", "int32", "int64")


@dataclass(frozen=True)
class Source:
    path: str
    text: str
    isa: Isa | None


def generate(
    isas: Sequence[Isa], *, ops: Iterable[Op | NativeOp] | None = None, keep: Filter | None = None
) -> list[Source]:
    """The sources for `ops` (by default all) on the signatures that `keep` accepts.

    Each module of definitions gets a file per ISA, so editing one leaves the rest cached.
    """
    selection = select(registry.all_ops().values() if ops is None else ops, keep)
    kernels = kernels_of(selection)
    by_module: dict[str, list[Kernel]] = defaultdict(list)
    for kernel in kernels:
        by_module[_file_stem(kernel)].append(kernel)
    # Chains pass more vectors in registers than 32-bit ARM can.
    links = {} if ARMV7 in isas else link_numbers(kernels)
    native = {op: types for op, types in selection.items() if isinstance(op, NativeOp)}
    return [
        Source("generated/isas.h", emit_isa_list(isas), None),
        Source("generated/op_count.h", f"#define TFLITE_OPS_OP_COUNT {len(selection)}\n", None),
        Source("generated/links.h", f"#define TFLITE_OPS_HAS_LINKS {int(bool(links))}\n", None),
        Source("generated/composites.h", _emit_composites(selection), None),
        Source("generated/butterflies.h", emit_butterflies(), None),
        Source("generated/unicode.h", emit_unicode(), None),
        Source("generated/op_table.cc", emit_table(selection, isas, links), None),
        *(
            Source(f"generated/{isa.name}/{stem}.cc", text, isa)
            for isa in isas
            if links
            for stem, text in emit_links(links, isa).items()
        ),
        *(
            Source(f"generated/{part.name}/{stem}.cc", text, part)
            for isa in isas
            for stem, module in by_module.items()
            for part, text in _emit_module(module, isa).items()
        ),
        *(
            Source(f"{FOLDER}/{isa.name}/{source}", emit_records(source, native, isa), isa)
            for source in sorted({op.source for op in native})
            for isa in (isas if is_per_isa(source) else isas[-1:])
        ),
    ]


def _emit_composites(selection: Selection) -> str:
    """Their names serve only an error message, which a small build does without."""
    is_whole = len(selection) == len(registry.all_ops())
    names = [name for name in all_composites() if is_whole and not registry.find(name)]
    return f'#define TFLITE_OPS_COMPOSITES "{" ".join(names)}"\n'


def kernels_of(selection: Selection) -> list[Kernel]:
    """Each once, though several signatures may share it."""
    kernels = (
        kernel
        for op, signatures in selection.items()
        if isinstance(op, Op)
        for signature in signatures
        for kernel in op.kernels(signature)
    )
    return list(dict.fromkeys(kernels))


def _emit_module(kernels: Sequence[Kernel], isa: Isa) -> dict[Isa, str]:
    return emit_armv7(kernels) if isa is ARMV7 else {isa: emit_kernels(kernels, isa)}


def select(ops: Iterable[Op | NativeOp], keep: Filter | None = None) -> Selection:
    """The ops and signatures asked for, and those that they rely on at run time."""
    elementwise = registry.elementwise_ops()
    wanted: dict[Op | NativeOp, set[Any]] = defaultdict(set)
    for op in ops:
        if isinstance(op, NativeOp):
            wanted[op] = {name for name in op.type_names if keep is None or keep(op, name)}
            for needed in map(elementwise.__getitem__, op.needs):
                wanted[needed].update(_signatures_on(needed, wanted[op]))
        elif kept := [each for each in op.signatures if keep is None or keep(op, each)]:
            wanted[op].update(kept)
    casts = {
        cast
        for op, signatures in wanted.items()
        if isinstance(op, Op)
        for signature in signatures
        for cast in _casts_around(op, signature)
    }
    if casts:
        wanted[elementwise["cast"]] |= casts
    return {
        op: [x for x in (op.signatures if isinstance(op, Op) else op.type_names) if x in signatures]
        for op, signatures in sorted(wanted.items(), key=lambda item: item[0].name)
    }


def _signatures_on(op: Op, types: set[str]) -> list[Signature]:
    """Those that a native kernel may call on data of these types."""
    complex_types = {each.name for each in dt.COMPLEX}
    known = {*types, *_WORKING_TYPES, *(complex_types if types & complex_types else ())}
    named = ((each, {x.name for x in (*each.inputs, each.output)}) for each in op.signatures)
    return [signature for signature, names in named if names <= known]


def _casts_around(op: Op, signature: Signature) -> list[Signature]:
    loop = op.kernel_signature(signature)
    pairs = [*zip(signature.inputs, loop.inputs, strict=True), (loop.output, signature.output)]
    return [Signature((source,), target) for source, target in pairs if source is not target]


def _file_stem(kernel: Kernel) -> str:
    if kernel.op.group == "own":
        return "own_ops"
    return kernel.body.__module__.removeprefix("tflite_ops.ops.elementwise.").replace(".", "_")
