PYTHON ?= python3
BIN := .venv/bin
SOURCES := CMakeLists.txt $(shell find csrc -type f)
CXX_FILES := $(shell find csrc tests -name '*.h' -o -name '*.cpp')

.PHONY: demo test test-install lint format bench clean

demo: .venv/.package
	$(BIN)/edgesight detect python/edgesight/media/sample.jpg --output build/demo.jpg
	@echo "The annotated photo is build/demo.jpg"

test: .venv/.package .venv/.test
	$(BIN)/pytest $(ARGS)

test-install: .venv/.package .venv/.test
	$(BIN)/pytest -m install

lint: .venv/.package .venv/.test .venv/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run -Werror $(CXX_FILES)

format: .venv/.lint
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

# Peers that are not installed are skipped. `make .venv/.peers` installs them all.
bench: .venv/.package .venv/.test
	$(BIN)/python benchmarks/peers.py $(ARGS)

clean:
	rm -rf .venv build

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "pip>=25.1"

.venv/.package: pyproject.toml $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install -q -e . -Cbuild-dir=build/package $(if $(CI),-Ccmake.define.EDGESIGHT_WERROR=ON)
	touch $@

.venv/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --group $*
	touch $@
