"""What one op's definition carries. Everything that lists ops derives from these records."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from ..language import dtypes as dt
from ..language.complex import Complex
from ..language.dtypes import DType
from ..language.expr import Expr
from ..language.primitives import estimate_rsqrt
from ..language.trace import Function, Graph

Group = Literal["core", "erf", "activation", "special", "arithmetic", "own"]
Range = tuple[float, float]
ComplexBody = TypeVar("ComplexBody", bound=Callable[..., Any])

CORRECTLY_ROUNDED = 0.5
_DEFAULT_MAX_ULP = {
    dt.float16: 1.0,
    dt.bfloat16: 1.0,
    dt.float32: 3.0,
    dt.float64: 4.0,
    dt.complex64: 8.0,
    dt.complex128: 8.0,
}


class Signature(NamedTuple):
    inputs: tuple[DType, ...]
    output: DType

    @property
    def dtype(self) -> DType:
        """The type that names this signature: the last input's, since a condition comes first."""
        return self.inputs[-1]


class Shortcut(NamedTuple):
    """Another definition of a unary op, used where `fma` rounds once."""

    body: Callable[[Expr], tuple[Expr, Expr]]
    """Gives the op's own bits, and the lanes for which it may not."""
    dtypes: tuple[DType, ...] = (dt.float32,)
    spares_divider: bool = False
    """It is no faster alone, so it takes one vector of a block while the divider does the rest."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """One compiled loop: an op on one signature, with some attributes fixed."""

    op: Op
    signature: Signature
    fixed: Mapping[str, float | bool]
    own_body: Callable[[Expr], Expr] | None = None
    """Stands in for the op's, on one ISA."""

    def on(self, isa: str) -> Kernel:
        """What that ISA runs."""
        return self._on_avx512 if isa == "avx512" else self

    @cached_property
    def _on_avx512(self) -> Kernel:
        is_plain = self.signature.inputs == (dt.float32,) and self.fixed == self.op.attributes
        own_body = self.op.avx512_body if is_plain else None
        return replace(self, own_body=own_body) if own_body else self

    @property
    def body(self) -> Callable[..., Any]:
        if own_body := self.own_body:
            return lambda x, **_: own_body(x)
        is_complex = any(dtype.is_complex for dtype in self.signature.inputs)
        return self.op.complex_body if is_complex else self.op.body

    @property
    def free_attributes(self) -> list[int]:
        """The places, among the op's attributes, of those that arrive at run time."""
        return [k for k, name in enumerate(self.op.attributes) if name not in self.fixed]

    @cached_property
    def graph(self) -> Graph:
        """Inputs: the operands, then the attributes that are not fixed. A complex value is two."""
        operands = [
            Complex(Expr("input", dtype.part), Expr("input", dtype.part))
            if dtype.is_complex
            else Expr("input", dtype)
            for dtype in self.signature.inputs
        ]
        free = [list(self.op.attributes)[k] for k in self.free_attributes]
        attributes = {name: Expr("input", self.signature.dtype.part) for name in free}
        extra = {"dtype": self.signature.output} if self.op.takes_output_dtype else {}
        result = self.body(*operands, **attributes, **self.fixed, **extra)
        inputs = [part for each in operands for part in _parts(each)]
        return Graph((*inputs, *attributes.values()), _parts(result))

    @cached_property
    def shortcut(self) -> Graph | None:
        """The test comes first: LLVM would move earlier steps past it, and undo their order."""
        shortcut = self.op.shortcut
        if shortcut is None or self.own_body or self.signature.dtype not in shortcut.dtypes:
            return None
        x = Expr("input", self.signature.dtype)
        result, is_unsure = shortcut.body(x)
        return Graph((x,), (is_unsure, result))

    def call_of(self, function: Function[Any]) -> Expr | None:
        """The node, if the definition itself calls `function`."""
        calls = (node for node in self.graph.nodes if node.kind == "call")
        return next((node for node in calls if node.data.function is function), None)

    @property
    def has_portable_bits(self) -> bool:
        return self.call_of(estimate_rsqrt) is None


