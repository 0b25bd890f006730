"""distilgpt2 with seeded top-k sampling in the graph, beside TensorFlow.

python -m benchmarks.sampled_text

It fails unless every token is the same. See `published.py` for what it needs.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
import tensorflow as tf

import tflite_ops
from tflite_ops import converter

_MODEL = "distilbert/distilgpt2"
_PROMPTS = ("The old lighthouse keeper", "In a surprising turn of events, the committee")
_NEW_TOKENS, _TOP_K, _TEMPERATURE = 16, 40, 0.9


def sampler(model: Any) -> Any:
    """The whole loop, from a prompt of any length and a seed."""

    def generate(tokens: Any, seed: Any) -> dict[str, Any]:
        def step(done: Any, tokens: Any) -> Any:
            last = model.transformer(tokens).last_hidden_state[:, -1]
            logits = tf.matmul(last, model.transformer.wte.weights[0], transpose_b=True)
            best, classes = tf.math.top_k(logits / _TEMPERATURE, _TOP_K)
            choice = tf.random.stateless_categorical(best, 1, tf.random.fold_in(seed, done))
            return done + 1, tf.concat([tokens, tf.gather(classes, choice, batch_dims=1)], 1)

        shapes = (tf.TensorShape([]), tf.TensorShape([1, None]))
        loop = tf.while_loop(lambda done, _: done < _NEW_TOKENS, step, (0, tokens), shapes)
        return {"tokens": loop[1]}

    specs = [tf.TensorSpec([1, None], tf.int32, "tokens"), tf.TensorSpec([2], tf.int32, "seed")]
    return tf.function(generate, specs)


def main() -> int:
    from transformers import AutoTokenizer, TFGPT2LMHeadModel

    tokenizer = AutoTokenizer.from_pretrained(_MODEL)
    generate = sampler(TFGPT2LMHeadModel.from_pretrained(_MODEL))
    calls = [
        {"tokens": np.int32([tokenizer.encode(prompt)]), "seed": np.int32([seed, 0])}
        for prompt in _PROMPTS
        for seed in (1, 2)
    ]
    content = converter.convert(generate, examples=calls[:1])
    expected = [generate(**each)["tokens"].numpy() for each in calls]
    for each in expected:
        print(repr(tokenizer.decode(each[0])))
    differing = 0
    for runtime in ("litert", "tensorflow"):
        run = tflite_ops.Interpreter(model_content=content, runtime=runtime).get_signature_runner()
        same = sum(
            np.array_equal(run(**x)["tokens"], y) for x, y in zip(calls, expected, strict=True)
        )
        print(f"{runtime}: {same} of {len(calls)} texts are TensorFlow's")
        differing += len(calls) - same
    return bool(differing)


if __name__ == "__main__":
    sys.exit(main())
