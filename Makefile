PYTHON ?= python3
BIN := .venv/bin
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src -name '*.rs')

.PHONY: demo test lint reference bench clean

demo: .venv/built
	mkdir -p build
	$(BIN)/covey cluster docs/penguins.csv --response species --exclude year \
		-o build/penguins.csv --model build/penguins.covey --report build/penguins.html

test: .venv/dev
	cargo test --locked
	$(BIN)/pytest
	$(BIN)/python -m mypy.stubtest covey._core

lint: .venv/dev
	cargo fmt --check
	PYO3_PYTHON=$(abspath $(BIN)/python) cargo clippy --locked --all-targets --all-features -- -D warnings
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

reference: .venv/built
	$(BIN)/python docs/reference.py

# The peers get an environment of their own. ARGS goes to the program: ARGS=lloyd filters cases.
bench: benches/.venv/built
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE benches/.venv/bin/python benches/run.py $(ARGS)

clean:
	rm -rf .venv benches/.venv build target python/covey/*.so

$(BIN)/pip benches/$(BIN)/pip:
	$(PYTHON) -m venv $(@:/bin/pip=)

.venv/built: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev: $(SOURCES) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/built

# superkmeans lacks a wheel for some Pythons, and its cases then run without it.
benches/.venv/built: $(SOURCES) $(wildcard benches/*.txt) | benches/.venv/bin/pip
	benches/.venv/bin/pip install --quiet --editable . -r benches/peers.txt
	benches/.venv/bin/pip install --quiet --no-deps -r benches/peers-no-deps.txt
	-benches/.venv/bin/pip install --quiet --only-binary :all: superkmeans
	touch $@
