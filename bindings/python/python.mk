# With the library in place, PYTHONPATH=bindings/python works without an install.
.PHONY: python
python: build/lib/libgrace.so
	@install -CD -m 755 build/lib/libgrace.so.0 bindings/python/grace/libgrace.so
