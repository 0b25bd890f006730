"""The rows about single ops."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from flatbuffers import flexbuffers
from scipy import special

import tflite_ops
from tflite_ops import model_file
from tflite_ops.bench import interpreters, per_op
from tflite_ops.bench.program import Program
from tflite_ops.bench.timing import Contender, Result, best_in_rounds, best_of, compare
from tflite_ops.language.dtypes import bool_
from tflite_ops.ops import registry
from tflite_ops.ops.definition import Op
from tflite_ops.runtime.runtimes import interpreter_module

from .flex import Flex
from .rows import Row, each_at_least, forced_to_avx2, mean_at_least, of_copy_limit

_OPS = registry.elementwise_ops()
_AGAINST_XNNPACK = ("exp", "log", "tanh", "sigmoid", "sin", "cos", "gelu")
# fmt: off
_BOUND_BY_MEMORY = (
    "abs", "neg", "square", "sign", "relu", "scale", "ceil", "floor", "trunc", "frac", "round",
    "round_half_away", "is_nan", "is_inf", "is_finite",
)
# fmt: on
_ROUNDS = 8
_CLOSE_SPEEDUP = 1.3
_TENSORFLOW_TYPES = {"float32": 1, "float64": 2, "complex64": 8, "float16": 19}


def _maths(dtype: str) -> list[Op]:
    """Every op but those bound by memory, and the plain arithmetic that TFLite has."""
    return [
        op
        for name, op in _OPS.items()
        if dtype in (each.name for each in op.dtypes)
        and name not in _BOUND_BY_MEMORY
        and (op.builtin is None or op.group != "arithmetic")
    ]


def _lacking() -> list[Op]:
    return [op for op in _maths("float32") if op.builtin is None]


def _flex_model(op: Op, program: Program) -> bytes:
    """As the stock converter would write it, which also refuses some ops that Flex can run."""

    def field(number: int, text: str) -> str:
        return chr(number << 3 | 2) + chr(len(text)) + text

    type_value = chr(6 << 3) + chr(_TENSORFLOW_TYPES[program.example.dtype.name])
    attribute = field(1, "T") + field(2, type_value)
    node_def = field(2, str(op.tf)) + field(3, "") * len(op.inputs) + field(5, attribute)
    model = interpreters.model_of(program, lambda _: f"Flex{op.tf}")
    next(model.operators()).custom_options = bytes(flexbuffers.Dumps([op.tf, node_def]))
    return model_file.to_bytes(model)


def _settled(measure: Callable[[], Result]) -> Result:
    """Where buffers lie moves a time by several percent, so a close call gets more rounds."""
    first = measure()
    is_close = first.speedup is not None and first.speedup < _CLOSE_SPEEDUP
    return best_of([first, *(measure() for _ in range(1, _ROUNDS))]) if is_close else first


def _beside_all(ops: Iterable[Op], dtype: str = "float32", *, wide: bool = False) -> list[Result]:
    with Flex() as flex:

        def flex_peer(program: Program, threads: int) -> Iterator[Contender]:
            op = _OPS[program.steps["step"].op]
            try:
                if op.tf:
                    yield flex.contender(_flex_model(op, program), program.inputs, threads)
            except NotImplementedError:
                return

        peers = [*per_op.all_peers(), flex_peer]
        measure = partial(
            per_op.compare_op, dtype=dtype, peers=peers, wide=wide, interfaces=["invoke"]
        )
        return [_settled(partial(measure, op)) for op in ops]


def float32() -> list[Row]:
    results = _beside_all(_lacking())
    return [mean_at_least("float32 ops that TFLite lacks", results, 2.0, floor=1.2)]


def _beside_xnnpack(names: Iterable[str]) -> list[Result]:
    peers = [interpreters.xnnpack_peer]
    return best_in_rounds(
        [partial(per_op.compare_op, _OPS[name], peers=peers) for name in names], _ROUNDS
    )


def _xnnpack_takes(op: Op) -> bool:
    graph = model_file.Subgraph([model_file.Tensor("x", "float32", (16,))])
    graph.outputs = [graph.add(str(op.builtin), *graph.inputs)]
    model = model_file.to_bytes(model_file.Model.of(graph))
    stock = interpreter_module("litert").Interpreter(model_content=model)
    stock.allocate_tensors()
    return any(each["op_name"] == "DELEGATE" for each in stock._get_ops_details())


def xnnpack() -> list[Row]:
    for name in _AGAINST_XNNPACK:
        assert _xnnpack_takes(_OPS[name]), (
            f"LiteRT's own kernel would stand in for XNNPACK's {name}"
        )
    results = _beside_xnnpack(_AGAINST_XNNPACK)
    return [mean_at_least("Builtins against XNNPACK", results, 1.2, floor=1.0)]


def memory() -> list[Row]:
    results = _beside_xnnpack(_BOUND_BY_MEMORY)
    for each in results:
        if each.copy and _OPS[each.label].signatures[0].output is bool_:
            each.copy *= 5 / 8  # It reads four bytes and writes one.
    return [of_copy_limit("Ops bound by memory, against a copy", results, 0.95)]


def avx2() -> list[Row]:
    return [forced_to_avx2(_beside_all(_lacking()))]


def float64() -> list[Row]:
    return [mean_at_least("float64", _beside_all(_maths("float64"), "float64"), 1.5)]


def float16() -> list[Row]:
    return [mean_at_least("float16", _beside_all(_maths("float16"), "float16"), 1.5)]


def complex64() -> list[Row]:
    return [mean_at_least("complex64", _beside_all(_maths("complex64"), "complex64"), 1.5)]


def wide() -> list[Row]:
    return [each_at_least("Wide-range inputs", _beside_all(_maths("float32"), wide=True), 1.0)]


def int8() -> list[Row]:
    """A table takes the same time whatever function fills it."""
    x = np.random.default_rng(0).integers(-128, 128, 65_536).astype(np.int8)
    expected = np.clip(special.expit(x / 16) * 256 - 128, -128, 127)

    def contender(name: str, op: str, interpreter: Any) -> Contender:
        source = model_file.Tensor("x", "int8", x.shape)
        source.quantization = model_file.Quantization((1 / 16,), (0,))
        graph = model_file.Subgraph([source])
        graph.outputs = [
            graph.add(op, source, quantization=model_file.Quantization((1 / 256,), (-128,)))
        ]
        model = model_file.to_bytes(model_file.Model.of(graph))
        return interpreters.invoking(name, interpreter(model_content=model), {"x": x})

    result = compare(
        "sigmoid",
        [contender("invoke", "Sigmoid", tflite_ops.Interpreter)],
        [contender("XNNPACK", "LOGISTIC", interpreter_module("litert").Interpreter)],
        lambda outputs: all(np.abs(y - expected).max() <= 1 for y in outputs.values()),
        elements=x.size,
        seconds=0.3,
    )
    return [each_at_least("int8 tables against XNNPACK", [result], 1.0)]


def _on_two_threads(op: Op, size: int) -> Result:
    def on_one_thread(program: Program, _: int) -> Iterator[Contender]:
        (alone,) = per_op.ours(op, program, ["invoke"], threads=1)
        yield dataclasses.replace(alone, name="one thread")

    result = per_op.compare_op(
        op, size=size, peers=[on_one_thread], threads=2, interfaces=["invoke"], seconds=0.4
    )
    return dataclasses.replace(result, label=f"{op.name}, {size:,}")


def threads() -> list[Row]:
    cases = [
        partial(_on_two_threads, _OPS[name], size)
        for name in ("erfc", "erfinv", "lgamma")
        for size in (1_000_003, 1 << 24)
    ]
    return [each_at_least("Two threads against one", best_in_rounds(cases, _ROUNDS), 1.7)]
