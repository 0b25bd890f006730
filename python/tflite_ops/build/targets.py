"""The targets and their flags, which pip, `tflite-ops build`, Bazel and CMake all use."""

from __future__ import annotations

import platform
import sys
import sysconfig
from dataclasses import dataclass
from typing import Literal

from ..codegen.isa import ARMV7, AVX2, AVX512, BASELINE, NEON, Isa

GLIBC_MINOR = 28
ANDROID_API = 23
MACOS_VERSION = 11
ANDROID_PAGE_SIZE = 16384

CXX_FLAGS = (
    "-std=c++17",
    "-O2",
    # The error bounds count on every operation being rounded exactly as it is written.
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-threadsafe-statics",
    "-fvisibility=hidden",
    "-ffunction-sections",
    "-fdata-sections",
)
"""What the sources need from any build system."""

OWN_TOOLCHAIN_FLAGS = (
    "-fPIC",
    "-fomit-frame-pointer",
    "-fno-stack-protector",
    "-Wall",
    "-Wextra",
    "-Werror",
)
"""What we add where the compiler is the pinned one."""

_WINDOWS_LINK_FLAGS = (
    # No global needs a constructor.
    *("-noentry", "-nodefaultlib", "-noimplib", "-Brepro"),
    # Functions are told apart by their addresses, so equal ones must not be merged.
    "-opt:ref,noicf",
    "-alternatename:___chkstk_ms=__chkstk",
)


@dataclass(frozen=True)
class Target:
    name: str
    system: Literal["linux", "android", "macos", "windows"]
    isas: tuple[Isa, ...]
    """Best first."""
    triple: str
    """As clang spells it."""
    zig_triple: str
    """As the linker's driver spells it."""
    platform: str
    """The platform tag of its wheel or, on Android, the name of its ABI."""
    libc_headers: tuple[str, ...] = ()
    """Folders of ziglang's `lib/libc/include`."""
    cpu_flags: tuple[str, ...] = ()
    common_flags: tuple[str, ...] = ()
    """For the code around the kernels, which is compiled once for all ISAs."""

    @property
    def library_name(self) -> str:
        return "libtflite_ops" + {"macos": ".dylib", "windows": ".dll"}.get(self.system, ".so")

    @property
    def compile_flags(self) -> tuple[str, ...]:
        libc = (f"-D__GLIBC_MINOR__={GLIBC_MINOR}",) if self.system == "linux" else ()
        return (f"--target={self.triple}", *self.cpu_flags, *libc, *OWN_TOOLCHAIN_FLAGS)

    def link_flags(self, file_name: str) -> tuple[str, ...]:
        """For a shared library that will be loaded as `file_name`."""
        if self.system == "macos":
            smallest = ("-dead_strip", "--discard-all", "-headerpad", "200")
            return ("-lc", *smallest, "-install_name", f"@rpath/{file_name}")
        if self.system == "windows":
            return _WINDOWS_LINK_FLAGS
        elf = ("--gc-sections", "-z", "defs", f"-fsoname={file_name}")
        if self.system == "android":
            return (*elf, "-fcompiler-rt", "-z", f"max-page-size={ANDROID_PAGE_SIZE}")
        # A process can have one build in its global scope, which another must not call into.
        return (*elf, "-Bsymbolic", "-lc")


def isa_flags(isa: Isa) -> tuple[str, ...]:
    return (*isa.flags, f"-DTFLITE_OPS_ISA={isa.name}")


def _common_flags(isas: tuple[Isa, ...]) -> tuple[str, ...]:
    """On arm64, where apps count their size, that code is most of a library for one model.

    Its unwind tables stay right at every call, which is all that a stock kernel's exception needs.
    """
    return ("-Os", "-fno-asynchronous-unwind-tables", "-funwind-tables") if NEON in isas else ()


def _linux(name: str, isas: tuple[Isa, ...], triple: str, kernel: str, *cpu_flags: str) -> Target:
    machine = name.replace("armv7", "armv7l")
    headers = (f"{kernel}-linux-gnu", "generic-glibc", f"{kernel}-linux-any", "any-linux-any")
    return Target(
        f"linux-{name}",
        "linux",
        isas,
        triple,
        f"{triple.replace('armv7a', 'arm')}.2.{GLIBC_MINOR}",
        f"manylinux_2_{GLIBC_MINOR}_{machine}",
        headers,
        cpu_flags,
        _common_flags(isas),
    )


def _android(name: str, isas: tuple[Isa, ...], triple: str, abi: str, *cpu_flags: str) -> Target:
    zig_triple = triple.replace("armv7a", "arm")
    flags = (cpu_flags, _common_flags(isas))
    return Target(
        f"android-{name}", "android", isas, f"{triple}{ANDROID_API}", zig_triple, abi, (), *flags
    )


_X86 = (AVX512, AVX2, BASELINE)
# Comparing vectors of bytes gives a vector of plain char, which must widen to all ones.
_ARM_FLAGS = ("-fsigned-char",)
_ARM64_FLAGS = (*_ARM_FLAGS, "-mno-outline-atomics")
_ARMV7_FLAGS = (*_ARM_FLAGS, "-mthumb", "-mfpu=vfpv3")
_WINDOWS_FLAGS = (
    # The links of a chain have Linux's convention, but Windows keeps nothing below the stack.
    "-mno-red-zone",
    "-fno-auto-import",
    "-D_FILE_OFFSET_BITS=64",
    "-DTFLITE_OPS_BUILDING_DLL",
)

TARGETS = {
    target.name: target
    for target in (
        _linux("x86_64", _X86, "x86_64-linux-gnu", "x86"),
        _linux("aarch64", (NEON,), "aarch64-linux-gnu", "aarch64", *_ARM64_FLAGS),
        _linux("armv7", (ARMV7,), "armv7a-linux-gnueabihf", "arm", *_ARMV7_FLAGS),
        _android("arm64", (NEON,), "aarch64-linux-android", "arm64-v8a", *_ARM64_FLAGS),
        _android("armv7", (ARMV7,), "armv7a-linux-androideabi", "armeabi-v7a", *_ARMV7_FLAGS),
        _android("x86_64", _X86, "x86_64-linux-android", "x86_64"),
        Target(
            "macos-arm64",
            "macos",
            (NEON,),
            f"arm64-apple-macos{MACOS_VERSION}",
            f"aarch64-macos.{MACOS_VERSION}.0",
            f"macosx_{MACOS_VERSION}_0_arm64",
            ("any-darwin-any",),
            _ARM_FLAGS,
            # Mach-O pads three segments to 16 KB pages, which leaves a small library little room.
            common_flags=("-Oz",),
        ),
        Target(
            "windows-x86_64",
            "windows",
            _X86,
            "x86_64-windows-gnu",
            "x86_64-windows-gnu",
            "win_amd64",
            ("any-windows-any",),
            _WINDOWS_FLAGS,
        ),
    )
}

# By the interpreter's own triple, since a 32-bit Raspberry Pi OS often runs on a 64-bit kernel.
_BY_PYTHON_ABI = {
    "x86_64-linux-gnu": "linux-x86_64",
    "aarch64-linux-gnu": "linux-aarch64",
    "arm-linux-gnueabihf": "linux-armv7",
}


def host_target() -> Target | None:
    """The target whose library this Python can load, if there is one."""
    if sys.platform == "darwin":
        return TARGETS["macos-arm64"] if platform.machine() == "arm64" else None
    if sysconfig.get_platform() == "win-amd64":
        return TARGETS["windows-x86_64"]
    return TARGETS.get(_BY_PYTHON_ABI.get(sysconfig.get_config_var("MULTIARCH"), ""))
