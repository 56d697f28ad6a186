"""`grace restart`."""

import contextlib
import http.client
import json
import os
import socket
import sys
import threading

import pytest
from command.support import (
    ACTORS,
    GRACE,
    PIDFILE,
    PROGRAM,
    PROGRAM_SH,
    await_text,
    is_alive,
    started,
)
from harness import PATIENCE, eventually, free_port

START = ["start", *PIDFILE, "--ready", "notify"]
RESTART = ["restart", *PIDFILE]
OVERLAP = [*RESTART, "--overlap", "--settle", "0.1"]
NOTIFYING = [*PROGRAM, "--notify"]
SERVERS = {
    "own": [sys.executable, "-IS", ACTORS / "counter.py"],
    "gunicorn": [sys.executable, "-m", "gunicorn", "--pythonpath", ACTORS, "web:wsgi"],
    "uvicorn": [sys.executable, "-m", "uvicorn", "--fd", "3", "--app-dir", ACTORS, "web:asgi"],
}


def living(folder):
    return [is_alive(pid) for pid in started(folder)]


@contextlib.contextmanager
def load(port):
    """Makes requests on new connections. Yields the answers: a pid and a count, or an error."""
    answers, over = [], threading.Event()

    def client():
        while not over.is_set() and len(answers) < 200_000:
            try:
                with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
                    connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
                    response = http.client.HTTPResponse(connection)
                    response.begin()
                    answers.append(tuple(map(int, response.read().split())))
            except (OSError, ValueError, http.client.HTTPException) as error:
                answers.append((error, 0))

    clients = [threading.Thread(target=client) for _ in range(2)]
    for thread in clients:
        thread.start()
    try:
        yield answers
    finally:
        over.set()
        for thread in clients:
            thread.join()


def restart_under_load(grace, server, *restart):
    port = free_port()
    ready = "0.2" if server == "uvicorn" else "notify"
    grace("start", *PIDFILE, "--listen", f"127.0.0.1:{port}", "--ready", ready, *SERVERS[server])
    with load(port) as answers:
        for generation in range(1, 5):
            if generation > 1:
                grace(*restart)
            eventually(lambda n=generation: len({pid for pid, _ in answers}) >= n, "an answer")
    grace("stop", *PIDFILE)
    failures = [error for error, count in answers if count == 0]
    if server == "uvicorn":
        # Its own shutdown closes a connection that it has accepted and not yet read from. That is
        # at most one for each client in each restart; none may be refused.
        assert len(failures) <= 2 * 3
        assert all(isinstance(error, ConnectionResetError) for error in failures)
    else:
        assert failures == []
    return [(pid, count) for pid, count in answers if count]


@pytest.mark.parametrize("server", SERVERS)
def test_no_connection_fails_and_flushed_state_carries_over(grace, server):
    answers = restart_under_load(grace, server, *RESTART)
    assert sorted(count for _, count in answers) == list(range(1, len(answers) + 1))


@pytest.mark.parametrize("server", SERVERS)
def test_no_connection_fails_in_an_overlap(grace, server):
    restart_under_load(grace, server, *OVERLAP)


def test_the_old_program_ends_first_and_a_second_restart_is_refused(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING, "--gate", "go")
    restart = spawn(GRACE, *RESTART)
    restart.expect("): flushing", "err")
    assert "another restart is under way" in grace(*RESTART, status=1).stderr
    assert grace("status", *PIDFILE).out[0].startswith("restarting")
    assert living(tmp_path) == [True]
    (tmp_path / "go").touch()
    assert restart.wait() == 0
    assert living(tmp_path) == [False, True]


def test_stop_wins_over_a_restart(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING, "--gate", "go")
    restart = spawn(GRACE, *RESTART)
    await_text(tmp_path / "server.log", "stopping")
    stop = spawn(GRACE, "stop", *PIDFILE)
    assert restart.wait() == 1
    assert "called off by a stop" in restart.stderr
    (tmp_path / "go").touch()
    assert stop.wait() == 0
    assert living(tmp_path) == [False]
    assert "again" not in (tmp_path / "server.log").read_text()


def test_stop_ends_both_programs_of_an_overlap(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING)
    restart = spawn(GRACE, *RESTART, "--overlap", "--settle", "600")
    await_text(tmp_path / "server.log", "ready", times=2)
    grace("stop", *PIDFILE)
    assert restart.wait() == 1
    assert living(tmp_path) == [False, False]


