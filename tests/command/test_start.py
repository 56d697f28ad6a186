"""`grace start`, and `stop` and `status` on what it started."""

import fcntl
import json
import os
import signal
import socket
import sys

import pytest
from command.support import (
    GRACE,
    PIDFILE,
    PROGRAM,
    PROGRAM_SH,
    await_text,
    children,
    is_alive,
    started,
    state_of,
)
from harness import eventually, free_port, require_program

START = ["start", *PIDFILE, "--ready", "notify"]
NOTIFYING = [*PROGRAM, "--notify"]


def supervisor_of(folder):
    return int((folder / "server.pid").read_text())


def test_a_program_is_started_shown_and_stopped(grace, tmp_path):
    grace(*START, *NOTIFYING)
    [program], supervisor = started(tmp_path), supervisor_of(tmp_path)
    with open(tmp_path / "server.pid") as pidfile, pytest.raises(BlockingIOError):
        fcntl.flock(pidfile, fcntl.LOCK_EX | fcntl.LOCK_NB)
    status = json.loads(grace("status", *PIDFILE, "--json").out[0])
    assert (status["state"], status["pid"]) == ("running", supervisor)
    assert (status["program_pids"], status["folder"]) == ([program], str(tmp_path))
    assert "already running" in grace(*START, *NOTIFYING).out[0]
    assert "already running" in grace("run", *PIDFILE, "true", status=1).stderr

    grace("stop", *PIDFILE)
    assert not is_alive(program) and not is_alive(supervisor)
    assert not (tmp_path / "server.pid").exists()
    assert (tmp_path / "server.log").read_text().endswith("program done\n")
    assert "exited with status 0" in grace("status", *PIDFILE, status=3).out[0]


@pytest.mark.parametrize(("status", "of_stop"), [(7, 1), (124, 124), (143, 0)])
def test_stop_and_status_tell_how_the_program_ended(grace, status, of_stop):
    grace(*START, *NOTIFYING, "--status", status)
    grace("stop", *PIDFILE, status=of_stop)
    assert json.loads(grace("status", *PIDFILE, "--json", status=3).out[0])["last_status"] == status


def test_a_silent_program_is_ready_once_it_has_stayed_up(grace):
    grace("start", *PIDFILE, "sleep", 600)
    assert "running: sleep" in grace("status", *PIDFILE).out[0]


@pytest.mark.parametrize("check", ["notify", " NOTIFY ", "exec:test -e program.started"])
def test_start_returns_only_when_the_check_passes(spawn, grace, tmp_path, check):
    start = spawn(GRACE, "start", *PIDFILE, "--ready", check, *NOTIFYING, "--start-gate", "go")
    start.expect("waiting for", "err")
    assert grace("status", *PIDFILE).out[0].startswith("starting")
    (tmp_path / "go").touch()
    assert start.wait() == 0
    assert (tmp_path / "program.started").exists()


def test_a_tcp_check_waits_for_the_port(spawn, tmp_path):
    port = free_port()
    server = f"{sys.executable} -m http.server -b 127.0.0.1 {port}"
    script = f"until test -e go; do sleep 0.01; done; exec {server}"
    start = spawn(GRACE, "start", *PIDFILE, "--ready", f"tcp:127.0.0.1:{port}", "sh", "-c", script)
    start.expect("to accept connections", "err")
    (tmp_path / "go").touch()
    assert start.wait() == 0


def test_systemd_notify_is_understood(grace):
    grace(*START, "sh", "-c", f"{require_program('systemd-notify')} --ready; sleep 600")


def test_a_failed_start_shows_the_last_output_of_this_run(grace, tmp_path):
    (tmp_path / "server.log").write_text("an earlier run\n")
    start = grace(*START, "sh", "-c", r"echo out; printf 'no \033[2Jconfig' >&2; exit 3", status=1)
    assert "exited with status 3 before it was ready" in start.stderr
    assert start.err[-2:] == ["  | out", r"  | no \u{1b}[2Jconfig"]
    assert "earlier" not in start.stderr
    grace("status", *PIDFILE, status=3)


def test_a_program_that_is_never_ready_is_stopped(grace):
    start = grace(*START, "--ready-timeout", "0.3", "sleep", 600, status=124)
    assert "did not send READY=1 within 300 ms" in start.stderr
    grace("status", *PIDFILE, status=3)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([*PIDFILE, "no-such-thing"], 1, "cannot run no-such-thing"),
        (["--pidfile", "absent/server.pid", "true"], 1, "folder does not exist"),
        ([*PIDFILE, "--log", "absent/log", "true"], 1, "absent/log"),
        ([*PIDFILE, "--log", "server.pid", "true"], 2, "the same file"),
        ([*PIDFILE, "--listen", "unix:absent/socket", "true"], 1, "cannot listen"),
        ([*PIDFILE, "--listen", "nonsense", "true"], 2, "host:port"),
        ([*PIDFILE, "--listen-stdin", "true"], 2, "add --listen"),
        ([*PIDFILE, "--ready", "soon", "true"], 2, "use notify"),
        ([*PIDFILE, "--timeout", "999999999999s", "true"], 2, "ten years"),
    ],
)
def test_a_start_that_cannot_work_names_the_cause(grace, tmp_path, arguments, status, cause):
    assert cause in grace("start", *arguments, status=status).stderr
    assert not (tmp_path / "server.pid").exists()


def test_the_daemon_holds_none_of_its_starters_descriptors(spawn):
    start = spawn("sh", "-c", f"{GRACE} start --pidfile server.pid --ready 0 sleep 600 7>&1 | cat")
    assert start.wait() == 0


