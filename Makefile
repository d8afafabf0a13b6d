PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.core
	@$(BIN)/minimoo demo

test: .venv/.test
	$(BIN)/python -m pytest -q

lint: .venv/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.core: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

# .venv/.test installs the extra "test", and so on.
.venv/.%: .venv/.core
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	@touch $@
