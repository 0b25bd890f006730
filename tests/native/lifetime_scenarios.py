"""`python lifetime_scenarios.py RUNTIME SCENARIO`, in the folder that test_lifetimes.py makes."""

import _ctypes
import ctypes
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import tflite_ops
from tflite_ops.runtime.runtimes import interpreter_module

RUNTIME, SCENARIO = sys.argv[1:]
STOCK = interpreter_module(RUNTIME)
MODEL = Path("model.tflite").read_bytes()
LARGE = 1 << 19


def create(delegate=None, threads=1):
    """XNNPACK's own threads do not survive a fork, and would spoil the counts."""
    resolvers = STOCK.OpResolverType
    return STOCK.Interpreter(
        model_content=MODEL,
        experimental_delegates=[delegate or tflite_ops.load_delegate(runtime=RUNTIME)],
        num_threads=threads,
        experimental_op_resolver_type=(
            resolvers.AUTO if threads == 1 else resolvers.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        ),
    )


def check(interpreter, count):
    x = np.linspace(-2, 2, count, dtype=np.float32)
    (y,) = interpreter.get_signature_runner()(a=x, b=np.float32([1])).values()
    np.testing.assert_allclose(y, x + 1, atol=1e-6)


def thread_count():
    return len(os.listdir("/proc/self/task"))


def delegate_destroyed_first():
    delegate = tflite_ops.load_delegate(runtime=RUNTIME)
    interpreter = create(delegate)
    check(interpreter, 5)
    delegate.__del__()
    check(interpreter, 50)
    del interpreter


def one_delegate_on_many_threads():
    delegate = tflite_ops.load_delegate(runtime=RUNTIME)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda k: check(create(delegate, 1 + k % 4), LARGE + k), range(24)))


def threads_start_only_for_large_tensors():
    before = thread_count()
    interpreter = create(threads=3)
    check(interpreter, 4096)
    assert thread_count() == before
    check(interpreter, LARGE)
    check(create(threads=2), LARGE)
    assert thread_count() == before + 2


def fork_after_threads():
    interpreter, busy = create(threads=2), create(threads=3)
    check(interpreter, LARGE)
    check(busy, LARGE)
    # Some forks then come while the pool's mutex is held.
    invoking = threading.Thread(target=lambda: [busy.invoke() for _ in range(200)])
    invoking.start()
    for _ in range(10):
        child = os.fork()
        if child == 0:
            check(interpreter, LARGE)
            # C's exit runs the library's destructor, which os._exit would skip.
            ctypes.CDLL(None).exit(0 if thread_count() == 2 else 1)
        assert os.waitpid(child, 0)[1] == 0
    invoking.join()
    check(interpreter, LARGE)


def two_builds_and_unloading():
    path = os.path.abspath("copy.so")
    delegate = STOCK.load_delegate(path)
    ours, theirs = create(threads=2), create(delegate, threads=2)
    check(ours, LARGE)
    before = thread_count()
    check(theirs, LARGE)
    assert thread_count() == before + 1
    handle = delegate._library._handle
    del theirs, delegate
    _ctypes.dlclose(handle)
    assert path not in Path("/proc/self/maps").read_text()
    check(ours, LARGE)


def invoke_after_a_failed_resize():
    interpreter = create()
    check(interpreter, 6)
    interpreter.resize_tensor_input(interpreter.get_input_details()[1]["index"], [4])
    np.testing.assert_raises_regex(RuntimeError, r"\[6\] and \[4\]", interpreter.allocate_tensors)
    np.testing.assert_raises(RuntimeError, interpreter.invoke)
    check(interpreter, 7)


def exit_while_running():
    interpreter = create(threads=3)
    check(interpreter, LARGE)
    started = threading.Event()

    def invoke_forever():
        while True:
            interpreter.invoke()
            started.set()

    threading.Thread(target=invoke_forever, daemon=True).start()
    started.wait()


class HeapUse(ctypes.Structure):
    """glibc's mallinfo."""

    _fields_ = (("_", ctypes.c_int * 7), ("bytes_in_use", ctypes.c_int), ("__", ctypes.c_int * 2))


def memory_stays_flat():
    heap_use = ctypes.CDLL(None).mallinfo
    heap_use.restype = HeapUse
    delegate = tflite_ops.load_delegate(runtime=RUNTIME)

    def bytes_after(cycles):
        for cycle in range(cycles):
            interpreter = create(delegate, threads=2)
            interpreter.resize_tensor_input(0, [1 + cycle % 100])
            interpreter.allocate_tensors()
            interpreter.invoke()
        return heap_use().bytes_in_use

    cycles = 100_000
    before = bytes_after(1000)
    growth = bytes_after(cycles) - before
    print(f"the heap grew by {growth} bytes in {cycles} cycles")
    # The smallest leak is 32 bytes a cycle.
    assert growth < 2 * cycles, growth


globals()[SCENARIO]()
