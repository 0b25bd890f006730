"""Published transformers at a fixed length, as Hugging Face's TensorFlow classes spell them.

They need `pip install transformers==4.49.0 tf_keras`, and download their weights. Later releases
cannot load these weights into TensorFlow.
"""

from __future__ import annotations

from typing import Any

import tensorflow as tf

_TOKENS = 128


def _tokens(name: str, length: int = _TOKENS) -> Any:
    return tf.TensorSpec([1, length], tf.int32, name)


def _text_model(model: Any, output: str) -> Any:
    def run(input_ids: Any, attention_mask: Any) -> dict[str, Any]:
        return {output: model(input_ids=input_ids, attention_mask=attention_mask)[output]}

    return tf.function(run, [_tokens("input_ids"), _tokens("attention_mask")])


def distilbert() -> Any:
    from transformers import TFDistilBertModel

    model = TFDistilBertModel.from_pretrained("distilbert/distilbert-base-uncased")
    return _text_model(model, "last_hidden_state")


def gpt2() -> Any:
    from transformers import TFGPT2LMHeadModel

    return _text_model(TFGPT2LMHeadModel.from_pretrained("openai-community/gpt2"), "logits")


def whisper() -> Any:
    from transformers import TFWhisperForConditionalGeneration

    model = TFWhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")

    def run(features: Any, tokens: Any) -> dict[str, Any]:
        return {"logits": model(input_features=features, decoder_input_ids=tokens).logits}

    return tf.function(run, [tf.TensorSpec([1, 80, 3000], name="features"), _tokens("tokens", 32)])
