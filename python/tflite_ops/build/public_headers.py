"""The headers that go with a library."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..ops.definition import Op
from ..ops.native import NativeOp
from .sources import native_folder

_REGISTER_HEADER = """\
// Made by `tflite-ops build`: the registration of each op in the library, for C++ op resolvers.
//   resolver.AddCustom("Erf", tflite_ops::Register_ERF());
#ifndef TFLITE_OPS_REGISTER_H_
#define TFLITE_OPS_REGISTER_H_

#include "tflite_ops.h"

// Not tflite::ops::custom, where TensorFlow Lite has kernels of its own under some of these names.
namespace tflite_ops {{

{functions}

}}  // namespace tflite_ops

#endif  // TFLITE_OPS_REGISTER_H_
"""


def public_headers(ops: Iterable[Op | NativeOp]) -> dict[str, str]:
    """The text of each, by file name."""
    functions = [
        f"inline TfLiteRegistration* Register_{_upper_snake_case(name)}() {{ "
        f'return tflite_ops_registration("{name}"); }}'
        for name in sorted(op.custom_name for op in ops)
    ]
    return {
        "tflite_ops.h": (native_folder() / "include/tflite_ops.h").read_text(encoding="utf-8"),
        "tflite_ops_register.h": _REGISTER_HEADER.format(functions="\n".join(functions)),
    }


def _upper_snake_case(name: str) -> str:
    """As TensorFlow Lite spells them: MaxPool3D is MAX_POOL_3D, and ConcatV2 is CONCAT_V2."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z](?!$))|(?<=[a-z])(?=[A-Z]$|[0-9]D$)", "_", name).upper()
