"""Each target's architecture, exports, dependencies, alignment and size."""

import re
import subprocess
from pathlib import Path

import pytest
from support.tools import output_of, program

from tflite_ops.build.sources import Unit, native_folder
from tflite_ops.build.targets import TARGETS
from tflite_ops.build.toolchain import compile_arguments, zig_folder

MACHINES = {
    "linux-x86_64": "x86_64",
    "linux-aarch64": "aarch64",
    "linux-armv7": "arm",
    "android-arm64": "aarch64",
    "android-armv7": "arm",
    "android-x86_64": "x86_64",
    "macos-arm64": "aarch64",
    "windows-x86_64": "x86_64",
}
HEADER = (native_folder() / "include/tflite_ops.h").read_text()
COMPILED_MODEL = {
    "tflite_ops_use_in_compiled_models",
    "tflite_ops_on_compiled_model_error",
    "LiteRtRegisterGpuAccelerator",
}
LINUX = COMPILED_MODEL | {"TF_AcquireFlexDelegate"}
DOCUMENTED = set(re.findall(r"^TFLITE_OPS_EXPORT [^(]*?(\w+)\(", HEADER, re.M)) - COMPILED_MODEL
JNI = {f"Java_org_tfliteops_TfliteOpsDelegate_{name}" for name in ("create", "delete")}


def read(library, *options):
    return output_of(program("llvm-readobj-19"), *options, library)


def symbols(library, *options):
    return set(output_of(program("llvm-nm-19"), "--just-symbol-name", *options, library).split())


def check_elf(library, target):
    is_android = target.startswith("android")
    needed = set(re.findall(r"NEEDED +Shared library: \[(.*)\]", read(library, "--dynamic")))
    assert needed == ({"libc.so"} if is_android else {"libc.so.6", "libpthread.so.0", "libdl.so.2"})
    assert f"LoadName: {library.name}" in read(library, "--file-header")
    assert "TEXTREL" not in read(library, "--dynamic")
    assert symbols(library, "-D", "--defined-only") == DOCUMENTED | (JNI if is_android else LINUX)
    imports = symbols(library, "-D", "--undefined-only")
    if is_android:
        segments = re.findall(r"PT_LOAD.*?Alignment: (\d+)", read(library, "--segments"), re.S)
        assert set(segments) == {"16384"}
    else:
        assert max(int(re.findall(r"@GLIBC_2\.(\d+)", name)[0]) for name in imports) <= 28
    if target.endswith("armv7"):
        # Linux passes floats in registers, and Android does not.
        assert ("AAPCS VFP" in read(library, "--arch-specific")) == (not is_android)


def check_mach_o(library):
    needed = set(re.findall(r"\S+\.dylib$", read(library, "--needed-libs").partition("[")[2], re.M))
    assert needed - {f"@rpath/{library.name}"} == {"/usr/lib/libSystem.B.dylib"}
    exported = symbols(library, "--extern-only", "--defined-only")
    of_the_linker = {"___dso_handle", "__mh_dylib_header"}
    # Only the smallest libraries go without CompiledModel.
    wanted = DOCUMENTED | (COMPILED_MODEL if library.stat().st_size > 100_000 else set())
    assert exported - of_the_linker == {f"_{name}" for name in wanted}
    assert "Version: 11.0" in read(library, "--macho-version-min")
    # Apple silicon loads nothing unsigned.
    commands = output_of(program("llvm-objdump-19"), "--macho", "--private-headers", library)
    assert "LC_CODE_SIGNATURE" in commands
    # A symbol of ours in the GOT has no entry here, which shifts the rest and leaves the end unset.
    table = output_of(program("llvm-objdump-19"), "--macho", "--indirect-symbols", library)
    stubs, _, lazy_pointers = (
        re.findall(r"^0x\S+ +\d+ (\S+)", part, re.M) for part in table.split("Indirect symbols")[1:]
    )
    assert stubs and lazy_pointers == stubs