def _parts(value: Expr | Complex) -> tuple[Expr, ...]:
    return tuple(value) if isinstance(value, Complex) else (value,)


class Op(Function[Expr]):
    """An elementwise op. Called on traced values, it is a node in another definition.

    The body's positional parameters are the inputs, which broadcast. Its keyword parameters are the
    attributes: a float arrives traced, and a bool as a Python value.

    Args:
        tf: The TensorFlow op that this is, which is then also its name in a model.
        custom_name: Its name in a model if TensorFlow has no such op; by default in CamelCase.
        aliases: Other TensorFlow ops with the same meaning.
        builtin: The TFLite builtin with the same meaning, as in the schema ("EXP").
        replaces_builtin: The stock kernel of that builtin is wrong on some inputs, so the delegate
            takes it over. Other builtins are taken only inside a fused group.
        dtypes: The types that it takes, all inputs alike. `on_complex` adds the complex ones.
        result: The output type for an input type, if they differ.
        signatures: Every combination of types, where `dtypes` and `result` cannot say it. If they
            differ in the output alone, the body gets that type as the keyword `dtype`.
        widens_halves: float16 and bfloat16 go through the float32 kernel.
        specialized: Float attributes whose default gets a kernel of its own, and then arrives as a
            Python number.
        max_ulp: The error bound, for all real types or by type, where it is not the usual one. An
            op with a bound of 0 equals `ieee` computed in the tensors' own type.
        error_floor: `(np, *inputs) -> magnitude`. A smaller result is measured in ULPs of this,
            which makes the bound absolute near a root.
        exact: `(mpmath, *inputs, **attributes) -> value`, for finite inputs.
        ieee: `(np, scipy.special, *inputs, **attributes) -> array`, on float64 or complex128. It
            defines the special values, and is accurate enough to judge float32.
        tensorflow: `(tf, *inputs, **attributes) -> tensor`, differentiable. By default, the op
            `tf`, or else the traced body.
        typical: The range that models usually feed it, for all inputs or for each.
        unroll: Vectors in flight on AVX2, by type, where a measurement beats the emitter's choice.
        links_in_parts: It is measured to be faster in a chain if it takes a third of a block at a
            time, for want of registers.
        shortcut: A faster way to the same bits, for most inputs.
    """

    complex_body: Callable[..., Any]
    avx512_body: Callable[[Expr], Expr] | None = None

    def __init__(
        self,
        body: Callable[..., Any],
        *,
        group: Group = "core",
        tf: str | None = None,
        custom_name: str | None = None,
        aliases: Sequence[str] = (),
        builtin: str | None = None,
        replaces_builtin: bool = False,
        dtypes: Sequence[DType] = dt.FLOATS,
        result: Callable[[DType], DType] = lambda dtype: dtype,
        signatures: Sequence[Signature] = (),
        widens_halves: bool = True,
        specialized: Sequence[str] = (),
        max_ulp: float | Mapping[DType, float] | None = None,
        error_floor: Callable[..., Any] | None = None,
        exact: Callable[..., Any] | None = None,
        ieee: Callable[..., Any] | None = None,
        tensorflow: Callable[..., Any] | None = None,
        typical: Range | Sequence[Range] = (-4, 4),
        unroll: Mapping[DType, int] | None = None,
        links_in_parts: bool = False,
        shortcut: Shortcut | None = None,
    ) -> None:
        super().__init__(body)
        # A trailing underscore keeps a definition from hiding a Python builtin.
        self.name = body.__name__.rstrip("_")
        parameters = inspect.signature(body).parameters
        self.inputs = tuple(n for n, p in parameters.items() if p.kind is not p.KEYWORD_ONLY)
        self.takes_output_dtype = bool(signatures) and "dtype" in parameters
        self.attributes: dict[str, float | bool] = {
            name: parameter.default
            for name, parameter in parameters.items()
            if name not in self.inputs and not (self.takes_output_dtype and name == "dtype")
        }
        self.group = group
        self.tf = tf
        self.custom_name = tf or custom_name or self.name.title().replace("_", "")
        self.aliases = tuple(aliases)
        self.builtin = builtin
        self.replaces_builtin = replaces_builtin
        self._result = result
        self.signatures = tuple(signatures) or self._uniform_signatures(dtypes)
        self.widens_halves = widens_halves
        self.specialized = tuple(specialized)
        self.error_floor = error_floor
        self.exact = exact
        self.ieee = ieee
        self.tensorflow = tensorflow
        self.unroll = unroll or {}
        self.links_in_parts = links_in_parts
        self.shortcut = shortcut
        self._max_ulp = max_ulp
        self._kernels: dict[Signature, list[Kernel]] = {}
        ranges: Any = typical if isinstance(typical[0], tuple) else [typical] * len(self.inputs)
        self.typical: tuple[Range, ...] = tuple(ranges)

    def on_complex(self, body: ComplexBody) -> ComplexBody:
        """Decorates the definition for complex inputs, and adds their signatures."""
        self.complex_body = body
        if not any(dtype.is_complex for dtype in self.dtypes):
            self.signatures += self._uniform_signatures(dt.COMPLEX)
        return body

    def on_avx512(self, body: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
        """Decorates AVX-512's own definition of a unary op, for float32 and default attributes.

        It may give other bits than the op's, so it needs a sweep on a CPU that has AVX-512.
        """
        self.avx512_body = body
        return body

    def _uniform_signatures(self, dtypes: Sequence[DType]) -> tuple[Signature, ...]:
        return tuple(Signature((each,) * len(self.inputs), self._result(each)) for each in dtypes)

    @property
    def dtypes(self) -> tuple[DType, ...]:
        return tuple(dict.fromkeys(signature.dtype for signature in self.signatures))

    def max_ulp(self, dtype: DType) -> float:
        """The bound on a result of this type; for a complex one, in ULPs of the modulus."""
        if isinstance(self._max_ulp, Mapping):
            return self._max_ulp.get(dtype, _DEFAULT_MAX_ULP.get(dtype, 0))
        if self._max_ulp is not None and dtype.is_float:
            return min(self._max_ulp, 1) if dtype in dt.HALVES else self._max_ulp
        return _DEFAULT_MAX_ULP.get(dtype, 0)

    def kernel_signature(self, signature: Signature) -> Signature:
        """The types that the loop for `signature` computes on. The runtime casts around it."""
        types = (*signature.inputs, signature.output)
        is_the_cast_itself = self.takes_output_dtype and dt.float32 in types
        if not self.widens_halves or is_the_cast_itself:
            return signature
        *inputs, output = (dt.float32 if dtype in dt.HALVES else dtype for dtype in types)
        return Signature(tuple(inputs), output)

    def kernels(self, signature: Signature) -> list[Kernel]:
        """The loops that serve `signature`. The first whose fixed attributes match is the one."""
        widened = self.kernel_signature(signature)
        if widened not in self._kernels:
            self._kernels[widened] = [Kernel(self, widened, fixed) for fixed in self._variants()]
        return self._kernels[widened]

    def _variants(self) -> list[dict[str, float | bool]]:
        choices: list[list[dict[str, float | bool]]] = []
        for name, default in self.attributes.items():
            if isinstance(default, bool):
                choices.append([{name: False}, {name: True}])
            elif name in self.specialized:
                choices.append([{name: default}, {}])
        return [
            {name: value for each in fixed for name, value in each.items()}
            for fixed in itertools.product(*choices)
        ]

    def kernel(self, signature: Signature, **attributes: float | bool) -> Kernel:
        values = self.attributes | attributes
        return next(k for k in self.kernels(signature) if k.fixed.items() <= values.items())


def references(mpmath_name: str, array_name: str | None = None) -> dict[str, Callable[..., Any]]:
    """`exact` and `ieee`, for a function that mpmath and NumPy or SciPy have by name."""
    name = array_name or mpmath_name
    return {
        "exact": lambda mp, *inputs: getattr(mp, mpmath_name)(*inputs),
        "ieee": lambda np, sp, *inputs: getattr(np if hasattr(np, name) else sp, name)(*inputs),
    }
