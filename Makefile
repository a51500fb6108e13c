PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint kafka chaos soak bench bench-all profiles corpora-given

demo: .venv/installed
	@$(BIN)/ngram-worker demo

# Most of the time goes to waiting for Kafka, so two files run at once.
test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile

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

END_TO_END = $(BIN)/python -m benchmarks.end_to_end $(CORPORA) --peers .venv-peers/bin/python --quix .venv-quix/bin/python

bench: corpora-given .venv/installed .venv-peers/installed .venv-quix/installed
	.venv-peers/bin/python -m benchmarks.engine $(CORPORA) topics languages
	$(END_TO_END) --headline

bench-all: corpora-given .venv/installed .venv-peers/installed .venv-quix/installed
	.venv-peers/bin/python -m benchmarks.engine $(CORPORA)
	.venv-peers/bin/python -m benchmarks.published $(CORPORA)
	$(BIN)/python -m benchmarks.live_learning $(CORPORA)
	$(END_TO_END)

profiles: corpora-given .venv/installed
	$(BIN)/python profiles/build_language.py $(CORPORA)/lang-train profiles/language.ngm
	$(BIN)/python profiles/build_support.py $(CORPORA)/banking77 profiles/support.ngm

corpora-given:
	@test -d "$(CORPORA)" || { echo "Give CORPORA=FOLDER; docs/benchmarks.md says what it holds."; exit 2; }

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,registry]'
	touch $@

.venv-peers/installed: pyproject.toml constraints.txt benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --constraint constraints.txt --requirement benchmarks/peers.txt --editable .
	touch $@

.venv-quix/installed: benchmarks/quix.txt
	$(PYTHON) -m venv .venv-quix
	.venv-quix/bin/pip install --quiet --requirement benchmarks/quix.txt
	touch $@
