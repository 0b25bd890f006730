"""Generates, compiles and links the library for one target."""

load("@tflite_ops_toolchain//:facts.bzl", "PYTHON")
load(":plans.bzl", "PlanInfo")

def _generate(ctx, plan):
    """The source tree, by relative path, and the folder that holds it."""
    folder = ctx.label.name + ".tree"
    files = {path: ctx.actions.declare_file(folder + "/" + path) for path in plan["files"]}
    root = files[plan["files"][0]].path.removesuffix("/" + plan["files"][0])
    ctx.actions.run(
        executable = PYTHON,
        arguments = ["-B", "-m", "tflite_ops.build.bazel"] + plan["generate"] + [root],
        env = {"PYTHONPATH": (ctx.attr._sources.label.workspace_root or ".") + "/python"},
        inputs = ctx.files._sources,
        outputs = files.values(),
        mnemonic = "Generate",
    )
    return files, root

def _zig(ctx, mnemonic, arguments, inputs, output):
    cache = output.path + ".cache"
    ctx.actions.run(
        executable = ctx.file._zig,
        arguments = arguments,
        env = {"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache},
        inputs = inputs + [ctx.file._zig_library],
        outputs = [output],
        mnemonic = mnemonic,
    )
    return output

def _compile(ctx, unit, files, root):
    output = ctx.actions.declare_file("{}.objects/{}".format(ctx.label.name, unit["object"]))
    arguments = [
        argument.format(root = root, zig_root = ctx.file._zig.dirname)
        for argument in unit["arguments"]
    ]
    inputs = [files[path] for path in unit["reads"]]
    return _zig(ctx, "Compile", arguments + ["-o", output.path], inputs, output)

def _library(ctx):
    plan = ctx.attr.plan[PlanInfo].plan
    files, root = _generate(ctx, plan)
    inputs = [_compile(ctx, unit, files, root) for unit in plan["units"]]
    if plan["libc"]:
        stub = _compile(ctx, plan["libc"]["unit"], files, root)
        libc = ctx.actions.declare_file(ctx.label.name + ".objects/libc.so")
        arguments = plan["libc"]["link"] + [stub.path, "-o", libc.path]
        inputs.append(_zig(ctx, "Link", arguments, [stub], libc))
    for name, command in plan["imports"].items():
        output = ctx.actions.declare_file("{}.objects/{}".format(ctx.label.name, name))
        arguments = [argument.format(root = root) for argument in command] + ["-l", output.path]
        inputs.append(_zig(ctx, "Link", arguments, files.values(), output))
    library = ctx.actions.declare_file(ctx.attr.out)
    arguments = plan["link"] + [each.path for each in inputs] + [plan["output_flag"] + library.path]
    return [DefaultInfo(files = depset([_zig(ctx, "Link", arguments, inputs, library)]))]

_library_rule = rule(
    implementation = _library,
    attrs = {
        "out": attr.string(mandatory = True),
        "plan": attr.label(providers = [PlanInfo]),
        "_sources": attr.label(default = "//:sources"),
        "_zig": attr.label(default = "@tflite_ops_toolchain//:ziglang/zig", allow_single_file = True),
        "_zig_library": attr.label(
            default = "@tflite_ops_toolchain//:ziglang/lib",
            allow_single_file = True,
        ),
    },
)

def tflite_ops_library(name, out, target):
    _library_rule(name = name, out = out, plan = "@tflite_ops_{}//:plan".format(target))
