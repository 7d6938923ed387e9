PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
TYPES := .cache/types
NEWEST := .cache/newest
PYTEST := -m pytest --numprocesses 2 --dist worksteal

.PHONY: run setup browser test test-newest lint bench lock

run: $(INSTALLED)
	$(BIN)/hookecho $(ARGS)

setup: $(INSTALLED)

$(INSTALLED): requirements.lock pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@

# Chromium on PATH, else Debian's package when root, else Playwright's download.
browser: $(INSTALLED)
	@command -v chromium || command -v chromium-browser || { \
		[ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -y -qq chromium; \
	} || $(BIN)/python -m playwright install chromium

# Idle threads must sleep, or the two workers would spin against each other.
test test-newest: export OMP_WAIT_POLICY := PASSIVE
test test-newest: export OPENBLAS_NUM_THREADS := 1

test: browser
	$(BIN)/python $(PYTEST) $(ARGS)

# The newest Panel and Bokeh need Python 3.12, which micromamba provides. All else is as locked.
$(NEWEST)/.installed: requirements.lock pyproject.toml
	micromamba create --quiet --yes --prefix $(CURDIR)/$(NEWEST) --channel conda-forge python=3.12 pytorch-cpu pip
	grep -v -i -E '^(torch|panel|bokeh|holoviews|param|setuptools)' requirements.lock > $(NEWEST)/constraints.txt
	$(NEWEST)/bin/python -m pip install --quiet --constraint $(NEWEST)/constraints.txt --editable '.[dev]'
	touch $@

test-newest: browser $(NEWEST)/.installed
	$(NEWEST)/bin/python -m pip list | grep -i -E '^(panel|bokeh)'
	$(NEWEST)/bin/python $(PYTEST) tests/pages tests/dashboard $(ARGS)

# mypy and import-linter don't follow the package-dir mapping, so they read a folder of links.
lint: $(INSTALLED)
	mkdir -p $(TYPES)/hookecho
	for part in core data dashboard cli; do ln -sfn ../../../$$part $(TYPES)/hookecho/$$part; done
	$(BIN)/python -m ruff check .
	$(BIN)/python -m ruff format --check .
	MYPYPATH=$(TYPES) $(BIN)/python -m mypy -p hookecho
	PYTHONPATH=$(TYPES) $(BIN)/lint-imports --no-cache

bench: browser
	$(BIN)/python -m benchmarks $(ARGS)

# Pins what .venv now holds. PyTorch's GPU libraries are left for pip to choose.
lock:
	$(BIN)/python -m pip check
	$(BIN)/python -m pip freeze --all --exclude-editable --exclude pip \
		| grep -v -i -E '^(nvidia|cuda|triton)' | sed 's/+cpu$$//' > requirements.lock
