BIN := .venv/bin
CARGO := scripts/cargo
WHEELS := dist
BUNDLE := hoplab-$(shell sed -n 's/^__version__ = "\(.*\)"/\1/p' controller/src/hoplab/__init__.py)
FUZZ := --manifest-path fuzz/Cargo.toml
PYTEST := $(BIN)/pytest --ignore tests/fleet
# Most system tests wait more than they compute, so a build runs beside them.
IN_LANES := --numprocesses 2 --dist loadfile
SIDE_BY_SIDE := $(MAKE) --no-print-directory --jobs 2 --output-sync=target

.PHONY: demo setup fleet wheel dist test test-slow test-fleet test-dist lint format docs schema dashboards bench ns3 fuzz faults links
.PHONY: rust-tests python-tests slow-tests beside-slow-tests short-fuzz fleet-builds

demo:
	@scripts/setup
	@$(BIN)/hoplab replay --local --short scp-four-pda

setup:
	@scripts/setup --dev

fleet:
	@scripts/setup --fleet

dist:
	@scripts/setup --tools
	@scripts/dist $(ARCH)
	@PREFIX_IN_ARCHIVE=$(BUNDLE) scripts/pack >dist/$(BUNDLE).tar
	@gzip --force dist/$(BUNDLE).tar && echo "wrote dist/$(BUNDLE).tar.gz"

wheel:
	@scripts/setup
	rm -rf build/lib* build/bdist.* build/scripts-*
	PATH="$$($(CARGO) --which):$$PATH" $(BIN)/pip wheel --quiet --no-deps --wheel-dir $(WHEELS) .

test: setup
	$(SIDE_BY_SIDE) rust-tests python-tests

rust-tests:
	nice $(CARGO) test --locked

python-tests:
	$(PYTEST) $(IN_LANES) -m "not alone and not slow"

test-slow: setup
	scripts/released
	$(SIDE_BY_SIDE) slow-tests beside-slow-tests
	$(PYTEST) -m alone

slow-tests:
	$(PYTEST) $(IN_LANES) -m "slow and not alone"

beside-slow-tests:
	nice $(MAKE) --no-print-directory --jobs 1 short-fuzz $(BESIDE)

short-fuzz:
	scripts/fuzz 30

test-fleet: setup
	scripts/test-fleet

fleet-builds:
	scripts/test-systems
	scripts/dist x86_64 aarch64

# Not in CI, which has no time for these builds.
test-dist: setup
	scripts/test-dist

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	PATH="$(CURDIR)/$(BIN):$$PATH" env --chdir=ansible ansible-lint --offline --strict -q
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

docs: schema
	$(BIN)/python -m docs.generate

dashboards: setup
	$(BIN)/python -m dashboards.source

bench:
	@scripts/setup --bench
	$(BIN)/python -m bench.packet_path
	$(BIN)/python -m bench.air.settings
	$(BIN)/python -m bench.air.real_time
	$(BIN)/python -m bench.console
	$(BIN)/python -m bench.map
	$(BIN)/python -m bench.scale

ns3:
	@scripts/setup --bench
	$(BIN)/python -m bench.air.ns3
	$(BIN)/python -m bench.air.against_ns3

fuzz: setup
	scripts/fuzz

faults: setup
	HOPLAB_FAULTS=1000 HOPLAB_FAULT_LANES=5 $(PYTEST) --capture=no tests/faults/test_faults.py

links: setup
	HOPLAB_DRAWS=300 $(PYTEST) --capture=no tests/network/links
