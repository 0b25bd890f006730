"""From a TensorFlow source, through the graph rewrite and the stock converter, to a model."""

from __future__ import annotations

from collections.abc import Collection

from .. import model_file
from . import internals
from .graph import rewrite
from .passes import file_passes, interface
from .settings import Quantize, Settings
from .sources import stock_failures
from .sources.saving import Source

_FAKE_QUANTIZATION = ("FakeQuantWithMinMax", "QuantizeAndDequantize")


def convert(
    saved: Source, settings: Settings, quantize: Quantize | None, allow_ops: Collection[str]
) -> tuple[model_file.Model, bool]:
    """Also says if it applied the ranges of fake quantization. It edits the scratch model."""
    scratch = saved.model
    is_quantized = quantize in ("dynamic", "int8") and any(
        node.op.startswith(_FAKE_QUANTIZATION) for node in saved.origins.nodes
    )
    rewrite.keep_ops_whole(scratch)
    scratch.write()
    stock_settings = settings.for_stock_converter(allow_ops, applies_ranges=is_quantized)
    with stock_failures.explained(saved.origins):
        content = internals.convert_saved_model(
            scratch.folder, scratch.tags, scratch.signature_keys, stock_settings
        )
    model = model_file.load(content)
    file_passes.unwrap(model)
    interface.restore(model, saved.declarations)
    return model, is_quantized
