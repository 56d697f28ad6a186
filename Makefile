# make               everything, into build/
# make demo          one process with C, Python and Java in it gets SIGTERM
# make test          all tests; PYTEST_ARGS='-k name' narrows the process tests
# make lint          every linter
# make soak, bench   10,000 stops at random moments; grace beside its peers
# make install, uninstall, dist       with PREFIX and DESTDIR; install-c needs no JDK
PREFIX ?= /usr/local
PROFILE ?= release
PYTHON ?= python3
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
STOPS ?= 10000

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
CARGO_BUILD := $(CARGO) build --locked --target-dir $(CARGO_TARGET_DIR) --profile $(PROFILE)
CARGO_OUT := $(CARGO_TARGET_DIR)/$(PROFILE:dev=debug)
VENV ?= build/venv
PYTEST := $(VENV)/bin/python -m pytest -n 2

.PHONY: all command rust-examples test test-rust test-processes sanitize lint clean FORCE
.PHONY: install install-command install-java uninstall dist demo soak bench
.DELETE_ON_ERROR:
all: c command java python

include bindings/c/c.mk bindings/java/java.mk bindings/python/python.mk

command: build/bin/grace
build/bin/grace: FORCE
	$(CARGO_BUILD) --features cli --bin grace
	@install -CD -m 755 $(CARGO_OUT)/grace $@

rust-examples:
	$(CARGO_BUILD) --examples
	@find $(CARGO_OUT)/examples -maxdepth 1 -type f -executable ! -name '*-*' \
		-exec install -CD -t build/examples {} +

$(VENV)/ready: tests/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	@touch $@

test: test-rust test-processes

test-rust:
	$(CARGO) test --locked --workspace --features cli
	RUSTFLAGS='--cfg grace_loom' $(CARGO) test --locked --lib --target-dir $(CARGO_TARGET_DIR)/loom models

test-processes: all rust-examples $(VENV)/ready
	$(PYTEST) $(PYTEST_ARGS)

clean:
	rm -rf build dist $(CARGO_TARGET_DIR) bindings/python/grace/libgrace.so
