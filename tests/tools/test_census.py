"""The census leaves no function out, its page is current, and it tells the outcomes apart."""

import contextlib

import numpy as np
import pytest
from support.runtimes import tflite_runtime_python

from tools.census import judging, page, results, tables, walk
from tools.census.gradients import batches, command
from tools.census.gradients.gradient_case import GradientCase
from tools.census.trials import BadCase, Trials

ENTRIES = walk.entries()
RESULTS = results.load(ENTRIES.values())


def test_every_public_function_has_a_case_or_a_reason():
    assert len(ENTRIES) > 1000
    assert [name for name, entry in ENTRIES.items() if not entry.text] == []


@pytest.mark.parametrize("namespace", walk.NAMESPACES)
def test_every_line_of_a_table_is_used(namespace):
    texts = {f"{namespace}.{name}": text for name, text in tables.read(namespace).items()}
    assert {name: ENTRIES[name].text for name in texts} == texts


def test_every_case_has_been_tried():
    untried = [name for name, row in RESULTS.items() if not all(row.values())]
    assert untried == [], "run `python -m tools.census --only new`"


def test_the_page_shows_the_recorded_outcomes():
    assert page.PATH.read_text(encoding="utf-8") == page.updated(ENTRIES.values(), RESULTS)


def test_every_gradient_has_been_tried_and_is_on_its_page():
    recorded = command.load()
    untried = [name for name, row in recorded.items() if not row["ours"]]
    assert untried == [], "run `python -m tools.census --gradients --only new`"
    assert command.PAGE.read_text(encoding="utf-8") == command.updated_page(recorded)


def test_a_layer_is_differentiated_by_its_weights_too():
    (gradients,) = GradientCase(ENTRIES["keras.layers.Embedding"]).expected[0]
    assert [each.shape for each in gradients.values()] == [(6, 4)]


def difference(got, expected):
    return judging.difference(*([{"y": np.asarray(y)} for y in each] for each in (got, expected)))


@pytest.mark.parametrize(
    ("got", "expected", "message"),
    [
        ([1.001, 2.0], [1.0, 2.0], "has"),
        ([np.nan], [1.0], "has"),
        ([5.0, np.finfo(float).min], [1.0, np.finfo(float).min], "has"),
        ([[1.0]], [1.0], "shape"),
        ([1], [1.0], "int64"),
        ([2**40], [2**40 + 1], "has"),
    ],
)
def test_judging_sees(got, expected, message):
    assert not difference([expected], [expected])
    assert message in difference([got], [expected])


def test_random_answers_are_judged_as_distributions():
    a, b = np.random.default_rng(0).normal(size=(2, 300, 24))
    assert not difference(a, b)
    assert "distribution" in difference(a * 1.2, b)
    assert "distribution" in difference([a[0]] * 300, b)


def test_trials_tell_the_outcomes_apart_and_survive_a_crash():
    tflite_runtime_python()

    def verdict(text, contender="stock"):
        return trials.verdict(ENTRIES["tf.math.erf"]._replace(text=text), contender)

    # This process may have run TensorFlow already.
    with contextlib.closing(Trials("spawn")) as trials:
        assert verdict("__import__('os').abort()").is_crash
        assert verdict("f(x)").outcome == results.REFUSED
        assert verdict("f(x)", "ours").outcome == results.RIGHT
        assert verdict("x + 1 equals x + 2").outcome == results.WRONG
        assert verdict("tf.reshape(x, [n, n]) equals x").outcome == results.FAILS
        with pytest.raises(BadCase):
            verdict("f(text)")

        texts = [
            "f(x)",
            "tf.floor(x)",
            "x * x equals x * x * 1.01",
            "tf.reshape(x, [n, n]) equals x[:, :n]",
        ]
        entries = [ENTRIES["tf.math.erf"]._replace(text=text) for text in texts]
        found = {x.text: verdict.outcome for x, verdict in batches.verdicts(trials, entries, 3)}
        outcomes = [results.RIGHT, batches.NO_GRADIENT, results.WRONG, results.FAILS]
        assert found == dict(zip(texts, outcomes, strict=True))
