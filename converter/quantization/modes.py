"""`quantize`: the rules, then the search, then the report."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from numbers import Real
from typing import Any, get_args

from ...inspection import node_name
from ...model_file import Model, Operator, file_size
from ..errors import ConversionError
from ..samples import read_samples
from ..settings import Quantize
from . import precautions, rules
from .activations import integer_operators, multiply_for_divide
from .building import ACTIVATION_TYPES, Builder, entry_subgraphs
from .calibration import Calibration, Ranges, calibrate
from .measuring import Errors, Judge, worst
from .names import Names
from .report import Kept, Progress, Report
from .running import CannotRunError
from .search import Search
from .weights import fits_float16, float16_constants, large_weights
from .widths import Part, Plan, Reason, Width

_MAX_ERROR = 0.1
_NOISE = 0.5
_MOST_BLAMED = 5
_DEPTH_BELOW_CALLER = 4
_FORMS = {
    Width.RESCALED: "with float activations and rescaled int8 weights",
    Width.WEIGHTS_ONLY: "in float arithmetic with int8 weights",
    Width.FLOAT: "in float",
}


def check_options(
    mode: object, calibration: Any, max_error: Any, keep_float: Iterable[str]
) -> None:
    is_number = isinstance(max_error, Real) and not isinstance(max_error, bool)
    if max_error is not None and not (is_number and max_error > 0):
        raise ConversionError(f"max_error must be above 0, such as 0.1 for 10%, not {max_error!r}")
    if 1 <= (max_error or 0) < math.inf:
        meant = f"for {max_error:g}%, give {max_error / 100:g}"
        warnings.warn(f"max_error allows an error of {max_error:.0%}; {meant}", stacklevel=3)
    if mode is None and keep_float:
        raise ConversionError("keep_float= is only for use with quantize=")
    if not all(isinstance(name, str) for name in keep_float):
        raise ConversionError("keep_float takes the names of layers or nodes, as strings")
    if mode is not None and mode not in get_args(Quantize):
        raise ConversionError(f"quantize must be one of {get_args(Quantize)} or None, not {mode!r}")
    if mode in ACTIVATION_TYPES and calibration is None:
        raise ConversionError(f"quantize={mode!r} needs typical inputs: pass calibration=")
    if mode not in ACTIVATION_TYPES and calibration is not None:
        raise ConversionError(
            "calibration= is only for quantize='int8' or quantize='int16x8'; the other modes take "
            "examples="
        )


def quantize(
    model: Model,
    mode: Quantize,
    calibration: Any,
    runtimes: Sequence[str],
    *,
    integer_only: bool,
    integer_ends: tuple[bool, bool] = (False, False),
    examples: Any = None,
    max_error: float | None = None,
    keep_float: Iterable[str] = (),
    result_nodes: Sequence[str] = (),
    progress: Progress = lambda *_: None,
) -> Report:
    """`integer_ends` says whether callers pass the inputs, and get the outputs, as integers."""
    _refuse_quantized(model)
    size, bound = file_size(model), max_error or _MAX_ERROR
    for graph in entry_subgraphs(model) if mode in ACTIVATION_TYPES else ():
        multiply_for_divide(graph)
    names = Names(model)
    asked = names.operators(keep_float, result_nodes)
    reasons: list[Reason] = [(each, Width.FLOAT, "as keep_float asks") for each in asked]
    integer_only &= mode in ACTIVATION_TYPES
    given = [] if examples is None else [*read_samples(model.signatures, examples, "examples")]
    seen = Calibration({}, {}, [], is_unseen=True)
    if mode in ACTIVATION_TYPES:
        seen = calibrate(model, calibration, runtimes, progress)
    cases = [*seen.cases, *([each] for each in given)]
    graphs, (inputs, outputs) = entry_subgraphs(model), integer_ends
    ends = {t for each in graphs for t in each.inputs * inputs + each.outputs * outputs}
    builder = Builder(model, mode, runtimes, integer_only, ends)
    errors: Errors = {}
    with closing(Judge(model, cases, runtimes)) as judge:
        try:
            if cases:
                judge.learn(model)
        except CannotRunError:
            if seen.ranges:
                raise
            cases = []  # Only the app has one of its ops.
        unmeasured = sorted({*model.signatures} - {each[-1].key for each in cases})
        if unmeasured and not seen.ranges and (max_error or math.inf) < math.inf:
            warnings.warn(
                f"max_error bounds nothing in the signatures {unmeasured}: measuring needs real "
                "inputs in examples= (--examples), and ops that run here",
                stacklevel=3,
            )
        reasons += _rules(builder, seen.ranges, is_measured=not unmeasured)
        plan: Plan = {part: width for part, width, _ in reversed(reasons)}
        search = Search(builder, judge, seen, bound, progress)
        if integer_only:
            _refuse_float_ops(search.model(plan))
        elif cases:
            plan = search.widened(plan)
        if cases and worst(errors := search.worse_errors(plan)) > bound:
            _object(search, plan, names, bound)
        result = search.model(plan)
    if integer_only:
        _warn_of_mixtures(builder, seen.ranges, names)

    kept = _kept(builder, plan, seen.ranges, reasons, search.costs, names)
    measured_on = "inputs that did not set the ranges" if seen.ranges else "the examples"
    if not seen.is_unseen:
        measured_on = "the calibration sample itself, since there was no other"
    _take_operators(model, result)
    return Report(mode, bound, errors, measured_on if errors else "", size, 0, kept)


def _refuse_quantized(model: Model) -> None:
    for each in model.operators():
        is_stored_narrow = each.name == "DEQUANTIZE" and each.inputs[0].is_constant
        if is_stored_narrow or any(t.quantization and t.is_constant for t in each.inputs):
            raise ConversionError("the model is already quantized; convert it without quantize=")


def _rules(builder: Builder, ranges: Ranges, *, is_measured: bool) -> Iterator[Reason]:
    for graph in builder.model.subgraphs:
        if ranges:
            yield from rules.for_integers(graph, ranges, builder.dtype, builder.integer_only)
        elif builder.mode == "float16":
            unfit = (each for each in float16_constants(graph) if not fits_float16(each))
            yield from ((each, Width.FLOAT, "as float16 cannot hold its values") for each in unfit)
            yield from () if is_measured else precautions.for_float16(graph)
        elif not is_measured:
            yield from precautions.for_dynamic(graph)


def _refuse_float_ops(model: Model) -> None:
    floats = {
        each.name: node_name(each)
        for each in model.operators()
        if each.name not in ("QUANTIZE", "DEQUANTIZE", "SHAPE")
        and any(tensor.dtype == "float32" for tensor in each.tensors)
    }
    if floats:
        listed = ", ".join(f"{name} at {node!r}" for name, node in floats.items())
        raise ConversionError(
            f"these ops stay float, which the converter's supported_ops rule out: {listed}; add "
            "tf.lite.OpsSet.TFLITE_BUILTINS to them"
        )


def _object(search: Search, plan: Plan, names: Names, max_error: float) -> None:
    """To an error over the bound, where the converter's settings keep parts from being float."""
    errors = search.worse_errors(plan)
    output = max(errors, key=errors.__getitem__)
    culprits = search.culprits(plan)[:_MOST_BLAMED]
    blamed = [each for each in culprits if search.costs[each] > min(errors[output], 1) / 10]
    listed = ", ".join(str(Kept(names.of(each), "", "", search.costs[each])) for each in blamed)
    message = (
        f"quantizing gives the output {output!r} an error of {errors[output]:.0%}"
        + (f"; these cost most: {listed}" if listed else "")
        + ". They can stay float if the converter's supported_ops have "
        "tf.lite.OpsSet.TFLITE_BUILTINS and its inference types are float32"
    )
    if worst(search.errors(plan, is_trial=False)) > max(_NOISE, max_error):
        raise ConversionError(f"{message}; or raise max_error to accept the result")
    warnings.warn(message, stacklevel=_DEPTH_BELOW_CALLER)


