"""The time and peak memory of converting DistilBERT, beside the stock converter's.

`python -m benchmarks.conversion [SAVED_MODEL]` fails if a target is missed. Each conversion has a
process of its own, whose children's memory counts too. See `published.py` for what it needs.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

_SAVE = """
import tensorflow as tf
from benchmarks.published import distilbert
source = distilbert()
function, root = source.get_concrete_function(), tf.Module()
root.weights = list(function.variables)
tf.saved_model.save(root, {folder!r}, function)
"""
_STOCK = """
stock = tf.lite.TFLiteConverter.from_saved_model({folder!r})
stock.optimizations = [tf.lite.Optimize.DEFAULT] if {quantize!r} else []
stock.convert()
"""
_OURS = """
from tflite_ops import converter
warnings.simplefilter("error", converter.CheckWarning)
converter.convert({folder!r}, quantize={quantize!r}, check={check})
"""
_TIMED = """
import resource, time, warnings
import tensorflow as tf
start = time.perf_counter()
{code}
print(time.perf_counter() - start, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""
# Two runs of one conversion peak this far apart.
_SAME_PEAK = 1.02


class _Cost(NamedTuple):
    seconds: float
    memory: int


def _measure(label: str, code: str) -> _Cost:
    command = [sys.executable, "-c", _TIMED.format(code=code)]
    peak = 0
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                # Between fork and exec, a child shows its parent's memory as its own.
                own = [each for each in family if each is process or each.cmdline() != command]
                peak = max(peak, sum(each.memory_info().rss for each in own))
            time.sleep(0.01)
        if process.returncode:
            raise SystemExit(f"{label} failed:\n{code}")
        # Polling may miss a brief peak, which the kernel has noted.
        seconds, own_peak = process.stdout.read().split()[-2:]
        cost = _Cost(float(seconds), max(peak, int(own_peak)))
    print(f"{label:32}{cost.seconds:6.1f} s{cost.memory / 1e6:7.0f} MB", flush=True)
    return cost


def _holds(label: str, ratio: float, most: float) -> bool:
    print(f"  {label}: {ratio:.2f}x, at most {most}x{'' if ratio <= most else ': MISSED'}")
    return ratio <= most


def _compare(folder: str, quantize: str | None) -> bool:
    mode, given = quantize or "float", {"folder": folder, "quantize": quantize}
    stock = _measure(f"{mode}, stock converter", _STOCK.format(**given))
    unchecked = _measure(f"{mode}, check=False", _OURS.format(check=False, **given))
    checked = _measure(mode, _OURS.format(check=True, **given))
    verdicts = (
        _holds("time beside check=False", checked.seconds / unchecked.seconds, 1.3),
        _holds("memory beside check=False", checked.memory / unchecked.memory, _SAME_PEAK),
        _holds("memory beside the stock converter", checked.memory / stock.memory, 1.1),
    )
    return all(verdicts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("saved_model", nargs="?", help="another model, in place of DistilBERT")
    folder = parser.parse_args().saved_model
    with tempfile.TemporaryDirectory() as scratch:
        if folder is None:
            folder = scratch
            subprocess.run([sys.executable, "-c", _SAVE.format(folder=folder)], check=True)
        return sum(not _compare(folder, quantize) for quantize in (None, "dynamic"))


if __name__ == "__main__":
    sys.exit(main())
