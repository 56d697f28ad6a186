"""The examples, and the programs in the manual, do what they say."""

import contextlib
import re
import socket
import subprocess
import sys
from pathlib import Path
from signal import SIGTERM

import pytest
from harness import BUILD, PATIENCE, ROOT, eventually, free_port, require_program
from jvm import JAR, java, java_command
from languages import PYTHON_PATH
from native import compile_native

HELLO = {
    "hello.c": lambda: [compile_native("examples/hello/hello.c")],
    "hello.rs": lambda: [BUILD / "examples/hello"],
    "hello.py": lambda: [sys.executable, ROOT / "examples/hello/hello.py"],
    "Hello.java": lambda: java_command("examples/hello/Hello.java"),
}


@pytest.mark.parametrize("name", HELLO)
def test_hello_saves_and_is_what_the_readme_shows(spawn, name):
    process = spawn(*HELLO[name](), env=PYTHON_PATH)
    process.expect("")
    assert (process.stop(), process.stderr) == (0, "")
    assert "saved" in process.out[-1]
    assert (ROOT / "examples/hello" / name).read_text() in (ROOT / "README.md").read_text()


def test_the_tokio_server_finishes_the_line_it_has_read(spawn):
    port = free_port()
    server = spawn(BUILD / "examples/tokio_server", f"127.0.0.1:{port}")
    server.expect("ready")
    with (
        socket.create_connection(("127.0.0.1", port), PATIENCE) as client,
        client.makefile("rw") as lines,
    ):
        print("hello", file=lines, flush=True)
        assert lines.readline() == "started\n"
        server.signal()
        assert lines.read() == "HELLO\n"
    assert (server.wait(), server.out[-1]) == (0, "served 1")


def test_systemd_accepts_the_units(tmp_path):
    program = compile_native("examples/orders/orders.c")
    for unit in (ROOT / "examples/deploy").glob("orders.*"):
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("/usr/local/bin/orders", str(program))
        )
    verify = [require_program("systemd-analyze"), "verify", *tmp_path.iterdir()]
    result = subprocess.run(verify, capture_output=True, text=True)
    assert result.returncode == 0 and "orders" not in result.stderr, result.stderr


def programs_in_the_manual():
    """Rust's are doctests. A block without a main function is a fragment."""
    for page in sorted((ROOT / "docs").glob("*.md")):
        blocks = re.findall(r"^```(c|cpp|python|java)\n(.*?)^```", page.read_text(), re.M | re.S)
        for number, (language, code) in enumerate(blocks):
            if language == "python" or " main(" in code:
                yield pytest.param(language, code, id=f"{page.stem}-{number}")


@pytest.mark.parametrize(("language", "code"), list(programs_in_the_manual()))
def test_a_program_in_the_manual_stops_cleanly(spawn, tmp_path, language, code):
    source = tmp_path / f"program.{language.replace('python', 'py')}"
    source.write_text(code.replace("8080", str(free_port())))
    command = {
        "python": lambda: [sys.executable, source],
        "java": lambda: [*java(), "-cp", JAR, source],
    }.get(language, lambda: [compile_native(source)])()
    process = spawn(*command, env={**PYTHON_PATH, "GRACE_LOG": "info"})
    eventually(lambda: process.popen.poll() is not None or has_started_grace(process.pid))
    # Most of them say nothing when they are ready, and any moment is a fair one for SIGTERM.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.popen.wait(0.5)
    assert process.stop() in (0, -SIGTERM), process.stderr
    assert not re.search("Traceback|Exception|failed|timed out", process.stderr), process.stderr


def has_started_grace(pid):
    with contextlib.suppress(OSError):
        return any(
            name.read_text() == "grace\n" for name in Path(f"/proc/{pid}/task").glob("*/comm")
        )
