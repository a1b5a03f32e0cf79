# Every target sets itself up: all it needs is Python 3.11 or later, make and a C compiler.
PYTHON ?= python3
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin
CORE := $(wildcard evalue_codec/_core/*/*.pyx evalue_codec/_core/*/*.px[di] evalue_codec/_codec/typed/nodes/*.p[xy]*)
EXTRAS := test,jax,scipy,onnx,zstandard,fsspec,dask,pillow,pyarrow,duckdb
export EVALUE_REQUIRE_CORE := 1

.PHONY: demo test test-browser test-newest test-asan test-without-core laws lint examples devices bench fuzz vectors package clean

demo: .venv/.built  ## save a real sample, load it back and inspect it
	$(BIN)/python examples/save_and_load.py out/inputs.ev
	$(BIN)/evalue inspect out/inputs.ev

test: .venv/.dev .venv/.built
	$(BIN)/pytest -q -n auto --maxprocesses 4

test-browser: .venv/.dev .venv/.built  ## needs chromium
	$(BIN)/pytest -q -m browser

test-newest:  ## the tests that need no torch, on NEWEST_PYTHON
	$(NEWEST_PYTHON) -m venv build/newest
	build/newest/bin/pip install --quiet --editable '.[$(EXTRAS)]'
	build/newest/bin/pytest -q -n auto --maxprocesses 4 -m 'not torch and not huge and not java and not cpp and not browser and not js'

test-asan: .venv/.dev  ## the core's tests, on a build with gcc's AddressSanitizer
	tools/test_under_asan.sh

test-without-core: .venv/.dev  ## the tests that need no torch, as an install with no C compiler runs
	tools/test_without_core.sh -n auto --maxprocesses 4

lint: .venv/.dev .venv/.built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

laws: .venv/.dev .venv/.built  ## the laws on fresh inputs, a thousand each
	$(BIN)/pytest -q tests/laws --hypothesis-profile=fresh

examples: demo .venv/.dev  ## these download four small models
	$(BIN)/python examples/model_inputs.py out
	$(BIN)/python examples/resume_training.py out
	$(BIN)/python examples/fine_tune_on_ranks.py out
	$(BIN)/python examples/model_server.py
	$(BIN)/python examples/log_requests.py
	$(BIN)/python examples/prepare_in_pool.py
	$(BIN)/python examples/capture_and_replay.py out
	$(BIN)/python examples/embed_dataset.py

devices: c c-targets java build/executorch/runner .venv/.dev  ## all that is not Python; .ci/run lists what it needs
	$(BIN)/pytest -q -m 'java or cpp'
	$(BIN)/python examples/java_client.py
	$(BIN)/python examples/run_on_executorch.py out

bench: .venv/.dev .venv/.built  ## options go in BENCH, such as BENCH=--tiny
	$(BIN)/python -m tools.bench $(BENCH)

fuzz: .venv/.built  ## needs clang; see fuzz/README.md
	fuzz/run.sh

vectors: .venv/.built
	$(BIN)/python -m tools.vectors

package: .venv/.dev  ## build dist/, and try each way of installing in a clean environment
	$(BIN)/python tools/check_packaging.py

clean:
	rm -rf .venv build dist out js/node_modules js/dist js/build *.egg-info evalue_codec/_core/*/*.c evalue_codec/_core/*/*.so
	rm -f evalue_codec/_codec/typed/nodes/*.c evalue_codec/_codec/typed/nodes/*.so

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.built: pyproject.toml setup.py $(CORE) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | .venv/.built
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --editable '.[dev,$(EXTRAS)]'
	$(BIN)/pip install --quiet --no-deps executorch==1.4.1 torchao
	touch $@

include c/rules.mk
include java/rules.mk
include c/executorch/rules.mk
include js/rules.mk
