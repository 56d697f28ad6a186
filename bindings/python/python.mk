.PHONY: python wheel

# With the library in place, PYTHONPATH=bindings/python works without an install.
python: build/lib/libgrace.so
	@install -CD -m 755 build/lib/libgrace.so.0 bindings/python/grace/libgrace.so

# The wheel and the sdist, into dist/.
wheel: $(VENV)/ready
	$(VENV)/bin/python -m build --sdist --wheel
