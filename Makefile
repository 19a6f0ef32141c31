PYTHON ?= python3
MACHINE ?= aarch64
BIN := .venv/bin
SOURCES := CMakeLists.txt $(shell find csrc -type f)
CXX_FILES := $(shell find csrc examples tests toolchains -name '*.[ch]' -o -name '*.cpp')

.PHONY: demo test test-install test-cross cross lint format bench clean

demo: .venv/.package
	$(BIN)/edgesight detect python/edgesight/media/sample.jpg --output build/demo.jpg --overwrite
	@echo "The annotated photo is build/demo.jpg"

test: .venv/.package .venv/.test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

test-install: .venv/.package .venv/.test
	$(BIN)/pytest -m install $(ARGS)

test-cross: .venv/.package .venv/.test .venv/.cross
	$(BIN)/pytest -m cross $(ARGS)

cross: .venv/.cross
	$(BIN)/python toolchains/cross_build.py $(MACHINE)

lint: .venv/.package .venv/.test .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run -Werror $(CXX_FILES)

format: .venv/.lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

# Peers that are not installed are skipped. `make .venv/.peers` installs them all.
bench: .venv/.package .venv/.test
	$(BIN)/python -m benchmarks.peers.compare $(ARGS)

clean:
	rm -rf .venv build

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "pip>=25.1"

.venv/.package: pyproject.toml $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q -e . -Cbuild-dir=build/package
	touch $@

.venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --group $*
	touch $@
