"""What the rules in bazel/ need from this package. Each command prints JSON.

facts                        the targets and the toolchain
plan TARGET ONLY             one library's files and command lines; ONLY lists ops, or is empty
generate TARGET ONLY FOLDER  writes those files
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

from . import toolchain
from .sources import ANDROID_LIBC, SourceTree, Unit, ops_named, target_sources
from .targets import TARGETS, host_target


def facts() -> dict[str, Any]:
    host = host_target()
    return {
        "PYTHON": sys.executable,
        "COMPILER_REQUIREMENT": f"ziglang=={toolchain.ZIGLANG_VERSION}",
        "HOST_TARGET": host and host.name,
        "LIBRARY_NAMES": {name: target.library_name for name, target in TARGETS.items()},
    }


def plan(target_name: str, only: str) -> dict[str, Any]:
    target, tree = TARGETS[target_name], _sources(target_name, only)

    def described(place: int, unit: Unit) -> dict[str, Any]:
        return {
            "object": toolchain.object_name(place),
            "reads": tree.files_read_by(unit, toolchain.include_folders(target)),
            "arguments": toolchain.compile_arguments(
                target, unit, zig_root="{zig_root}", root="{root}"
            ),
        }

    libc = {
        "unit": described(len(tree.units), ANDROID_LIBC),
        "link": toolchain.ANDROID_LIBC_LINK_ARGUMENTS,
    }
    return {
        "generate": ["generate", target_name, only],
        "files": list(tree.files),
        "units": [described(*each) for each in enumerate(tree.units)],
        "libc": libc if target.system == "android" else None,
        "imports": toolchain.import_libraries(target, tree, "{root}"),
        "link": toolchain.link_arguments(target, target.library_name),
        "output_flag": toolchain.output_flag(target),
    }


def generate(target_name: str, only: str, folder: str) -> None:
    _sources(target_name, only).write(Path(folder))


def _sources(target_name: str, only: str) -> SourceTree:
    return target_sources(TARGETS[target_name], ops=ops_named(only))


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    commands: dict[str, Any] = {"facts": facts, "plan": plan, "generate": generate}
    if result := commands[command](*arguments):
        print(json.dumps(result))
