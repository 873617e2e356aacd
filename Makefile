PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
INSTALLED := $(VENV)/.installed
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile
export PATH := $(BIN):$(PATH)

.PHONY: install demo test test-real lint bench test-wheel test-container test-slurm

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[test,lint]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/lesionsim demo demo

test: $(INSTALLED)
	$(PYTEST) -m "not real_scans" $(ARGS)

test-real: $(INSTALLED)
	$(PYTEST) -m real_scans $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	benchmarks/install-peers
	$(BIN)/python -m benchmarks.speed $(ARGS)

test-wheel test-container test-slurm: $(INSTALLED)
	scripts/$@
