"""Says who runs each op of a model: the stock runtime, our library, or nobody. No TensorFlow."""

from .java import java_refusals
from .matching import is_taken_over, use_of
from .needs import kernels_for
from .report import OpReport, Report, SignatureReport, TensorReport, inspect, node_name

__all__ = [
    "OpReport",
    "Report",
    "SignatureReport",
    "TensorReport",
    "inspect",
    "is_taken_over",
    "java_refusals",
    "kernels_for",
    "node_name",
    "use_of",
]
