"""What the AArch64 library's loops are made of, and that long own ops compile to the right bits."""

import random
import re

import numpy as np
import pytest
from support import run
from support.models import one_op
from support.tools import output_of, program

from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import target_sources
from tflite_ops.build.targets import TARGETS
from tflite_ops.runtime.library import load

TARGET = TARGETS["linux-aarch64"]
JUMP = re.compile(r"(?:b|b\.\w+|cbn?z|tbn?z)\s.*?0x([0-9a-f]+) <")


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    """Each NEON function's instructions, by address."""
    library = tmp_path_factory.mktemp("neon") / TARGET.library_name
    build_library(TARGET, target_sources(TARGET), library, strip=False)
    listing = output_of(program("llvm-objdump-19"), "-d", "-C", "--no-show-raw-insn", library)
    named = r"^\w+ <tflite_ops::neon::(?:\(anonymous namespace\)::)?(\w+)\(.*:\n((?:.+\n)+)"
    return {
        name: {int(at, 16): text for at, text in re.findall(r"^ +(\w+):\s+(.*)", lines, re.M)}
        for name, lines in re.findall(named, listing, re.M)
    }


def in_loops(instructions):
    jumps = [(JUMP.match(text), at) for at, text in instructions.items()]
    loops = [range(int(jump[1], 16), at) for jump, at in jumps if jump]
    return [text for at, text in instructions.items() if any(at in loop for loop in loops)]


def test_bytes_are_looked_up_in_registers(functions):
    assert {"tbl", "tbx"} <= {text.split()[0] for text in in_loops(functions["LookUp"])}


def random_definition(name, seed, length):
    """Earlier values stay in use to the end, so that they compete for the registers."""
    choose = random.Random(seed)
    unary = ["sin", "erf", "tanh", "atan", "softplus", "erfc", "asinh", "lgamma", "abs", "floor"]
    values, lines = ["gain", "x", "y"], []
    for k in range(length):
        a, b, number = choose.choice(values[1:]), choose.choice(values), choose.random()
        forms = [
            f"m.{choose.choice(unary)}({a})",
            f"{a} * {number} + {b}",
            f"m.nextafter({a}, {a})",
            f"{a} / ({b} * {b} + {number})",
            f"m.where(({a} > {b}) | ({a} < -{number}), {a}, {number})",
        ]
        lines.append(f"    v{k} = {choose.choice(forms)}\n")
        values.append(f"v{k}")
    head = f"@tflite_ops.op\ndef {name}(x, y, *, gain=0.7):\n"
    return f"{head}{''.join(lines)}    return {' + '.join(values)}\n"


def test_a_very_long_own_op_keeps_its_calls(cli, tmp_path):
    source, model, library = (tmp_path / name for name in ("zetas.py", "zetas.tflite", "zetas.so"))
    body = "sum(tflite_ops.math.zeta(k + 2.0, x) for k in range(50))"
    source.write_text(f"import tflite_ops\n@tflite_ops.op\ndef zetas(x):\n    return {body}\n")
    model.write_bytes(one_op("Zetas"))
    cli("build", "--ops", source, "--model", model, "--target", TARGET.name, "-o", library)
    assert library.stat().st_size < 150_000


def test_crowded_own_ops_give_the_bits_of_avx2(cli, tmp_path):
    if "avx2" not in load().isas:
        pytest.skip("needs a host with avx2")
    lengths = {f"crowded{seed}": length for seed, length in enumerate([4, 8, 12, 20, 40])}
    source = tmp_path / "crowded.py"
    definitions = [random_definition(name, name, length) for name, length in lengths.items()]
    source.write_text("\n".join(["import tflite_ops, tflite_ops.math as m", *definitions]))
    models = {}
    for name in lengths:
        for dtype in ("float32", "float64"):
            models[tmp_path / f"{name}_{dtype}.tflite"] = name.title(), dtype
    for path, (name, dtype) in models.items():
        path.write_bytes(one_op(name, "xy", dtype))
    options = ["--ops", source, *(each for path in models for each in ("--model", path))]
    cli("build", *options, "-o", tmp_path / "host.so")
    cli("build", *options, "--target", TARGET.name, "-o", tmp_path / "board.so")

    values = np.random.default_rng(0).uniform(-3, 3, (2, 1001))
    values[:, 500::50] *= 1e9
    for path, (_, dtype) in models.items():
        model, inputs = path.read_bytes(), dict(zip("xy", values.astype(dtype), strict=True))
        on_avx2 = {"library": str(tmp_path / "host.so"), "delegate_options": {"isa": "avx2"}}
        (expected,) = run(model, inputs, **on_avx2).values()
        (got,) = run(model, inputs, TARGET.name, library=str(tmp_path / "board.so")).values()
        assert np.isfinite(expected).mean() > 0.1
        np.testing.assert_array_equal(got, expected, err_msg=path.name)
