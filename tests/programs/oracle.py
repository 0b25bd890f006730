"""What eager TensorFlow gives for a program, and how far from that a right answer can be.

There is no fixed tolerance. The program runs again with each step's rounding disturbed, and with
some steps in float64. An element is right if it lies among what those runs give, or a little
outside. So a step that only moves data must be exact, and a sum that cancels, or a comparison
that ties, gets just the room that it needs.
"""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np
import tensorflow as tf

from .open_cases import Evidence, is_inexact, nan_into_fused_clamp, subnormal, sum_near_overflow
from .program import Rounding, UnfitStep

# More runs are made only while an answer is still outside.
_DISTURBED_RUNS = (3, 8, 64)
_DISTURBED_SHARE = 0.85
# How far outside the runs an answer may be, in units of their spread.
_MARGIN = 2
_EXTREMUM = re.compile(r"reduce_(max|min)|segment_(max|min)|max_pool|MaxPooling")
# At x = -0, TensorFlow's vector loop gives x and its scalar loop gives 0.
_ZERO_AT_ZERO = re.compile(r"xlogy|xlog1py|xdivy")
_BAD_INDEX = re.compile(
    r"out of bounds|is not in \[|does not index into|out of range|Expected (begin|size)\["
    r"|Trying to (access|modify|read)|Tried to (read|write)"
)
MOST_ELEMENTS = 5000


class Raised(NamedTuple):
    """TensorFlow's answer to a call is an error."""

    message: str
    bad_outputs: tuple
    """The outputs that were read at a bad index, so that a runtime must raise too."""


def _array(tensor):
    """`np.asarray` alone fails on a scalar of bfloat16."""
    return np.asarray(tensor.numpy())


def _widened(tensor):
    return tf.cast(tensor, tf.complex128 if tensor.dtype.is_complex else tf.float64)


def _is_rounded(value):
    return isinstance(value, tf.Tensor) and (value.dtype.is_floating or value.dtype.is_complex)


def _run_wide(step, values):
    """Its results from float64 operands, or None if TensorFlow has no such kernel."""
    operands = {name: values[name] for name in step.operands}
    if not all(isinstance(each, tf.Tensor) for each in operands.values()):
        return None
    try:
        return step.run({k: _widened(v) if _is_rounded(v) else v for k, v in operands.items()})
    except (tf.errors.OpError, TypeError, ValueError):
        return None


def _run_exactly(step, values):
    """Its results as if they were rounded only once."""
    results = step.run(values)
    if not (step.rounding and (wide := _run_wide(step, values))):
        return results
    return [
        tf.constant(_array(a).astype(b.dtype.as_numpy_dtype))
        for a, b in zip(wide, results, strict=False)
    ]


def is_open(step, values, results, computed):
    """Whether the step met a case that has no one right answer."""
    arrays = {n: _array(values[n]) for n in step.operands if isinstance(values[n], tf.Tensor)}
    seen = Evidence(
        list(arrays.values()),
        [each for name, each in arrays.items() if name in computed],
        list(map(_array, results)),
    )
    with np.errstate(all="ignore"):
        if any(case(seen) for case in step.open_cases):
            return True
        if any(subnormal(each, each.dtype) for each in seen.results):
            return True
        if step.rounding >= Rounding.OPERANDS and sum_near_overflow(seen):
            return True
        if not step.rounding or all(each.all() or not is_inexact(each) for each in seen.results):
            return False
        pairs = zip(_run_wide(step, values) or (), seen.results, strict=False)
        return any(is_inexact(b) and subnormal(_array(a), b.dtype) for a, b in pairs)


def computed_names(steps):
    """The values that have arithmetic behind them."""
    names = set()
    for step in steps:
        if step.rounding or names.intersection(step.operands):
            names.update(step.names)
    return names


def _disturbed(value, rng, *, floor=0.0, flips_zeros=False, moves=True):
    if not _is_rounded(value):
        return value
    array = _array(value)
    # Kernels compute halves in float32, so those are only rounded, and never approximated.
    step = float(ml_dtypes.finfo(array.dtype).eps) * (1 if array.itemsize == 2 else 2) * moves
    wide = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64)
    size = np.maximum(np.abs(wide), floor)
    if array.dtype == np.float16:
        size = np.where(size > 0, np.maximum(size, np.finfo(np.float16).tiny), 0)
    elif step:
        # A kernel may flush a subnormal term, as XNNPACK's softmax does.
        size = np.where(size > 0, np.maximum(size, ml_dtypes.finfo(array.dtype).tiny / step), 0)
    noise = rng.uniform(-1, 1, array.shape)
    if array.dtype.kind == "c":
        noise = noise + 1j * rng.uniform(-1, 1, array.shape)
    moved = np.where(np.isfinite(wide) & (size * step > 0), wide + noise * step * size, wide)
    if floor:
        moved = np.where((wide == 0) & (rng.random(array.shape) < 0.5), wide, moved)
    if flips_zeros:
        moved = np.where((moved == 0) & (noise.real < 0), -moved, moved)
    return tf.constant(moved.astype(array.dtype))


def _largest(tensors):
    sizes = [np.abs(_array(_widened(each))) for each in tensors if _is_rounded(each)]
    return max([1.0, *(each[np.isfinite(each)].max(initial=0) for each in sizes)])


