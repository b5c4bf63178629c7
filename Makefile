PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

# Twice the cores, since tests also wait for sockets and for other programs. Tests named in ARGS run in one process.
JOBS ?= $(shell $(PYTHON) -c 'import os; print(min(2 * os.cpu_count(), 12))')

unexport PYTHONDONTWRITEBYTECODE
MAKEFLAGS += --no-print-directory

.PHONY: dev test lint format bench pin

dev: $(READY)
	$(BIN)/tidings dev $(ARGS)

test: $(READY)
	$(BIN)/pytest --numprocesses $(if $(filter tests/%,$(ARGS)),0,$(JOBS)) --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(READY)
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

bench: $(READY)
	$(BIN)/python -m bench $(ARGS)

# After a change to the dependencies in pyproject.toml.
pin: $(READY)
	$(BIN)/uv pip compile --quiet --all-extras --group dev --universal --python-version 3.11 \
		--no-header --no-annotate pyproject.toml -o requirements-dev.txt

$(READY): requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python -r requirements-dev.txt -e .
	touch $@
