PYTHON ?= python3
BIN := .venv/bin
LLAMA_SERVER := .tools/llama/bin/llama-server
PYTEST := pytest --numprocesses 2 --dist loadfile
SOURCES := install.py pyproject.toml constraints.txt

.PHONY: install demo test test-oldest test-newest lint docs

install: .venv/for-tests

demo: .venv/for-demo
	$(BIN)/deltaknn demo

test: lint $(LLAMA_SERVER)
	$(BIN)/$(PYTEST)

# The ends of the ranges in pyproject.toml, in place of the pins. Each needs uv, and about 6 GB.
test-oldest: $(LLAMA_SERVER)
	uv venv --clear --seed --python 3.11 .tools/oldest
	uv pip install --python .tools/oldest --resolution lowest-direct --editable ".[finetune,speech]"
	uv pip freeze --python .tools/oldest --exclude-editable > .tools/oldest/versions.txt
	uv pip install --python .tools/oldest --constraint .tools/oldest/versions.txt --editable ".[dev]"
	.tools/oldest/bin/$(PYTEST)

test-newest: $(LLAMA_SERVER)
	uv venv --clear --seed --python 3.14 .tools/newest
	uv pip install --python .tools/newest --editable ".[dev,finetune,speech]"
	.tools/newest/bin/$(PYTEST)

lint: install
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/cog -r docs/commands.md

.venv/for-demo: $(SOURCES)
	$(PYTHON) install.py --extras ""
	touch $@

.venv/for-tests: $(SOURCES)
	$(PYTHON) install.py --extras dev,finetune,speech
	touch $@ .venv/for-demo

# The server tests need a real llama-server, and are skipped where there is none.
$(LLAMA_SERVER):
	if command -v micromamba; then \
		micromamba create --yes --quiet --prefix $(CURDIR)/.tools/llama --channel conda-forge "llama.cpp=*=cpu*"; \
	fi
