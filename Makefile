# Each target sets up what it needs: Python packages in .venv/, other programs in .tools/.
PYTHON ?= python3
BIN := .venv/bin
FLOORS ?= .tools/floors
CORE_TESTS := $(foreach name,run stored models casefile reading pages server floors,$(wildcard tests/*/test_$(name).py))
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0
export PATH := $(CURDIR)/.tools/node_modules/.bin:$(CURDIR)/.tools/conda/bin:$(PATH)

.PHONY: demo test lint test-floors test-programs test-browser docs clean

demo: .venv/.product
	$(BIN)/backtest demo .

test: .venv/.dev
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The core tests, on the lowest versions that pyproject.toml allows.
test-floors: $(FLOORS)/.installed
	$(FLOORS)/bin/pytest -q -n auto $(CORE_TESTS)

# Needs npm, and bubblewrap, gh, glab and actionlint on PATH.
test-programs: .venv/.dev .tools/.agents
	$(BIN)/pytest -q -n auto -m programs

# Needs chromium on PATH.
test-browser: .venv/.dev
	$(BIN)/pytest -q -m browser

docs: .venv/.product
	$(BIN)/python docs/commands.py > docs/commands.md

clean:
	rm -rf .venv .tools dist

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	touch $@ .venv/.product

$(FLOORS)/.installed: pyproject.toml
	$(PYTHON) -m venv --clear $(FLOORS)
	$(PYTHON) .ci/floors.py > $(FLOORS)/floors.txt
	$(FLOORS)/bin/pip install -q -c $(FLOORS)/floors.txt -e '.[anthropic,openai,serve]' pytest pytest-timeout pytest-xdist
	touch $@

.tools/.agents: Makefile
	npm install --prefix .tools --no-audit --no-fund $(AGENTS)
	touch $@
