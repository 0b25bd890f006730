"""From a seed to a program. Each step runs eagerly as it is drawn, and stays only if it works."""

import itertools
import random
from dataclasses import replace

import numpy as np
import tensorflow as tf

from .arrays import CALLS, draw_array, draw_dims
from .blanks import Blanks, DoesNotFit, Value
from .oracle import MOST_ELEMENTS, computed_names, is_open
from .program import Input, Program, Step
from .recipes import RECIPES

_TYPE_WEIGHTS = {
    "float32": 70,
    "float64": 7,
    "float16": 5,
    "int32": 9,
    "int64": 3,
    "bool": 2,
    "complex64": 1.5,
    "uint8": 1,
    "int8": 1,
    "int16": 0.7,
    "uint32": 0.3,
}
_RANK_WEIGHTS = {0: 5, 1: 17, 2: 30, 3: 22, 4: 19, 5: 5, 6: 1.5, 7: 0.5}
_HIGHEST_RANK = 8


def _weighted(rng, weights, allowed):
    choices = [each for each in weights if each in allowed]
    return rng.choices(choices, [weights[each] for each in choices])[0]


class Draft:
    """A program that is being drawn, with what each value holds in each call."""

    def __init__(self, rng):
        self.rng = rng
        self.values = []
        self.variables = {}
        self._inputs, self._steps, self._outputs = [], [], []
        self._numbers = itertools.count()
        self._calls = [{} for _ in range(CALLS)]
        self._failed_calls = set()
        self._has_special_values = rng.random() < 0.25

    def add(self, prefix, code):
        """A constant, a variable or a layer."""
        name = f"{prefix}{next(self._numbers)}"
        step = Step((name,), code)
        try:
            (value,) = step.run({})
        except ValueError as error:
            raise DoesNotFit from error
        self._steps.append(step)
        for call in self._calls:
            call[name] = value
        return name

    def add_input(self, dims, arrays):
        name = f"x{next(self._numbers)}"
        is_open_ended = self.rng.random() < 0.15
        shape = tuple(
            None if len(set(dim)) > 1 or (is_open_ended and self.rng.random() < 0.5) else dim[0]
            for dim in dims
        )
        self._inputs.append(Input(name, shape, tuple(arrays)))
        for call, array in zip(self._calls, arrays, strict=True):
            call[name] = tf.constant(array)
        return Value(name, arrays[0].dtype.name, tuple(dims))

    def add_random_input(self, dims, dtype):
        arrays = [
            draw_array(
                self.rng,
                [dim[call] for dim in dims],
                dtype,
                special=self._has_special_values and self.rng.random() < 0.6,
            )
            for call in range(CALLS)
        ]
        self.values.append(self.add_input(dims, arrays))
        return self.values[-1]

    def start(self, recipe):
        """Applies the recipe to a new input."""
        dims = draw_dims(self.rng, _weighted(self.rng, _RANK_WEIGHTS, recipe.ranks))
        dtype = _weighted(self.rng, _TYPE_WEIGHTS, recipe.types)
        return self._apply(recipe, self.add_random_input(dims, dtype))

    def extend(self):
        x = self.values[-1] if self.rng.random() < 0.75 else self.rng.choice(self.values)
        fitting = [each for each in RECIPES if each.takes(x)]
        return bool(fitting) and self._apply(_draw_recipe(self.rng, fitting), x)

    def _apply(self, recipe, x):
        """Whether the step stays."""
        counts = len(self._steps), len(self.values)
        variables = dict(self.variables)
        try:
            self._keep(Blanks(self, recipe, x).step())
        except DoesNotFit:
            del self._steps[counts[0] :], self.values[counts[1] :]
            self.variables = variables
            return False
        return True

    def _keep(self, step):
        computed, results = computed_names(self._steps), {}
        live = [call for call in range(CALLS) if call not in self._failed_calls]
        for call in live:
            try:
                results[call] = step.run(self._calls[call])
            except (NameError, AttributeError):
                raise  # A slip in the recipe.
            except Exception as error:
                if call == 0 or self.rng.random() < (0.2 if step.checks_indices else 0.9):
                    raise DoesNotFit from error
                continue
            if not all(map(_is_plain, results[call])):
                raise DoesNotFit
            if is_open(step, self._calls[call], results[call], computed):
                raise DoesNotFit
        forms = {tuple((each.dtype, each.ndim) for each in run) for run in results.values()}
        if len(forms) > 1 or not results[0]:
            raise DoesNotFit
        names = tuple(f"v{next(self._numbers)}" for _ in results[0])
        self._steps.append(replace(step, names=names))
        for call, tensors in results.items():
            self._calls[call].update(zip(names, tensors, strict=True))
        if len(results) < len(live):
            self._failed_calls.update(set(live) - set(results))
            self._outputs += names
        for place, name in enumerate(names):
            shapes = [results.get(call, results[0])[place].shape for call in range(CALLS)]
            dims = tuple(zip(*shapes, strict=True))
            self.values.append(Value(name, results[0][place].dtype.name, dims))

    def finish(self):
        """It returns what nothing reads, and now and then an input or a value in between."""
        read = {name for step in self._steps for name in step.operands}
        outputs = [
            each.name
            for each in self.values
            if (each.name[0] == "v" and each.name not in read) or self.rng.random() < 0.06
        ]
        outputs += [name for name in self._outputs if name not in outputs]
        if outputs and self.rng.random() < 0.03:
            outputs.append(self.rng.choice(outputs))
        # No interpreter hands bfloat16 to NumPy.
        for value in self.values:
            if value.dtype == "bfloat16" and value.name in outputs:
                wide = f"v{next(self._numbers)}"
                self._steps.append(Step((wide,), f"tf.cast({value}, tf.float32)"))
                outputs = [wide if each == value.name else each for each in outputs]
        allocates_first = self.rng.random() < 0.5
        return Program(tuple(self._inputs), tuple(self._steps), (), allocates_first).returning(
            outputs
        )


def _is_plain(result):
    return (
        isinstance(result, tf.Tensor)
        and result.ndim <= _HIGHEST_RANK
        and np.prod([max(each, 1) for each in result.shape]) <= MOST_ELEMENTS
    )


def _draw_recipe(rng, recipes):
    return rng.choices(recipes, [each.weight for each in recipes])[0]


def drafts(seed, recipes=RECIPES):
    """Programs without end, each starting with one of the recipes. Some cannot be traced."""
    rng = random.Random(seed)
    while True:
        recipe = _draw_recipe(rng, recipes)
        for _ in range(20):
            draft = Draft(rng)
            if draft.start(recipe):
                break
        else:
            continue
        # A rare type meets an op that lacks it sooner, and then the whole program is refused.
        wanted = rng.randint(1, 6) if draft.values[0].dtype == "float32" else rng.randint(0, 3)
        for _ in range(4 * wanted):
            if wanted:
                wanted -= draft.extend()
        yield draft.finish()
