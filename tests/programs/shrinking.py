"""Makes a failing program smaller, for as long as it fails in the same way."""

from dataclasses import replace

import numpy as np

from .oracle import Raised
from .program import Input, UnfitStep
from .trial import Trial


def _as_inputs(trial, names):
    """The program with these values fed in, instead of computed."""
    program = trial.program
    answered = [
        i for i in range(len(program.calls)) if not isinstance(trial.oracle.values[i], Raised)
    ]
    if not names:
        return program
    if not answered or trial.oracle.values[answered[0]][names[0]].dtype.name == "bfloat16":
        return None
    program, inputs = program.keeping_calls(answered), []
    for name in names:
        arrays = tuple(trial.oracle.values[call][name] for call in answered)
        if len({each.ndim for each in arrays}) > 1 or arrays[0].dtype.name == "bfloat16":
            return None
        dims = zip(*(each.shape for each in arrays), strict=True)
        inputs.append(Input(name, tuple(d[0] if len(set(d)) == 1 else None for d in dims), arrays))
    steps = tuple(step for step in program.steps if not set(step.names) & set(names))
    return replace(program, inputs=(*program.inputs, *inputs), steps=steps)


def _computing_steps(program):
    return [step for step in program.body if not step.is_constant]


def _earlier_outputs(trial):
    program = trial.program
    steps = _computing_steps(program)
    for step in steps:
        shorter = replace(program, steps=program.steps[: program.steps.index(step) + 1])
        if step is not steps[-1] or set(program.outputs) - set(step.names):
            yield shorter.returning(step.names)
    if len(program.outputs) > 1:
        for place in range(len(program.outputs)):
            yield program.returning(program.outputs[:place] + program.outputs[place + 1 :])


def _later_inputs(trial):
    for step in reversed(_computing_steps(trial.program)[:-1]):
        if program := _as_inputs(trial, step.names):
            yield program.returning(program.outputs)


def _fewer_calls(trial):
    count = len(trial.program.calls)
    if count > 1:
        yield from (trial.program.keeping_calls([call]) for call in range(count))
    if count > 2:
        yield from (trial.program.keeping_calls(pair) for pair in ([0, 1], [1, 2]))


def _static_shapes(trial):
    program = trial.program
    if len(program.calls) == 1 and any(None in each.shape for each in program.inputs):
        inputs = (replace(each, shape=each.arrays[0].shape) for each in program.inputs)
        yield replace(program, inputs=tuple(inputs))


def _halved(each, size):
    def kept(length):
        return (size + 1) // 2 if length == size else length

    arrays = (x[(..., *(slice(kept(length)) for length in x.shape))] for x in each.arrays)
    return Input(each.name, tuple(map(kept, each.shape)), tuple(map(np.array, arrays)))


def _smaller_arrays(trial):
    inputs = trial.program.inputs
    sizes = {size for each in inputs for array in each.arrays for size in array.shape if size > 1}
    if max(array.size for each in inputs for array in each.arrays) > 4:
        for size in sorted(sizes, reverse=True):
            yield replace(trial.program, inputs=tuple(_halved(each, size) for each in inputs))


def shrink(trial, fault, runtimes, most_tries):
    """The smallest trial that was found to have that kind of fault on that runtime."""
    names = [name for name in runtimes.names if name == fault.runtime]
    tries = 0

    def failing(programs):
        nonlocal tries
        for program in programs:
            if tries == most_tries:
                break
            if not (program.inputs and program.outputs):
                continue
            try:
                smaller = Trial(program)
            except UnfitStep:
                continue
            if smaller.is_usable:
                tries += 1
                if any(each[:2] == fault[:2] for each in smaller.verdict(runtimes, names).faults):
                    return smaller
        return None

    for move in (_earlier_outputs, _later_inputs, _fewer_calls, _static_shapes, _smaller_arrays):
        while smaller := failing(move(trial)):
            trial = smaller
    return trial
