PYTHON ?= python3
BIN := .venv/bin
WORDS ?= /usr/share/dict/american-english
WORDNET ?= /usr/share/wordnet

.PHONY: demo test test-oldest lint kafka chaos soak bench bench-all profiles word-vectors corpora-given

demo: .venv/installed
	@$(BIN)/ngram-worker demo

# Most of the time goes to waiting for Kafka, so two files run at once.
test: .venv/installed
	$(BIN)/pytest -n 2 --dist loadfile

# A sample that reaches every dependency, on the lowest versions that pyproject.toml allows.
OLDEST_TESTS ?= tests/deploy/test_dependencies.py tests/settings tests/messages tests/cli tests/engine/test_modelfile.py \
	tests/service/test_process.py tests/service/test_tagging.py tests/broker/test_contract.py tests/broker/test_aws.py

test-oldest: .venv-oldest/installed
	NUMBA_CACHE_DIR=.venv-oldest/numba .venv-oldest/bin/pytest $(OLDEST_TESTS)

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
	.venv-peers/bin/python -m benchmarks.engine $(CORPORA) topics few-examples few-speed languages real-traffic
	$(END_TO_END) --headline

bench-all: corpora-given .venv/installed .venv-peers/installed .venv-quix/installed
	.venv-peers/bin/python -m benchmarks.engine $(CORPORA)
	.venv-peers/bin/python -m benchmarks.published $(CORPORA)
	$(BIN)/python -m benchmarks.live_learning $(CORPORA)
	$(END_TO_END)

profiles: corpora-given .venv/installed
	$(BIN)/python profiles/build_ordinary.py $(CORPORA)/lang-train $(WORDS)
	$(BIN)/python profiles/build_language.py $(CORPORA) profiles/language.ngm
	$(BIN)/python profiles/build_support.py $(CORPORA)/banking77 profiles/support.ngm

word-vectors: corpora-given .venv-teachers/installed
	.venv-teachers/bin/python profiles/build_word_vectors.py $(CORPORA) $(WORDS) $(WORDNET)

corpora-given:
	@test -d "$(CORPORA)" || { echo "Give CORPORA=FOLDER; docs/benchmarks.md says what it holds."; exit 2; }

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[aws,dev,registry]'
	touch $@

# The tools go in first, so that none of them raises a version.
.venv-oldest/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-oldest
	.venv-oldest/bin/pip install --quiet --editable '.[dev]' uv
	.venv-oldest/bin/uv pip install --quiet --python .venv-oldest --upgrade --resolution lowest-direct \
		--requirements pyproject.toml --extra aws --extra registry
	touch $@

.venv-peers/installed: pyproject.toml constraints.txt benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --constraint constraints.txt --requirement benchmarks/peers.txt --editable .
	touch $@

.venv-teachers/installed: pyproject.toml constraints.txt profiles/word_vectors/requirements.txt
	$(PYTHON) -m venv .venv-teachers
	.venv-teachers/bin/pip install --quiet --constraint constraints.txt \
		--requirement profiles/word_vectors/requirements.txt --editable .
	touch $@

.venv-quix/installed: benchmarks/quix.txt
	$(PYTHON) -m venv .venv-quix
	.venv-quix/bin/pip install --quiet --requirement benchmarks/quix.txt
	touch $@
