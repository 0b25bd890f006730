"""The check that `convert` makes of its result, and `verify` of any file."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ... import model_file
from ...inspection import inspect
from ...model_file import ABSENT, Model, Operator, Subgraph, Tensor
from ...ops import registry
from ...runtime import library
from ..errors import ConversionError
from ..lowering.builtins_only.lower import lower_what_can_be
from ..memory import release_freed_memory
from ..samples import Sample
from ..sources.origins import Origins
from .against_original import AgainstOriginal
from .interpreter import File
from .trials import Origin, Trial
from .verdicts import CannotCheck

if TYPE_CHECKING:
    from .session import Graph

Companion = TypeVar("Companion")

# The relative error past which a model that was trained with fake quantization is suspect.
_MOSTLY_NOISE = 0.5


@dataclass(frozen=True)
class Check:
    source: Graph | Path
    """TensorFlow's graph, or the .tflite file that was converted."""
    origins: Origins
    samples: Sequence[Sample]
    origin: Origin
    allow_ops: Collection[str]
    is_bare: bool

    def run(self, model: Model, path: Path) -> None:
        """Raises ConversionError if the model is wrong, and CannotCheck if that is unknown."""
        model, file = self._runnable(model, path)
        release_freed_memory()
        samples = [_as_stored(model, each) for each in self.samples]
        if isinstance(self.source, Path):
            original = File(self.source, is_bare=not _has_library())
            with closing(AgainstOriginal(file, model, original)) as trials:
                for trial in trials.run(samples, self.origin, model.signatures):
                    if trial.outcome.is_wrong:
                        raise ConversionError(complaint(trial, model, "the original"))
        else:
            _check_against_tensorflow(file, model, self.source, self.origins, samples, self.origin)

    def _runnable(self, model: Model, path: Path) -> tuple[Model, File]:
        """Ops that have no kernel on this machine are run as builtins."""
        report = inspect(model, self.allow_ops)
        if allowed := sorted({each.name for each in report.ops if each.runner == "allowed"}):
            raise CannotCheck(f"only your app has the kernel of {', '.join(allowed)}")
        if _lacking(model) or not _has_library():
            model, _ = copy_of(model, None)
            _lower(model, _lacking(model) if _has_library() else None)
            if lacking := _lacking(model):
                raise CannotCheck(f"no library on this machine has {', '.join(lacking)}")
            path = path.with_name("lowered.tflite")
            model_file.save(model, path)
        return model, File(path, is_bare=self.is_bare or not _has_library())


def _check_against_tensorflow(
    file: File,
    model: Model,
    graph: Graph,
    origins: Origins,
    samples: Sequence[Sample],
    origin: Origin,
) -> None:
    from .against_tensorflow import AgainstTensorFlow
    from .first_difference import first_difference

    # Integer kernels round in other places than fake quantization does, and by whole steps.
    has_steps = any(t.quantization for each in model.subgraphs for t in each.tensors)
    suspect = None
    with closing(AgainstTensorFlow(file, model, graph, float("inf") if has_steps else None)) as run:
        for trial in run.run(samples, origin, model.signatures):
            if trial.outcome.is_wrong:
                wrong = [each.output for each in trial.outcome.differences if each.problem]
                node = first_difference(run, trial, wrong[0], origins) if wrong else None
                raise ConversionError(complaint(trial, model, "TensorFlow", node))
            outputs = model.signatures[trial.call.key].outputs
            for each in trial.outcome.differences if has_steps else ():
                is_real = "float" in outputs[each.output].dtype or outputs[each.output].quantization
                suspect = each if is_real and each.relative > _MOSTLY_NOISE else suspect
    run.require_settled_signs()
    if suspect:
        raise CannotCheck(
            f"its integer kernels differ from fake quantization by {suspect.relative:.0%} in the "
            f"output {suspect.output!r}, which may or may not be rounding"
        )


def complaint(trial: Trial, model: Model, source: str, node: str | None = None) -> str:
    inputs = ", ".join(f"{name} {list(x.shape)}" for name, x in trial.call.inputs.items())
    where = {
        "examples": f"example {trial.number}",
        "calibration": f"calibration sample {trial.number}",
        "generated": f"generated inputs ({inputs or 'none'})",
    }[trial.origin]
    if len(model.signatures) > 1:
        where += f" of the signature {trial.call.key!r}"
    if failure := trial.outcome.failure:
        found = f"the converted model fails on {where}, which {source} takes: {failure.message}"
    else:
        wrong = [each for each in trial.outcome.differences if each.problem]
        found = f"the converted model is wrong on {where}: "
        found += f"the output {wrong[0].output!r} {wrong[0].problem}"
        if others := ", ".join(repr(each.output) for each in wrong[1:]):
            found += f". Also wrong: {others}"
    return f"{found.rstrip('.')}. {node}" if node else found


def copy_of(model: Model, companion: Companion) -> tuple[Model, Companion]:
    """It shares the constants' data. What `companion` holds of the model refers to the copy."""
    tensors = (t for each in model.subgraphs for t in (*each.tensors, *each.loaded_tensors))
    shared = (
        ABSENT,
        model.stored,
        *(x.stored for x in model.subgraphs),
        *(t.data for t in tensors),
    )
    return copy.deepcopy((model, companion), {id(each): each for each in shared})


def exposing(model: Model, watched: Mapping[str, Sequence[Tensor]]) -> Model:
    """A copy in which each of these signatures gives its tensors, named "0", "1" and so on."""
    model, watched = copy_of(model, watched)
    for key, tensors in watched.items():
        signature = model.signatures[key]
        # Even with nothing to watch, a call may change the state.
        signature.outputs = {str(i): t for i, t in enumerate(tensors)} or signature.outputs
        signature.subgraph.outputs = [*dict.fromkeys([*signature.subgraph.outputs, *tensors])]
    return model


def _lower(model: Model, names: Collection[str] | None) -> None:
    """None lowers all, the builtins that the library would have repaired too."""

    def lowered(old: Operator) -> list[Operator] | None:
        alone = Subgraph(operators=[old])
        if names is None or old.name in names:
            lower_what_can_be(Model([alone]))
        return alone.operators

    for subgraph in model.subgraphs:
        subgraph.rewrite(lowered)


def _has_library() -> bool:
    try:
        library.library_path()
    except OSError:  # As on Windows.
        return False
    return True


def _lacking(model: Model) -> list[str]:
    needed = inspect(model).library_ops
    own = [name for name in needed if getattr(registry.find(name), "group", "") == "own"]
    return own if _has_library() else needed


def _as_stored(model: Model, sample: Sample) -> Sample:
    tensors = model.signatures[sample.key].inputs
    inputs = dict(sample.inputs)
    for name, tensor in tensors.items():
        if tensor.quantization and inputs[name].dtype.kind == "f":
            inputs[name] = tensor.quantization.stored(inputs[name], tensor.dtype)
    return Sample(sample.key, inputs)
