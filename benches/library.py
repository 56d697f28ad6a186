"""The library's rows."""

import resource
import signal
import socket
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from contest import Contestant, Sample, contest
from programs import Command, c, free_port, java, kilobytes, line_of, python, run, rust, started


def stop(program: Command, hooks: int, *way: str, settle: float = 0.005) -> Sample:
    with started([*program, hooks, *way]) as process:
        line_of(process)
        time.sleep(settle + hooks / 200_000)
        sent = time.monotonic_ns()
        process.send_signal(signal.SIGTERM)
        status = process.wait()
        reaped = time.monotonic_ns()
        first, ran = line_of(process)
    assert int(ran) == hooks and status in (0, 143, -signal.SIGTERM), (program, ran, status)
    return {"SIGTERM to first hook": int(first) - sent, "SIGTERM to reaped": reaped - sent}


def native_stoppers(hooks: int) -> dict[str, Contestant]:
    return {
        "grace, C": partial(stop, [c("stop")], hooks),
        "grace, C, static": partial(stop, [c("stop", "static")], hooks),
        "grace, Rust": partial(stop, [rust("stop_grace")], hooks),
        "floor: sigwait and atexit": partial(stop, [c("stop", "plain")], hooks, "plain"),
        "floor: a handler and a thread": partial(stop, [c("stop", "plain")], hooks, "handler"),
        "the same, library loaded": partial(stop, [c("stop", "loaded")], hooks, "handler"),
        "and the handler's system calls": partial(stop, [c("stop", "loaded")], hooks, "promises"),
        "ctrlc": partial(stop, [rust("stop_ctrlc")], hooks),
        "tokio-graceful-shutdown": partial(stop, [rust("stop_tokio")], hooks),
    }


def java_stoppers(hooks: int, ours: str = "waits", theirs: str = "jvm") -> dict[str, Contestant]:
    return {
        "grace": partial(stop, java("Stop"), hooks, ours, settle=0.2),
        "addShutdownHook": partial(stop, java("Stop"), hooks, theirs, settle=0.2),
    }


def python_stoppers(hooks: int) -> dict[str, Contestant]:
    listing = "import sys; old = {*sys.modules}; import grace; grace.init()"
    listing += "; print(*sys.modules.keys() - old)"
    imports = [
        name
        for name in run([sys.executable, "-c", listing]).split()
        if not name.startswith("grace")
    ]
    return {
        "grace, waiting": partial(stop, python("stop"), hooks, "waits"),
        "grace, asleep": partial(stop, python("stop"), hooks, "sleeps"),
        "signal and atexit": partial(stop, python("stop"), hooks, "atexit", *sorted(imports)),
    }


def native() -> None:
    contest("One hook, native", 301, native_stoppers(1))


def stops() -> None:
    contest("One hook, Java", 31, java_stoppers(1))
    contest("A Java server blocked in accept", 11, java_stoppers(1, "accepts", "jvm accepts"))
    contest("One hook, Python", 61, python_stoppers(1))


def hooks() -> None:
    contest("10,000 hooks, native", 31, native_stoppers(10_000))
    contest("10,000 hooks, Java", 7, java_stoppers(10_000))
    contest("10,000 hooks, Python", 21, python_stoppers(10_000))
    programs = {"C": [c("stop")], "Python": python("stop"), "Java": java("Stop")}
    for count, way in (100_000, "waits"), (1000, "concurrent"):
        contestants = {
            name: partial(stop, program, count, way, settle=0.2)
            for name, program in programs.items()
        }
        contest(f"{count:,} hooks, {way}", 5, contestants)


def call(language: str, name: str, threads: int = 1) -> Contestant:
    programs: dict[str, Command] = {"C": [c("calls")], "Rust": [rust("calls")]}
    program = (programs | {"Python": python("calls"), "Java": java("Calls")})[language]
    return lambda: {"a call": float(run([*program, name, threads]))}


def guards() -> None:
    for threads in 1, 2, 64:
        ours = {f"grace, {language}": call(language, "work", threads) for language in ("C", "Rust")}
        peers = {name: call("Rust", name, threads) for name in ("TaskTracker", "shared atomic")}
        contest(f"Work begin and end, {threads} threads", 7, ours | peers)
        pair = {"grace": call("Java", "work", threads), "Phaser": call("Java", "Phaser", threads)}
        contest(f"Work begin and end, Java, {threads} threads", 5, pair)
    for ours_name, peer in ("work", "locked counter"), ("keep_running", "Event.is_set"):
        contest(
            f"Python {ours_name}",
            11,
            {"grace": call("Python", ours_name), peer: call("Python", peer)},
        )


def calls() -> None:
    for name in (
        "keep_running",
        "continue",
        "register",
        "phase",
        "remaining",
        "sleep",
        "ready",
        "listen",
    ):
        contest(
            name,
            3,
            {language: call(language, name) for language in ("C", "Rust", "Java", "Python")},
        )
    for language, name in (
        ("Python", "wsgi"),
        ("Python", "asgi"),
        ("Python", "queue"),
        ("Python", "pool"),
        ("Java", "queue"),
    ):
        contest(
            f"{language} {name}",
            3,
            {"grace": call(language, name), "without": call(language, f"bare {name}")},
        )


def idle_cost(program: Command) -> Sample:
    with started(program) as process:
        line_of(process)
        time.sleep(0.1)
        tasks = list(Path(f"/proc/{process.pid}/task").iterdir())
        before = sum(int((task / "schedstat").read_text().split()[2]) for task in tasks)
        time.sleep(1)
        after = sum(int((task / "schedstat").read_text().split()[2]) for task in tasks)
        memory = kilobytes(process.pid, "Anonymous")
    return {
        "private memory (KB)": memory,
        "threads (count)": len(tasks),
        "wake-ups in 1 s (count)": after - before,
    }


def import_time(module: str) -> Sample:
    timed = f"from time import monotonic_ns as now; t = now(); import {module}; print(now() - t)"
    return {"import": float(run([sys.executable, "-c", timed]))}


def idle() -> None:
    programs: dict[str, Command] = {
        "grace": [c("stop"), 1],
        "without": [c("stop", "plain"), 1, "plain"],
    }
    contest(
        "An idle C program",
        3,
        {name: partial(idle_cost, program) for name, program in programs.items()},
    )
    contest("Python", 21, {module: partial(import_time, module) for module in ("grace", "logging")})


def stop_with_connections(count: int) -> Sample:
    port = free_port()
    with started([c("server"), f"127.0.0.1:{port}"]) as server, ExitStack() as clients:
        line_of(server)
        for _ in range(count):
            client = clients.enter_context(socket.create_connection(("127.0.0.1", port)))
            client.sendall(b"x")
            assert client.recv(1) == b"x"
        sent = time.monotonic_ns()
        server.terminate()
        assert server.wait() == 0
        return {"SIGTERM to reaped": time.monotonic_ns() - sent}


def connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    counts = [count for count in (1, 1000, 10_000) if count + 100 < most]
    contest(
        "Idle connections, a thread each",
        3,
        {f"{n:,}": partial(stop_with_connections, n) for n in counts},
    )
