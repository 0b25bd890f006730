"""Each native op's form for `builtins_only`, on a bare runtime and the calls that the op draws."""

import pytest
from support import RUNTIMES, run

from tflite_ops import converter, model_file
from tflite_ops.converter.lowering.builtins_only import fourier_forms  # noqa: F401  Registers them.
from tflite_ops.ops import registry
from tflite_ops.ops.composite import all_builtin_forms
from tools.calls.drawing import draw_calls
from tools.calls.models import assert_results, composite_model_of


def is_covered(call, results):
    """A bare runtime may fail on an empty tensor, and has no arithmetic for the other types."""
    is_plain = call.operands[0].dtype in ("float32", "complex64", "int64") and all(
        y.size for y in results
    )
    return is_plain and call.attributes.get("data_format") != "NCDHW"


@pytest.mark.parametrize("name", all_builtin_forms())
def test_results_agree(name):
    op = registry.find(name)
    draws = 24 if op.family == "fourier" else 120  # Each transform is many operators.
    cases = [case for case in draw_calls(op, draws).accepted if is_covered(*case)]
    assert cases
    model, feeds = composite_model_of(cases, 0)
    content = converter.convert(model_file.to_bytes(model), builtins_only=True)
    for runtime in RUNTIMES:
        assert_results(cases, run(content, feeds, runtime, stock=True), roundings=4)
