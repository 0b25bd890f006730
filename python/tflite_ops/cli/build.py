"""Compile the library for a device, or with your own ops.

It needs the [build] extra, and no other compiler or NDK.
"""

from __future__ import annotations

import argparse
import stat
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..build.targets import TARGETS, Target, host_target
from .console import Outcome, Progress

if TYPE_CHECKING:
    from ..codegen.generate import Filter
    from ..ops.definition import Op
    from ..ops.native import NativeOp

_DEFAULT_NAMES = {
    "aar": "tflite-ops.aar",
    "cmake": "tflite-ops-sources",
    "benchmark": "tflite-ops-benchmark",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def add_repeatable(flag: str, metavar: str, help: str, **more: object) -> None:
        more = {"action": "append", "default": [], "help": f"{help} (repeatable)", **more}
        parser.add_argument(flag, metavar=metavar, **more)  # type: ignore[arg-type]

    parser.add_argument(
        "--target",
        action="append",
        default=[],
        choices=TARGETS,
        metavar="TARGET",
        help=f"{', '.join(TARGETS)}; default: this machine. An .aar takes several, by default all",
    )
    add_repeatable("--ops", "FILE.py", "add the ops that this file defines", type=Path)
    add_repeatable("--model", "M.tflite", "keep only the kernels that this model uses", type=Path)
    add_repeatable("--allow-op", "NAME", "a custom op of the models that another library runs")
    parser.add_argument(
        "--format",
        choices=("library", *_DEFAULT_NAMES),
        help="a shared library, an Android archive, the sources with a CMake file, or a program "
        "that times the kernels; default: aar if the output ends in .aar, otherwise library",
    )
    parser.add_argument(
        "--as-flex",
        action="store_true",
        help="make an .aar that takes the place of select-tf-ops, with no change to the app's code",
    )
    parser.add_argument("-o", "--output", type=Path, help="default: in the current folder")
    parser.add_argument("--headers", type=Path, metavar="DIR", help="write the C headers here too")


@dataclass(frozen=True)
class _Contents:
    ops: list[Op | NativeOp]
    keep: Filter | None = None
    guards: bool = True
    remarks: tuple[str, ...] = ()


def run(arguments: argparse.Namespace, progress: Progress) -> Outcome:
    from ..build import cmake_export
    from ..build.public_headers import public_headers
    from ..build.sources import target_sources
    from ..codegen.generate import select
    from ..files import check_writable, replacing

    is_named_aar = arguments.output is not None and arguments.output.suffix.lower() == ".aar"
    format_ = arguments.format or ("aar" if is_named_aar or arguments.as_flex else "library")
    if arguments.as_flex and format_ != "aar":
        raise ValueError(f"--as-flex makes an .aar, and cannot go with --format {format_}")
    targets = _targets(arguments.target, format_)
    output = arguments.output or Path(_DEFAULT_NAMES.get(format_, targets[0].library_name))
    if output.resolve() in {path.resolve() for path in (*arguments.model, *arguments.ops)}:
        raise ValueError(f"{output} is an input; write to another file")
    if format_ != "cmake":
        check_writable(output)

    progress("tracing the ops")
    contents = _contents(arguments, is_for_java=targets[0].system == "android")
    held = list(select(contents.ops, contents.keep))
    headers = public_headers(held)
    if format_ == "cmake":
        tree = target_sources(
            targets[0], ops=contents.ops, keep=contents.keep, guards=contents.guards
        )
        cmake_export.write(targets[0], tree, headers, output)
        size = sum(path.stat().st_size for path in output.rglob("*") if path.is_file())
    else:
        product = _compiled(format_, targets, contents, output.name, arguments.as_flex, progress)
        size = len(product)
        with replacing(output) as stream:
            stream.write(product)
        if format_ == "benchmark" and output.is_file():
            output.chmod(output.stat().st_mode | stat.S_IXUSR | stat.S_IXGRP | stat.S_IXOTH)
    if arguments.headers:
        arguments.headers.mkdir(parents=True, exist_ok=True)
        for name, text in headers.items():
            with replacing(arguments.headers / name) as stream:
                stream.write(text.encode())

    names = [target.name for target in targets]
    ops = sorted(op.custom_name for op in held)
    listed = ", ".join(ops) if arguments.model else f"{len(ops)} ops"
    data = {"output": output, "format": format_, "targets": names, "bytes": size, "ops": ops}
    summary = f"{output}: {size / 1000:,.0f} KB for {', '.join(names)}, with {listed}"
    return Outcome(data | {"remarks": contents.remarks}, [summary, *contents.remarks])


def _targets(names: list[str], format_: str) -> list[Target]:
    targets = [TARGETS[name] for name in dict.fromkeys(names)]
    if format_ == "aar":
        if others := [target.name for target in targets if target.system != "android"]:
            raise ValueError(f"an .aar holds only Android libraries, not {others[0]}")
        return targets or [target for target in TARGETS.values() if target.system == "android"]
    if len(targets) > 1:
        raise ValueError("only an .aar holds several targets; run the command once for each")
    target = targets[0] if targets else host_target()
    if target is None:
        raise ValueError(f"this machine is no target; pass --target with {', '.join(TARGETS)}")
    if target.system == "windows" and format_ != "library":
        raise ValueError(f"--format {format_} is not for {target.name}; pass another --target")
    return [target]


def _contents(arguments: argparse.Namespace, *, is_for_java: bool) -> _Contents:
    from ..arrays.own import import_files
    from ..ops import registry

    import_files(arguments.ops)
    everything = list(registry.all_ops().values())
    if arguments.ops and not any(getattr(op, "group", None) == "own" for op in everything):
        raise ValueError(f"{arguments.ops[0]} defines no op; put @tflite_ops.op above a function")
    if not arguments.model:
        return _Contents(everything)

    from ..inspection import inspect, is_taken_over, java_refusals, kernels_for
    from ..model_file import load

    models = [load(path) for path in arguments.model]
    remarks = []
    for path, model in zip(arguments.model, models, strict=True):
        report = inspect(model, arguments.allow_op)
        for op in report.unrunnable:
            raise ValueError(f"{path} has the op {op.name}, which nobody would run: {op.advice}")
        if is_for_java:
            remarks += [f"{path}: {refusal}" for refusal in java_refusals(report)]
        if arguments.as_flex and not any(op.name.startswith("Flex") for op in report.ops):
            remarks.append(f"{path} has no Flex op, so the app must add the delegate itself")
    kernels = kernels_for(models)
    operators = (each for model in models for each in model.operators())
    has_builtins = not all(each.is_custom or is_taken_over(each) for each in operators)
    if not kernels:
        raise ValueError("these models have no op that the library would run, so they need none")
    return _Contents(
        list(kernels), lambda op, signature: signature in kernels[op], has_builtins, tuple(remarks)
    )


def _compiled(
    format_: str,
    targets: list[Target],
    contents: _Contents,
    file_name: str,
    as_flex: bool,
    progress: Progress,
) -> bytes:
    from ..build import android_archive
    from ..build.builder import link_library
    from ..build.device_benchmark import link_benchmark
    from ..build.sources import target_sources

    def library(target: Target, name: str) -> bytes:
        tree = target_sources(target, ops=contents.ops, keep=contents.keep, guards=contents.guards)
        return link_library(target, tree, name, progress=partial(progress, target.name))

    if format_ == "aar":
        classes = android_archive.compile_classes(as_flex=as_flex)
        libraries = {target: library(target, target.library_name) for target in targets}
        return android_archive.archive(classes, libraries, as_flex=as_flex)
    (target,) = targets
    if format_ == "benchmark":
        return link_benchmark(target, contents.ops, contents.keep, partial(progress, target.name))
    return library(target, file_name)
