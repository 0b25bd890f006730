"""Executes every generated AVX-512 kernel under Bochs, so that the host need not have AVX-512."""

from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from bochs import Machine
from comparison import differences, seeded_inputs

from tflite_ops.bench.inputs import arrays_for
from tflite_ops.codegen.emit_links import link_numbers
from tflite_ops.codegen.generate import kernels_of, select
from tflite_ops.language.dtypes import float32
from tflite_ops.ops import registry
from tflite_ops.ops.definition import Signature
from tools.accuracy.cases import Case, cases

# The inputs on which Bochs 2.7 departs from Intel's manual in the one instruction that the kernel
# comes down to: vcvttpd2uqq overflows early, vcvtudq2ps drops the last bit before rounding, and
# vpsravq takes a count of 64 as 0. Besides, vrsqrt14ps is off for odd powers of two.
MISEMULATED = {
    "cast float64->uint64": lambda x: x >= 2.0**63,
    "cast complex128->uint64": lambda z: z.real >= 2.0**63,
    "cast uint32->float32": lambda n: n >= 2**31,
    "cast uint32->complex64": lambda n: n >= 2**31,
    "right_shift int64": lambda n, count: count == 64,
    "rsqrt float32": lambda x: np.frexp(x)[0] == 0.5,
}


def inputs_for(case, count=2000):
    inputs = seeded_inputs(case, count)
    if case.name in MISEMULATED:
        return [each[~MISEMULATED[case.name](*inputs)] for each in inputs]
    return inputs


def test_same_bits_as_avx2(tmp_path):
    """AVX2 is emulated too, since Bochs gets a few corner cases wrong at every vector width."""
    ops = registry.elementwise_ops().values()
    # The runtime reaches the other signatures through these kernels and those of Cast.
    direct = [c for op in ops for c in cases(op) if c.signature == c.kernel.signature]
    every_kernel = {kernel for op in ops for each in op.signatures for kernel in op.kernels(each)}
    left_out = every_kernel - {case.kernel for case in direct}
    assert all(kernel.graph.outputs == kernel.graph.inputs for kernel in left_out), (
        "not a mere copy"
    )
    inputs = {case: inputs_for(case) for case in direct}
    machine = Machine(tmp_path)
    for case in direct:
        for isa in ("avx512", "avx2"):
            for bypasses_cache in (False, True):
                machine.add(isa, case, inputs[case], bypasses_cache)
    outputs, found = iter(machine.run()), []
    for case in direct:
        wide, wide_bypassing, narrow, narrow_bypassing = islice(outputs, 4)
        compare = partial(differences, case, inputs[case])
        found += compare(wide_bypassing, wide) + compare(narrow, narrow_bypassing)
        are_twins = case.op.name == "exp" or not case.kernel.on("avx512").own_body
        found += compare(wide, narrow, are_twins=are_twins)
    assert not found, "\n".join(found)


def test_links_give_the_bits_of_their_kernels(tmp_path):
    """Each takes its first input from memory, and then from two negations in registers."""
    stores, loads = 1, 3
    ops = registry.elementwise_ops()
    direct = {
        c.kernel: c for op in ops.values() for c in cases(op) if c.signature == c.kernel.signature
    }
    numbers = link_numbers(kernels_of(select(ops.values())))
    machine, expected_pairs = Machine(tmp_path), []
    for kernel, number in numbers.items():
        case, dtype = direct[kernel], kernel.signature.dtype
        inputs = inputs_for(case, 200)
        # A block with no rare lane, for a long link's own code.
        usual = arrays_for(case.op, case.signature, 224, wide=False).values()
        inputs = [np.concatenate(pair) for pair in zip(usual, inputs, strict=True)]
        chains = [[(number + loads + stores, True, True)]]
        if dtype.bits > 16:
            negate = numbers[ops["neg"].kernel(Signature((dtype,), dtype))]
            negations = [(negate + loads, True, False), (negate, False, False)]
            chains.append([*negations, (number + stores, False, True)])
        for links in chains:
            machine.add_chain("avx512", case, inputs, links)
            machine.add("avx512", case, inputs)
            expected_pairs.append((case, inputs))
    outputs = iter(machine.run())
    for case, inputs in expected_pairs:
        assert not differences(case, inputs, next(outputs), next(outputs))


def test_published_examples(tmp_path):
    lines = (Path(__file__).parents[1] / "data/core-examples.tsv").read_text().splitlines()
    rows = [line.split("\t") for line in lines[2:]]
    machine = Machine(tmp_path)
    for name, inputs, _ in rows:
        case = Case(registry.elementwise_ops()[name], Signature((float32,), float32))
        machine.add("avx512", case, [np.float32(inputs.split(","))])
    for (name, _, outputs), got in zip(rows, machine.run(), strict=True):
        expected = np.float32(outputs.split(","))
        np.testing.assert_allclose(got, expected, rtol=0, atol=1e-6, err_msg=name)
