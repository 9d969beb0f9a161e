PYTHON ?= python3
BIN := .venv/bin
LLAMA_SERVER := .tools/llama/bin/llama-server
SOURCES := install.py pyproject.toml constraints.txt

.PHONY: install demo test lint docs

install: .venv/for-tests

demo: .venv/for-demo
	$(BIN)/deltaknn demo

test: lint $(LLAMA_SERVER)
	$(BIN)/pytest --numprocesses 2 --dist loadfile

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
