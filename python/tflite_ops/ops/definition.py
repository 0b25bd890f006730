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
from .accuracy import Accuracy
from .tuning import Tuning

Group = Literal["core", "erf", "activation", "special", "arithmetic", "gradient", "own"]
ComplexBody = TypeVar("ComplexBody", bound=Callable[..., Any])


class Signature(NamedTuple):
    inputs: tuple[DType, ...]
    output: DType

    @property
    def dtype(self) -> DType:
        """The type that names this signature: the last input's, since a condition comes first."""
        return self.inputs[-1]


@dataclass(frozen=True)
class Types:
    dtypes: Sequence[DType] = dt.FLOATS
    """Those that the op takes, all inputs alike. `on_complex` adds the complex ones."""
    result: Callable[[DType], DType] = lambda dtype: dtype
    """The output type for an input type."""
    signatures: Sequence[Signature] = ()
    """Every combination of types, where `dtypes` and `result` cannot say it. If they differ in the
    output alone, the body gets that type as the keyword `dtype`."""
    widens_halves: bool = True
    """float16 and bfloat16 go through the float32 kernel."""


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
        shortcut = self.op.tuning.shortcut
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
        tensorflow: `(tf, *inputs, **attributes) -> tensor`, differentiable. By default, the op
            `tf`, or else the traced body.
    """

    complex_body: Callable[..., Any]
    avx512_body: Callable[[Expr], Expr] | None = None

    def __init__(
        self,
        body: Callable[..., Any],
        types: Types | None = None,
        accuracy: Accuracy | None = None,
        tuning: Tuning | None = None,
        *,
        group: Group = "core",
        tf: str | None = None,
        custom_name: str | None = None,
        aliases: Sequence[str] = (),
        builtin: str | None = None,
        replaces_builtin: bool = False,
        tensorflow: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(body)
        self.types = types or Types()
        self.accuracy = accuracy or Accuracy()
        self.tuning = tuning or Tuning()
        # A trailing underscore keeps a definition from hiding a Python builtin.
        self.name = body.__name__.rstrip("_")
        parameters = inspect.signature(body).parameters
        self.inputs = tuple(n for n, p in parameters.items() if p.kind is not p.KEYWORD_ONLY)
        self.takes_output_dtype = bool(self.types.signatures) and "dtype" in parameters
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
        self.tensorflow = tensorflow
        self.signatures = tuple(self.types.signatures) or self._uniform(self.types.dtypes)
        self.typical = self.accuracy.ranges(len(self.inputs))
        self._kernels: dict[Signature, list[Kernel]] = {}

    def on_complex(self, body: ComplexBody) -> ComplexBody:
        """Decorates the definition for complex inputs, and adds their signatures."""
        self.complex_body = body
        if not any(dtype.is_complex for dtype in self.dtypes):
            self.signatures += self._uniform(dt.COMPLEX)
        return body

    def on_avx512(self, body: Callable[[Expr], Expr]) -> Callable[[Expr], Expr]:
        """Decorates AVX-512's own definition of a unary op, for float32 and default attributes.

        It may give other bits than the op's, so it needs a sweep on a CPU that has AVX-512.
        """
        self.avx512_body = body
        return body

    def _uniform(self, dtypes: Sequence[DType]) -> tuple[Signature, ...]:
        return tuple(Signature((x,) * len(self.inputs), self.types.result(x)) for x in dtypes)

    @property
    def dtypes(self) -> tuple[DType, ...]:
        return tuple(dict.fromkeys(signature.dtype for signature in self.signatures))

    def kernel_signature(self, signature: Signature) -> Signature:
        """The types that the loop for `signature` computes on. The runtime casts around it."""
        types = (*signature.inputs, signature.output)
        is_the_cast_itself = self.takes_output_dtype and dt.float32 in types
        if not self.types.widens_halves or is_the_cast_itself:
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
            elif name in self.tuning.specialized:
                choices.append([{name: default}, {}])
        return [
            {name: value for each in fixed for name, value in each.items()}
            for fixed in itertools.product(*choices)
        ]

    def kernel(self, signature: Signature, **attributes: float | bool) -> Kernel:
        values = self.attributes | attributes
        return next(k for k in self.kernels(signature) if k.fixed.items() <= values.items())
