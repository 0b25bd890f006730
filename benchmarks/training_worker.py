"""Prints the memory that training takes, for each pickled job that it is given.

It runs in our venv or in Flex's, and forks for each job, so that none finds memory to reuse.
"""

from __future__ import annotations

import ctypes
import json
import os
import pickle
import re
import sys
from pathlib import Path
from typing import Any


def _kilobytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _measure(opener: Any, model: bytes, batches: list[Any], steps: int) -> dict[str, int]:
    """The peak leaves out the pages of libraries. The batches take turns, 100 steps each."""
    ctypes.CDLL(None).malloc_trim(0)  # Or the memory that the imports freed would come free.
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = warm = _kilobytes("RssAnon")
    train = opener(model_content=model, num_threads=1).get_signature_runner("train")
    for step in range(steps):
        train(**batches[step // 100 % len(batches)])
        if step == steps // 10:
            warm = _kilobytes("RssAnon")
    peak = _kilobytes("VmHWM") - _kilobytes("RssFile") - before
    return {"peak": peak, "growth": _kilobytes("RssAnon") - warm}


def main() -> None:
    if sys.argv[1] == "flex":
        import tensorflow as tf

        opener = tf.lite.Interpreter
    else:
        import ai_edge_litert.interpreter  # noqa: F401

        from tflite_ops import Interpreter as opener
    for job in pickle.load(sys.stdin.buffer):
        if not os.fork():
            print(json.dumps(_measure(opener, *job)), flush=True)
            os._exit(0)
        os.wait()


if __name__ == "__main__":
    main()
