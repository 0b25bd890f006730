"""Builds the native tests under the sanitizers. As a script, it fuzzes for as long as you ask."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from flatbuffers import flexbuffers
from native import seed_calls, seed_checkpoints

from tflite_ops.build import builder as build
from tflite_ops.build import object_cache, sources, targets
from tflite_ops.codegen import emit_records
from tflite_ops.runtime import library

# The pinned compiler comes without the sanitizers' runtimes.
COMPILER = "clang++-19"
ADDRESS = (
    "-fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link",
    "-fno-sanitize-recover",
)
THREAD = ("-fsanitize=thread",)
FUZZERS = ("options", "graphs", "calls", "checkpoints", "examples")
_FOLDER = Path(__file__).parent


def build_program(name, sanitizer, output, ops=None):
    """All is instrumented but the generated kernels, which are the library's own objects."""
    target = targets.host_target()
    best = next(isa for isa in target.isas if isa.name == library.load().isas[0])
    tree = sources.library_sources([best], ops=ops)
    tests = {each: (_FOLDER / each).read_text() for each in ("host.h", "host.cc", f"{name}.cc")}
    generated = tuple(
        unit
        for unit in tree.units
        if unit.path.startswith("generated/")
        and not (unit.path.endswith("/links.cc") or unit.path.startswith(emit_records.FOLDER))
    )
    instrumented = [sources.Unit("host.cc"), sources.Unit(f"{name}.cc")]
    instrumented += [unit for unit in tree.units if unit not in generated]
    tree = sources.SourceTree({**tree.files, **tests}, generated)

    with tempfile.TemporaryDirectory() as folder:
        tree.write(Path(folder))

        def compile_unit(unit):
            flags = [
                *targets.CXX_FLAGS,
                *sanitizer,
                "-O1",
                "-gline-tables-only",
                "-Wall",
                "-Werror",
            ]
            flags += [f"-I{each}" for each in sources.INCLUDE_FOLDERS]
            flags += targets.isa_flags(unit.isa) if unit.isa else ()
            command = [COMPILER, *flags, "-c", unit.path, "-o"]
            read = tree.files_read_by(unit, sources.INCLUDE_FOLDERS)
            path = object_cache.object_path([*command, *map(tree.files.get, read)])
            object_cache.ensure(
                path, lambda to: subprocess.run([*command, to], cwd=folder, check=True), wait=True
            )
            return path

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = [*pool.map(compile_unit, instrumented), *build.compile_objects(target, tree)]
    extra = "-fsanitize=fuzzer" if name.startswith("fuzz") else "-Wl,--wrap=malloc,--wrap=realloc"
    subprocess.run([COMPILER, *sanitizer, extra, *objects, "-o", output], check=True)
    return output


def _write_seeds(corpus):
    node_def = (
        b"\x2a\x0c\x0a\x01k\x12\x07\x0a\x05\x1a\x03\x01\x02\x03\x2a\x07\x0a\x01T\x12\x02\x30\x01"
    )
    attributes = {"i": -70000, "f": 0.1, "b": True, "s": "SAME", "l": [1, 300], "m": {"n": [[1.5]]}}
    for number, value in enumerate([attributes, {"beta": 2.0}, ["Op", node_def]]):
        (corpus / f"seed{number}").write_bytes(flexbuffers.Dumps(value))


def fuzz(name, folder, *arguments, **keywords):
    """Keeps the corpus, and any input that fails, in `folder`."""
    corpus = folder / f"{name}_corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    seeders = {
        "calls": seed_calls.write,
        "checkpoints": seed_checkpoints.write,
        "examples": seed_calls.write_examples,
    }
    seeders.get(name, _write_seeds)(corpus)
    ops = sources.ops_named("save,restore") if name == "checkpoints" else None
    program = build_program(f"fuzz_{name}", ADDRESS, folder / f"fuzz_{name}", ops)
    longest = seed_calls.LONGEST if name == "calls" else 1024
    limits = ["-timeout=10", f"-max_len={longest}", "-len_control=0"]
    # Refusing large allocations also bounds the work of a good call, such as tiling strings.
    options = "allocator_may_return_null=1:max_allocation_size_mb=32"
    # A direct child inherits its parent's peak memory, which libFuzzer would count as its own.
    in_a_grandchild = ["sh", "-c", '"$@"; exit', "sh"]
    return subprocess.run(
        [*in_a_grandchild, program, corpus, f"-artifact_prefix={folder}/", *limits, *arguments],
        env=os.environ | {"ASAN_OPTIONS": options},
        check=False,
        **keywords,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", choices=FUZZERS)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"))
    given = parser.parse_args()
    sys.exit(fuzz(given.fuzzer, given.folder, f"-max_total_time={given.seconds}").returncode)
