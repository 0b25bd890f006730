"""`quantize=`, applied to a float .tflite model, so that it serves every kind of source."""

from .joining import join_quantized_ops
from .modes import check_options, quantize
from .report import Progress, Report

__all__ = ["Progress", "Report", "check_options", "join_quantized_ops", "quantize"]
