"""Says who runs each op of a model: the stock runtime, our library, or nobody. No TensorFlow."""

from .ours import Use, use_of
from .report import OpReport, Report, SignatureReport, TensorReport, inspect, library_uses

__all__ = [
    "OpReport",
    "Report",
    "SignatureReport",
    "TensorReport",
    "Use",
    "inspect",
    "library_uses",
    "use_of",
]
