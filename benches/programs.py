"""Builds the contestants, and starts them."""

import contextlib
import functools
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "benches/contestants"
BUILD = ROOT / "build"
OUT = BUILD / "benches"
GRACE = BUILD / "bin/grace"
JDK = Path(os.environ["JAVA_HOME"], "bin") if "JAVA_HOME" in os.environ else Path()
# Python runs as it does once installed: buffered, and from compiled files.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
ENVIRONMENT["PYTHONPATH"] = str(ROOT / "bindings/python")

Command = Sequence[object]


SHARED = ["-Wl,--no-as-needed", f"-L{BUILD}/lib", "-lgrace", f"-Wl,-rpath,{BUILD}/lib"]
C_BUILDS = {
    "shared": ["-DGRACE", *SHARED],
    "static": ["-DGRACE", f"{BUILD}/lib/libgrace.a", "-Wl,--gc-sections", "-static-libgcc"],
    "plain": [],
    "loaded": SHARED,
}


@functools.cache
def c(name: str, build: str = "shared") -> Path:
    OUT.mkdir(parents=True, exist_ok=True)
    program, source = OUT / f"{name}-{build}", SOURCES / f"{name}.c"
    # Bound at start-up, so that no floor pays for a symbol's look-up while it is timed.
    flags = ["-O2", "-pthread", "-Wl,-z,now", f"-I{ROOT}/include"]
    run(["cc", *flags, source, "-o", program, *C_BUILDS[build]])
    return program


def rust(name: str) -> Path:
    return Path(os.environ["PEERS"], name).resolve()


def python(name: str) -> Command:
    return [sys.executable, SOURCES / f"{name}.py"]


@functools.cache
def java(name: str) -> Command:
    jar = BUILD / "java/grace.jar"
    run([JDK / "javac", "-cp", jar, "-d", OUT, SOURCES / f"{name}.java"])
    return [JDK / "java", "--enable-native-access=ALL-UNNAMED", "-cp", f"{jar}:{OUT}", name]


def run(command: Command) -> str:
    return subprocess.check_output([str(word) for word in command], text=True, env=ENVIRONMENT)


@contextlib.contextmanager
def started(command: Command) -> Iterator["subprocess.Popen[str]"]:
    """A process in a group of its own, which does not outlive the block."""
    words, pipe = [str(word) for word in command], subprocess.PIPE
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, text=True, env=ENVIRONMENT, start_new_session=True
    ) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def line_of(process: "subprocess.Popen[str]") -> list[str]:
    assert process.stdout
    words = process.stdout.readline().split()
    assert words, f"{process.args!r} ended early"
    return words


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def kilobytes(pid: int, field: str) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))
