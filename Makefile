PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench schemas install-check

demo: .venv/installed
	$(BIN)/makoflow demo

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/python -m benchmarks

# Appends changed record types to the committed schema history.
schemas: .venv/installed
	$(BIN)/python -m tests.record_schemas

# Installs the last commit outside the checkout, from a wheel and from a git URL, and runs the demo.
install-check: .venv/installed
	PYTHON=$(PYTHON) bash tests/install_check.sh

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
