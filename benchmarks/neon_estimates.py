"""Estimates the cycles of the float32 NEON kernels and of their peers, with no ARM hardware.

qemu records the instructions that each function really executes on the op's typical range, and
llvm-mca schedules them on a model of each core. Caches and branch prediction count as perfect.
Run `.ci/install` once, then `python -m benchmarks.neon_estimates [OP,OP,...]`.
"""

from __future__ import annotations

import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tflite_ops.build import toolchain
from tflite_ops.build.builder import build_library
from tflite_ops.build.object_cache import cache_folder
from tflite_ops.build.sources import native_folder, ops_named, target_sources
from tflite_ops.build.targets import TARGETS
from tflite_ops.cli.console import columns
from tflite_ops.language.dtypes import float32
from tflite_ops.ops.definition import Op, Signature

ELEMENTS = 512
# LLVM models the A76 only as its server twin, the Neoverse N1.
CORES = {"A55": "cortex-a55", "A76": "neoverse-n1"}

_TARGET = TARGETS["linux-aarch64"]
_ROOT = cache_folder() / "tools/arm-vector-maths"
_MARK = "d5032fff"
_OURS = "-"
# Loads from the stack are mostly constants that the compiler has put there, so only stores count.
_SPILL = re.compile(r"st\w+\s+q\d+.*\[(sp|x29)")
_SCALAR_FLOAT = re.compile(r"f(?!mov)\w+\s+[sd]\d+")

Function = tuple[str, str]
"""A library and a name in it."""


def peers(op: Op) -> list[Function]:
    """SLEEF at its fastest within 3.5 ULP, and Arm's routine as glibc has it."""
    stem = f"Sleef_{op.name}f4_"
    candidates = {
        "libsleef.so.3": [f"{stem}{bound}advsimd" for bound in ("u35", "u15", "u10")],
        "libmvec.so.1": [f"_ZGVnN4{'v' * len(op.inputs)}_{op.name}f"],
    }
    found = []
    for library, names in candidates.items():
        content = (_ROOT / "usr/lib/aarch64-linux-gnu" / library).read_bytes()
        found += [(library, name) for name in names if f"{name}\0".encode() in content][:1]
    return found


def trace(jobs: Sequence[tuple[Op, Function]], folder: Path) -> Iterator[list[str]]:
    """For each job, the instruction words that it executes."""
    ops = {op for op, _ in jobs}
    tree = target_sources(_TARGET, ops=ops, keep=lambda op, signature: signature == _float32(op))
    build_library(_TARGET, tree, folder / _TARGET.library_name)
    driver = [str(Path(__file__).with_name("neon_trace.c")), _TARGET.library_name, "-o", "driver"]
    flags = ["-O2", f"-DELEMENTS={ELEMENTS}", f"-I{native_folder() / 'include'}", "-Wl,-z,now"]
    toolchain.zig(["cc", "-target", _TARGET.zig_triple, *flags, *driver], folder)
    lines = [
        f"{library} {name} {len(op.inputs)} {' '.join(f'{a} {b}' for a, b in op.typical)}\n"
        for op, (library, name) in jobs
    ]
    qemu = ["qemu-aarch64", "-L", str(_ROOT), "-E", f"LD_LIBRARY_PATH={folder}"]
    logging = ["-d", "in_asm,exec,nochain", "-D", str(folder / "log")]
    _run([*qemu, *logging, str(folder / "driver")], "".join(lines))

    blocks: dict[int, list[str]] = {}
    block: list[str] = []
    executed: list[str] | None = None
    with (folder / "log").open() as log:
        for line in log:
            if line.startswith("IN:"):
                block = []
            elif line.startswith("0x"):
                address, word = line.split()[:2]
                if not block:
                    blocks[int(address.rstrip(":"), 16)] = block
                block.append(word)
            elif line.startswith("Trace"):
                words = blocks[int(line.split("/")[1], 16)]
                if _MARK in words:
                    if executed is not None:
                        yield executed
                    executed = [] if executed is None else None
                elif executed is not None:
                    executed += words


def disassemble(words: Sequence[str]) -> list[str]:
    distinct = list(dict.fromkeys(words))
    text = "\n".join(" ".join(map(hex, bytes.fromhex(word)[::-1])) for word in distinct)
    listing = _run(["llvm-mc-19", "--disassemble", "-triple=aarch64"], text)
    lines = [line.partition("//")[0].strip() for line in listing.splitlines()]
    # llvm-mca charges a call 100 cycles for the callee, which the trace already holds.
    texts = [
        "b #4" if line.startswith(("bl", "ret")) else line
        for line in lines
        if line and line != ".text"
    ]
    by_word = dict(zip(distinct, texts, strict=True))
    return [by_word[word] for word in words]


def cycles_per_element(instructions: Sequence[str], cpu: str) -> float:
    options = ["-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=1", "-all-views=0", "-summary-view"]
    report = _run(["llvm-mca-19", *options], "\n".join(instructions))
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / ELEMENTS


def _float32(op: Op) -> Signature:
    return Signature((float32,) * len(op.inputs), float32)


def _run(command: Sequence[str], text: str) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def main(names: str = "") -> None:
    ops = [op for op in ops_named(names) if isinstance(op, Op) and _float32(op) in op.signatures]
    jobs = [(op, function) for op in ops for function in [(_OURS, op.custom_name), *peers(op)]]
    with tempfile.TemporaryDirectory(prefix="tflite-ops-") as folder:
        traces = dict(zip(jobs, map(disassemble, trace(jobs, Path(folder))), strict=True))

    rows = [["op", "instructions", "spills", "scalar", "tbl"]]
    rows[0] += [f"{core} {column}" for core in CORES for column in ("ours", "peer", "ratio")]
    ratios: dict[str, list[float]] = {core: [] for core in CORES}
    for op in ops:
        ours = traces[op, (_OURS, op.custom_name)]
        patterns = (".", _SPILL, _SCALAR_FLOAT, "tbl")
        counts = [sum(bool(re.match(pattern, each)) for each in ours) for pattern in patterns]
        row = [op.name, *(f"{4 * count / ELEMENTS:.1f}" for count in counts)]
        for core, cpu in CORES.items():
            own = cycles_per_element(ours, cpu)
            others = [cycles_per_element(traces[op, peer], cpu) for peer in peers(op)]
            ratios[core] += [min(others) / own] if others else []
            compared = [f"{min(others):.2f}", f"{min(others) / own:.2f}"] if others else ["", ""]
            row += [f"{own:.2f}", *compared]
        rows.append(row)
    print("Our instructions per vector, then estimated cycles per element beside the faster peer's")
    print("\n".join(columns(rows, right_from=1)))
    for core, values in ratios.items():
        if values:
            mean = statistics.geometric_mean(values)
            print(
                f"{core}: geometric mean {mean:.2f} over {len(values)} ops, least {min(values):.2f}"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
