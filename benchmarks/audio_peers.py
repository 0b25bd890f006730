"""Log-mel spectrograms and inverse STFTs in NumPy, SciPy, FFTW, PyTorch and XLA."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pyfftw.builders
import scipy.fft
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tflite_ops.bench.timing import Contender
from tflite_ops.models import log_mel

Transform = Callable[[Any, int], Any]


@dataclass(frozen=True)
class FrontEnd:
    window: NDArray[Any]
    step: int
    length: int
    bank: NDArray[Any]
    is_whisper: bool = False
    """Whisper's padding, power and scaling. Otherwise it is log(mel(magnitude) + 1e-6)."""

    name = "rfft"

    def compute(self, xp: Any, rfft: Transform, x: Any) -> Any:
        """`xp` is NumPy, jax.numpy or PyTorch."""
        size = len(self.window)
        if self.is_whisper:
            ends = (size // 2, size // 2)
            pad = torch.nn.functional.pad if xp is torch else xp.pad
            x = pad(x, ends if xp is torch else [(0, 0), ends], mode="reflect")[:, :-1]
        if xp is torch:
            frames = x.unfold(-1, size, self.step)
        elif xp is np:
            frames = sliding_window_view(x, size, -1)[:, :: self.step]
        else:
            frames = x[:, np.arange(0, x.shape[1] - size + 1, self.step)[:, None] + np.arange(size)]
        z = rfft(frames * xp.asarray(self.window), self.length)
        bank = xp.asarray(self.bank)
        if not self.is_whisper:
            # PyTorch's `abs` is several times slower than this.
            sizes = abs(z) if xp is np else xp.sqrt(z.real * z.real + z.imag * z.imag)
            return xp.log(sizes @ bank + 1e-6)
        power = abs(z) ** 2 if xp is np else z.real * z.real + z.imag * z.imag
        levels = xp.log10(xp.clip(bank.T @ xp.swapaxes(power, 1, 2), log_mel.FLOOR, None))
        return (xp.maximum(levels, levels.max() - log_mel.DECADES) + 4) / 4


@dataclass(frozen=True)
class Synthesis:
    window: NDArray[Any]
    step: int

    name = "irfft"

    def compute(self, xp: Any, irfft: Transform, z: Any) -> Any:
        """Adds each step's worth of all the frames at once."""
        size, step, (batch, count, _) = len(self.window), self.step, z.shape
        frames = irfft(z, size) * xp.asarray(self.window)
        total = xp.zeros((batch, count + (size - 1) // step, step), dtype=frames.dtype)
        for shift, start in enumerate(range(0, size, step)):
            piece = frames[..., start : start + step]
            place = np.s_[:, shift : shift + count, : piece.shape[-1]]
            if xp is jnp:
                total = total.at[place].add(piece)
            else:
                total[place] += piece
        return total.reshape(batch, -1)[:, : (count - 1) * step + size]


def _fftw(name: str) -> Transform:
    """It measures a plan at the first call, for that shape."""
    plans = []

    def transform(x: Any, length: int) -> Any:
        if not plans:
            build = getattr(pyfftw.builders, name)
            plans.append(build(x.copy(), length, planner_effort="FFTW_MEASURE", threads=1))
        return plans[0](x)

    return transform


def of(work: FrontEnd | Synthesis, x: NDArray[Any]) -> Iterator[Contender]:
    for name, transform in (
        ("NumPy", getattr(np.fft, work.name)),
        ("SciPy", getattr(scipy.fft, work.name)),
        ("FFTW", _fftw(work.name)),
    ):
        yield Contender(name, partial(work.compute, np, transform, x))
    torch.set_num_threads(1)
    in_torch = partial(work.compute, torch, getattr(torch.fft, work.name), torch.from_numpy(x))
    yield Contender("PyTorch", in_torch)
    compiled = jax.jit(partial(work.compute, jnp, getattr(jnp.fft, work.name)))
    on_device = jnp.asarray(x)
    yield Contender("XLA", lambda: compiled(on_device).block_until_ready())
