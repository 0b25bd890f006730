"""Fills in a recipe. Each public name of `Blanks` can stand between a recipe's braces."""

import functools
import math
import re
from typing import NamedTuple

import numpy as np

from .arrays import CALLS, draw_array, draw_constant
from .program import Rounding, Step, literal
from .recipes import RECIPES

_BLANK = re.compile(r"\{([^{}]+)\}")
_LAYER = re.compile(r"<<(.+?)\)>>")
_LONGEST_LITERAL = 24


class DoesNotFit(Exception):
    """The recipe cannot be applied to this value."""


class Code(str):
    """Goes into the program as it is, without quotes."""

    __repr__ = str.__str__


class Value(NamedTuple):
    name: str
    dtype: str
    dims: tuple
    """For each axis, its size in each call."""

    def __repr__(self):
        return self.name


def _per_call(dim):
    return dim if isinstance(dim, tuple) else (dim,) * CALLS


def _is_fixed(dim):
    return len(set(_per_call(dim))) == 1


class Blanks:
    """A property is drawn once for the step, but for `flag`, `size`, `c` and `y`."""

    def __init__(self, draft, recipe, x, depth=0):
        self._draft, self._rng, self._recipe, self._depth = draft, draft.rng, recipe, depth
        self._assigned = {}
        self._nested = []
        self.x = x
        self.dims = list(x.dims)
        self.rank = len(x.dims)
        self.dtype = Code(f"tf.{x.dtype}")

    def __getitem__(self, name):
        if name in self._assigned:
            return self._assigned[name]
        if not hasattr(type(self), name) and name not in vars(self):
            raise KeyError(name)
        return getattr(self, name)

    def __setitem__(self, name, value):
        self._assigned[name] = value

    def _code(self):
        code = _BLANK.sub(lambda blank: repr(eval(blank[1], {}, self)), self._recipe.template)
        return _LAYER.sub(self._layer, code)

    def _layer(self, match):
        comma = "" if match[1].endswith("(") else ", "
        return self._draft.add("layer", f"keras.layers.{match[1]}{comma}dtype={self.x.dtype!r})")

    def _recipes(self):
        return [self._recipe, *(each for inner in self._nested for each in inner._recipes())]

    def step(self):
        """With no names yet, since only running it shows how many results it has."""
        code, recipes = self._code(), self._recipes()
        rounding = max(each.rounding for each in recipes)
        if rounding and self._nested:
            rounding = max(rounding, Rounding.OPERANDS)
        open_cases = tuple(dict.fromkeys(case for each in recipes for case in each.open_cases))
        return Step(("v",), code, rounding, open_cases, self._recipe.checks_indices)

    # Attributes

    def pick(self, *choices):
        return self._rng.choice(choices)

    def code(self, *choices):
        return Code(self._rng.choice(choices))

    def several(self, count, *choices):
        return self._rng.choices(choices, k=count)

    @property
    def flag(self):
        return self.pick(False, True)

    @property
    def size(self):
        return self.pick(1, 2, 2, 3, 4)

    @functools.cached_property
    def axis(self):
        return self._rng.randrange(-self.rank, self.rank)

    @functools.cached_property
    def axes(self):
        some = self._rng.sample(range(self.rank), self._rng.randint(0, self.rank))
        some = [each - self.pick(0, 0, self.rank) for each in some]
        return self.pick(None, some, some, *([self.axis, -1] if self.rank else []))

    @property
    def axis_list(self):
        return sorted(self._rng.sample(range(self.rank), self._rng.randint(1, self.rank)))

    @property
    def permutation(self):
        return self._rng.sample(range(self.rank), self.rank)

    @property
    def padding(self):
        return self.pick("SAME", "VALID")

    @property
    def activation(self):
        # In float64, TensorFlow rounds GELU's constant to float32.
        gelu = "elu" if self.x.dtype == "float64" else "gelu"
        return self.pick(None, None, "relu", "relu6", "tanh", "sigmoid", gelu, "silu", "softmax")

    @property
    def margins(self):
        return [self.several(2, 0, 0, 1, 1, 2) for _ in self.dims]

    @property
    def slices(self):
        choices = (":", ":", "1:", ":-1", "::-1", "::2", "0", "-1", "1", ":0", "None", "1:3")
        choices += ("-2:", "5:", ":9", "3:0:-2", "-9::3", "2:1", ":1")
        parts = self._rng.choices(choices, k=self._rng.randint(1, self.rank))
        if self._rng.random() < 0.3:
            parts.insert(self._rng.randint(0, len(parts)), "...")
        return Code(", ".join(parts))

    def fixed(self, axis):
        """The size of an axis of x, which must be the same in every call."""
        if not _is_fixed(self.dims[axis]):
            raise DoesNotFit
        return self.dims[axis][0]

    @property
    def shape(self):
        return [self.fixed(axis) for axis in range(self.rank)]

    @property
    def count(self):
        return math.prod(self.shape)

    def resized(self, axis, size):
        """The dims of x, with another size along one axis."""
        dims = list(self.dims)
        dims[axis] = size
        return dims

    def initializers(self, *weights):
        """Keywords that give a Keras layer the same weights each time that it is built."""
        low = {"moving_variance": 0.5}
        return Code(
            ", ".join(
                f"{each}_initializer=keras.initializers.RandomUniform("
                f"{low.get(each, -1)}, 1, {self._rng.randrange(100)})"
                for each in weights
            )
        )

    # Operands

    def constant(self, dims, dtype=None):
        dtype = dtype or self.x.dtype
        if not all(map(_is_fixed, dims)):
            raise DoesNotFit
        shape = [_per_call(each)[0] for each in dims]
        if math.prod(shape) > _LONGEST_LITERAL:
            numbers = f"np.random.default_rng({self._rng.randrange(100)})"
            elements = f"{numbers}.integers(-8, 9, {shape}) / {4 if 'float' in dtype else 1}"
            return self._constant(f"tf.cast({elements}, tf.{dtype})", dtype, dims)
        array = draw_constant(self._rng, shape, dtype.replace("bfloat16", "float32"))
        return self._literal(array, dtype)

    def constant_of(self, number):
        return self._literal(np.array(number), self.x.dtype)

    def _literal(self, array, dtype):
        shape = "" if array.size else f", {list(array.shape)}"
        return self._constant(
            f"tf.constant({literal(array)}, tf.{dtype}{shape})", dtype, array.shape
        )

    def _constant(self, code, dtype, dims):
        return Value(self._draft.add("c", code), dtype, tuple(map(_per_call, dims)))

    def tensor(self, dims, dtype=None):
        """An earlier value of that shape, a new input or a constant."""
        dtype, dims = dtype or self.x.dtype, tuple(map(_per_call, dims))
        earlier = [each for each in self._draft.values if each[1:] == (dtype, dims)]
        if earlier and (self._rng.random() < 0.5 or dtype == "bfloat16"):
            return self._rng.choice(earlier)
        if dtype == "bfloat16" or (all(map(_is_fixed, dims)) and self._rng.random() < 0.4):
            return self.constant(dims, dtype)
        return self._draft.add_random_input(dims, dtype)

    def weights(self, *dims):
        """Mostly a constant, as in a trained model."""
        return self.constant(dims) if self._rng.random() < 0.8 else self.tensor(dims)

    def _broadcast_dims(self):
        tail = self.dims[self._rng.randint(0, self.rank) :]
        choices = [[], [], [1], self.dims[-1:], self.dims[-1:], [1] * self.rank, self.dims]
        choices.append([self.pick(each, each, 1) for each in tail])
        if not self._depth and self._rng.random() < 0.3:
            choices += [[1] * (self.rank + 1), [2, *[1] * self.rank]]
            choices.append([3 if set(each) == {1} else 1 for each in self.dims])
        return self._rng.choice(choices)

    @property
    def c(self):
        """A constant that broadcasts with x."""
        return self.constant([each if _is_fixed(each) else 1 for each in self._broadcast_dims()])

    @property
    def y(self):
        """Anything that broadcasts with x."""
        if self._rng.random() < 0.5:
            return self.c
        return self.tensor(self.pick(self.dims, self._broadcast_dims()))

    @functools.cached_property
    def same(self):
        return self.tensor(self.dims)

    @functools.cached_property
    def scalar(self):
        return self.tensor([])

    @functools.cached_property
    def mask(self):
        return self.tensor(self.pick(self.dims, self.dims, self._broadcast_dims()), "bool")

    @functools.cached_property
    def condition(self):
        if self._rng.random() < 0.3:
            return Code(f"tf.size({self.x}) {self.pick('> 0', '> 4', '% 2 < 1')}")
        return self.tensor([], "bool")

    def integers(self, dims, *choices, dtype="int32"):
        """A constant or an input, whose elements are among the choices."""
        return self._drawn(dims, dtype, lambda call, position: self._rng.choice(choices))

    def integer(self, *choices):
        return self.integers([], *choices)

    @functools.cached_property
    def trips(self):
        return self.integer(0, 1, 2, 3, 3, 4, 5)

    def indices(self, dims, *limits, dtype=None):
        """Below the limits, which take turns along the last axis. The last call's may be bad."""
        is_bad = self._recipe.checks_indices and self._rng.random() < 0.25

        def element(call, position):
            limit = _per_call(limits[position % len(limits)])[call]
            if is_bad and call == CALLS - 1 and self._rng.random() < 0.5:
                return self.pick(limit, limit + 5, -1, -limit - 1, 100_000)
            return self._rng.randrange(max(limit, 1))

        dtype = dtype or self.pick("int32", "int32", "int64")
        return self._drawn(dims, dtype, element, is_input=is_bad)

    def _drawn(self, dims, dtype, element, is_input=False):
        dims = tuple(map(_per_call, dims))
        arrays = []
        for call in range(CALLS):
            shape = [each[call] for each in dims]
            elements = [element(call, position) for position in range(math.prod(shape))]
            arrays.append(np.array(elements, dtype).reshape(shape))
        if not is_input and all(map(_is_fixed, dims)) and self._rng.random() < 0.5:
            return self._literal(arrays[0], dtype)
        return self._draft.add_input(dims, arrays)

    def boxes(self, *dims):
        """Corners in the unit square, on a grid so coarse that overlaps are exact."""

        def corner(call, position):
            return self._rng.randint(0, 4) / 8 + (position % 4 > 1) / 2

        return self._drawn([*dims, 4], "float32", corner)

    def variable(self, dims):
        """One that an earlier step uses too, or a new one."""
        key = self.x.dtype, tuple(map(_per_call, dims))
        if not all(map(_is_fixed, dims)) or self.x.dtype == "bfloat16":
            raise DoesNotFit
        if key not in self._draft.variables or self._rng.random() < 0.3:
            first = draw_array(self._rng, [each[0] for each in key[1]], self.x.dtype)
            code = f"tf.Variable(tf.constant({literal(first)}, {self.dtype}, {list(first.shape)}))"
            self._draft.variables[key] = Code(self._draft.add("state", code))
        return self._draft.variables[key]

    @functools.cached_property
    def state(self):
        return self.variable(self.dims)

    # Bodies of loops and branches

    def alike(self, name, dims=None):
        """Another recipe on that name, which gives a value of the same type and shape."""
        return self._nest(name, dims, lambda recipe: recipe.keeps_shape)

    def anything(self, name, dims=None):
        return self._nest(name, dims, lambda recipe: True)

    def _nest(self, name, dims, is_wanted):
        dims = self.dims if dims is None else dims
        x = Value(str(name), self.x.dtype, tuple(map(_per_call, dims)))
        fitting = [each for each in RECIPES if each.takes(x) and is_wanted(each)]
        if not fitting or self._depth > 1:
            raise DoesNotFit
        (recipe,) = self._rng.choices(fitting, [each.weight for each in fitting])
        self._nested.append(Blanks(self._draft, recipe, x, self._depth + 1))
        return Code(f"({self._nested[-1]._code()})")
