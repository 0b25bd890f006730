"""How each contender converts a case, and where it runs the file."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import tensorflow as tf
from benchmarks import flex

from tflite_ops import converter
from tflite_ops.runtime import runtimes

from ..runtime_server import RuntimeServer

_OLDEST_PYTHON = Path(__file__).parents[2] / ".venv-tflite-runtime/bin/python"


class Contender(NamedTuple):
    convert: Callable[[Any], bytes]
    """It takes a tf.lite.TFLiteConverter."""
    refusal: type[Exception]
    start_servers: Callable[[], dict[str, RuntimeServer]]


def _with_flex(stock: Any) -> bytes:
    stock.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS, tf.lite.OpsSet.SELECT_TF_OPS]
    stock._experimental_lower_tensor_list_ops = False
    return bytes(stock.convert())


def _our_servers() -> dict[str, RuntimeServer]:
    if not _OLDEST_PYTHON.exists():
        sys.exit("The census needs .venv-tflite-runtime, which `make test` makes.")
    return {
        name: RuntimeServer(_OLDEST_PYTHON if name == "tflite-runtime" else sys.executable, name)
        for name in runtimes.NAMES
    }


CONTENDERS = {
    "stock": Contender(
        lambda stock: stock.convert(),
        Exception,
        lambda: {"litert": RuntimeServer(sys.executable, "litert", has_library=False)},
    ),
    "flex": Contender(
        _with_flex,
        Exception,
        lambda: {"tensorflow": RuntimeServer(flex.install(), "tensorflow", has_library=False)},
    ),
    # The check would turn a wrong file into a refusal, and so hide it.
    "ours": Contender(
        lambda stock: converter.convert(stock, check=False), converter.ConversionError, _our_servers
    ),
}