def test_an_interrupted_restart_is_finished_by_the_supervisor(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING, "--gate", "go")
    restart = spawn(GRACE, *RESTART)
    await_text(tmp_path / "server.log", "stopping")
    restart.stop()
    (tmp_path / "go").touch()
    eventually(lambda: living(tmp_path) == [False, True])
    grace(*RESTART)


def test_an_interrupted_overlap_keeps_the_old_program(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING)
    restart = spawn(GRACE, *RESTART, "--overlap", "--settle", "600")
    await_text(tmp_path / "server.log", "ready", times=2)
    restart.stop()
    eventually(lambda: living(tmp_path) == [True, False])


@pytest.mark.parametrize(
    ("successor", "options", "status", "cause"),
    [
        ("echo broken; exit 3", [], 1, "  | broken"),
        ("exec sleep 600", ["--ready-timeout", "0.3"], 124, "did not send READY=1"),
        ("sleep 0.2; exit 3", ["--ready", "exec:true", "--settle", "600"], 1, "status 3"),
    ],
)
def test_a_bad_successor_leaves_the_old_program_serving(
    grace, tmp_path, successor, options, status, cause
):
    grace(*START, *NOTIFYING)
    restart = grace(*RESTART, "--overlap", *options, "sh", "-c", successor, status=status)
    assert cause in restart.stderr and "the old program is still running" in restart.stderr
    status = json.loads(grace("status", *PIDFILE, "--json").out[0])
    assert (status["state"], status["program_pids"]) == ("running", started(tmp_path))
    assert "stopping" not in (tmp_path / "server.log").read_text()
    grace(*RESTART)
    assert living(tmp_path) == [False, True]


def test_a_crashed_successor_is_not_taken_for_alive_while_its_workers_linger(
    spawn, grace, tmp_path
):
    grace(*START, *NOTIFYING)
    worker = f"{PROGRAM_SH} --name worker --gate go"
    successor = f"{worker} & until test -e worker.started; do sleep 0.01; done; exit 3"
    check = ["--ready", "exec:grep -q 'worker stopping' server.log"]
    restart = spawn(GRACE, *OVERLAP, *check, "sh", "-c", successor)
    restart.expect("left", "err")
    (tmp_path / "go").touch()
    assert restart.wait() == 1
    assert "status 3" in restart.stderr and "the old program is still running" in restart.stderr
    assert living(tmp_path) == [True]


def test_each_generation_keeps_its_own_orphans(grace, tmp_path):
    helper = f"{PROGRAM_SH} --name helper --daemon"
    grace(*START, *NOTIFYING, "--child", helper, "--start-gate", "helper.started")
    grace(*OVERLAP)
    eventually(lambda: len(started(tmp_path, "helper")) == 2)
    assert [is_alive(pid) for pid in started(tmp_path, "helper")] == [False, True]


def test_an_overlap_needs_a_real_readiness_check(grace):
    port = free_port()
    grace("start", *PIDFILE, "--listen", f"127.0.0.1:{port}", "sleep", 600)
    assert "does not send READY=1" in grace(*OVERLAP, status=2).stderr
    assert "--listen address" in grace(*OVERLAP, "--ready", f"tcp:{port}", status=2).stderr


def test_a_failed_restart_says_so_loudly(grace):
    grace(*START, *NOTIFYING)
    restart = grace(*RESTART, "sh", "-c", "echo bad config; exit 3", status=1)
    assert "THE RESTART FAILED" in restart.stderr and restart.err[-1] == "  | bad config"
    grace("status", *PIDFILE, status=3)


def test_a_mistake_that_can_be_seen_beforehand_stops_nothing(grace, tmp_path):
    grace(*START, *NOTIFYING)
    assert "cannot run jvaa" in grace(*RESTART, "jvaa", status=1).stderr
    assert "cannot add --listen" in grace(*RESTART, "--listen", "unix:new", status=1).stderr
    assert living(tmp_path) == [True]


def test_an_old_program_that_overstays_the_timeout_is_killed(grace, tmp_path):
    grace(*START, *NOTIFYING, "--gate", "never")
    assert "was killed" in grace(*RESTART, "--timeout", "0.2").stderr
    assert living(tmp_path) == [False, True]


