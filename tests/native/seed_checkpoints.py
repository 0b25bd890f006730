"""Writes the corpus of fuzz_checkpoints.cc, whose first byte says what the rest is."""

import json

import numpy as np
import safetensors.numpy


def write(corpus):
    (corpus / "name").write_bytes('Na "b"\\\n\0é€\U0001f600'.encode())
    for number, shape in enumerate([(), (2, 3), (0, 1)]):
        tensors = {"w": np.ones(shape, np.float32), "on": np.ones(2, bool), "é\n": np.arange(2)}
        notes = {"tflite_ops_checkpoint": "1", "\U0001f600": '\t"\\€'}
        content = safetensors.numpy.save(tensors, notes if number else None)
        (corpus / f"file{number}").write_bytes(b"F" + content)
        end = 8 + int.from_bytes(content[:8], "little")
        header = json.dumps(json.loads(content[8:end]), indent=number or None).encode()
        (corpus / f"header{number}").write_bytes(b"H" + header + b"\0" + content[end:])
