"""Functions over traced values, and the control flow that calls them.

A `Function` stays one node in its caller's graph. A back end may map it to something of its own
(`exp` to the EXP builtin, `ldexp` to one AVX-512 instruction); otherwise it expands the body.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, update_wrapper
from typing import Any, Generic, TypeVar, cast

from .dtypes import DType
from .expr import Expr, Kind, Operand, TraceError, constant

Result = TypeVar("Result", bound=Expr | tuple[Expr, ...])
State = TypeVar("State", bound=tuple[Expr, ...])


@dataclass(frozen=True, eq=False)
class Graph:
    inputs: tuple[Expr, ...]
    outputs: tuple[Expr, ...]

    @cached_property
    def nodes(self) -> list[Expr]:
        """What the outputs depend on, apart from the inputs, operands first."""
        ordered: list[Expr] = []
        seen = set(map(id, self.inputs))
        pending = [(output, False) for output in reversed(self.outputs)]
        while pending:
            node, operands_done = pending.pop()
            if operands_done:
                ordered.append(node)
            elif id(node) not in seen:
                seen.add(id(node))
                pending.append((node, True))
                pending.extend((operand, False) for operand in reversed(node.operands))
        return ordered


@dataclass(frozen=True, eq=False)
class Call:
    """A Python function traced for one set of argument types.

    The graph's inputs are the positional arguments, then the keywords in `traced_keywords`.
    """

    function: Callable[..., Any]
    graph: Graph
    traced_keywords: tuple[str, ...]
    fixed_keywords: Mapping[str, Any]
    returns_tuple: bool


@dataclass(frozen=True)
class Branch:
    """The data of a "branch" node. Its operands: the condition, other results and arguments."""

    call: Call
    is_cold: bool


@dataclass(frozen=True)
class Loop:
    """The data of a "loop" node. Its operands: the first state, then the other arguments."""

    step: Call
    limit: int


class Function(Generic[Result]):
    """Calling one on traced values makes a "call" node. Keywords may be plain Python values."""

    def __init__(self, body: Callable[..., Result], *, is_shared: bool = False) -> None:
        update_wrapper(self, body)
        self.body = body
        self.name = body.__name__
        self.is_shared = is_shared

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    def __call__(self, *arguments: Operand, **keywords: Any) -> Result:
        call, operands = _bind(self, arguments, keywords)
        return cast(Result, _results("call", operands, call, call))


def function(body: Callable[..., Result]) -> Function[Result]:
    """Makes `body` a node that a back end can recognise."""
    return Function(body)


def shared(body: Callable[..., Result]) -> Function[Result]:
    """Like `function`, but compiled once and really called: for large bodies with many callers."""
    return Function(body, is_shared=True)


def cold(
    condition: Expr,
    body: Callable[..., Result],
    *arguments: Operand,
    otherwise: Result,
    **keywords: Any,
) -> Result:
    """select(condition, body(*arguments), otherwise), with `body` out of line for rare lanes.

    `body` runs on whole vectors, so it must tolerate the lanes that do not need it.
    """
    return cast(Result, _branch(condition, body, arguments, keywords, otherwise, is_cold=True))


def branch(
    condition: Expr,
    body: Callable[..., Result],
    *arguments: Operand,
    otherwise: Result,
    **keywords: Any,
) -> Result:
    """Like `cold`, but in line: for a region that ordinary inputs reach, and often all miss."""
    return cast(Result, _branch(condition, body, arguments, keywords, otherwise, is_cold=False))


def loop(
    step: Callable[..., tuple[Expr, ...]], state: State, *arguments: Operand, limit: int
) -> State:
    """Repeats `again, *state = step(*state, *arguments)`, at least once and at most `limit` times.

    A lane keeps the state from the first step that gave it a false `again`, so its result does not
    depend on its neighbours.
    """
    call, operands = _bind(step, (*state, *arguments), {})
    if [each.dtype for each in call.graph.outputs[1:]] != [each.dtype for each in state]:
        raise TraceError("a loop's step must return a condition and then the new state")
    node = Expr("loop", state[0].dtype, operands, Loop(call, limit))
    return cast(State, tuple(Expr("result", s.dtype, [node], i) for i, s in enumerate(state)))


def _branch(
    condition: Expr,
    body: Callable[..., Any],
    arguments: Sequence[Operand],
    keywords: Mapping[str, Any],
    otherwise: Expr | tuple[Expr, ...],
    *,
    is_cold: bool,
) -> Expr | tuple[Expr, ...]:
    call, operands = _bind(body, arguments, keywords)
    others = otherwise if isinstance(otherwise, tuple) else (otherwise,)
    if [each.dtype for each in others] != [each.dtype for each in call.graph.outputs]:
        raise TraceError("both sides of a branch must give the same types")
    return _results("branch", [condition, *others, *operands], Branch(call, is_cold), call)


def _results(
    kind: Kind, operands: Sequence[Expr], data: object, call: Call
) -> Expr | tuple[Expr, ...]:
    outputs = call.graph.outputs
    node = Expr(kind, outputs[0].dtype, operands, data)
    results = tuple(Expr("result", each.dtype, [node], i) for i, each in enumerate(outputs))
    return results if call.returns_tuple else results[0]


def _bind(
    body: Callable[..., Any], arguments: Sequence[Operand], keywords: Mapping[str, Any]
) -> tuple[Call, list[Expr]]:
    traced = {name: value for name, value in keywords.items() if isinstance(value, Expr)}
    fixed = tuple((name, value) for name, value in keywords.items() if name not in traced)
    everything = [*arguments, *traced.values()]
    dtypes = [each.dtype for each in everything if isinstance(each, Expr)]
    number_type = next((dtype for dtype in dtypes if dtype.is_float), dtypes[0])
    operands = [e if isinstance(e, Expr) else constant(e, number_type) for e in everything]
    return _trace(body, tuple(each.dtype for each in operands), tuple(traced), fixed), operands


@cache
def _trace(
    function: Callable[..., Any],
    dtypes: tuple[DType, ...],
    traced_keywords: tuple[str, ...],
    fixed_keywords: tuple[tuple[str, Any], ...],
) -> Call:
    inputs = tuple(Expr("input", dtype) for dtype in dtypes)
    positional = len(inputs) - len(traced_keywords)
    body = function.body if isinstance(function, Function) else function
    result = body(
        *inputs[:positional],
        **dict(zip(traced_keywords, inputs[positional:], strict=True)),
        **dict(fixed_keywords),
    )
    outputs = result if isinstance(result, tuple) else (result,)
    if not all(isinstance(each, Expr) for each in outputs):
        raise TraceError(f"{body.__name__} must return a value computed from its inputs")
    graph = Graph(inputs, outputs)
    if any(node.kind == "input" for node in graph.nodes):
        raise TraceError("a traced value from outside must be passed as an argument")
    return Call(function, graph, traced_keywords, dict(fixed_keywords), isinstance(result, tuple))