def _warn_of_mixtures(builder: Builder, ranges: Ranges, names: Names) -> None:
    for graph in entry_subgraphs(builder.model):
        for tensor in rules.mixed_tensors(graph, ranges, builder.dtype):
            warnings.warn(
                f"the tensor {names.of(tensor)!r} has one scale for parts of very different sizes, "
                "and loses the small ones; to keep it float, allow tf.lite.OpsSet.TFLITE_BUILTINS",
                stacklevel=_DEPTH_BELOW_CALLER,
            )


def _kept(
    builder: Builder,
    plan: Plan,
    ranges: Ranges,
    reasons: Sequence[Reason],
    costs: dict[Part, float],
    names: Names,
) -> list[Kept]:
    ruled = {(part, width): reason for part, width, reason in reversed(reasons)}
    kept = [
        Kept(names.of(part), _FORMS[width], ruled[part, width])
        if (part, width) in ruled
        else Kept(names.of(part), _FORMS[width], "to meet the bound", costs.get(part))
        for part, width in plan.items()
    ]
    graphs = entry_subgraphs(builder.model) if ranges else []
    integer = {*builder.integer_operators(plan, ranges)}
    for graph in graphs:
        able = {*integer_operators(graph, ranges, {}, builder.dtype, builder.runtimes)}
        for each in graph.operators:
            is_float = any(tensor in ranges for tensor in each.outputs) and each not in integer
            if is_float and each not in plan and plan.keys().isdisjoint(each.tensors):
                lacks = f"as {each.name} has no integer form here"
                reason = "as integers would gain nothing there" if each in able else lacks
                form = (
                    "with float activations and int8 weights" if large_weights(each) else "in float"
                )
                kept.append(Kept(names.of(each), form, reason))
    return sorted(dict.fromkeys(kept), key=lambda each: -(each.cost or 0))


def _take_operators(model: Model, result: Model) -> None:
    """An operator that is still there keeps its identity, by which other passes know it."""
    for graph, built in zip(model.subgraphs, result.subgraphs, strict=True):
        originals: dict[Any, Operator] = {
            (o.name, *o.outputs): o for o in graph.operators if o.outputs
        }
        graph.operators = [originals.get((o.name, *o.outputs), o) for o in built.operators]
        for kept, new in zip(graph.operators, built.operators, strict=True):
            vars(kept).update(vars(new))
        graph.drop_unused()
