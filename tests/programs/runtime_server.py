"""Runs models on one runtime, each in a fork of its own. It is a script for that runtime's venv.

It reads pickled requests, and answers each with a list: for each call of the model, the
outputs or the error's text, and last the signal's number if the fork died.
"""

import gc
import os
import pickle
import resource
import signal
import sys
import warnings

import tflite_ops

# NumPy 1 cannot read NumPy 2's arrays in protocol 5.
PROTOCOL = 4
_WALL_SECONDS = 300
_BYTES = 4 << 30


def _load(runtime, model, allocates_first):
    interpreter = tflite_ops.Interpreter(model_content=model, runtime=runtime)
    if allocates_first:
        try:
            interpreter.allocate_tensors()
        except RuntimeError:
            # It takes each dynamic size as 1, which the program need not accept.
            return _load(runtime, model, allocates_first=False)
    return interpreter.get_signature_runner()


def _answers(runtime, model, calls, allocates_first):
    try:
        run = _load(runtime, model, allocates_first)
    except Exception as error:
        yield from [f"on loading: {error}"] * len(calls)
        return
    for call in calls:
        try:
            yield run(**call)
        except Exception as error:
            yield str(error)


def _in_a_fork(runtime, cpu_seconds, *request):
    reading, writing = os.pipe()
    if not (child := os.fork()):
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)
        signal.alarm(_WALL_SECONDS)
        resource.setrlimit(resource.RLIMIT_DATA, (_BYTES, _BYTES))
        with open(writing, "wb", buffering=0) as pipe:
            for answer in _answers(runtime, *request):
                pipe.write(pickle.dumps(answer, PROTOCOL))
        os._exit(0)
    os.close(writing)
    answers = []
    with open(reading, "rb") as pipe:
        while pipe.peek(1):
            answers.append(pickle.load(pipe))
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return [*answers, -status] if status else answers


def serve(runtime):
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _loaded_once_for_all_forks = tflite_ops.load_delegate(runtime=runtime)
    gc.freeze()
    while sys.stdin.buffer.peek(1):
        replies.write(pickle.dumps(_in_a_fork(runtime, *pickle.load(sys.stdin.buffer)), PROTOCOL))
        replies.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
