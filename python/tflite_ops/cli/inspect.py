"""Show a model's signatures, and who runs each of its ops. It needs no TensorFlow."""

from __future__ import annotations

import argparse
import dataclasses
from pathlib import Path
from typing import TYPE_CHECKING

from ..ops import registry
from ..runtime.runtimes import installed
from . import options
from .console import Outcome, Progress, columns

if TYPE_CHECKING:
    from ..inspection import OpReport, Report, TensorReport


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="a .tflite file")
    options.add_import(parser)
    options.add_library(parser)


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    if "litert" not in installed():
        raise ModuleNotFoundError(
            "inspect reads the file with ai-edge-litert; install it, or use another machine"
        )
    from .. import inspection, model_file
    from ..arrays.own import import_files
    from ..runtime.library import load

    import_files(arguments.imports)
    progress("Reading")
    report = inspection.inspect(model_file.load(arguments.model))
    if arguments.library:
        held = load(arguments.library).op_names
        report = inspection.Report(report.signatures, [_with(each, held) for each in report.ops])
    lines = []
    for signature in report.signatures:
        lines.append(f"Signature {signature.key}" if signature.key else "Main graph (no signature)")
        ends = [("  input", signature.inputs), ("  output", signature.outputs)]
        lines += columns([[kind, *_tensor(each)] for kind, tensors in ends for each in tensors])
    rows = [[each.name, each.types, len(each.nodes), _runner(each)] for each in report.ops]
    lines += ["", *columns([["op", "types", "count", "run by"], *rows]), ""]
    for each in report.unrunnable:
        lines.append(f"Nobody runs {each.name} (first at {each.nodes[0]}): {each.advice}")
    not_for_java = inspection.java_refusals(report)
    lines += refusals(report) + not_for_java
    lines += [needs(report)] if report.library_ops or not report.unrunnable else []
    return Outcome(dataclasses.asdict(report) | {"java_refusals": not_for_java}, lines)


def _with(op: OpReport, held: list[str]) -> OpReport:
    """Who runs it when the library holds just these ops."""
    known = registry.find(op.name) or registry.find_builtin(op.name)
    is_held = (known.custom_name if known else op.name) in held
    if op.runner == "nobody" and is_held and not known:
        return dataclasses.replace(op, runner="ours", advice=None)
    if op.runner == "ours" and not is_held:
        advice = "that library lacks it; build one with `tflite-ops build --model MODEL`"
        return dataclasses.replace(op, runner="nobody", advice=advice)
    return dataclasses.replace(op, taken_over=op.taken_over and is_held)


def _tensor(tensor: TensorReport) -> list[str]:
    sizes = ", ".join("any" if size < 0 else str(size) for size in tensor.shape or ())
    steps = f"scale {tensor.scale:g}, zero point {tensor.zero_point}" if tensor.scale else ""
    return [tensor.name, tensor.dtype, "any rank" if tensor.shape is None else f"[{sizes}]", steps]


def _runner(op: OpReport) -> str:
    return "ours if loaded, else stock" if op.taken_over else op.runner


def refusals(report: Report) -> list[str]:
    return [
        f"tflite-runtime 2.14 would refuse {each.name}: {each.refused_by_2_14}"
        for each in report.ops
        if each.refused_by_2_14 and each.runner != "nobody"
    ]


def needs(report: Report) -> str:
    if report.library_ops:
        return f"It needs the tflite-ops library for: {', '.join(report.library_ops)}"
    repaired = sorted({each.name for each in report.ops if each.taken_over})
    remark = f", though it corrects the stock {', '.join(repaired)} on extreme inputs"
    return f"It does not need the tflite-ops library{remark if repaired else ''}"
