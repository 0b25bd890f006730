"""A program as data: lines of Python, and the arrays of each call."""

import enum
import functools
import math
import re
from dataclasses import dataclass, replace

import keras
import numpy as np
import tensorflow as tf

NAMESPACE = {"tf": tf, "np": np, "keras": keras, "inf": math.inf, "nan": math.nan}
_NAME = re.compile(r"(?<![.\w])(?:x|v|c|state|layer)\d+\b")


class Rounding(enum.IntEnum):
    """How far a correct implementation of a step may be from TensorFlow's."""

    NONE = 0
    RESULT = 1
    """By the last bits of each result."""
    OPERANDS = 2
    """Also by what the last bits of the operands change, as in a sum that cancels."""
    LARGEST = 3
    """Also by the last bits of the largest value in sight, as in an FFT or a normalization."""


@dataclass(frozen=True, eq=False)
class Input:
    name: str
    shape: tuple
    arrays: tuple
    """One for each call."""

    @property
    def spec(self):
        return f"tf.TensorSpec({list(self.shape)}, tf.{self.arrays[0].dtype}, {self.name!r})"


@dataclass(frozen=True)
class Step:
    names: tuple
    code: str
    rounding: Rounding = Rounding.NONE
    open_cases: tuple = ()
    checks_indices: bool = False

    @functools.cached_property
    def operands(self):
        return tuple(dict.fromkeys(_NAME.findall(self.code)))

    @functools.cached_property
    def _compiled(self):
        return compile(self.code, "<step>", "eval")

    @property
    def is_object(self):
        """A variable or a layer, which is made once, outside the function."""
        return self.names[0].startswith(("state", "layer"))

    @property
    def is_constant(self):
        return self.names[0].startswith("c")

    def run(self, values):
        """Its results. A sequence of one stays whole, since `name = code` would not unpack it."""
        result = eval(self._compiled, NAMESPACE | values)
        return list(result) if isinstance(result, list | tuple) and len(result) > 1 else [result]

    def __str__(self):
        return f"{', '.join(self.names)} = {self.code}"


class UnfitStep(Exception):
    """The step cannot stay in the program: it cannot be traced, or has no one right answer."""

    def __init__(self, step):
        super().__init__(str(step))
        self.step = step


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple
    steps: tuple
    outputs: tuple
    allocates_first: bool = False
    """Whether `allocate_tensors` comes before the calls. Only then does 2.14 apply XNNPACK."""

    @property
    def calls(self):
        columns = zip(*(each.arrays for each in self.inputs), strict=True)
        return [dict(zip(self.input_names, arrays, strict=True)) for arrays in columns]

    @property
    def input_names(self):
        return [each.name for each in self.inputs]

    @property
    def body(self):
        return [step for step in self.steps if not step.is_object]

    @property
    def has_state(self):
        return any(step.names[0].startswith("state") for step in self.steps)

    @property
    def has_lists(self):
        return any(
            re.search(r"TensorArray|map_fn|_map\(|tf\.scan", step.code) for step in self.steps
        )

    @functools.cached_property
    def _layers(self):
        return self._objects("layer")

    def _objects(self, prefix):
        steps = (step for step in self.steps if step.names[0].startswith(prefix))
        return {step.names[0]: step.run({})[0] for step in steps}

    def new_objects(self):
        """Variables in their first state. Layers have none, and are slow to build."""
        return self._layers | self._objects("state")

    def traced(self):
        objects = self.new_objects()

        def program(*arguments):
            values = objects | dict(zip(self.input_names, arguments, strict=True))
            for step in self.body:
                try:
                    values.update(zip(step.names, step.run(values), strict=True))
                except Exception as error:
                    raise UnfitStep(step) from error
            return {f"y{place}": values[name] for place, name in enumerate(self.outputs)}

        specs = [eval(each.spec, dict(NAMESPACE)) for each in self.inputs]
        function = tf.function(program, input_signature=specs, autograph=False)
        function.get_concrete_function()
        return function

    def returning(self, outputs):
        """With only what these outputs need."""
        needed, steps = set(outputs), []
        states = {name for step in self.steps for name in step.names if name.startswith("state")}
        for step in reversed(self.steps):
            if needed.intersection(step.names) or states.intersection(step.operands):
                needed.update(step.operands)
                steps.insert(0, step)
        inputs = tuple(each for each in self.inputs if each.name in needed)
        return replace(self, inputs=inputs, steps=tuple(steps), outputs=tuple(outputs))

    def without(self, unwanted):
        """Without the step and what depends on it. What it was given is returned instead."""
        lost, steps = set(unwanted.names), []
        for step in self.steps:
            if step == unwanted or lost.intersection(step.operands):
                lost.update(step.names)
            else:
                steps.append(step)
        outputs = [name for name in self.outputs if name not in lost]
        if len(outputs) < len(self.outputs):
            outputs += [name for name in unwanted.operands if name[0] == "v"]
        return replace(self, steps=tuple(steps)).returning(outputs)

    def keeping_calls(self, places):
        inputs = (replace(x, arrays=tuple(x.arrays[i] for i in places)) for x in self.inputs)
        return replace(self, inputs=tuple(inputs))

    def definition(self):
        """The Python that defines `program` and `calls`."""
        outputs = ", ".join(f'"y{place}": {name}' for place, name in enumerate(self.outputs))
        calls = (
            ", ".join(f"{name}={array_code(array)}" for name, array in call.items())
            for call in self.calls
        )
        return "\n".join(
            [
                *(str(step) for step in self.steps if step.is_object),
                f"specs = [{', '.join(each.spec for each in self.inputs)}]",
                f"def program({', '.join(self.input_names)}):",
                *(f"    {step}" for step in self.body),
                f"    return {{{outputs}}}",
                "calls = [" + ",\n         ".join(f"dict({each})" for each in calls) + "]",
            ]
        )

    def script(self, runtime):
        """A whole Python program that prints both answers."""
        lines = [self.definition()]
        if self._layers:
            lines.append(
                "program(**tf.nest.map_structure(tf.constant, calls[0]))  # Builds layers."
            )
            lines += [str(step) for step in self.steps if step.names[0].startswith("state")]
        allocation = "interpreter.allocate_tensors()\n" if self.allocates_first else ""
        return _SCRIPT.format(definition="\n".join(lines), runtime=runtime, allocation=allocation)


_SCRIPT = """\
from math import inf, nan
import keras, numpy as np, tensorflow as tf, tflite_ops
from tflite_ops import converter
{definition}
function = tf.function(program, input_signature=specs, autograph=False)
content = converter.convert(function, check=False)
interpreter = tflite_ops.Interpreter(model_content=content, runtime="{runtime}")
{allocation}run = interpreter.get_signature_runner()
for call in calls:
    print("converted: ", run(**call))
    print("TensorFlow:", program(**tf.nest.map_structure(tf.constant, call)))"""


def literal(array):
    """Nested lists, with the fewest digits that give each element back."""
    if array.ndim:
        return f"[{', '.join(map(literal, array))}]"
    if array.dtype.kind == "c":
        return f"complex({literal(array.real)}, {literal(array.imag)})"
    return str(array[()])


def array_code(array):
    if not array.size:
        return f"np.zeros({list(array.shape)}, '{array.dtype}')"
    return f"np.array({literal(array)}, '{array.dtype}')"
