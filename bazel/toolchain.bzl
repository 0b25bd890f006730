"""Installs the pinned compiler with pip, and reads the list of targets from the Python package."""

def run(ctx, arguments, environment = {}):
    """A command's output, in a repository rule."""
    result = ctx.execute(arguments, environment = environment)
    if result.return_code != 0:
        fail("{} failed:\n{}".format(arguments, result.stderr))
    return result.stdout

def checkout(ctx):
    return ctx.path(Label("//:BUILD")).dirname

def ask_package(ctx, python, *arguments):
    """Runs tflite_ops.build.bazel, which needs only the standard library."""
    command = [python, "-B", "-m", "tflite_ops.build.bazel"] + list(arguments)
    return json.decode(run(ctx, command, {"PYTHONPATH": str(checkout(ctx).get_child("python"))}))

def _toolchain(ctx):
    for name in ("targets.py", "toolchain.py"):
        ctx.watch(checkout(ctx).get_child("python/tflite_ops/build", name))
    facts = ask_package(ctx, ctx.getenv("PYTHON", "python3"), "facts")
    pip = [facts["PYTHON"], "-m", "pip", "install", "--no-compile", "--target", "."]
    run(ctx, pip + [facts["COMPILER_REQUIREMENT"]])
    ctx.file("facts.bzl", "".join(["{} = {}\n".format(k, repr(v)) for k, v in facts.items()]))
    ctx.file("BUILD", 'exports_files(["ziglang/zig", "ziglang/lib"])\n')

toolchain_repository = repository_rule(implementation = _toolchain)
