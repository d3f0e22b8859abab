PYTHON ?= python3
BIN := .venv/bin

.PHONY: run install test lint benchmark

run install test:
	$(PYTHON) start.py $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: install
	$(BIN)/python -m benchmarks
