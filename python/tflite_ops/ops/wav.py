"""The native op that reads a WAV file."""

from __future__ import annotations

import io
import wave
from typing import Any

from .drawing import Arguments, Draw
from .native import native

_COUNT = (-1, 2**31 - 1)


def _file(d: Draw, frames: int, channels: int) -> Any:
    with io.BytesIO() as content:
        with wave.open(content, "wb") as writer:
            writer.setparams((channels, 2, d.one_of(8000, 44100), frames, "NONE", ""))
            writer.writeframes(d.integers(-32768, 32767, frames * channels).astype("<i2").tobytes())
        return content.getvalue()


@native(
    "DecodeWav",
    "the samples of a 16-bit WAV file, from -1 to 1, and its rate",
    source="audio/decode_wav.cc",
    ranks={"contents": 0},
    limits={"desired_channels": _COUNT, "desired_samples": _COUNT},
    timed=lambda d, n: {"contents": _file(d, n, 1)},
)
def _files(d: Draw) -> Arguments:
    content = _file(d, d.one_of(0, 1, 50, 333), d.between(1, 3))
    notes = b"LIST\4\0\0\0INFO"
    cut, spoiled = content[: d.between(0, len(content))], bytearray(content)
    spoiled[d.between(20, 35)] ^= 1 << d.between(0, 7)
    others = (content + notes, content[:36] + notes + content[36:], cut, bytes(spoiled))
    return {
        "contents": d.one_of(content, content, *others),
        "desired_channels": d.one_of(-1, -1, 1, 2, 4),
        "desired_samples": d.one_of(-1, -1, 0, 20, 400),
    }
