PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --constraints constraints.txt
# Once `make gpu` has run, later installs keep the GPU's libraries in step.
GPU := $(if $(wildcard .venv/.installed-gpu),--editable '.[gpu]')
# An editable install leaves our own modules to be compiled at start-up.
COMPILE := $(BIN)/python -m compileall -q apps classifiers reader_study tiletrial_core wsi

.PHONY: install gpu demo test test-oldest benchmarks constraints

install: .venv/.installed

gpu: .venv/.installed-gpu

demo: .venv/.installed
	$(BIN)/tiletrial demo

test: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

# The tests, or those in TESTS, with the oldest release that pyproject.toml allows of each dependency.
test-oldest: .venv/oldest/.installed
	.venv/oldest/bin/pytest --numprocesses 2 --dist loadfile $(TESTS)

benchmarks: .venv/.installed-dev
	$(BIN)/python -m benchmarks

# TensorFlow wants another h5py on each Python, which one resolution for all of them misses.
constraints: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-emit-package h5py --no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("tiletrial needs Python 3.11 or newer: try make PYTHON=python3.12" if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable . $(GPU)
	$(COMPILE)
	@touch $@

.venv/.installed-gpu: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[gpu]'
	$(COMPILE)
	@touch $@ .venv/.installed

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[dev]' $(GPU)
	$(COMPILE)
	@touch $@ .venv/.installed

.venv/oldest/.installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip compile --quiet pyproject.toml --extra czi --extra postgres \
		--resolution lowest-direct --output-file .venv/oldest/versions.txt
	$(BIN)/uv pip install --quiet --python .venv/oldest/bin/python \
		--constraints .venv/oldest/versions.txt --editable '.[dev]'
	@touch $@
