"""Tries seeds in worker processes, which the converter or TensorFlow itself may bring down."""

import functools
import gc
import logging
import multiprocessing
import os
import queue
import signal
import threading
import traceback
import warnings
from typing import NamedTuple

_CPU_SECONDS = 120


class Outcome(NamedTuple):
    seed: int
    status: str
    """One of right, refused, FAILED, and skipped, which means that eager TensorFlow died."""
    text: str = ""
    """The refusal, or the faults and the program that shows them."""


def try_seed(seed, runtimes, *, only="", shrink_tries=0, if_it_dies=lambda outcome: None):
    # Only the workers pay for importing TensorFlow.
    from .recipes import RECIPES
    from .shrinking import shrink
    from .trial import Fault, Trial

    def failed(trial, faults):
        lines = [f"# {each.runtime}: {each.kind}: {_one_line(each.details)}" for each in faults]
        runtime = faults[0].runtime.replace("converter", "litert")
        return Outcome(seed, "FAILED", "\n".join([*lines, trial.program.script(runtime)]))

    if_it_dies(Outcome(seed, "skipped"))
    trial = Trial.of_seed(seed, [each for each in RECIPES if each.matches(only)])
    if_it_dies(failed(trial, [Fault("converter", "crash or hang", "the process died")]))
    faults, refusal = trial.verdict(runtimes)
    if not faults:
        return Outcome(seed, "refused" if refusal else "right", refusal)
    if shrink_tries:
        if_it_dies(failed(trial, faults))
        smaller = shrink(trial, faults[0], runtimes, shrink_tries)
        # Stale memory can make a fault come and go.
        if again := smaller.verdict(runtimes).faults:
            return failed(smaller, again)
    return failed(trial, faults)


def _one_line(text):
    return " ".join(text.split())[:300]


def _work(connection, options):
    from support import RUNTIMES

    from .trial import Runtimes

    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    logging.disable()
    runtimes = Runtimes(RUNTIMES)
    gc.freeze()
    warn = functools.partial(_send, connection, False)
    while True:
        seed = connection.recv()
        signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS)
        try:
            _send(connection, True, try_seed(seed, runtimes, if_it_dies=warn, **options))
        except Exception:
            _send(connection, True, Outcome(seed, "FAILED", traceback.format_exc()))


def _send(connection, is_final, outcome):
    connection.send((is_final, outcome))


def _feed_workers(context, seeds, options, outcomes):
    """One worker at a time, with a new one after each that dies."""
    worker = None
    for seed in seeds:
        if worker is None:
            ours, theirs = context.Pipe()
            worker = context.Process(target=_work, args=(theirs, options), daemon=True)
            worker.start()
            theirs.close()
        is_final, outcome = False, Outcome(seed, "FAILED", "# the worker did not start")
        try:
            ours.send(seed)
            while not is_final:
                is_final, outcome = ours.recv()
        except (EOFError, ConnectionError):
            worker = None
        outcomes.put(outcome)


def outcomes(seeds, jobs, **options):
    """As they come. The options are those of `try_seed`."""
    # On CPUs where TensorFlow uses oneDNN, an empty convolution has the wrong shape.
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([f"{__package__}.trial"])
    shared, results = iter(seeds), queue.Queue()
    for _ in range(jobs):
        arguments = context, shared, options, results
        threading.Thread(target=_feed_workers, args=arguments, daemon=True).start()
    return (results.get() for _ in seeds)
