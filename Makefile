PYTHON ?= python3
BIN := .venv/bin
# A strict editable install links each file, so it is repeated when a folder's contents change.
FOLDERS := $(shell find api core connectors dashboards monitor -type d -not -name __pycache__)
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --config-settings editable_mode=strict

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/driftkeel demo

# The tests that are marked as slow run with `make test SLOW=1`, and wherever CI is set.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(if $(SLOW)$(CI),,-m "not slow")

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt $(FOLDERS) | $(BIN)/pip
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt $(FOLDERS) | $(BIN)/pip
	$(INSTALL) --editable ".[dev]"
	touch $@ .venv/installed
