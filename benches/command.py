"""The command's rows."""

import json
import random
import tempfile
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contest import Contestant, Sample, contest
from programs import GRACE, Command, c, free_port, kilobytes, line_of, run, rust, started

CLEANUP = random.Random(2)
POLL = 'kill "$1"; while ps -p "$1" >/dev/null; do sleep 1; done'


def stop_other(stopper: Callable[[int], Command], counts_start_up: bool) -> Sample:
    # A varying cleanup keeps a poller from falling into step with it.
    cleanup_us = 0 if counts_start_up else CLEANUP.randrange(50_000, 100_000)
    with started([c("stop", "plain"), 1, "plain", cleanup_us]) as victim:
        line_of(victim)
        reaper = threading.Thread(target=victim.wait)
        reaper.start()
        launched = time.monotonic_ns()
        run(stopper(victim.pid))
        returned = time.monotonic_ns()
        reaper.join()
        last_act = int(line_of(victim)[0])
    if counts_start_up:
        return {"launch to return": returned - launched}
    return {"the program's last act to return": returned - last_act}


def stop() -> None:
    stoppers: dict[str, Callable[[int], Command]] = {
        "grace stop": lambda pid: [GRACE, "stop", "--pid", pid],
        "floor: pidfd": lambda pid: [c("stop", "plain"), pid, "pidfd"],
        "start-stop-daemon": lambda pid: [
            "start-stop-daemon",
            "--stop",
            "--retry",
            9,
            "--pid",
            pid,
        ],
    }
    for counts_start_up in False, True:
        contest(
            "stop",
            41,
            {name: partial(stop_other, how, counts_start_up) for name, how in stoppers.items()},
        )
    contest(
        "stop",
        3,
        {"ps and sleep 1": partial(stop_other, lambda pid: ["sh", "-c", POLL, "sh", pid], False)},
    )


def supervise(supervisor: Command) -> Sample:
    program = c("stop", "plain")
    launched = time.monotonic_ns()
    with started([*supervisor, program, 1, "plain"]) as process:
        running = int(line_of(process)[1])
        time.sleep(0.01)
        resident, private = (kilobytes(process.pid, field) for field in ("Rss", "Anonymous"))
        time.sleep(0.005)
        sent = time.monotonic_ns()
        process.terminate()
        assert process.wait() == 0
        heard = int(line_of(process)[0])
    return {
        "launch to running": running - launched,
        "SIGTERM to heard": heard - sent,
        "resident (KB)": resident,
        "private (KB)": private,
    }


def stop_tree(size: int) -> Sample:
    tree = f"for _ in $(seq {size}); do sleep 600 & done; echo ready; exec sleep 600"
    with started([GRACE, "run", "--", "sh", "-c", tree]) as process:
        line_of(process)
        time.sleep(0.5)
        sent = time.monotonic_ns()
        process.terminate()
        process.wait()
        return {"SIGTERM to reaped": time.monotonic_ns() - sent}


def run_() -> None:
    supervisors: dict[str, Command] = {
        "grace run": [GRACE, "run", "--"],
        "tini": ["tini", "-s", "--"],
    }
    contest(
        "run", 201, {name: partial(supervise, command) for name, command in supervisors.items()}
    )
    contest(
        "A tree of processes",
        3,
        {f"{size:,}": partial(stop_tree, size) for size in (10, 100, 1000)},
    )


def under_load(port: int, requests: int, restart: Callable[[], object], restarts: int) -> Sample:
    with started([rust("load"), port, requests]) as load:
        for _ in range(restarts):
            time.sleep(0.2)
            restart()
        made, failed, gap = map(int, load.communicate("\n")[0].split())
    return {"requests (count)": made, "failed (count)": failed, "longest gap": gap}


def restart_with_grace(*options: str) -> Sample:
    address = f"127.0.0.1:{(port := free_port())}"
    with tempfile.TemporaryDirectory() as folder:
        pidfile: Command = ["--pidfile", Path(folder, "pid")]
        with started(
            [GRACE, "run", *pidfile, "--listen", address, "--", c("server"), address, "once"]
        ) as process:
            line_of(process)
            restart = partial(run, [GRACE, "restart", *pidfile, "--ready", "notify", *options])
            sample = under_load(port, 100_000, restart, 20)
            run([GRACE, "stop", *pidfile])
    return sample


def restart_by_script() -> Sample:
    port = free_port()
    with started(
        [
            "sh",
            "-c",
            'while :; do "$@" & echo $!; wait; read _; done',
            "sh",
            c("server"),
            f"127.0.0.1:{port}",
            "once",
        ]
    ) as shell:

        def next_pid() -> str:
            return min(line_of(shell)[0], line_of(shell)[0])

        pid = next_pid()

        def restart() -> None:
            nonlocal pid
            assert shell.stdin
            run(["sh", "-c", POLL, "sh", pid])
            print(file=shell.stdin, flush=True)
            pid = next_pid()

        return under_load(port, 100_000, restart, 20)


def restart() -> None:
    contestants: dict[str, Contestant] = {
        "grace restart": restart_with_grace,
        "grace restart --overlap": partial(restart_with_grace, "--overlap"),
        "kill, poll, start": restart_by_script,
    }
    contest("20 restarts under load", 1, contestants)


def time_command(command: Command) -> Sample:
    launched = time.monotonic_ns()
    run(command)
    return {"launch to return": time.monotonic_ns() - launched}


def subcommands() -> None:
    with tempfile.TemporaryDirectory() as folder:
        report, pidfile = Path(folder, "report.json"), Path(folder, "pid")
        with started(["env", f"GRACE_REPORT={report}", c("stop"), 10_000]) as process:
            line_of(process)
            process.terminate()
            assert process.wait() == 0 and len(json.loads(report.read_text())["steps"]) >= 10_000
        server: Command = ["--ready", "notify", "--", c("server"), "127.0.0.1:0"]
        with started([GRACE, "run", "--pidfile", pidfile, *server[2:]]) as process:
            line_of(process)
            commands: dict[str, Command] = {
                "status": ["status", "--pidfile", pidfile],
                "restart": ["restart", "--pidfile", pidfile, *server],
                "start, already running": ["start", "--pidfile", pidfile, *server],
                "wait, not running": ["wait", "--pidfile", Path(folder, "none")],
                "drill": ["drill", *server],
                "report, 10,000 hooks": ["report", report],
            }
            contest(
                "Subcommands",
                11,
                {name: partial(time_command, [GRACE, *words]) for name, words in commands.items()},
            )
            run([GRACE, "stop", "--pidfile", pidfile])
