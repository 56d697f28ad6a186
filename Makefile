# `make` builds everything into build/. See README.md for the other targets.
PREFIX ?= /usr/local
PROFILE ?= release
PYTHON ?= python3
CARGO ?= cargo
CARGO_TARGET_DIR ?= target

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
CARGO_BUILD := $(CARGO) build --locked --target-dir $(CARGO_TARGET_DIR) --profile $(PROFILE)
CARGO_OUT := $(CARGO_TARGET_DIR)/$(PROFILE:dev=debug)
STRICT := -Wall -Wextra -Wpedantic -Werror

.PHONY: all c command rust-examples header clean FORCE
.DEFAULT_GOAL := all
all: c command java python

# Cargo knows what is stale. `install -C` keeps a file's time if it has not changed.
c: build/lib/libgrace.so
build/lib/libgrace.so: FORCE
	$(CARGO_BUILD) --package grace-c
	@install -CD -m 755 $(CARGO_OUT)/libgrace_c.so build/lib/libgrace.so.0
	@install -CD -m 644 $(CARGO_OUT)/libgrace_c.a build/lib/libgrace.a
	@ln -sf libgrace.so.0 $@

command: build/bin/grace
build/bin/grace: FORCE
	$(CARGO_BUILD) --features cli --bin grace
	@install -CD -m 755 $(CARGO_OUT)/grace $@

rust-examples:
	$(CARGO_BUILD) --examples
	@find $(CARGO_OUT)/examples -maxdepth 1 -type f -executable ! -name '*-*' \
		-exec install -CD -t build/examples {} +

header:
	REWRITE_HEADER=1 $(CARGO) test --package grace-c --test header

clean:
	rm -rf build dist $(CARGO_TARGET_DIR) bindings/python/grace/libgrace.so

include bindings/java/java.mk bindings/python/python.mk
