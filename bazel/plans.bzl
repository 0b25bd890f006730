"""Asks the Python package, for each target, which files there are and how each is compiled.

Bazel must know a rule's actions before it runs any. A plan is fetched only if its target is built.
"""

load("@tflite_ops_toolchain//:facts.bzl", "LIBRARY_NAMES", "PYTHON")
load(":toolchain.bzl", "ask_package", "checkout")

PlanInfo = provider("What `tflite_ops.build.bazel plan` printed.", fields = ["plan"])

def _plan(ctx):
    return [PlanInfo(plan = json.decode(ctx.attr.json))]

plan = rule(implementation = _plan, attrs = {"json": attr.string()})

_BUILD = """load("{rules}", "plan")

plan(name = "plan", json = {json}, visibility = ["//visibility:public"])
"""

def _plan_repository(ctx):
    packages = ["python/tflite_ops/" + name for name in ("language", "ops", "codegen", "build")]
    for folder in packages + ["tflite_ops"]:
        ctx.watch_tree(checkout(ctx).get_child(folder))
    found = ask_package(ctx, PYTHON, "plan", ctx.attr.target, ctx.getenv("TFLITE_OPS_ONLY", ""))
    ctx.file("BUILD", _BUILD.format(rules = Label(":plans.bzl"), json = repr(json.encode(found))))

plan_repository = repository_rule(
    implementation = _plan_repository,
    attrs = {"target": attr.string()},
)

def plan_repositories():
    for target in LIBRARY_NAMES:
        plan_repository(name = "tflite_ops_" + target, target = target)
