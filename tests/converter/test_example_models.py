"""The models under models/, end to end on the three runtimes."""

from functools import cache

import numpy as np
import onnxruntime
import pytest
from converting import assert_close, ops_in
from huggingface_hub import hf_hub_download
from support import Runner

from tflite_ops import converter
from tflite_ops.models import (
    black_scholes,
    gaussian_copula,
    haversine,
    minilm,
    option_book,
    small_cnn,
    transmission_line,
)

# (rtol, atol). Prices are differences of terms near 100, and asin magnifies errors at antipodes.
TOLERANCES = {
    black_scholes: (1e-5, 1e-4),
    haversine: (5e-5, 1e-2),
    gaussian_copula: (1e-5, 1e-5),
    option_book: (1e-13, 2e-13),
    transmission_line: (2e-5, 1e-5),
    small_cnn: (1e-4, 1e-4),
}


@cache
def built(module):
    source = module.build()
    return source, converter.convert(source)


@pytest.mark.parametrize("module", TOLERANCES, ids=lambda each: each.__name__.rpartition(".")[2])
def test_one_file_gives_tensorflows_results_at_several_sizes(module, runtime):
    source, content = built(module)
    with Runner(content, runtime) as runner:
        for count in (37, 1, 300):
            inputs = module.example_inputs(count, seed=count)
            assert_close(runner(inputs), source(*inputs.values()), *TOLERANCES[module])


@pytest.fixture(scope="module")
def sentence_encoders():
    try:
        source = minilm.build()
        minilm.example_inputs()
        export = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        pytest.skip(f"needs to download all-MiniLM-L6-v2: {error}")
    return converter.convert(source), onnxruntime.InferenceSession(export)


def published_embeddings(session, inputs):
    """Mean pooling and normalisation, as the model's card prescribes."""
    wide = {name: x.astype(np.int64) for name, x in inputs.items()}
    (tokens,) = session.run(None, wide | {"token_type_ids": 0 * wide["input_ids"]})
    mask = inputs["attention_mask"][:, :, None].astype(np.float32)
    mean = (tokens * mask).sum(axis=1) / mask.sum(axis=1)
    return {"embedding": mean / np.linalg.norm(mean, axis=1, keepdims=True)}


def test_minilm_matches_its_published_onnx_export(sentence_encoders, runtime):
    content, session = sentence_encoders
    with Runner(content, runtime) as runner:
        for sentences in (minilm.SENTENCES, ["Rain."], [" ".join(minilm.SENTENCES), "Short."]):
            inputs = minilm.example_inputs(sentences)
            assert_close(runner(inputs), published_embeddings(session, inputs), 0, 1e-4)


def test_minilm_has_one_gelu_per_layer(sentence_encoders):
    ops = ops_in(sentence_encoders[0])
    assert (ops["GELU"], ops["Erf"]) == (minilm.LAYERS, 0)