def _run_disturbed(step, values, rng):
    operands = {name: values[name] for name in step.operands}
    if step.rounding >= Rounding.OPERANDS:
        operands = {name: _disturbed(each, rng) for name, each in operands.items()}
    results = _run_exactly(step, operands) if rng.random() < 0.5 else step.run(operands)
    is_extremum = nan_into_fused_clamp in step.open_cases or _EXTREMUM.search(step.code)
    flips_zeros = step.rounding >= Rounding.OPERANDS or bool(is_extremum)
    flips_zeros |= bool(_ZERO_AT_ZERO.search(step.code))
    if not step.rounding and not flips_zeros:
        return results
    floor = _largest([*operands.values(), *results]) if step.rounding == Rounding.LARGEST else 0.0
    return [
        _disturbed(each, rng, floor=floor, flips_zeros=flips_zeros, moves=bool(step.rounding))
        for each in results
    ]


class Oracle:
    """Raises UnfitStep if the program has no one right answer."""

    def __init__(self, program):
        self._program = program
        self._computed = computed_names(program.steps)
        self._rng = np.random.default_rng(0)
        self._disturbed_runs = []
        self.values = self._run(disturbs=False)
        """For each call, every value by name, or Raised."""

    def _run(self, disturbs):
        objects = self._program.new_objects()
        with np.errstate(all="ignore"):
            return [self._call(objects, call, disturbs) for call in self._program.calls]

    def _call(self, objects, call, disturbs):
        values = objects | {name: tf.constant(array) for name, array in call.items()}
        for step in self._program.body:
            try:
                results = self._other_results(step, values) if disturbs else step.run(values)
                named = dict(zip(step.names, results, strict=True))
            except Exception as error:
                # The converter may drop a step whose elements nobody reads.
                outputs = enumerate(self._program.outputs)
                keys = tuple(f"y{place}" for place, name in outputs if name in step.names)
                is_bad_index = step.checks_indices and _BAD_INDEX.search(str(error))
                return Raised(str(error), keys if is_bad_index else ())
            if not disturbs and is_open(step, values, results, self._computed):
                raise UnfitStep(step)
            values.update(named)
        return {k: _array(v) for k, v in values.items() if isinstance(v, tf.Tensor)}

    def _other_results(self, step, values):
        # A step may also be exact, and near a pole or a tie no disturbed run looks like that.
        if not self._disturbed_runs:
            return _run_exactly(step, values)
        if self._rng.random() < _DISTURBED_SHARE:
            return _run_disturbed(step, values, self._rng)
        return step.run(values)

    def mismatch(self, call, outputs, *, skips_empty=False):
        """What is wrong with the outputs of that call, as (kind, details), or None."""
        for place, name in enumerate(self._program.outputs):
            got, expected = outputs.get(f"y{place}"), self.values[call][name]
            if got is None or got.dtype != expected.dtype:
                return "wrong type", f"y{place} is {got!r}, not {expected.dtype}"
            if skips_empty and not got.size and not expected.size:
                continue
            if fault := self._value_mismatch(call, name, got):
                return fault[0], f"y{place} {fault[1]}"
        return None

    def may_raise(self, call):
        """Whether rounding alone can make TensorFlow raise, as when a tie decides a size."""
        return any(isinstance(run, Raised) for run in self._disturbed(call, _DISTURBED_RUNS[0]))

    def _disturbed(self, call, least):
        while len(self._disturbed_runs) < least:
            self._disturbed_runs.append(self._run(disturbs=True))
        return [run[call] for run in self._disturbed_runs]

    def _value_mismatch(self, call, name, got):
        expected = self.values[call][name]
        for count in (0, *_DISTURBED_RUNS):
            runs = self._disturbed(call, count)
            samples = [expected, *(run[name] for run in runs if not isinstance(run, Raised))]
            if any(each.shape != expected.shape for each in samples) or len(samples) < count / 2:
                return None  # A tie decides the shape, or whether TensorFlow answers at all.
            if got.shape == expected.shape and not (wrong := _outside(got, samples)).any():
                return None
        if got.shape != expected.shape:
            return "wrong shape", f"has the shape {got.shape}, not {expected.shape}"
        first = tuple(np.argwhere(wrong)[0].tolist())
        count = f"{wrong.sum()} of {wrong.size} differ"
        return "wrong value", f"{list(first)} is {got[first]!s}, not {expected[first]!s}; {count}"


def _outside(got, samples):
    samples = np.stack(samples)
    if got.dtype.kind == "c":
        # Which part of a complex infinity is NaN depends on how the product is written.
        both_blew_up = ~np.isfinite(got) & ~np.isfinite(samples).all(0)
        parts = _outside(got.real, samples.real) | _outside(got.imag, samples.imag)
        return parts & ~both_blew_up
    if got.dtype.kind != "f":
        return (got < samples.min(0)) | (got > samples.max(0))
    is_seen = ((samples == got) | (np.isnan(samples) & np.isnan(got))).any(0)
    if got.dtype != np.float16:
        is_seen |= (np.abs(got) < np.finfo(got.dtype).tiny) & (samples[0] == 0)
    samples, is_finite = samples.astype(np.float64), np.isfinite(samples)
    low = samples.min(0, where=is_finite, initial=np.inf)
    high = samples.max(0, where=is_finite, initial=-np.inf)
    with np.errstate(all="ignore"):
        margin = _MARGIN * (high - low)
        # Runs on both sides of an overflow or a pole allow all that lies between them.
        is_mixed = is_finite.any(0)
        low = np.where(is_mixed & (samples == -np.inf).any(0), -np.inf, low - margin)
        high = np.where(is_mixed & (samples == np.inf).any(0), np.inf, high + margin)
        return ~(is_seen | (np.isfinite(got) & (got >= low) & (got <= high)))