@pytest.mark.parametrize("before", [None, "", "4000000\n"])
def test_eight_starts_at_once_give_one_server(spawn, tmp_path, before):
    if before is not None:
        (tmp_path / "server.pid").write_text(before)
    command = [GRACE, *START, "--listen", "unix:socket", *NOTIFYING]
    starts = [spawn("sh", "-c", 'read go; exec "$@"', "-", *command) for _ in range(8)]
    for start in starts:
        start.tell()
    for start in starts:
        assert start.wait() == 0, start.stderr
        assert len(started(tmp_path)) == 1
    assert sorted(start.out[0].split()[0] for start in starts) == ["already"] * 7 + ["started"]


def test_a_start_during_a_stop_waits_and_then_starts(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING, "--gate", "go")
    os.kill(supervisor_of(tmp_path), signal.SIGTERM)
    await_text(tmp_path / "server.log", "stopping")
    start = spawn(GRACE, *START, *NOTIFYING)
    start.expect("flushing", "err")
    (tmp_path / "go").touch()
    assert start.wait() == 0
    assert [is_alive(pid) for pid in started(tmp_path)] == [False, True]


def test_stop_and_status_show_the_programs_progress(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING, "--gate", "go")
    stops = [spawn(GRACE, "stop", *PIDFILE), spawn(GRACE, "stop", "--pid", supervisor_of(tmp_path))]
    progress = r"flushing the \u{1b}[1mcache"
    for stop in stops:
        stop.expect(f"): {progress}", "err")
    status = grace("status", *PIDFILE)
    assert status.out[0].startswith("stopping") and status.out[1].endswith(progress)
    (tmp_path / "go").touch()
    assert [stop.wait() for stop in stops] == [0, 0]
    assert "again" not in (tmp_path / "server.log").read_text()


def test_only_the_program_itself_can_say_that_the_service_is_stopping(grace, tmp_path):
    worker = f"{PROGRAM_SH} --name worker --notify --gate never"
    gates = "--start-gate worker.started --gate never"
    grace(*START, "sh", "-c", f"{PROGRAM_SH} --notify {gates} --child '{worker}'; true")
    await_text(tmp_path / "server.log", "ready", times=2)
    for name, state in [("worker", "running"), ("program", "stopping")]:
        os.kill(started(tmp_path, name)[0], signal.SIGTERM)
        await_text(tmp_path / "server.log", f"{name} child ran")
        assert grace("status", *PIDFILE).out[0].startswith(state)


@pytest.mark.parametrize("giver", ["start", "stop"])
def test_either_timeout_kills(grace, tmp_path, giver):
    timeout = {"start": [], "stop": [], giver: ["--timeout", "0.2"]}
    grace(*START, *timeout["start"], *NOTIFYING, "--gate", "never")
    grace("stop", *PIDFILE, *timeout["stop"], status=124)
    assert not is_alive(started(tmp_path)[0])


def test_a_stopped_supervisor_is_woken(grace, tmp_path):
    grace(*START, *NOTIFYING)
    supervisor = supervisor_of(tmp_path)
    os.kill(supervisor, signal.SIGSTOP)
    eventually(lambda: state_of(supervisor) == "T")
    grace("stop", *PIDFILE)


@pytest.mark.parametrize("loss", ["supervisor", "supervisor and keeper", "pid file"])
def test_after_a_loss_there_is_no_duplicate_and_no_false_stop(grace, tmp_path, loss):
    grace(*START, "sh", "-c", f"{PROGRAM_SH} --notify; true")
    supervisor = supervisor_of(tmp_path)
    killed = [supervisor] * ("supervisor" in loss) + children(supervisor) * ("keeper" in loss)
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    eventually(lambda: not any(map(is_alive, killed)))
    if loss == "pid file":
        (tmp_path / "server.pid").unlink()

    grace("status", *PIDFILE)
    assert "already running" in grace(*START, *NOTIFYING).out[0]
    grace("stop", *PIDFILE)
    assert [is_alive(pid) for pid in started(tmp_path)] == [False]
    assert (tmp_path / "server.log").read_text().endswith("program done\n")
    assert "started" in grace(*START, *NOTIFYING).out[0]


def test_a_stop_goes_on_when_the_supervisor_is_killed_under_it(spawn, grace, tmp_path):
    grace(*START, *NOTIFYING, "--gate", "go")
    stop = spawn(GRACE, "stop", *PIDFILE)
    stop.expect("flushing", "err")
    os.kill(supervisor_of(tmp_path), signal.SIGKILL)
    stop.expect("waiting for grace", "err")
    (tmp_path / "go").touch()
    assert stop.wait() == 0
    assert not is_alive(started(tmp_path)[0])


def test_a_killed_keeper_does_not_abandon_the_program(grace, tmp_path):
    grace(*START, *NOTIFYING)
    os.kill(children(supervisor_of(tmp_path))[0], signal.SIGKILL)
    eventually(lambda: not (tmp_path / "server.pid").exists())
    assert (tmp_path / "server.log").read_text().endswith("program done\n")


@pytest.mark.parametrize("verb", [["start", *PIDFILE], ["drill"]])
def test_another_server_on_the_port_does_not_pass_the_check(grace, tmp_path, verb):
    with socket.create_server(("127.0.0.1", 0)) as other:
        check = f"tcp:127.0.0.1:{other.getsockname()[1]}"
        assert "another process" in grace(*verb, "--ready", check, *PROGRAM, status=1).stderr
    assert not started(tmp_path) and not (tmp_path / "server.pid").exists()


def test_the_program_behind_a_wrapper_is_named(grace, tmp_path):
    start = grace(*START, "sh", "-c", f"{PROGRAM_SH} --notify; true")
    named = f"(pid {started(tmp_path)[0]}) behind sh"
    assert named in start.out[0] and named in grace("status", *PIDFILE).out[0]
