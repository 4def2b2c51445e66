PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready

.PHONY: run test quick lint bench

# The suites, on real rustc and real Enzyme. ARGS goes to `harness run`.
run: $(READY)
	$(BIN)/harness run suites $(ARGS)

# The harness's own tests. ARGS goes to pytest.
test: $(READY)
	$(BIN)/pytest harness -n auto --dist loadfile $(ARGS)

# Those that need no toolchain.
quick: $(READY)
	$(BIN)/pytest harness -n auto -m 'not tools' $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/harness lint suites

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
