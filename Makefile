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
CARGO_FLAGS := --locked --target-dir $(CARGO_TARGET_DIR) --profile $(PROFILE)
CARGO_BUILD := $(CARGO) build $(CARGO_FLAGS)
CARGO_OUT := $(CARGO_TARGET_DIR)/$(PROFILE:dev=debug)
VENV ?= build/venv
PYTEST := $(VENV)/bin/python -m pytest -n 2

.PHONY: all command rust-examples test test-rust test-processes test-python test-java sanitize lint clean FORCE
.PHONY: install install-command install-java uninstall dist demo soak bench
.DELETE_ON_ERROR:
all: c command java python

include bindings/c/c.mk bindings/java/java.mk bindings/python/python.mk

# Where glibc can be linked statically, the command starts sooner and takes half the memory.
STATIC ?= $(if $(wildcard $(shell $(CC) -print-file-name=libc.a)),-C target-feature=+crt-static)

command: build/bin/grace
build/bin/grace: FORCE
	$(CARGO) rustc $(CARGO_FLAGS) --features cli --bin grace -- $(STATIC)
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

# For another PYTHON (with a VENV of its own), or another JAVA_HOME.
test-python: python $(VENV)/ready
	$(PYTEST) tests/python tests/test_scenarios.py -k 'python'

test-java: java $(VENV)/ready
	$(PYTEST) tests/java tests/test_scenarios.py tests/mixed tests/orders -k 'java or mixed'

sanitize: c python command rust-examples $(VENV)/ready
	TEST_CFLAGS=-fsanitize=address,undefined $(PYTEST) tests/c tests/test_scenarios.py \
		-k 'not (rust- or python or java-)'

soak: all rust-examples $(VENV)/ready
	SOAK_STOPS=$(STOPS) $(PYTEST) tests/test_soak.py

demo: all
	$(PYTHON) examples/demo/demo.py

bench: all
	$(CARGO) build --locked --release --manifest-path benches/Cargo.toml --target-dir $(CARGO_TARGET_DIR)/benches
	PEERS=$(CARGO_TARGET_DIR)/benches/release $(PYTHON) benches/run.py $(ROWS)

lint: java $(VENV)/ready
	$(CARGO) fmt --all --check
	$(CARGO) fmt --check --manifest-path benches/Cargo.toml
	$(CARGO) clippy --locked --workspace --all-targets --features cli -- -D warnings
	$(CARGO) clippy --locked --manifest-path benches/Cargo.toml --target-dir $(CARGO_TARGET_DIR)/benches -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --locked --no-deps
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	MYPYPATH=bindings/python $(VENV)/bin/mypy benches/*.py benches/contestants examples/demo examples/*.py
	for source in $$(find benches examples tests -name '*.c'); do \
		$(CC) -std=c99 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -Iinclude $$($(PYTHON) examples/demo/embedding.py) $$source || exit 1; \
	done
	$(JDK)javac -Xlint:all -Werror -d build/lint -cp build/java/grace.jar $$(find benches examples -name '*.java')

SHARE := $(DESTDIR)$(PREFIX)/share
COMMAND_FILES := bin/grace share/man/man1/grace.1 share/bash-completion/completions/grace \
	share/zsh/site-functions/_grace share/fish/vendor_completions.d/grace.fish \
	$(foreach name,run start restart stop wait status drill report,share/man/man1/grace-$(name).1)

install: install-c install-command install-java

install-command: command
	build/bin/grace generate build/generated
	install -D -m 755 -t $(DESTDIR)$(PREFIX)/bin build/bin/grace
	install -D -m 644 -t $(SHARE)/man/man1 build/generated/*.1
	install -D -m 644 build/generated/grace.bash $(SHARE)/bash-completion/completions/grace
	install -D -m 644 -t $(SHARE)/zsh/site-functions build/generated/_grace
	install -D -m 644 -t $(SHARE)/fish/vendor_completions.d build/generated/grace.fish

install-java: java
	install -D -m 644 -t $(SHARE)/java build/java/grace.jar

uninstall:
	rm -f $(addprefix $(DESTDIR)$(PREFIX)/,$(C_FILES) $(COMMAND_FILES) share/java/grace.jar)
	[ ! -d $(LIB)/cmake/grace ] || rmdir $(LIB)/cmake/grace

ARCHIVE := grace-$(VERSION)-linux-$(shell uname -m)
dist: java-dist
	rm -rf build/$(ARCHIVE)
	$(MAKE) install DESTDIR= PREFIX=build/$(ARCHIVE)
	install -m 644 -t build/$(ARCHIVE)/share/java build/java/grace-*.jar build/java/grace.pom
	install -D -m 644 -t build/$(ARCHIVE)/share/doc/grace README.md CHANGELOG.md LICENSE
	cp -r docs build/$(ARCHIVE)/share/doc/grace/
	mkdir -p dist
	tar -C build --owner=0 --group=0 -czf dist/$(ARCHIVE).tar.gz $(ARCHIVE)

clean:
	rm -rf build dist $(CARGO_TARGET_DIR) bindings/python/grace/libgrace.so
