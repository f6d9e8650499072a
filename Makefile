PYTHON ?= python3
BIN := .venv/bin
# The versions that still support Python 3.11 have no wheels for the newest Pythons.
PINS = $(shell $(BIN)/python -c 'import sys; print("constraints.txt" if sys.version_info < (3, 14) else "constraints-3.14.txt")')
INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint $(PINS) --editable
# Each core has a process already, so idle BLAS threads would only spin. Memory that is kept need not be faulted in again.
PYTEST_SETTINGS = OPENBLAS_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=1000000000 MALLOC_TRIM_THRESHOLD_=1000000000
PYTEST = -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
OLDEST := .venv/oldest

# Only the modules that are imported get compiled, so their bytecode must be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs lint test test-oldest benchmark constraints

demo: .venv/.installed
	$(BIN)/forecog demo --overwrite

# Any warning fails the build, and a link to a page or a heading that does not exist is one.
docs: .venv/.installed-dev
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --keep-going docs site

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

test: .venv/.installed-dev
	$(MAKE) --jobs 2 docs lint
	$(PYTEST_SETTINGS) $(BIN)/python $(PYTEST)

# The tests again, with each dependency at exactly its lower bound.
test-oldest: $(OLDEST)/.installed
	$(PYTEST_SETTINGS) $(OLDEST)/bin/python $(PYTEST)

benchmark: .venv/.installed-dev
	$(BIN)/python -m benchmarks.interfaces

constraints: .venv/.installed-dev
	$(BIN)/python -m pip freeze --exclude-editable > $(PINS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "forecog needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml $(wildcard constraints*.txt) | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/.installed-dev: pyproject.toml $(wildcard constraints*.txt) | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch .venv/.installed $@

$(OLDEST)/.installed: pyproject.toml
	python3.11 -m venv --clear $(OLDEST)
	sed -n 's/.*"\([a-z][a-z0-9-]*\)>=\([0-9.]*\)".*/\1==\2/p' $< > $(OLDEST)/bounds.txt
	$(OLDEST)/bin/python -m pip install --quiet --constraint $(OLDEST)/bounds.txt --editable '.[dev]'
	@touch $@

# Each peer of a benchmark has an environment of its own, since they pin clashing versions.
.peers/pictologics: PYTHON = python3.12
.peers/pyradiomics: PYTHON = python3.11
.peers/pyradiomics: BUILD_FIRST = numpy setuptools wheel
.peers/%: benchmarks/peers/%.txt
	$(PYTHON) -m venv $@
	$(if $(BUILD_FIRST),$@/bin/pip install --quiet $(BUILD_FIRST))
	$@/bin/pip install --quiet $(if $(BUILD_FIRST),--no-build-isolation) --requirement $<
	@touch $@
