# Each target installs what it needs, through scripts/install.
export PATH := $(PATH):$(HOME)/.cargo/bin
CARGO_TARGET_DIR ?= $(CURDIR)/target
DEBUG := $(CARGO_TARGET_DIR)/debug/aspire
RELEASE := $(CARGO_TARGET_DIR)/release/aspire
BIN := .venv/bin
PYTEST := ASPIRE_BINARY=$(DEBUG) $(BIN)/pytest -q
SCRIPT := PYTHONPATH=tests ASPIRE_BINARY=$(RELEASE) $(BIN)/python

.PHONY: run run-kafka test lint test-integrations test-shared chaos fuzz bench dist build release test-tools
.PHONY: bench-bounds bench-interfaces bench-publish bench-rules bench-dashboard

run: release ## The demo, on the local log
	ASPIRE_DATA_DIR=aspire-data/demo $(RELEASE) demo

run-kafka: release ## The demo, on Apache Kafka and a schema registry
	scripts/install kafka
	ASPIRE_DATA_DIR=aspire-data/on-kafka tests/servers/beside aspire-data/on-kafka/servers $(RELEASE) demo

test: test-tools build ## Unit, property, conformance and end-to-end tests, on both logs
	cargo test --locked --workspace --no-fail-fast
	$(BIN)/pytest -q clients/python
	$(PYTEST) tests/e2e

lint: test-tools ## rustfmt, clippy, ruff and mypy
	cargo fmt --all --check
	rustfmt --check --edition 2024 fuzz/fuzz_targets/*.rs
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict clients/python/aspire

test-integrations: test-tools build ## Real Airflow, dbt and OpenSearch, the manifests and the installers; needs micromamba
	$(PYTEST) --timeout 1800 tests/integrations

test-shared: test-tools build ## Checks on third-party samples, which are kept outside the repository in ../shared
	$(PYTEST) tests/shared

chaos: test-tools build release ## The long fault run; ARGS="--seed 7 --faults 50" changes it
	ASPIRE_DEBUG_BINARY=$(DEBUG) $(SCRIPT) -m chaos $(ARGS)

fuzz: ## Five minutes for each fuzz target; ARGS="-max_total_time=60" changes that
	scripts/install build
	command -v cargo-fuzz >/dev/null || cargo install --locked cargo-fuzz
	for target in readers verify; do \
	  mkdir -p fuzz/corpus/$$target && cargo fuzz run --sanitizer none $$target fuzz/corpus/$$target fuzz/seeds/$$target \
	    -- -max_total_time=300 -timeout=10 -close_fd_mask=3 $(ARGS) || exit 1; \
	done

bench: test-tools release ## Side by side with the peers; ARGS="stats" runs one comparison
	scripts/install bench
	$(SCRIPT) tests/bench/compare.py $(ARGS)

bench-bounds bench-interfaces bench-publish bench-rules: bench-%: test-tools release ## See docs/performance.md
	$(SCRIPT) tests/bench/$*.py $(ARGS)

bench-dashboard: test-tools release ## Every page; ARGS="--runs 10000000" needs 9 GB of disk
	cargo build --locked --release -p aspire -p dashboard --example warehouse
	$(SCRIPT) tests/bench/dashboard.py $(ARGS)

dist: ## A release archive, in dist/
	scripts/install build
	scripts/dist

build:
	scripts/install build
	cargo build --locked --workspace

release:
	scripts/install build
	cargo build --locked --release -p aspire

test-tools: .venv/installed
	scripts/install build kafka test

.venv/installed: tests/requirements.txt
	scripts/install python
	python3 -m venv .venv
	$(BIN)/pip install -q -r tests/requirements.txt
	touch $@