def test_which_folder_and_environment_a_restart_uses(grace, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.mkdir(), second.mkdir()
    command = ["sh", "-c", f'echo "seen $(pwd -P) $WHO"; exec {PROGRAM_SH} --notify']
    pidfile = ["--pidfile", tmp_path / "server.pid", "--ready", "notify"]
    grace("start", *pidfile, *command, cwd=first, env={"WHO": "starter"})
    bare = grace("restart", *pidfile, cwd=second, env={"WHO": "restarter"})
    full = grace("restart", *pidfile, *command, cwd=second, env={"WHO": "restarter"})
    assert bare.out[1] == f"it runs in {first}, with the environment it had"
    assert full.out[1] == f"it runs in {second}, with this command's environment"
    log = (tmp_path / "server.log").read_text().splitlines()
    seen = [line for line in log if line.startswith("seen")]
    assert seen == [f"seen {first} starter"] * 2 + [f"seen {second} restarter"]


def test_a_restart_follows_a_link_that_a_deployment_has_moved(grace, tmp_path):
    current = tmp_path / "current"
    (tmp_path / "one").mkdir(), (tmp_path / "two").mkdir()
    current.symlink_to("one")
    pidfile = ["--pidfile", tmp_path / "server.pid"]
    grace("start", *pidfile, "--ready", "notify", *NOTIFYING, cwd=current, env={"PWD": current})
    current.unlink(), current.symlink_to("two")
    grace("restart", *pidfile)
    assert living(tmp_path / "two") == [True]


def test_restart_starts_a_program_only_if_it_is_named(grace, tmp_path):
    assert "add -- COMMAND" in grace(*RESTART, status=1).stderr
    grace(*RESTART, "--ready", "notify", *NOTIFYING)
    assert living(tmp_path) == [True]


def test_restart_takes_over_from_the_classic_script(spawn, grace, tmp_path):
    script = f'nohup sh -c "{PROGRAM_SH}; true" >server.log 2>&1 & echo $! >server.pid'
    spawn("sh", "-c", script).wait()
    await_text(tmp_path / "server.log", "ready")
    grace(*RESTART, "--ready", "notify", *NOTIFYING)
    assert living(tmp_path) == [False, True]
    assert "program done\nprogram ready" in (tmp_path / "server.log").read_text()


@pytest.mark.parametrize(
    ("mistake", "status"),
    [
        (["--log", "absent/log"], 1),
        (["--log", "server.pid"], 2),
        (["--listen", "unix:absent/socket"], 1),
        (["--listen-stdin"], 2),
        ([], 1),
    ],
)
def test_a_takeover_that_cannot_work_stops_nothing(spawn, grace, tmp_path, mistake, status):
    old = spawn("sleep", 600)
    (tmp_path / "server.pid").write_text(str(old.pid))
    if not mistake:
        (tmp_path / "server.pid").rename(tmp_path / "real.pid")
        (tmp_path / "server.pid").symlink_to("real.pid")
    assert "still running" in grace(*RESTART, *mistake, *NOTIFYING, status=status).stderr
    assert is_alive(old.pid)


def test_a_takeover_may_want_the_old_programs_port(spawn, grace, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    old = spawn(sys.executable, "-um", "http.server", "-b", *address.split(":"))
    old.expect("Serving")
    (tmp_path / "server.pid").write_text(str(old.pid))
    grace(*RESTART, "--listen", address, "--ready", "notify", *NOTIFYING)
    assert living(tmp_path) == [True]


def test_an_old_pid_file_that_leads_nowhere_is_explained(spawn, grace, tmp_path):
    ended, bystander = spawn("true"), spawn("sleep", 600)
    ended.wait()
    for pid, cause in [(ended.pid, "was a wrapper"), (bystander.pid, "started after it was")]:
        (tmp_path / "server.pid").write_text(str(pid))
        os.utime(tmp_path / "server.pid", (0, 0))
        restart = grace(*RESTART, "--ready", "notify", *NOTIFYING)
        assert "nothing to stop" in restart.stderr and cause in restart.stderr
        grace("stop", *PIDFILE)
    assert is_alive(bystander.pid)


def test_of_restarts_at_once_only_those_that_ran_their_command_succeed(spawn, tmp_path):
    restart = [GRACE, *RESTART, "--ready", "notify", *NOTIFYING, "--name"]
    restarts = {name: spawn(*restart, name) for name in "abcdefgh"}
    succeeded = [name for name, process in restarts.items() if process.wait() == 0]
    assert succeeded and succeeded == [name for name in restarts if started(tmp_path, name)]


def test_a_remembered_check_runs_in_the_programs_folder(grace, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    grace("start", *PIDFILE, "--ready", "exec:test -e program.started", *PROGRAM)
    grace("restart", "--pidfile", "../server.pid", "--ready-timeout", 5, cwd=tmp_path / "elsewhere")
