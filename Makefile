PYTHON ?= python3
VERSION := $(shell cat .python-version)
BIN := .venv/bin
# Yours if you have one, and otherwise a copy in .uv/
UV := $(or $(shell command -v uv),.uv/bin/uv)
INSTALL := "$(UV)" pip install --quiet --compile-bytecode --python $(BIN)/python --constraints constraints.txt --editable
# Tests start Python many times, and without kept bytecode each start compiles the package.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --maxprocesses 4
INSTALLED := .venv/installed-$(VERSION)

.PHONY: demo test lint pytest test-slow test-page benchmark constraints uv

demo: $(INSTALLED)
	$(BIN)/python train.py -m model=deephit interp=km 'anchors=range(2,11)'

# Side by side, since mypy alone would leave a core idle.
test: $(INSTALLED)
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest: $(INSTALLED)
	$(PYTEST) -m 'not slow'

# The notebooks, the launchers, W&B's agent and the longer simulations.
test-slow: $(INSTALLED)
	$(PYTEST) -m slow

# Needs Chromium on PATH, such as Debian's package of that name.
test-page: $(INSTALLED)
	$(INSTALL) '.[browser]'
	$(BIN)/pytest tests/browser

benchmark: $(INSTALLED)
	$(INSTALL) '.[benchmark]'
	$(BIN)/python scripts/benchmarks/commands.py

# Pins the newest versions that pyproject.toml allows.
constraints: | uv
	echo '# The versions that `make demo` and `make test` install. `make constraints` renews them.' > constraints.txt
	"$(UV)" pip compile --quiet --universal --all-extras --no-annotate --no-header pyproject.toml >> constraints.txt

$(INSTALLED): pyproject.toml constraints.txt | uv
	$(BIN)/python --version 2>/dev/null | grep -qF ' $(VERSION).' || "$(UV)" venv --quiet --clear .venv
	$(INSTALL) '.[dev]'
	touch $@

uv:
	@"$(UV)" --version >/dev/null 2>&1 || { $(PYTHON) -m venv --clear .uv && .uv/bin/pip install --quiet uv; }
