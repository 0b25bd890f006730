"""NumPy, SciPy and PyTorch: one call per step, into buffers that are allocated beforehand."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from .program import LEAKY_SLOPE, Program
from .timing import Contender

# A name that is not listed is the same as ours.
NUMPY_NAMES = {
    "acos": "arccos",
    "acosh": "arccosh",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "atan2": "arctan2",
    "atanh": "arctanh",
    "is_finite": "isfinite",
    "is_inf": "isinf",
    "is_nan": "isnan",
    "neg": "negative",
    "pow": "power",
    "round": "rint",
    "truncate_mod": "fmod",
}
SCIPY_NAMES = {
    "digamma": "psi",
    "expint": "expi",
    "igamma": "gammainc",
    "igammac": "gammaincc",
    "lgamma": "gammaln",
    "log_sigmoid": "log_expit",
    "sigmoid": "expit",
}
_TORCH_NAMES = {
    "bessel_i0": "i0",
    "bessel_i0e": "i0e",
    "bessel_i1": "i1",
    "bessel_i1e": "i1e",
    "bessel_k0": "modified_bessel_k0",
    "bessel_k0e": "scaled_modified_bessel_k0",
    "bessel_k1": "modified_bessel_k1",
    "bessel_k1e": "scaled_modified_bessel_k1",
    "conj": "conj_physical",
    "equal": "eq",
    "is_finite": "isfinite",
    "is_inf": "isinf",
    "is_nan": "isnan",
    "truncate_mod": "fmod",
}

Lookup = Callable[[Any], Any]


def first_attribute(name: str, modules: Sequence[Any]) -> Any:
    """The first function of that name."""
    return next(filter(callable, (getattr(module, name, None) for module in modules)), None)


def numpy_function(op: str) -> Any:
    if op == "softplus":
        return partial(np.logaddexp, 0)
    return first_attribute(NUMPY_NAMES.get(op, op), [np])


def scipy_function(op: str) -> Any:
    from scipy import special

    if op in ("fresnel_sin", "fresnel_cos"):
        return lambda x: special.fresnel(x)[op == "fresnel_cos"]
    if op == "round":
        return None  # SciPy's is a slower copy of NumPy's.
    return first_attribute(SCIPY_NAMES.get(op, op.removeprefix("bessel_")), [special])


def torch_function(op: str) -> Any:
    import torch

    if op == "leaky_relu":
        return partial(torch._C._nn.leaky_relu, negative_slope=LEAKY_SLOPE)
    if op == "polygamma":
        return None  # Its order is one Python integer, and ours is a tensor.
    # torch.nn.functional wraps these, and drops their `out`.
    return first_attribute(_TORCH_NAMES.get(op, op), [torch._C._nn, torch.special, torch])


def numpy_peer(program: Program, threads: int) -> Iterator[Contender]:
    yield from _stepwise("NumPy", program, numpy_function, np.asarray, np.asarray)


def scipy_peer(program: Program, threads: int) -> Iterator[Contender]:
    def has_no_numpy_twin(op: str) -> Any:
        return numpy_function(op) or scipy_function(op)

    # Alone, an op is SciPy's own. In a formula, SciPy supplies what NumPy lacks.
    if len(program.steps) == 1 and scipy_function(next(iter(program.steps.values())).op):
        yield from _stepwise("SciPy", program, scipy_function, np.asarray, np.asarray)
    elif not program.spelled_with(numpy_function):
        yield from _stepwise("SciPy", program, has_no_numpy_twin, np.asarray, np.asarray)


def torch_peer(program: Program, threads: int) -> Iterator[Contender]:
    import torch

    def wrap(array: Any) -> Any:
        if array.dtype.name == "bfloat16":
            return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(array)

    def unwrap(tensor: Any) -> Any:
        return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()

    torch.set_num_threads(threads)
    yield from _stepwise("PyTorch", program, torch_function, wrap, unwrap)


def _stepwise(
    name: str, formula: Program, lookup: Lookup, wrap: Lookup, unwrap: Lookup
) -> Iterator[Contender]:
    program = formula.spelled_with(lookup)
    if program is None:
        return
    values = {key: wrap(array) for key, array in program.inputs.items()}
    last_use = {each: key for key, step in program.steps.items() for each in step.operands}
    free: dict[str, list[Any]] = {step.dtype: [] for step in program.steps.values()}
    calls = []
    for key, step in program.steps.items():
        operands = [
            values[each] if isinstance(each, str) else wrap(np.array(each, program.example.dtype))
            for each in step.operands
        ]
        for each in dict.fromkeys(step.operands):
            is_temporary = each in program.steps and each not in program.outputs.values()
            if is_temporary and last_use[each] == key:
                free[program.steps[str(each)].dtype].append(values[str(each)])
        # Reusing dead buffers keeps a long formula in the cache.
        spare = free[step.dtype]
        values[key] = (
            spare.pop() if spare else wrap(aligned_empty(program.example.shape, step.dtype))
        )
        function = lookup(step.op)
        try:
            function(*operands, out=values[key])
            calls.append(partial(function, *operands, out=values[key]))
        except (TypeError, RuntimeError):
            try:
                function(*operands)
            except (TypeError, RuntimeError):
                return  # The peer lacks this type.
            if len(program.steps) == 1:
                yield _returning(name, partial(function, *operands), program, unwrap)
                return
            calls.append(partial(_store, values[key], function, operands))

    def call_each() -> None:
        for call in calls:
            call()

    def read() -> dict[str, Any]:
        return {output: unwrap(values[key]) for output, key in program.outputs.items()}

    yield Contender(name, calls[0] if len(calls) == 1 else call_each, read)


def _returning(name: str, call: Callable[[], Any], program: Program, unwrap: Lookup) -> Contender:
    return Contender(name, call, lambda: dict.fromkeys(program.outputs, unwrap(call())))


def _store(out: Any, function: Callable[..., Any], operands: Sequence[Any]) -> None:
    out[...] = function(*operands)


def aligned_empty(shape: Sequence[int], dtype: Any) -> Any:
    """On a cache line, as the runtimes allocate: NumPy's 16 bytes would slow wide vectors down."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def copy_of(array: Any) -> Callable[[], None]:
    """A call that copies as many bytes between two aligned buffers."""
    source, target = (aligned_empty(array.shape, array.dtype) for _ in range(2))
    source[...] = array
    return partial(np.copyto, target, source)
