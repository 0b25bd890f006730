"""One op beside every peer."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arrays.calls import function_for
from ..arrays.promotion import numpy_dtype
from ..ops.definition import Op
from ..runtime import runtimes
from ..runtime.registrar import Interpreter
from . import array_peers, compiled_peers, interpreters
from .inputs import arrays_for, check_for
from .program import Program, Step
from .timing import SECONDS_EACH, Contender, Result, compare

Peer = Callable[[Program, int], Iterable[Contender]]

_PEERS: dict[str, tuple[Peer, tuple[str, ...]]] = {
    "numpy": (array_peers.numpy_peer, ()),
    "scipy": (array_peers.scipy_peer, ("scipy",)),
    "torch": (array_peers.torch_peer, ("torch",)),
    "xla": (compiled_peers.xla_peer, ("jax",)),
    "onnx": (compiled_peers.onnx_peer, ("onnx", "onnxruntime")),
    "xnnpack": (interpreters.xnnpack_peer, ("ai_edge_litert",)),
}


def all_peers() -> list[Peer]:
    """One that is not installed then fails, rather than dropping out of a published mean."""
    return [peer for peer, _ in _PEERS.values()]


def installed_peers() -> dict[str, Peer]:
    return {
        name: peer
        for name, (peer, modules) in _PEERS.items()
        if all(map(importlib.util.find_spec, modules))
    }


def ours(
    op: Op,
    program: Program,
    interfaces: Sequence[str],
    threads: int = 1,
    library: str | None = None,
) -> Iterable[Contender]:
    for interface in interfaces:
        if interface == "math":
            out = array_peers.aligned_empty(program.example.shape, program.steps["step"].dtype)
            call = partial(function_for(op), *program.inputs.values(), out=out)
            yield Contender("math", call, partial(dict, result=out))
        else:
            from ..model_file import to_bytes

            model = to_bytes(interpreters.model_of(program, lambda _: op.custom_name))
            interpreter = Interpreter(model_content=model, num_threads=threads, library=library)
            through = (
                interpreters.invoking if interface == "invoke" else interpreters.through_signature
            )
            yield through(interface, interpreter, program.inputs)


def compare_op(
    op: Op,
    dtype: str = "float32",
    size: int = 65_536,
    *,
    peers: Iterable[Peer],
    wide: bool = False,
    threads: int = 1,
    interfaces: Sequence[str] = ("invoke", "math"),
    library: str | None = None,
    seconds: float = SECONDS_EACH,
) -> Result:
    """`interfaces` are "invoke", "signature" and "math"; the first two need LiteRT."""
    signature = next((each for each in op.signatures if each.dtype.name == dtype), None)
    if signature is None:
        raise ValueError(f"{op.name} takes {', '.join(map(str, op.dtypes))}, not {dtype}")
    if "litert" not in runtimes.installed():
        interfaces = ["math"]
    with np.errstate(all="ignore"):
        inputs = arrays_for(op, signature, size, wide=wide)
        step = Step(op.name, tuple(inputs), numpy_dtype(signature.output).name)
        program = Program(inputs, {"step": step}, {"result": "step"})
        source: Any = list(inputs.values())[-1]
        return compare(
            op.name,
            list(ours(op, program, interfaces, threads, library)),
            [contender for peer in peers for contender in peer(program, threads)],
            check_for(op, signature, inputs, wide=wide),
            elements=size,
            copy=array_peers.copy_of(source),
            seconds=seconds,
        )
