"""One application of an op, and the text that carries it through TensorFlow's graphs and files."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays.promotion import numpy_dtype
from ..inspection import matching
from ..language.evaluate import evaluate
from ..model_file import Operator
from ..ops import registry
from ..ops.definition import Op, Signature

Attributes = Mapping[str, float | bool]

# Users' SavedModels hold this text, so it is a stored format. It is JSON because a graph's own
# float attributes have only 32 bits.
_PREFIX = "tflite_ops:"
# The attributes in which a wrapped op's mark and its node's name reach the .tflite file.
MARK_ATTRIBUTE = "tflite_ops"
NODE_ATTRIBUTE = "node"
# A node that is kept whole has its finished options there too, in hexadecimal.
OPTIONS_ATTRIBUTE = "options"
STATE_ATTRIBUTE = "has_state"
# The custom op that hands a value on unchanged, and that no finished file has.
SHIELD = "TfliteOpsShield"


def mark(name: str, attributes: Attributes) -> str:
    return _PREFIX + json.dumps([name, dict(attributes)])


def read_mark(text: str) -> tuple[str, Attributes] | None:
    """The op's name in a model, and its attributes."""
    if not text.startswith(_PREFIX):
        return None
    name, attributes = json.loads(text.removeprefix(_PREFIX))
    return name, attributes


@dataclass(frozen=True)
class Use:
    op: Op
    signature: Signature
    attributes: Attributes = field(default_factory=dict)

    @classmethod
    def find(
        cls, name: str, inputs: Sequence[str], output: str, attributes: Attributes | None = None
    ) -> Use | None:
        """The use of the op with this name in a model, if it is ours and takes these types."""
        op = registry.find(name)
        if not isinstance(op, Op):
            return None
        signature = matching.signature_of(op, [*inputs, output])
        return signature and cls(op, signature, attributes or {})

    @classmethod
    def of(cls, operator: Operator) -> Use | None:
        """The use with the meaning of a custom op or builtin, any fused activation aside."""
        found = matching.use_of(operator)
        if found is None or found.signature is None or not isinstance(found.op, Op):
            return None
        return cls(found.op, found.signature, matching.attributes_of(operator, found.op))

    @property
    def all_attributes(self) -> dict[str, float | bool]:
        """With the defaults filled in, each a plain bool or float."""
        return {
            name: (bool if isinstance(default, bool) else float)(self.attributes.get(name, default))
            for name, default in self.op.attributes.items()
        }

    @property
    def has_default_attributes(self) -> bool:
        return self.all_attributes == self.op.attributes

    def evaluate(self, *arrays: NDArray[Any]) -> NDArray[Any]:
        """By the op's definition on NumPy, so it needs no library and works for own ops too."""
        kernel = self.op.kernel(self.signature, **self.all_attributes)
        parts = [p for x in arrays for p in ((x.real, x.imag) if np.iscomplexobj(x) else (x,))]
        free = [value for name, value in self.all_attributes.items() if name not in kernel.fixed]
        outputs = evaluate(kernel.graph, *parts, *free)
        dtype = numpy_dtype(self.signature.output.name)
        if self.signature.output.is_complex:
            return np.stack(outputs, axis=-1).view(dtype)[..., 0]
        with np.errstate(over="ignore"):
            return outputs[0].astype(dtype)
