load("@tflite_ops_toolchain//:facts.bzl", "HOST_TARGET", "LIBRARY_NAMES")
load("//bazel:library.bzl", "tflite_ops_library")

package(default_visibility = ["//visibility:public"])

filegroup(
    name = "sources",
    srcs = glob(
        ["python/**", "tflite_ops/**"],
        exclude = [
            "**/__pycache__/**",
            "python/tflite_ops/converter/**",
            "python/tflite_ops/libtflite_ops.*",
            "python/tflite_ops/math.pyi",
            "python/tflite_ops/models/**",
        ],
    ),
)

[
    tflite_ops_library(name = target, out = target + "/" + library_name, target = target)
    for target, library_name in LIBRARY_NAMES.items()
]

[
    tflite_ops_library(name = "libtflite_ops.so", out = "libtflite_ops.so", target = target)
    for target in LIBRARY_NAMES
    if target == HOST_TARGET
]
