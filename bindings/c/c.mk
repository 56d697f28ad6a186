LIB := $(DESTDIR)$(PREFIX)/lib
C_FILES := include/grace.h include/grace.hpp lib/libgrace.so.0 lib/libgrace.so lib/libgrace.a \
	lib/pkgconfig/grace.pc lib/cmake/grace/graceConfig.cmake lib/cmake/grace/graceConfigVersion.cmake \
	share/man/man3/grace.3

.PHONY: c install-c header
c: build/lib/libgrace.so build/lib/libgrace.a build/man/grace.3

# Cargo knows what is stale. `install -C` keeps a file's time if it has not changed.
build/lib/libgrace.so.0: FORCE
	$(CARGO_BUILD) --package grace-c
	@install -CD -m 755 $(CARGO_OUT)/libgrace_c.so $@

build/lib/libgrace.so: | build/lib/libgrace.so.0
	ln -sf libgrace.so.0 $@

# One object whose only global symbols are grace's, so that it links beside other Rust libraries.
build/lib/libgrace.a: build/lib/libgrace.so.0
	@$(LD) -r --force-group-allocation -o build/lib/grace.o \
		$$(nm -D --defined-only $< | awk '{ print "-u", $$3 }') $(CARGO_OUT)/libgrace_c.a
	@objcopy --strip-debug -R .llvmbc -R .llvmcmd --wildcard -G '!grace_guard_*' -G 'grace_*' build/lib/grace.o
	@rm -f $@ && $(AR) rcs $@ build/lib/grace.o && rm build/lib/grace.o

build/man/grace.3: bindings/c/manual.awk include/grace.h
	@mkdir -p $(@D)
	awk -v version=$(VERSION) -f $^ > $@

install-c: c
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/include include/grace.h include/grace.hpp
	install -D -m 755 -t $(LIB) build/lib/libgrace.so.0
	ln -sf libgrace.so.0 $(LIB)/libgrace.so
	install -D -m 644 -t $(LIB) build/lib/libgrace.a
	install -D -m 644 -t $(DESTDIR)$(PREFIX)/share/man/man3 build/man/grace.3
	install -D -m 644 -t $(LIB)/cmake/grace bindings/c/graceConfig.cmake
	install -d $(LIB)/pkgconfig
	sed 's/@VERSION@/$(VERSION)/' bindings/c/grace.pc.in > $(LIB)/pkgconfig/grace.pc
	sed 's/@VERSION@/$(VERSION)/' bindings/c/graceConfigVersion.cmake.in > $(LIB)/cmake/grace/graceConfigVersion.cmake

header:
	REWRITE_HEADER=1 $(CARGO) test --package grace-c --test header
