"""What a stop leaves behind: the report, stderr, and messages to a supervisor."""

import json
import os
import socket
from signal import SIGINT, SIGTERM

import pytest
from harness import PATIENCE, free_port, pid_namespace, require_program

WAIT = ["watch", "say up", "wait", "exit status"]
REPORT = {"GRACE_REPORT": "report.json"}


def stopped(process, signal=SIGTERM):
    process.expect("up")
    process.stop(signal)
    return process


def read(folder, name="report.json"):
    return json.loads((folder / name).read_text())


def test_the_report_tells_the_whole_stop(actor, tmp_path):
    hooks = ["hook good 200 -", "hook bad 410 - fail", "hook stuck 500 300 hang"]
    process = stopped(actor("c", *hooks, *WAIT, env={"GRACE_REPORT": "r-%p.json"}))
    report = read(tmp_path, f"r-{process.pid}.json")
    steps = [step for step in report.pop("steps") if step["name"] != "main thread"]
    assert report.pop("duration_ms") >= 300 and report.pop("rows")[-1]["cutoff_ms"] == 8550
    assert report == {
        "format": 1,
        "cause": "SIGTERM",
        "sender_pid": os.getpid(),
        "pid": process.pid,
        "status": 124,
        "deadline_ms": 9000,
        "delay_ms": 0,
        "unfinished_work": 0,
        "omitted_steps": 0,
    }
    summary = [(step["name"], step["phase"], step["outcome"]) for step in steps]
    assert summary == [("good", 200, "ok"), ("bad", 410, "failed"), ("stuck", 500, "timed_out")]
    assert steps[1]["error"] == "boom" and "error" not in steps[0]
    for place in steps[2]["stack"], process.stderr:
        assert "run_hook" in place and "/actor)" in place and "nanosleep" in place
    assert [path.name for path in tmp_path.iterdir()] == [f"r-{process.pid}.json"]


@pytest.mark.parametrize(
    ("scripts", "cause", "status", "last_step"),
    [
        ([], "exit", 0, "a"),
        (["exit 3"], "exit", 3, "a"),
        (["shutdown 4", "hang"], "shutdown", 4, "a"),
        (["watch", "shutdown 0", "wait", "exit 5"], "shutdown", 5, "a"),
        (["deadline 500", "watch", "shutdown 0", "wait", "hang"], "shutdown", 124, "exit"),
    ],
)
def test_every_ending_is_reported_with_its_real_status(
    actor, tmp_path, scripts, cause, status, last_step
):
    assert actor("c", "hook a 400 -", *scripts, env=REPORT).wait() == status
    report = read(tmp_path)
    assert (report["cause"], report["status"], report["steps"][-1]["name"]) == (
        cause,
        status,
        last_step,
    )


def test_a_forced_end_is_reported(actor, tmp_path):
    process = actor("c", "hook a 400 - nap 1100 , say later , hang", *WAIT, env=REPORT)
    process.expect("up")
    process.signal(SIGINT)
    process.expect("later")
    assert process.stop(SIGINT) == -SIGINT
    assert read(tmp_path)["steps"][-1]["outcome"] == "timed_out"


def test_unfinished_work_names_its_threads(actor, tmp_path):
    process = stopped(
        actor("c", "deadline 1000", "thread work work say up , hang", "wait", env=REPORT)
    )
    assert read(tmp_path)["unfinished_work"] == 2
    assert "2 begun by thread" in process.stderr


def test_any_name_stays_text(case, tmp_path):
    process = stopped(case("api.c", "odd_names", env=REPORT))
    step = read(tmp_path)["steps"][-1]
    assert step["name"] == 'caf\ufffd "q" \x1b[31m\nMAINPID=1'
    assert step["error"] == 'bad\ufffd"\\\x1b[2J\nREADY=1'
    assert len(process.err) == 1 and "\x1b" not in process.stderr


def test_a_termination_log_fits_with_its_failures_first(case, tmp_path):
    for name in "termination-log", "whole.json":
        stopped(case("api.c", "many_hooks", 10_000, env={"GRACE_REPORT": name}))
    short, whole = read(tmp_path, "termination-log"), read(tmp_path, "whole.json")
    assert (tmp_path / "termination-log").stat().st_size <= 4096
    assert short["steps"][0]["name"] == "the failure"
    assert len(short["steps"]) + short["omitted_steps"] >= 10_001 <= len(whole["steps"])


def test_a_mounted_file_is_written_in_place_and_a_full_disk_is_only_a_warning(case, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "log").touch()
    mount = "mount -t tmpfs -o size=8k none disk; touch disk/f; mount --bind disk/f log"
    for prepare, path in ("true", "log"), ("head -c 8192 /dev/zero >disk/f", "disk/r"):
        script = f"""{mount}; {prepare}; GRACE_REPORT={path} "$@" &
            read _; kill $!; wait $!; echo $?; ls -A disk; cp log copy"""
        process = case(
            "api.c", "many_hooks", 10_000, under=[*pid_namespace(), "sh", "-c", script, "sh"]
        )
        process.expect("up")
        process.tell()
        assert (process.wait(), process.out) == (0, ["up", "1", "f"])
        if path == "log":
            assert read(tmp_path, "copy")["omitted_steps"] > 0
    assert "No space left" in process.stderr


