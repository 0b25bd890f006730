"""Runs in TensorFlow 2.18's venv, and answers the pickled requests of `flex.Flex`."""

from __future__ import annotations

import os
import pickle
import sys
import time
from typing import Any

import tensorflow as tf


class Model:
    def open(
        self, model: bytes, inputs: dict[str, Any], threads: int, key: str | None
    ) -> str | None:
        try:
            self.interpreter = tf.lite.Interpreter(model_content=model, num_threads=threads)
            self.runner = self.interpreter.get_signature_runner(key)
            self.inputs, self.key = inputs, key
            self.runner(**inputs)
        except (RuntimeError, ValueError) as error:
            return str(error)
        return None

    def result(self) -> Any:
        return self.runner(**self.inputs)

    def time(self, repeats: int) -> float:
        # The public invoke() refuses to run while a signature runner exists.
        invoke = self.result if self.key else self.interpreter._interpreter.Invoke
        start = time.perf_counter()
        for _ in range(repeats):
            invoke()
        return time.perf_counter() - start


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    model = Model()
    while True:
        name, *arguments = pickle.load(sys.stdin.buffer)
        replies.write(pickle.dumps(getattr(model, name)(*arguments)))
        replies.flush()


if __name__ == "__main__":
    serve()
