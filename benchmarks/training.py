"""A training step of five models on one thread: its time and memory against Flex, and leaks."""

from __future__ import annotations

import json
import pickle
import subprocess
import sys
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

import tflite_ops
from tflite_ops import converter
from tflite_ops.bench.interpreters import through_signature
from tflite_ops.bench.timing import Result, best_in_rounds, compare
from tflite_ops.converter.training import trace_signatures
from tflite_ops.models import learners

from . import flex
from .native_ops import use_one_thread
from .rows import Row, mean_at_least

_WORKER = Path(__file__).with_name("training_worker.py")
_ROUNDS = 3
_LONG_RUN = 10_000
# A leak of one allocation in each step would take more.
_FLAT_KILOBYTES = 128


@cache
def _ours(kind: str) -> tuple[Any, bytes]:
    model = learners.build(kind)
    return model, converter.convert_trainable(model, check=False)


def _for_flex(model: Any) -> bytes:
    """As TFLite's tutorial converts it."""
    functions, root = trace_signatures(model), tf.Module()
    root.captured = [variable for each in functions for variable in each.variables]
    stock = tf.lite.TFLiteConverter.from_concrete_functions(functions, root)
    stock.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    stock._experimental_lower_tensor_list_ops = False
    return bytes(stock.convert())


def _time(peer: flex.Flex, kind: str, for_flex: bytes) -> Result:
    """Both have taken one step when they are checked, so the loss shows that step's update."""
    model, content = _ours(kind)
    batch = learners.example_inputs(model)
    interpreter = tflite_ops.Interpreter(model_content=content, runtime="litert", num_threads=1)
    ours = through_signature("train", interpreter, batch, "train")
    ours.call()
    reference = peer.contender(for_flex, batch, signature="train")
    expected = reference.result()["loss"]
    return compare(
        kind,
        [ours],
        [peer.contender(for_flex, batch, signature="train")],
        lambda got: bool(np.isclose(got["loss"], expected, 1e-3)),
        seconds=0.3,
    )


def _memory(python: Path | str, side: str, jobs: Sequence[Any]) -> list[dict[str, int]]:
    done = subprocess.run(
        [python, _WORKER, side], input=pickle.dumps(jobs), capture_output=True, check=True
    )
    found = list(map(json.loads, done.stdout.splitlines()))
    if len(found) < len(jobs):
        raise RuntimeError(done.stderr.decode())
    return found


def _memory_row(for_flex: dict[str, bytes]) -> Row:
    batches = {kind: [learners.example_inputs(_ours(kind)[0])] for kind in for_flex}
    ours = _memory(sys.executable, "ours", [(_ours(k)[1], x, 10) for k, x in batches.items()])
    theirs = _memory(flex.install(), "flex", [(for_flex[k], x, 10) for k, x in batches.items()])
    peaks = [(a["peak"] / 1024, b["peak"] / 1024) for a, b in zip(ours, theirs, strict=True)]
    measured = ", ".join(
        f"{kind} {a:.1f} of {b:.1f} MB" for kind, (a, b) in zip(for_flex, peaks, strict=True)
    )
    is_met = all(a <= b for a, b in peaks)
    return Row("Memory for training against Flex", "no more", measured, is_met, [])


def _long_run_row() -> Row:
    """On small batches whose size changes, which is when the runtime plans its memory again."""
    jobs = [
        (content, [learners.example_inputs(model, count) for count in (1, 2)], _LONG_RUN)
        for model, content in map(_ours, learners.KINDS)
    ]
    most = max(each["growth"] for each in _memory(sys.executable, "ours", jobs))
    title, target = f"Growth of memory over {_LONG_RUN:,} training steps", f"{_FLAT_KILOBYTES} KB"
    measured = f"most {most} KB of {len(jobs)}"
    return Row(title, f"at most {target}", measured, most <= _FLAT_KILOBYTES, [])


def measure() -> list[Row]:
    use_one_thread()
    for_flex = {kind: _for_flex(_ours(kind)[0]) for kind in learners.KINDS}
    with flex.Flex() as peer:
        cases = [partial(_time, peer, *each) for each in for_flex.items()]
        steps = best_in_rounds(cases, _ROUNDS)
    speed = mean_at_least("A training step against Flex", steps, 2, 1)
    return [speed, _memory_row(for_flex), _long_run_row()]
