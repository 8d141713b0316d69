PYTHON ?= python3
BIN := .venv/bin
# CUDA 13 needs driver 580 or later.
DRIVER := $(shell nvidia-smi --query-gpu=driver_version --format=csv,noheader 2>/dev/null | grep -Eom1 '^[0-9]+')
CUDA := $(if $(DRIVER),$(shell [ $(DRIVER) -ge 580 ] && echo cuda13 || echo cuda12))
comma := ,

.PHONY: run test lint bench

run: .venv/with-run
	$(BIN)/python -m jaxtec.main --config=configs/pmgc.py $(ARGS)

test: lint
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/mypy

bench: .venv/with-bench
	$(BIN)/python -m benchmarks.speed $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/with-run: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".$(if $(CUDA),[$(CUDA)])"
	touch $@

.venv/with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*$(if $(CUDA),$(comma)$(CUDA))]"
	touch $@ .venv/with-run
