"""From a TensorFlow source, through the graph rewrite and the stock converter, to a model."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import tensorflow as tf

from .. import model_file
from . import internals
from .errors import ConversionError, cause_of
from .graph import rewrite
from .passes import file_passes, interface
from .settings import Quantize, Settings
from .sources.saved_model import UNREADABLE
from .sources.saving import Source

_FAKE_QUANTIZATION = ("FakeQuantWithMinMax", "QuantizeAndDequantize")


@dataclass(frozen=True)
class Converted:
    model: model_file.Model
    node_names: Mapping[str, list[str]]
    """By TensorFlow op. The file names a tensor after its node, unless it is an output."""
    is_quantized: bool
    """The source was trained with fake quantization, whose ranges the stock converter applied."""


def convert(
    saved: Source, settings: Settings, quantize: Quantize | None, allow_ops: Collection[str]
) -> Converted:
    """It edits the scratch model."""
    scratch = saved.model
    node_names = defaultdict(list)
    for node in scratch.nodes():
        node_names[node.op].append(node.name)
    is_quantized = quantize in ("dynamic", "int8") and any(
        op.startswith(_FAKE_QUANTIZATION) for op in node_names
    )
    rewrite.keep_ops_whole(scratch)
    scratch.write()
    stock_settings = settings.for_stock_converter(allow_ops, applies_ranges=is_quantized)
    try:
        content = internals.convert_saved_model(
            scratch.folder, scratch.tags, scratch.signature_keys, stock_settings
        )
    except (internals.ConverterError, tf.errors.OpError) as error:
        what = UNREADABLE if "RestoreV2}}" in str(error) else "TensorFlow's converter failed"
        raise ConversionError(f"{what}: {_causes(error)}") from error
    model = model_file.load(content)
    file_passes.unwrap(model)
    interface.restore(model, saved.declarations)
    return Converted(model, dict(node_names), is_quantized)


def _causes(error: Exception) -> str:
    """The complaints among its pages of call sites and notes."""
    if isinstance(error, tf.errors.OpError):
        return cause_of(error)
    text = str(error)
    complaints = re.findall(r"error: (?:loc\(.*\): )?(.+)", text)
    return "; ".join(dict.fromkeys(complaints)) or text.strip().partition("\n")[0]
