"""What each way of calling costs, from 16 elements to 16 million."""

from __future__ import annotations

import dataclasses
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special

import tflite_ops
from tflite_ops import model_file
from tflite_ops.bench import interpreters, per_op
from tflite_ops.bench.program import Program, Step
from tflite_ops.bench.timing import Contender, Result, compare
from tflite_ops.ops import registry

from .rows import Row, call_at_most, for_reference, time_at_most

_SIZES = (16, 255, 4_099, 65_536, 1_000_003, 1 << 24)
_SCRIPT = "import numpy, scipy.special; numpy.save('y.npy', scipy.special.erf(numpy.load('x.npy')))"


def _one_op(name: str, size: int) -> Program:
    x = np.linspace(-3, 3, size, dtype=np.float32)
    return Program({"x": x}, {"step": Step(name, ("x",), "float32")}, {"result": "step"})


def _is_erf_of(x: Any, y: Any) -> bool:
    return bool(np.allclose(np.asarray(y)[::7], special.erf(x[::7]), rtol=1e-5, atol=1e-6))


def overhead() -> list[Row]:
    erf, absolute = _one_op("erf", 16), _one_op("abs", 16)
    x = erf.example
    (builtin,) = interpreters.xnnpack_peer(absolute, 1)
    (ours,) = per_op.ours(registry.elementwise_ops()["erf"], erf, ["invoke"])
    assert _is_erf_of(x, ours.result()["result"])
    invoke = compare(
        "erf",
        [ours],
        [dataclasses.replace(builtin, name="builtin ABS")],
        lambda y: _is_erf_of(x, y["result"]) or np.array_equal(y["result"], abs(x)),
        seconds=0.3,
    )
    calls = [
        compare(
            label,
            [Contender("math", partial(tflite_ops.math.erf, x, **out))],
            [Contender("SciPy", partial(special.erf, x, **out))],
            partial(_is_erf_of, x),
            seconds=0.3,
        )
        for label, out in (("erf(x)", {}), ("erf(x, out=y)", {"out": np.empty_like(x)}))
    ]
    return [
        time_at_most("`invoke` on 16 elements, against builtin ABS", [invoke], 1.2),
        call_at_most("`tflite_ops.math` on 16 elements", calls, 4),
    ]


def sizes() -> list[Row]:
    ways = ("invoke", "signature", "math")
    results = [
        dataclasses.replace(
            per_op.compare_op(op, size=size, peers=per_op.all_peers(), interfaces=ways),
            label=f"{op.name}, {size:,}",
        )
        for op in map(registry.elementwise_ops().__getitem__, ("erf", "acos"))
        for size in _SIZES
    ]
    commands = [_command_line(size) for size in (_SIZES[0], _SIZES[-1])]
    return [
        for_reference("Sizes and interfaces", results),
        for_reference("`tflite-ops run`, against a SciPy script", commands),
    ]


def _command_line(size: int) -> Result:
    program = _one_op("erf", size)
    with tempfile.TemporaryDirectory() as folder:
        model = model_file.to_bytes(interpreters.model_of(program, lambda _: "Erf"))
        Path(folder, "erf.tflite").write_bytes(model)
        np.save(Path(folder, "x.npy"), program.example)

        def process(name: str, *arguments: str) -> Contender:
            command = [sys.executable, *arguments]
            call = partial(subprocess.run, command, cwd=folder, check=True, capture_output=True)
            return Contender(name, call, partial(np.load, Path(folder, "y.npy")))

        return compare(
            f"erf, {size:,}",
            [process("command", "-m", "tflite_ops", "run", "erf.tflite", "x.npy", "-o", "y.npy")],
            [process("SciPy", "-c", _SCRIPT)],
            partial(_is_erf_of, program.example),
        )
