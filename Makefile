# Each target sets up what it needs, from Python and make alone.
PYTHON ?= python3
BIN := .venv/bin
# Each worker holds a TensorFlow, so more of them cost more than they give.
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal
HAND_WRITTEN_KERNEL_TESTS := tests/native/test_quantized_kernels.py tests/native/test_chains.py \
  tests/native_ops/test_against_tensorflow.py tests/native_ops/test_errors.py \
  tests/native_ops/test_lists.py::test_agrees_with_tensorflow
SLOW_TESTS := tests/converter/test_oldest_tensorflow.py tests/native/test_sanitizers.py \
  tests/test_docs.py tests/converter/test_every_op.py tests/converter/test_jax.py \
  tests/converter/test_linear_algebra.py tests/native/test_lifetimes.py \
  tests/programs/test_short_run.py tests/tools/test_coefficients.py
NATIVE_SOURCES = $(shell find benchmarks examples tests tflite_ops -name '*.c' -o -name '*.cc' -o -name '*.h')

# pip leaves compiling to the first import, which must then be free to keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow test-programs test-deployment lint accuracy library wheels clean

demo: library
	$(BIN)/tflite-ops demo

test: library .venv/has-dev .venv-tflite-runtime/ready
	$(PYTEST) $(or $(TESTS),$(SLOW_TESTS:%=--ignore=%))

# The manual's samples, the sanitizers and fuzzers, the oldest TensorFlow and other long tests.
test-slow: library .venv/has-dev .venv-tflite-runtime/ready
	$(PYTEST) $(SLOW_TESTS)

# Generated TensorFlow programs on the three runtimes, as in PROGRAMS='--count 5000 --seed 1'.
test-programs: library .venv/has-dev .venv-tflite-runtime/ready
	PYTHONPATH=tests $(BIN)/python -m programs $(PROGRAMS)

# Cross-builds, packages and emulators. `.ci/install` provides what these would skip without.
test-deployment: library .venv/has-dev .venv-tflite-runtime/ready
	$(PYTEST) tests/deployment
	$(PYTEST) --boards $(HAND_WRITTEN_KERNEL_TESTS)

lint: library .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=python $(BIN)/lint-imports --no-cache
	@$(BIN)/clang-format --dry-run -Werror $(NATIVE_SOURCES)

# Measures each kernel that has changed, and rewrites docs/ops.md and the plot.
accuracy: .venv/has-dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	$(BIN)/python -m tools.accuracy --prove --group core,erf,activation
	$(BIN)/python -m tools.accuracy --docs docs

library: .venv/has-product
	$(BIN)/python -m tflite_ops.build.builder

wheels: .venv/has-dev
	$(BIN)/python -m build --sdist
	for target in linux-x86_64 linux-aarch64 linux-armv7 macos-arm64 windows-x86_64; do \
	  TFLITE_OPS_TARGET=$$target $(BIN)/python -m build --wheel || exit; \
	done

clean:
	rm -rf .venv .venv-* dist python/tflite_ops/libtflite_ops.* python/tflite_ops/math.pyi

.venv/has-product: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[build,converter]'
	touch $@

.venv/has-dev: .venv/has-product
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@

# tflite-runtime needs NumPy 1, and has wheels for Linux up to Python 3.11. Its tests skip without.
.venv-tflite-runtime/ready:
	@for python in $(PYTHON) python3.11 python3.10; do \
	  $$python -c 'import sys; sys.exit(sys.platform != "linux" or sys.version_info >= (3, 12))' \
	    2>/dev/null || continue; \
	  $$python -m venv $(@D) && \
	    $(@D)/bin/python -m pip install --quiet tflite-runtime==2.14.0 'numpy<2' && touch $@; \
	  exit; \
	done
