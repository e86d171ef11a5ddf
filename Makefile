# Needs only Python 3.11 or later, and make. Everything is installed into .venv.
PYTHON ?= python3
TRIALS ?= 1000000
BAYES_TRIALS ?= 10000
OUT ?= results/demo
# The release that the tests are known to pass on.
TORCH ?= torch==2.13.0

BIN := .venv/bin
SIMULATE := $(BIN)/duelrank simulate --overwrite

.PHONY: demo test lint docs

demo: .venv/.core
	$(SIMULATE) --algorithms bubble,heap,quick,mohajer,mohajer-bubble,pac --oracles bidirectional,randomized \
		--trials $(TRIALS) --out $(OUT)
	$(SIMULATE) --algorithms bayes --oracles margin,randomized --trials $(BAYES_TRIALS) --out $(OUT)/bayes

test: .venv/.extras
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/.extras
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/pyright

# The manual and the API reference, as build/site/index.html. A broken link or docstring fails it.
docs: .venv/.extras
	$(BIN)/mkdocs build --strict

# -I keeps this folder's modules from shadowing the standard library's.
$(BIN)/pip:
	$(PYTHON) -I -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.extras: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check '$(TORCH)' --editable '.[llm,cluster,ir,dev]'
	@touch $@ .venv/.core
