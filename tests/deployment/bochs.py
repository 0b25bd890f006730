"""Runs the AVX2 and AVX-512 objects on an emulated Skylake-X, with no operating system."""

import re
import struct
import subprocess
from pathlib import Path

import numpy as np
from support.tools import program

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.build import toolchain
from tflite_ops.build.builder import compile_objects
from tflite_ops.build.sources import SourceTree, target_sources
from tflite_ops.build.targets import TARGETS
from tflite_ops.codegen.emit_kernel import MAX_BLOCK, symbol
from tflite_ops.codegen.isa import AVX2, AVX512

IMAGE = 0x100000
SECTOR = 512
CYLINDER = 16 * 63 * SECTOR
MOST_INPUTS = 8
CONFIGURATION = """\
cpu: model=corei7_skylake_x, reset_on_triple_fault=0
megs: 512
ata0-master: type=disk, path=disk, mode=flat
boot: disk
display_library: term
sound: driver=dummy
speaker: enabled=0
log: log
panic: action=fatal
"""


class Machine:
    """Collects calls, then runs them all in one boot."""

    def __init__(self, folder):
        program("bochs")
        self._folder = folder
        self._jobs = []
        self._outputs = []
        target = TARGETS["linux-x86_64"]
        tree = target_sources(target)
        folders = tuple(f"generated/{isa.name}/" for isa in (AVX2, AVX512))
        units = [unit for unit in tree.units if unit.path.startswith(folders)]
        objects = compile_objects(target, SourceTree(tree.files, tuple(units)))
        script = f"SECTIONS {{ . = {IMAGE}; .all : {{ *(.text* .rodata* .data* .got*) }} }}"
        (folder / "script").write_text(script)
        self._memory = bytearray(self._link(["-Tscript", "-Map=map", *map(str, objects)]))
        symbols = re.findall(r"^ *(\w+) .* tflite_ops::(\w+::\w+)(?:\(|$)", self._read("map"), re.M)
        self._addresses = {name: int(address, 16) for address, name in symbols}

    def add(self, isa, case, inputs, bypasses_cache=False):
        """The case's types must be those of its kernel."""
        pointers, output, attributes, count = self._place_operands(case, inputs)
        pointers += [0] * (MOST_INPUTS - len(inputs))
        fields = *pointers, output, attributes, 0, bypasses_cache, 0, 0
        call = self._place(struct.pack("<10QI?3x2q", *fields))
        self._jobs += [self._addresses[f"{isa}::{symbol(case.kernel)}"], call, count, 0, 0]

    def add_chain(self, isa, case, inputs, links):
        """`links` are triples: a code's number, whether it loads, and whether it stores."""
        run, block, _, codes = self._words_at(self._addresses[f"{isa}::kChains"], 4)
        pointers, output, attributes, count = self._place_operands(case, inputs, block)
        operand = pointers[1] if len(inputs) > 1 else attributes
        moving, words = 2**64 - 1, []
        for number, loads, stores in links:
            words += [*self._words_at(codes + 8 * number, 1), operand]
            words += [pointers[0] * loads, moving, output * stores, moving]
            words += [self._addresses[f"{isa}::{symbol(case.kernel)}"]]
        first = self._place(np.array(words + [0] * 7, np.uint64).tobytes())
        element_size = max(case.signature.output.bits // 8, 4)
        self._jobs += [run, first, first + 8 * len(words), count, element_size]

    def _place_operands(self, case, inputs, unit=MAX_BLOCK):
        size = len(inputs[0])
        count = -(-size // unit) * unit
        dtype = numpy_dtype(case.signature.output)
        pointers = [self._place(np.resize(each, count).tobytes()) for each in inputs]
        output = self._place(b"\xa5" * count * dtype.itemsize)
        self._outputs.append((dtype, size, SECTOR + output - IMAGE))
        values = list((case.op.attributes | case.attributes).values())
        return pointers, output, self._place(np.array(values, np.float64).tobytes()), count

    def _words_at(self, address, count):
        return struct.unpack_from(f"<{count}Q", self._memory, address - IMAGE)

    def run(self):
        """The output of each call."""
        jobs = self._place(np.array([*self._jobs, 0], np.uint64).tobytes())
        sectors = -(-len(self._memory) // SECTOR)
        defines = [f"-DIMAGE={IMAGE}", f"-DJOBS={jobs}", f"-DSECTORS={sectors}"]
        source = str(Path(__file__).with_name("bare_metal.S"))
        toolchain.zig(
            ["clang", "--target=x86_64-elf", *defines, "-c", source, "-oboot.o"], self._folder
        )
        disk = self._link(["--image-base=0", "-Ttext=0x7c00", "boot.o"]) + self._memory
        (self._folder / "disk").write_bytes(disk + bytes(-len(disk) % CYLINDER))
        (self._folder / "bochsrc").write_text(CONFIGURATION)
        # Debian's build starts in its debugger, and ends with a failure even when asked to.
        finished = subprocess.run(
            ["bochs", "-q", "-f", "bochsrc"],
            cwd=self._folder,
            env={"PATH": "/usr/bin:/bin", "TERM": "vt100"},
            input=b"continue\nquit\n",
            capture_output=True,
            timeout=900,
        )
        log = self._read("log") if (self._folder / "log").exists() else finished.stderr.decode()
        assert "shutdown requested" in log, log[-3000:]
        disk = (self._folder / "disk").read_bytes()
        return [np.frombuffer(disk, *output) for output in self._outputs]

    def _place(self, data):
        self._memory += bytes(-len(self._memory) % 64)
        address = IMAGE + len(self._memory)
        self._memory += data
        return address

    def _link(self, arguments):
        toolchain.zig(["ld.lld", "--oformat=binary", "-olinked", *arguments], self._folder)
        return (self._folder / "linked").read_bytes()

    def _read(self, name):
        return (self._folder / name).read_text(errors="replace")
