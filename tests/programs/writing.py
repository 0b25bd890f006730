"""Programs that a test spells out."""

import numpy as np
import tensorflow as tf

from .program import Input, Program, Rounding, Step
from .trial import Trial


def written(*lines, rounding=Rounding.NONE, checks_indices=False, dynamic=False, **inputs):
    """The trial of lines such as "v1 = x0 + 1", which returns what the last one gives.

    An input is an array, or a tuple with one for each call. Lists of floats are float32.
    """

    def array(given):
        return given if isinstance(given, np.ndarray) else np.asarray(tf.constant(given))

    def declared(name, given):
        arrays = tuple(map(array, given if isinstance(given, tuple) else [given]))
        return Input(name, (None,) * arrays[0].ndim if dynamic else arrays[0].shape, arrays)

    steps = []
    for line in lines:
        names, _, code = line.partition(" = ")
        kind = Rounding.NONE if names.startswith("c") else rounding
        steps.append(Step(tuple(names.split(", ")), code, kind, checks_indices=checks_indices))
    declarations = tuple(declared(name, given) for name, given in inputs.items())
    return Trial(Program(declarations, tuple(steps), steps[-1].names))
