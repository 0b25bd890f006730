"""XLA and ONNX Runtime, which compile the whole formula."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from .array_peers import NUMPY_NAMES, SCIPY_NAMES, aligned_empty, first_attribute
from .program import LEAKY_SLOPE, Program
from .timing import Contender

# From this size on a fresh output costs page faults, and XLA is better off given its buffer.
_DONATION_BYTES = 1 << 20

_ONNX_NAMES = {
    "divide": "Div",
    "is_nan": "IsNaN",
    "maximum": "Max",
    "minimum": "Min",
    "multiply": "Mul",
    "subtract": "Sub",
    "truncate_mod": "Mod",
}
_ONNX_ATTRIBUTES: dict[str, Any] = {
    "leaky_relu": {"alpha": LEAKY_SLOPE},
    "truncate_mod": {"fmod": 1},
}
_ONNX_OPSET = 20


def evaluate(program: Program, lookup: Callable[[str], Any], inputs: Mapping[str, Any]) -> Any:
    values = dict(inputs)
    for key, step in program.steps.items():
        operands = [values[each] if isinstance(each, str) else each for each in step.operands]
        values[key] = lookup(step.op)(*operands)
    return tuple(values[key] for key in program.outputs.values())


def _jax_function(op: str) -> Any:
    import jax
    import jax.scipy.special

    special = {
        "fresnel_cos": lambda x: jax.scipy.special.fresnel(x)[1],
        "fresnel_sin": lambda x: jax.scipy.special.fresnel(x)[0],
        "gelu": partial(jax.nn.gelu, approximate=False),
        "leaky_relu": partial(jax.nn.leaky_relu, negative_slope=LEAKY_SLOPE),
        "polygamma": jax.lax.polygamma,
        "rsqrt": jax.lax.rsqrt,
        "softsign": jax.nn.soft_sign,
        "zeta": jax.lax.zeta,
    }
    name = (NUMPY_NAMES | SCIPY_NAMES).get(op, op.removeprefix("bessel_"))
    modules = [jax.numpy, jax.scipy.special, jax.nn]
    return special.get(op) or first_attribute(name, modules) or first_attribute(op, modules[1:])


def xla_peer(formula: Program, threads: int) -> Iterator[Contender]:
    """Its pool has a thread for each core that the process is pinned to."""
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    program = formula.spelled_with(_jax_function)
    if program is None:
        return
    inputs = [jax.device_put(array) for array in program.inputs.values()]

    def function(*arrays: Any) -> Any:
        return evaluate(program, _jax_function, dict(zip(program.inputs, arrays, strict=True)))

    is_donating = program.example.nbytes >= _DONATION_BYTES
    try:
        if is_donating:
            shapes = jax.eval_shape(function, *inputs)
            outputs = tuple(jax.numpy.zeros(each.shape, each.dtype) for each in shapes)
            jitted = jax.jit(lambda _, *xs: function(*xs), donate_argnums=0, keep_unused=True)
            compiled = jitted.lower(outputs, *inputs).compile()
        else:
            compiled = jax.jit(function).lower(*inputs).compile()
    except (TypeError, ValueError, NotImplementedError):
        return  # It lacks this type.

    def call() -> None:
        nonlocal outputs
        outputs = compiled(outputs, *inputs) if is_donating else compiled(*inputs)
        outputs[-1].block_until_ready()

    def read() -> dict[str, Any]:
        return {name: np.array(each) for name, each in zip(program.outputs, outputs, strict=True)}

    yield Contender("XLA", call, read)


def _onnx_name(op: str) -> str | None:
    import onnx

    name = _ONNX_NAMES.get(op, op.title().replace("_", ""))
    is_current = onnx.defs.has(name, _ONNX_OPSET) and op != "scale"
    return name if is_current else None


def _onnx_model(program: Program) -> bytes:
    from onnx import helper, numpy_helper

    def described(name: str, dtype: Any) -> Any:
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, element, program.example.shape)

    nodes, constants = [], {}
    for key, step in program.steps.items():
        operands = [each if isinstance(each, str) else f"constant {each}" for each in step.operands]
        for name, each in zip(operands, step.operands, strict=True):
            if not isinstance(each, str):
                constants[name] = numpy_helper.from_array(
                    np.array(each, program.example.dtype), name
                )
        attributes = _ONNX_ATTRIBUTES.get(step.op, {})
        nodes.append(helper.make_node(str(_onnx_name(step.op)), operands, [key], **attributes))
    graph = helper.make_graph(
        nodes,
        "formula",
        [described(name, array.dtype) for name, array in program.inputs.items()],
        [described(key, program.steps[key].dtype) for key in program.outputs.values()],
        list(constants.values()),
    )
    opsets = [helper.make_opsetid("", _ONNX_OPSET)]
    return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString())


def onnx_peer(formula: Program, threads: int) -> Iterator[Contender]:
    import onnxruntime
    from onnxruntime.capi import onnxruntime_pybind11_state as errors

    program = formula.spelled_with(_onnx_name)
    # Its Python binding takes neither complex numbers nor bfloat16.
    if program is None or program.example.dtype.kind not in "fiub":
        return
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(_onnx_model(program), options)
    except (errors.NotImplemented, errors.InvalidGraph):
        return
    binding = session.io_binding()
    for name, array in program.inputs.items():
        binding.bind_cpu_input(name, array)
    outputs = {}
    for name, key in program.outputs.items():
        out = outputs[name] = aligned_empty(program.example.shape, program.steps[key].dtype)
        binding.bind_output(key, "cpu", 0, out.dtype, out.shape, out.ctypes.data)
    yield Contender("ONNX Runtime", partial(session.run_with_iobinding, binding), lambda: outputs)
