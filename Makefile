PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kafka chaos soak

demo: .venv/installed
	@$(BIN)/ngram-worker demo

test: .venv/installed
	$(BIN)/pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

kafka: .venv/installed
	@$(BIN)/python -m tests.cluster

chaos: .venv/installed
	$(BIN)/python -m tests.chaos

soak: .venv/installed
	$(BIN)/python -m tests.soak

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,registry]'
	touch $@
