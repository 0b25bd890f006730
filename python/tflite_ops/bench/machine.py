"""Gives every library the same cores and instruction set. Call `confine` before importing any."""

from __future__ import annotations

import os
import platform
import re
from pathlib import Path

# ONNX Runtime and XNNPACK have no such switch, so they keep the best that the CPU has.
_PEERS_ON_AVX2 = {
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}


def confine(threads: int, isa: str | None = None) -> None:
    """Pins this process and its children to `threads` cores, which also sizes XLA's pool."""
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        if threads > len(cores):
            raise ValueError(f"cannot pin {threads} threads to {len(cores)} cores")
        os.sched_setaffinity(0, cores[-threads:])
    for name in ("OMP", "MKL", "OPENBLAS"):
        os.environ[f"{name}_NUM_THREADS"] = str(threads)
    os.environ["JAX_PLATFORMS"] = "cpu"
    if isa:
        os.environ["TFLITE_OPS_ISA"] = isa
    if isa == "avx2":
        os.environ.update(_PEERS_ON_AVX2)


def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return name[1] if name else platform.machine()