@pytest.mark.parametrize("path", ["missing/report.json", "fifo", "."])
def test_a_report_that_cannot_be_written_changes_nothing_else(actor, tmp_path, path):
    os.mkfifo(tmp_path / "fifo")
    process = stopped(actor("c", "hook a 400 -", *WAIT, env={"GRACE_REPORT": path}))
    assert (process.wait(), process.out) == (0, ["up", "a", "waited 0"])
    assert "cannot write the report" in process.stderr


def test_a_report_to_stderr_is_appended_to_the_log(actor, tmp_path):
    with open(tmp_path / "log", "a") as log:
        print("earlier", file=log, flush=True)
        actor("c", "hook a 400 -", env={"GRACE_REPORT": "/dev/stderr"}, stderr=log).wait()
    earlier, report = (tmp_path / "log").read_text().splitlines()
    assert (earlier, json.loads(report)["cause"]) == ("earlier", "exit")


def test_a_long_report_reaches_a_stderr_that_is_a_socket(case):
    ours, theirs = socket.socketpair()
    with theirs:
        process = case(
            "api.c", "many_hooks", 100, env={"GRACE_REPORT": "/dev/stderr"}, stderr=theirs
        )
    stopped(process)
    with ours, ours.makefile() as lines:
        assert len(json.loads(list(lines)[-1])["steps"]) > 100


def test_log_levels(actor):
    hooks = ["hook good 400 -", "hook bad 500 - fail"]
    assert stopped(actor("c", *hooks, *WAIT, env={"GRACE_LOG": " OFF "})).stderr == ""
    info = stopped(actor("c", *hooks, *WAIT, env={"GRACE_LOG": "Info"})).stderr
    assert all(text in info for text in ["on SIGTERM", '"good" (FLUSH) took', '"bad"', "status 1"])


def test_a_typo_in_the_settings_is_named_and_the_hooks_still_run(actor):
    process = actor(
        "c", "hook a 400 -", *WAIT, env={"GRACE_DEADLINE": "30 sekunden", "GRACE_DELAY": "10"}
    )
    process.expect("30 sekunden", "err")
    process.expect("GRACE_DELAY", "err")
    assert stopped(process).out == ["up", "a", "waited 0"]


def test_a_slow_stop_says_what_it_waits_for_and_warns_of_a_close_call(actor):
    process = actor("c", "deadline 4200", "hook slow 400 - read", *WAIT)
    process.expect("up")
    process.signal()
    assert " left" in process.expect('waiting for hook "slow" (FLUSH)', "err")
    process.tell()
    assert process.wait() == 0
    assert "clean, but took" in process.stderr and "GRACE_DEADLINE" in process.stderr


@pytest.mark.parametrize("kind", ["path", "abstract"])
def test_a_supervisor_hears_of_readiness_and_progress(actor, tmp_path, kind):
    name = str(tmp_path / "notify") if kind == "path" else f"@grace-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(name.replace("@", "\0"))
        supervisor.settimeout(PATIENCE)
        process = actor(
            "c", "hook x\nMAINPID=1 400 - read", "ready", *WAIT, env={"NOTIFY_SOCKET": name}
        )
        assert supervisor.recv(4096) == b"READY=1\n"
        process.signal()
        messages = (supervisor.recv(4096).decode().splitlines() for _ in range(100))
        first = dict(line.split("=", 1) for line in next(messages))
        assert first["STOPPING"] == "1" and 9e6 <= int(first["EXTEND_TIMEOUT_USEC"]) <= 1e7
        status, _ = next(lines for lines in messages if "MAINPID" in lines[0])
        assert status.startswith('STATUS=waiting for hook "x\\nMAINPID=1"')


def test_a_helper_process_does_not_announce_the_services_stop(actor, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(str(tmp_path / "notify"))
        env = {"NOTIFY_SOCKET": tmp_path / "notify", "SYSTEMD_EXEC_PID": os.getpid()}
        assert actor("c", "hook a 400 -", env=env).wait() == 0
        assert b"STOPPING" not in supervisor.recv(4096, socket.MSG_DONTWAIT)


def test_socket_activation_by_systemds_own_program(case):
    address = f"127.0.0.1:{free_port()}"
    activate = [require_program("systemd-socket-activate"), "--listen", address]
    server = case("net.c", "serve", address, under=activate)
    server.expect("Listening on", "err")
    with socket.create_connection(address.split(":"), PATIENCE) as client:
        client.sendall(b"hello")
        assert client.recv(9) == b"hello"
    assert server.stop() == 0
