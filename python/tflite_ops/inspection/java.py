"""What TensorFlow Lite's Java and Kotlin API cannot do with a model."""

from __future__ import annotations

from .report import Report

_TYPES = ("bool", "float32", "int8", "int16", "int32", "int64", "string", "uint8")


def java_refusals(report: Report) -> list[str]:
    """It throws on a tensor of any other type, even for a ByteBuffer."""
    refusals = []
    for signature in report.signatures:
        ends = [
            f"the {tensor.dtype} {kind} {tensor.name}"
            for kind, tensors in (("input", signature.inputs), ("output", signature.outputs))
            for tensor in tensors
            if tensor.dtype not in _TYPES
        ]
        if ends:
            place = f" of {signature.key}" if len(report.signatures) > 1 else ""
            refusals.append(
                f"Android's Java API cannot pass {', '.join(ends)}{place}; "
                "cast inside the model, or use the C API"
            )
    return refusals
