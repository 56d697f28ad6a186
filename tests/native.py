"""Compiles the tests' C and C++ programs against the built library."""

import hashlib
import os
import subprocess

from harness import BUILD, ROOT

SHARED = [f"-L{BUILD}/lib", "-lgrace", f"-Wl,-rpath,{BUILD}/lib"]
STATIC = [BUILD / "lib/libgrace.a", "-ldl", "-lm"]
# `make sanitize` sets it, to run the same tests under AddressSanitizer.
EXTRA_FLAGS = os.environ.get("TEST_CFLAGS", "").split()


def compile_native(source, *flags, link=SHARED):
    """The path of the program (or, with `-shared`, library) built from a file under the root."""
    source = ROOT / source
    compiler = ["c++", "-std=c++17"] if source.suffix == ".cpp" else ["cc", "-std=c99"]
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-g", "-O1", "-pthread", "-fPIC"]
    command = [*compiler, *strict, *EXTRA_FLAGS, f"-I{ROOT}/include", source, *flags, *link]
    inputs = [*source.parent.glob("*.h"), source, *ROOT.glob("include/*"), BUILD / "lib/libgrace.a"]
    key = repr([command, [path.stat().st_mtime_ns for path in inputs]])
    program = BUILD / "tests" / hashlib.sha256(key.encode()).hexdigest()[:12] / source.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        # Another test process may be building the same thing.
        draft = program.with_suffix(f".{os.getpid()}")
        subprocess.run([*map(str, command), "-o", draft], check=True)
        draft.replace(program)
    return program
