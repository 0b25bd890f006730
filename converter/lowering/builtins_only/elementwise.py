"""One elementwise operator as stock builtins."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from ....language import builder as b
from ....language import dtypes as dt
from ....language.builder import Term
from ....language.expr import Expr, TraceError
from ....model_file import Operator, Tensor
from ....model_file.terms import term_of
from ...ordering import dependencies_first
from ...uses import Use
from ..writer import write
from .backend import Lowering, dtype_of, is_known
from .dft import Parts
from .float_forms import FORMS
from .infinities import with_infinities


def lower_use(use: Use, *inputs: Term) -> Term:
    """Raises TraceError, with the reason, if builtins cannot do it."""
    return _broadcasting(functools.partial(_by_definition, use), inputs)


def in_builtins(body: Callable[..., Expr], *inputs: Term) -> Term:
    """`body(*inputs)` as it is written, in the types of the terms."""
    return _broadcasting(lambda lowering, *leaves: lowering.expand(body, *leaves)[0], inputs)


def _broadcasting(compute: Callable[..., Term], inputs: Sequence[Term]) -> Term:
    """Gives the result the inputs' whole shape, even if it does not read them all."""
    lowering, together = Lowering(), b.Broadcast(inputs)
    shaped = {x: together.flat(x) if together.needs_flattening else x for x in together.terms}
    leaves = [_leaf(lowering, shaped.get(each, each)) for each in inputs]
    result = compute(lowering, *leaves)
    read = set(dependencies_first([result], lambda x: () if x in leaves else x.operands))
    if together.needs_flattening and not read.isdisjoint(shaped.values()):
        return together.restore(result)
    return result if read.issuperset(shaped.values()) else together.full(result)


def _by_definition(use: Use, lowering: Lowering, *inputs: Term) -> Term:
    if use.op.takes_output_dtype:
        return lowering.cast(inputs[0], use.signature.output)
    if use.op.custom_name == "Complex" and use.signature.output is dt.complex64:
        together = b.Broadcast(inputs)
        return Parts(*map(together.full, inputs)).joined()
    for dtype in (*use.signature.inputs, use.signature.output):
        if dtype.is_complex or dtype is dt.float64:
            raise TraceError(f"the stock runtimes have no {dtype} arithmetic")
    attributes = use.all_attributes
    kernel = use.op.kernel(use.signature, **attributes)
    if any(dtype in dt.HALVES for dtype in kernel.signature.inputs):
        raise TraceError(f"the stock runtimes have no {use.signature.dtype} arithmetic")
    operands = [
        _flushed(lowering, lowering.cast(x, dtype))
        for x, dtype in zip(inputs, kernel.signature.inputs, strict=True)
    ]
    if use.op in FORMS:
        (result,) = lowering.expand(FORMS[use.op], *operands, **attributes)
    else:
        free = [value for name, value in attributes.items() if name not in kernel.fixed]
        operands += [lowering.constant(value, kernel.signature.dtype) for value in free]
        (result,) = lowering.run(kernel.graph, operands)
    if len(inputs) == 1 and operands[0].dtype == result.dtype == "float32":
        in_float32 = Use(use.op, kernel.signature, attributes)
        (result,) = lowering.expand(with_infinities, operands[0], result, use=in_float32)
    return lowering.cast(result, use.signature.output)


def _leaf(lowering: Lowering, x: Term) -> Term:
    if x.value is not None and x.known_shape == () and dtype_of(x) not in dt.HALVES:
        return lowering.constant(x.value, dtype_of(x))
    return x


def _flushed(lowering: Lowering, x: Term) -> Term:
    """XNNPACK reads a subnormal as zero, and the comparisons do not. This makes them agree."""
    is_open = dtype_of(x).is_float and not is_known(x)
    return lowering.builtin("MAXIMUM", dtype_of(x), x, x) if is_open else x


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
    table = b.constant(output.quantization.stored(values, output.dtype), output.dtype)
    table = dataclasses.replace(table, quantization=output.quantization)
    return write(table.take(term_of(x).to("int32") - limits.min), [output])
