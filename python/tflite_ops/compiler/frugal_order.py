"""Orders statements so that few values are held at once, however long each then waits."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from .statements import Statement, pressure


def frugal_order(statements: Sequence[Statement], together: int) -> list[Statement]:
    """The vectors go through the statements in groups of `together`, one group after another."""
    needs = _needs(statements)
    orders = (_in_groups(statements, together, each) for each in (None, needs))
    return min(orders, key=lambda order: max(pressure(order)))


def _needs(statements: Sequence[Statement]) -> dict[str, float]:
    """Sethi and Ullman's count of the registers that a value takes. Depth breaks the ties."""
    needs: dict[str, float] = {}
    for statement in statements:
        operands = sorted((needs.get(name, 0) for name in statement.reads), reverse=True)
        needs[statement.name] = max([1, *(need + k for k, need in enumerate(operands))]) + 0.01
    return needs


def _in_groups(
    statements: Sequence[Statement], together: int, needs: Mapping[str, float] | None
) -> list[Statement]:
    """With `needs` the hungrier operand is computed first, and otherwise the one written first."""
    ordered: list[Statement] = []
    pending: dict[str, Statement] = {}
    for statement in statements:
        if statement.name:
            pending[statement.name] = statement
            continue
        # LLVM moves whatever an exit does not read to behind it.
        read = {name for each in pending.values() for name in each.reads}
        roots = statement.reads if statement.is_exit else [n for n in pending if n not in read]
        due = _operands_first(roots, pending, needs or {})
        steps = [_step(name) for name in (due if needs else pending)]
        places = {step: place for place, step in enumerate(dict.fromkeys(steps))}
        wanted = sorted(
            due, key=lambda n: (due[n].vector // together, places[_step(n)], due[n].vector)
        )
        # Vectors may share a value, which the sort can have put too late.
        ordered += [*_operands_first(wanted, due, {}).values(), statement]
        pending = {name: each for name, each in pending.items() if name not in due}
    return ordered


def _step(name: str) -> str:
    """What the names of one statement's copies have in common."""
    return name.partition("_")[0]


def _operands_first(
    roots: Iterable[str], among: Mapping[str, Statement], needs: Mapping[str, float]
) -> dict[str, Statement]:
    found: dict[str, Statement] = {}
    stack = list(roots)[::-1]
    while stack:
        name = stack.pop()
        if name in among and name not in found:
            missing = [each for each in among[name].reads if each in among and each not in found]
            if missing:
                stack += [name, max(missing, key=lambda each: needs.get(each, 0))]
            else:
                found[name] = among[name]
    return found
