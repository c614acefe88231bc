BIN := .venv/bin
CARGO := scripts/cargo

.PHONY: demo setup test test-slow lint format schema
.NOTPARALLEL:

demo:
	@scripts/setup
	@$(BIN)/hoplab run --local experiments/scp-chain.yaml

setup:
	@scripts/setup --dev

test: setup
	$(CARGO) test --locked
	$(BIN)/pytest -m "not slow"

test-slow: setup
	$(BIN)/pytest -m slow

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- --deny warnings

format: setup
	$(BIN)/ruff format
	$(CARGO) fmt

schema: setup
	$(BIN)/hoplab schema > docs/experiment.schema.json
