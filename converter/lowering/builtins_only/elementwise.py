"""One elementwise operator as stock builtins."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ....language import dtypes as dt
from ....language.expr import Expr, TraceError
from ....model_file import Operator, Tensor, constant, operator
from ...uses import Use
from .backend import Lowering, Node
from .emit import emit
from .float_forms import FORMS
from .infinities import with_infinities


def lower_use(use: Use, inputs: Sequence[Tensor], output: Tensor) -> list[Operator]:
    """Raises TraceError, with the reason, if builtins cannot do it."""
    lowering = Lowering()
    if use.op.takes_output_dtype:
        result = _leaf(lowering, inputs[0])
    else:
        for dtype in (*use.signature.inputs, use.signature.output):
            if dtype.is_complex or dtype is dt.float64:
                raise TraceError(f"the stock runtimes have no {dtype} arithmetic")
        attributes = use.all_attributes
        kernel = use.op.kernel(use.signature, **attributes)
        if any(dtype in dt.HALVES for dtype in kernel.signature.inputs):
            raise TraceError(f"the stock runtimes have no {use.signature.dtype} arithmetic")
        operands = [
            _flushed(lowering, lowering.cast(_leaf(lowering, tensor), dtype))
            for tensor, dtype in zip(inputs, kernel.signature.inputs, strict=True)
        ]
        if use.op in FORMS:
            (result,) = lowering.expand(FORMS[use.op], *operands, **attributes)
        else:
            free = [value for name, value in attributes.items() if name not in kernel.fixed]
            operands += [lowering.constant(value, kernel.signature.dtype) for value in free]
            (result,) = lowering.run(kernel.graph, operands)
        if len(inputs) == 1 and operands[0].dtype is result.dtype is dt.float32:
            in_float32 = Use(use.op, kernel.signature, attributes)
            (result,) = lowering.expand(with_infinities, operands[0], result, use=in_float32)
    return emit(lowering.cast(result, use.signature.output), inputs, output)


def lower_function(
    body: Callable[..., Expr], x: Tensor, output: Tensor, *others: Tensor
) -> list[Operator]:
    """`body(x, *others)` as it is written, in the types of the tensors."""
    lowering, inputs = Lowering(), [x, *others]
    (result,) = lowering.expand(body, *(_leaf(lowering, each) for each in inputs))
    return emit(result, inputs, output)


def _leaf(lowering: Lowering, tensor: Tensor) -> Node:
    dtype = dt.BY_NAME[tensor.dtype]
    if tensor.is_constant and tensor.shape == () and dtype not in dt.HALVES:
        return lowering.constant(tensor.array(), dtype)
    return Node(dtype, tensor=tensor)


def _flushed(lowering: Lowering, x: Node) -> Node:
    """XNNPACK reads a subnormal as zero, and the comparisons do not. This makes them agree."""
    is_open = x.dtype.is_float and x.value is None
    return lowering.builtin("MAXIMUM", x.dtype, x, x) if is_open else x


def lower_to_table(use: Use, x: Tensor, output: Tensor) -> list[Operator]:
    """A quantized unary op as a GATHER from all its results, as our kernel would give them."""
    assert x.quantization and output.quantization
    limits = np.iinfo(x.dtype)
    steps = np.arange(limits.min, limits.max + 1)
    values = use.evaluate(x.quantization.real(steps).astype(np.float32))
    # Rounding puts an input at the edge of the domain just outside it.
    defined = np.flatnonzero(~np.isnan(values))
    if defined.size:
        values = values[np.clip(np.arange(steps.size), defined[0], defined[-1])]
    table = constant(output.quantization.stored(values, output.dtype), name=f"{output.name}/table")
    table.quantization = output.quantization
    wide, index = (x.like(f"{output.name}/{name}", dtype="int32") for name in ("step", "index"))
    return [
        operator("CAST", [x], [wide]),
        operator("SUB", [wide, constant(limits.min, "int32", f"{output.name}/lowest")], [index]),
        operator("GATHER", [table, index], [output], version=4 if x.dtype == "int16" else 2),
    ]
