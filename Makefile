PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
JAX_VENV := build/jax
BENCHMARK := $(BIN)/python -m benchmarks --json results/benchmark.json --jax $(JAX_VENV)/bin/python

.PHONY: benchmark demo docs test test-extras test-ptx test-gpu lint

demo: $(VENV)/.installed
	$(BIN)/devdyn evolve DevDyn-TMaze-v0 --controller plastic --out runs/demo --video

test: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto --dist worksteal

test-extras: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet -e ".[sb3,examples,slurm]"
	$(BIN)/pytest -q -n auto tests/extras "tests/test_manual.py::test_page_snippets_run[pytorch]"

test-ptx: $(VENV)/.installed-dev
	$(BIN)/pytest -q -n auto tests/cuda --all-kernels

test-gpu: $(VENV)/.installed-dev
	$(BIN)/pip install --quiet -e ".[cuda]"
	$(BIN)/pytest -q -n auto tests/cuda --all-kernels --gpu

benchmark: $(VENV)/.installed-dev $(JAX_VENV)/.installed
	$(BENCHMARK) --compile
	$(BENCHMARK) $(BENCHMARK_ARGS)
	$(BENCHMARK) --page docs/performance.md

docs: $(VENV)/.installed
	$(BIN)/pip install --quiet -e ".[docs]"
	$(BIN)/sphinx-build -q -W docs build/manual

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e ".[dev]"
	touch $@ $(VENV)/.installed

$(JAX_VENV)/.installed: benchmarks/peers/requirements-jax.txt
	$(PYTHON) -m venv $(JAX_VENV)
	$(JAX_VENV)/bin/pip install --quiet -r $<
	touch $@
