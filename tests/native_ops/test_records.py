"""The snapshot of TensorFlow's OpDefs, and what a build takes from the records."""

import re
from pathlib import Path

import numpy as np
import pytest
from support import run

from tflite_ops.build.builder import build_library
from tflite_ops.build.sources import SourceTree, target_sources
from tflite_ops.build.targets import TARGETS, host_target
from tflite_ops.codegen import emit_records
from tflite_ops.model_file import save, to_bytes
from tflite_ops.ops import op_defs, registry
from tflite_ops.ops.native import NativeOp
from tools import op_defs as snapshots
from tools.calls.call import Call
from tools.calls.drawing import draw_calls, timed_calls
from tools.calls.models import assert_results, model_of


def test_the_snapshot_is_tensorflows():
    """`python -m tools.op_defs` writes it again."""
    assert op_defs.SNAPSHOT.read_text().splitlines() == snapshots.render().splitlines()


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"custom_name": "Rol"}, "TensorFlow has no op 'Rol'"),
        ({"custom_name": "Roll", "ranks": {"axes": 1}}, "no input or attribute 'axes'"),
    ],
)
def test_a_mistake_in_a_record_is_named(facts, message):
    with pytest.raises(ValueError, match=message):
        NativeOp(summary="", draw=dict, source="", **facts)


def test_every_op_on_plain_tensors_has_timed_calls_that_grow():
    for op in registry.native_ops().values():
        if op.uses_files:
            continue
        on_shapes = ("BroadcastGradientArgs", "ConcatOffset", "ShapeN")
        has_one_size = op.custom_name in ("StatelessRandomGetKeyCounter", *on_shapes)
        if not (has_one_size or {"variant", "resource"} & {each.type for each in op.operands}):
            small, large = (timed_calls(op, size)[0] for size in (1000, 10_000))
            sizes = [sum(x.size for x in (*y.operands, *y.expected())) for y in (small, large)]
            assert sizes[0] < sizes[1], op.custom_name


def test_a_source_is_compiled_for_each_isa_only_if_its_record_asks():
    units = target_sources(TARGETS["linux-x86_64"], ops=map(registry.find, ["Sum", "AddN"])).units
    native = [unit for unit in units if unit.path.startswith(emit_records.FOLDER)]
    assert sorted((unit.path.rpartition("/")[2], unit.isa.name) for unit in native) == [
        ("add.cc", "baseline"),
        *(("reduce.cc", isa) for isa in ("avx2", "avx512", "baseline")),
    ]


def test_a_build_for_a_model_has_only_its_ops_and_types(cli, tmp_path):
    def model(name, dtype):
        call = Call.of(name, [np.arange(4).astype(dtype), np.int32(0)])
        return model_of([(call, [np.zeros(4, dtype)])])

    kept, feeds = model("Cumsum", "float16")
    save(kept, tmp_path / "model.tflite")
    library = str(tmp_path / "libmine.so")
    cli("build", "--model", tmp_path / "model.tflite", "-o", library)
    assert run(to_bytes(kept), feeds, library=library)[0].tolist() == [0, 1, 3, 6]
    for name, dtype, message in (
        ("Cumsum", "complex64", "Cumsum: x has type complex64, and must be"),
        ("Cumprod", "float16", "'Cumprod' is not in this library"),
    ):
        other, feeds = model(name, dtype)
        with pytest.raises(RuntimeError, match=message):
            run(to_bytes(other), feeds, library=library)


def test_the_architecture_pages_op_is_one_record_and_one_run(forget_own_ops, tmp_path):
    page = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    section = page.partition("## Adding a native op")[2]
    record, kernel = re.findall(r"```(?:python|cpp)\n(.*?)```", section, re.DOTALL)
    exec(record, {"__name__": "page"})
    op = registry.find("L2Loss")
    tree = target_sources(host_target(), ops=[op])
    tree = SourceTree({**tree.files, f"tflite_ops/kernels/{op.source}": kernel}, tree.units)
    build_library(host_target(), tree, tmp_path / "libpage.so")
    cases = draw_calls(op).accepted
    model, feeds = model_of(cases)
    assert_results(cases, run(to_bytes(model), feeds, library=str(tmp_path / "libpage.so")))
