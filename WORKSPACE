workspace(name = "tflite_ops")

load("//bazel:toolchain.bzl", "toolchain_repository")

toolchain_repository(name = "tflite_ops_toolchain")

load("//bazel:plans.bzl", "plan_repositories")

plan_repositories()