def check_pe(library):
    assert set(re.findall(r"Name: (\w+)", read(library, "--coff-exports"))) == DOCUMENTED
    imports = read(library, "--coff-imports")
    needed = set(re.findall(r"Name: (\S+)", imports))
    assert needed <= {"advapi32.dll", "kernel32.dll", "ntdll.dll", "ucrtbase.dll"}
    # The runtime frees what we allocate, and the compiler's own copying is slow.
    assert {"malloc", "free", "memcpy", "memset"} <= set(re.findall(r"Symbol: (\w+)", imports))
    # Nothing would run a constructor.
    assert not re.search(r"Name: \.(ctors|dtors|CRT|tls)", read(library, "--sections"))


def check(library, target):
    assert len(DOCUMENTED) > 5
    assert f"Arch: {MACHINES[target]}\n" in read(library, "--file-header")
    if target.startswith("macos"):
        check_mach_o(library)
    elif target.startswith("windows"):
        check_pe(library)
    else:
        check_elf(library, target)


@pytest.mark.parametrize("target", MACHINES)
def test_library_for_one_model(target, erf_model, cli, tmp_path):
    library = tmp_path / TARGETS[target].library_name.replace("tflite_ops", "mine")
    cli("build", "--target", target, "--model", erf_model, "-o", library)
    check(library, target)
    if MACHINES[target] == "aarch64":
        assert library.stat().st_size <= 100_000


@pytest.mark.parametrize("target", ["linux-aarch64", "android-arm64"])
@pytest.mark.parametrize(("model", "limit"), [("log_mel_model", 250_000), ("text_model", 300_000)])
def test_library_for_an_example_model(target, model, limit, cli, tmp_path, request):
    library = tmp_path / "libmine.so"
    cli("build", "--target", target, "--model", request.getfixturevalue(model), "-o", library)
    check(library, target)
    assert library.stat().st_size < limit


@pytest.mark.parametrize("target", MACHINES)
def test_library_for_checkpoints(target, cli, tmp_path):
    library = tmp_path / TARGETS[target].library_name.replace("tflite_ops", "mine")
    model = Path(__file__).parents[1] / "data/stored/checkpoints/converted.tflite"
    cli("build", "--target", target, "--model", model, "-o", library)
    check(library, target)


@pytest.mark.parametrize("name", [each for each in MACHINES if each.startswith("android")])
def test_androids_numbers_are_those_of_linux(name):
    """A wrong O_NOFOLLOW would let a link lead out of the checkpoint folder."""
    header = (native_folder() / "platforms/android/libc/bionic.h").read_text()
    names = dict.fromkeys(re.findall(r"^#define ((?:O_|AT_|LOCK_|SEEK_|E)\w+) ", header, re.M))
    assert "O_NOFOLLOW" in names
    source = "".join(f"#include <{each}.h>\n" for each in ("errno", "fcntl", "sys/file", "unistd"))
    source += f'extern "C" const int numbers[] = {{{", ".join(names)}}};'

    def numbers(target):
        root = str(native_folder().parent)
        *flags, _, _ = compile_arguments(target, Unit(""), zig_root=str(zig_folder()), root=root)
        command = [zig_folder() / "zig", *flags, "-xc++", "-S", "-emit-llvm", "-o-", "-"]
        done = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
        return re.findall(r"i32 (-?\d+)", re.findall("^@numbers.*", done.stdout, re.M)[0])

    android = TARGETS[name]
    linux = next(x for x in TARGETS.values() if x.system == "linux" and x.isas == android.isas)
    assert numbers(android) == numbers(linux)
    assert len(numbers(android)) == len(names)


@pytest.mark.parametrize("target", MACHINES)
def test_full_library(target, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("build", "--target", target)
    (library,) = tmp_path.iterdir()
    check(library, target)
    if MACHINES[target] == "aarch64":
        assert library.stat().st_size <= 3_000_000
