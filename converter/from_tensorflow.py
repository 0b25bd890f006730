"""From a TensorFlow source, through the graph rewrite and the stock converter, to a model."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import nullcontext

from .. import model_file
from . import internals, memory
from .graph import mixed_precision, rewrite, table_contents
from .own_composites import in_graph
from .passes import file_passes, interface, tables
from .settings import Quantize, Settings
from .sources import stablehlo, stock_failures
from .sources.saving import Source

_FAKE_QUANTIZATION = ("FakeQuantWithMinMax", "QuantizeAndDequantize")
_OUTSIDE_BUFFERS = "_experimental_use_buffer_offset"


def convert(
    saved: Source, settings: Settings, quantize: Quantize | None, allow_ops: Collection[str]
) -> tuple[model_file.Model, bool]:
    """Also says if it applied the ranges of fake quantization. It edits the scratch model."""
    scratch = saved.model
    is_quantized = quantize in ("dynamic", "int8") and any(
        node.op.startswith(_FAKE_QUANTIZATION) for node in saved.origins.nodes
    )
    in_graph.spell_out(scratch)
    stablehlo.replace_modules(scratch)
    mixed_precision.widen(scratch.meta_graph.graph_def)
    contents = table_contents.take_out(scratch)
    rewrite.keep_ops_whole(scratch, applies_ranges=is_quantized)
    scratch.write()
    stock_settings = settings.for_stock_converter(allow_ops, applies_ranges=is_quantized)
    # Our writer does that instead: the stock one gives custom ops in branches each other's options.
    wants_outside_buffers = stock_settings.pop(_OUTSIDE_BUFFERS, False)
    is_large = memory.is_large(scratch.folder)
    with memory.sparing() if is_large else nullcontext(), stock_failures.explained(saved.origins):
        content = internals.convert_saved_model(
            scratch.folder, scratch.tags, scratch.signature_keys, stock_settings
        )
    memory.release_freed_memory()
    model = model_file.load(memory.on_disk(content) if is_large else content)
    model.has_outside_buffers = wants_outside_buffers
    file_passes.unwrap(model)
    interface.restore(model, saved.declarations)
    tables.fill(model, contents)
    return model, is_quantized
