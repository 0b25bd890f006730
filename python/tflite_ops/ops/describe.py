"""How the command line and the docs spell an op."""

from __future__ import annotations

from ..language import dtypes as dt
from .definition import Op
from .native import NativeOp
from .record import Record

_FAMILIES = {"floats": dt.FLOATS, "complex": dt.COMPLEX, "integers": dt.INTEGERS}


def type_names(op: Op | Record) -> str:
    taken = names = list(op.data_types if isinstance(op, Record) else map(str, op.dtypes))
    for family, members in _FAMILIES.items():
        if set(map(str, members)) <= set(taken):
            names = [family if dt.BY_NAME.get(name) in members else name for name in names]
    return " ".join(dict.fromkeys(names))


def call_form(op: Op | NativeOp) -> str:
    if isinstance(op, NativeOp):
        return op.name
    attributes = [
        f"{name}={value:g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in op.attributes.items()
    ]
    return f"{op.name}({', '.join([*op.inputs, *attributes])})"
