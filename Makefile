PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-page benchmark

demo: .venv/installed
	$(BIN)/python train.py -m model=deephit interp=km 'anchors=range(2,11)'

test: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4

# Needs Chromium on PATH, such as Debian's package of that name.
test-page: .venv/installed
	$(INSTALL) '.[browser]'
	$(BIN)/pytest tests/browser

benchmark: .venv/installed
	$(INSTALL) '.[benchmark]'
	$(BIN)/python scripts/benchmark.py

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) '.[dev]'
	touch $@
