"""Committed measurements, one file per op, each tied to the kernel that it was taken on."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from tflite_ops.arrays.promotion import numpy_dtype
from tflite_ops.codegen.isa import AVX512
from tflite_ops.files import replacing
from tflite_ops.language.backend import Backend
from tflite_ops.language.expr import Expr
from tflite_ops.language.trace import Graph, Loop
from tflite_ops.ops.definition import Kernel

from .cases import Array, Case, cases
from .check import Worst

FOLDER = Path(__file__).with_name("results")


@dataclass(frozen=True)
class Record:
    digest: str
    is_exhaustive: bool
    errors: dict[str, float]
    """The largest, by ISA."""
    worst_inputs: dict[str, list[str]]

    @classmethod
    def of(cls, case: Case, worst: Mapping[str, Worst], *, is_exhaustive: bool) -> Record:
        return cls(
            _kernel_digest(case.kernel),
            is_exhaustive,
            {isa: round(each.error, 4) for isa, each in worst.items()},
            {isa: [_spelling(value) for value in each.inputs] for isa, each in worst.items()},
        )

    def is_current(self, case: Case) -> bool:
        return self.digest == _kernel_digest(case.kernel)

    def joined_with(self, earlier: Record) -> Record:
        """Keeps what the same measurement found for other ISAs, perhaps on another machine."""
        if (self.digest, self.is_exhaustive) != (earlier.digest, earlier.is_exhaustive):
            return self
        errors, inputs = earlier.errors | self.errors, earlier.worst_inputs | self.worst_inputs
        return Record(self.digest, self.is_exhaustive, errors, inputs)

    def inputs(self, case: Case) -> list[Array]:
        """The worst point of each ISA, in the order of `errors`."""
        operands = zip(*self.worst_inputs.values(), strict=True)
        parsers = {"complex": complex, "float": float}
        return [
            np.array([parsers.get(dtype.kind, int)(text) for text in texts], numpy_dtype(dtype))
            for dtype, texts in zip(case.signature.inputs, operands, strict=True)
        ]


def _spelling(value: np.generic) -> str:
    """Short, and exact when read back through float64."""
    return str(value.item() if value.itemsize == 2 else value).strip("()")


def read(case: Case, folder: Path = FOLDER) -> Record | None:
    """What was last measured, which may be stale."""
    return _read_file(folder / f"{case.op.name}.json").get(case.name)


def write(case: Case, record: Record, folder: Path = FOLDER) -> None:
    path = folder / f"{case.op.name}.json"
    records = _read_file(path) | {case.name: record}
    lines = [
        f" {json.dumps(each.name)}: {json.dumps(asdict(records[each.name]))}"
        for each in cases(case.op)
        if each.name in records
    ]
    folder.mkdir(exist_ok=True)
    with replacing(path) as stream:
        stream.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def _read_file(path: Path) -> dict[str, Record]:
    stored = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return {name: Record(**fields) for name, fields in stored.items()}


def _hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class _Digest(Backend[str]):
    """Names a value by how it is computed, so that moving or renaming code changes nothing."""

    def primitive(self, node: Expr, operands: Sequence[str]) -> str:
        return _hash(node.kind, node.dtype, node.data, *operands)

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return _hash("select", condition, if_true, if_false)

    def loop(self, loop: Loop, state: Sequence[str], arguments: Sequence[str]) -> list[str]:
        whole = _hash(digest(loop.step.graph), loop.limit, *state, *arguments)
        return [_hash(whole, index) for index in range(len(state))]


def _kernel_digest(kernel: Kernel) -> str:
    common, own = digest(kernel.graph), digest(kernel.on(AVX512.name).graph)
    return common if own == common else _hash(common, own)


@cache
def digest(graph: Graph) -> str:
    return _hash(*_Digest().run(graph, [_hash(index) for index in range(len(graph.inputs))]))
