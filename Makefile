BIN := .venv/bin
CARGO := scripts/cargo
FUZZ := --manifest-path fuzz/Cargo.toml

.PHONY: demo setup dist test test-slow test-fleet lint format schema dashboards bench fuzz
.NOTPARALLEL:

demo:
	@scripts/setup
	@$(BIN)/hoplab replay --local --short scp-four-pda

setup:
	@scripts/setup --dev

dist:
	@scripts/setup --tools
	@scripts/dist

test: setup
	$(CARGO) test --locked
	$(BIN)/pytest -m "not slow" --ignore tests/fleet

test-slow: setup
	$(BIN)/pytest -m slow --ignore tests/fleet
	scripts/fuzz 30

test-fleet: setup
	scripts/test-fleet

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PATH="$(CURDIR)/$(BIN):$$PATH" env --chdir=ansible ansible-lint --offline --strict --quiet
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --all-targets -- --deny warnings
	$(CARGO) fmt --check $(FUZZ)
	$(CARGO) clippy --locked $(FUZZ) -- --deny warnings

format: setup
	$(BIN)/ruff format
	$(CARGO) fmt
	$(CARGO) fmt $(FUZZ)

schema: setup
	$(BIN)/hoplab schema > docs/experiment.schema.json

dashboards: setup
	$(BIN)/python -m dashboards.source

bench:
	@scripts/setup --bench
	$(BIN)/python -m bench.packet_path
	$(BIN)/python -m bench.air
	$(BIN)/python -m bench.console

fuzz: setup
	scripts/fuzz
