"""`grace stop`, `wait` and `status` on processes that grace did not start."""

import json
import os
import signal
import sys

import pytest
from command.support import (
    ACTORS,
    GRACE,
    PIDFILE,
    PROGRAM,
    PROGRAM_SH,
    Terminal,
    await_text,
    is_alive,
    last_number,
    state_of,
)
from harness import eventually, require_program


def ready(spawn, *command):
    process = spawn(*command)
    return process, last_number(process.expect("ready"))


def test_the_classic_script_gets_its_jvm_hook_run(spawn, grace, tmp_path):
    java = f"{require_program('java')} {ACTORS / 'Plain.java'}"
    spawn("sh", "-c", f'nohup sh -c "{java}; echo ran on" >log 2>&1 & echo $! >server.pid').wait()
    await_text(tmp_path / "log", "ready")
    jvm = last_number((tmp_path / "log").read_text())
    grace("stop", *PIDFILE)
    assert not is_alive(jvm)
    assert not is_alive(int((tmp_path / "server.pid").read_text()))
    assert (tmp_path / "log").read_text().splitlines()[1:] == ["hook ran"]


@pytest.mark.parametrize(
    "script",
    [
        "{}; echo ran on",
        "sh -c '{}; echo ran on'; echo ran on",
        "while :; do {}; echo ran on; done",
        "{} | tee log",
        "sleep 600 | {}",
        "trap true EXIT; {}; echo ran on",
        "trap 'kill $!; wait $!' TERM; {} & wait",
    ],
)
def test_stop_on_a_shell_waits_for_the_program_behind_it(spawn, grace, script):
    shell, program = ready(spawn, "bash", "-c", script.format(PROGRAM_SH))
    grace("stop", "--pid", shell.pid)
    assert not is_alive(program)
    assert not is_alive(shell.pid)
    shell.wait()
    assert shell.out[1:] == ["program stopping on SIGTERM", "program child ran", "program done"]


def test_a_failure_behind_a_wrapper_is_reported(spawn, grace):
    shell, _ = ready(spawn, "sh", "-c", f"{PROGRAM_SH} --status 7; true")
    assert "exited with status 7" in grace("stop", "--pid", shell.pid, status=1).stderr


def test_a_wrapper_may_have_more_commands_than_we_have_descriptors(spawn):
    shell = spawn("sh", "-c", "for i in $(seq 300); do sleep 600 & echo $!; done; echo made; wait")
    shell.expect("made")
    assert spawn("sh", "-c", f"ulimit -n 128; exec {GRACE} stop --pid {shell.pid}").wait() == 0
    assert not any(map(is_alive, shell.out[:-1]))


def test_a_zombie_has_ended(spawn, grace):
    _, program = ready(spawn, "sh", "-c", f"{PROGRAM_SH} --status 7 & exec sleep 600")
    assert "exited with status 7" in grace("stop", "--pid", program, status=1).stderr
    assert state_of(program) == "Z"
    assert grace("stop", "--pid", program).out == ["not running"]
    grace("status", "--pid", program, status=3)


def test_a_process_whose_main_thread_has_left_is_still_running(spawn, grace):
    script = (
        "import ctypes, threading, time\n"
        "threading.Thread(target=time.sleep, args=[600]).start()\n"
        "ctypes.CDLL(None).pthread_exit(0)"
    )
    process = spawn(sys.executable, "-c", script)
    eventually(lambda: state_of(process.pid) == "Z")
    grace("status", "--pid", process.pid)
    grace("stop", "--pid", process.pid)
    assert process.wait() == -signal.SIGTERM


def test_a_stopped_process_is_woken(spawn, grace):
    process, program = ready(spawn, *PROGRAM)
    process.signal(signal.SIGSTOP)
    eventually(lambda: state_of(program) == "T")
    grace("stop", "--pid", program)
    assert process.wait() == 0


DEAF = ["sh", "-c", "trap '' TERM; echo ready $$; exec sleep 600"]


def test_without_a_timeout_nothing_is_killed_and_the_wait_is_explained(spawn):
    process, program = ready(spawn, *DEAF)
    stop = spawn(GRACE, "stop", "--pid", program)
    assert "\r" not in stop.expect(f"waiting for sleep (pid {program}) to end", "err")
    assert is_alive(program)
    process.signal(signal.SIGHUP)
    assert stop.wait() == 0


def test_on_a_terminal_one_line_counts_the_time(spawn):
    process, program = ready(spawn, *DEAF)
    terminal = Terminal(spawn, GRACE, "stop", "--pid", program, env={"TERM": "xterm"})
    for _ in range(3):
        terminal.expect(f" s] waiting for sleep (pid {program}) to end")
    assert "\n" not in terminal.all
    process.signal(signal.SIGHUP)
    terminal.expect("\r\x1b[Kstopped in")
    os.close(terminal.fd)


def test_the_timeout_kills_the_program_and_its_children(spawn, grace):
    process = spawn(*PROGRAM, "--gate", "never", "--child", f"{PROGRAM_SH} --name worker")
    pids = [last_number(process.expect("ready")) for _ in range(2)]
    assert "killed" in grace("stop", "--pid", process.pid, "--timeout", "0.2", status=124).stderr
    assert not any(map(is_alive, pids))


@pytest.mark.parametrize("front", ["exec {}", "{}; echo ran on"])
def test_two_stops_both_wait_for_the_end(spawn, tmp_path, front):
    shell, program = ready(spawn, "sh", "-c", front.format(f"{PROGRAM_SH} --gate go"))
    stops = []
    for _ in range(2):
        stops.append(spawn(GRACE, "stop", "--pid", shell.pid))
        stops[-1].expect(f"(pid {program}) to end", "err")
    (tmp_path / "go").touch()
    assert [stop.wait() for stop in stops] == [0, 0]
    shell.wait()
    assert shell.out[-1] == "program done"


def test_an_interrupted_stop_leaves_no_frozen_wrapper(spawn, tmp_path):
    shell, _ = ready(spawn, "sh", "-c", f"{PROGRAM_SH} --gate go; echo ran on")
    stop = spawn(GRACE, "stop", "--pid", shell.pid)
    shell.expect("stopping")
    assert stop.stop(signal.SIGINT) == -signal.SIGINT
    (tmp_path / "go").touch()
    assert shell.wait() == -signal.SIGTERM


def test_wait_never_signals(spawn, grace):
    process, program = ready(spawn, *PROGRAM, "--status", "5")
    assert "gave up" in grace("wait", "--pid", program, "--timeout", "50ms", status=124).stderr
    wait = spawn(GRACE, "wait", "--pid", program)
    wait.expect("waiting for", "err")
    assert len(process.out) == 1
    process.signal()
    assert wait.wait() == 1
    assert "exited with status 5" in wait.stderr


def test_wait_on_a_killed_wrapper_goes_on_for_the_program(spawn):
    shell, program = ready(spawn, "sh", "-c", f"{PROGRAM_SH}; true")
    wait = spawn(GRACE, "wait", "--pid", shell.pid)
    wait.expect("waiting for sh", "err")
    shell.signal()
    wait.expect(f"(pid {program}) to end", "err")
    os.kill(program, signal.SIGTERM)
    assert wait.wait() == 0


def test_everything_works_where_pidfds_are_refused(spawn):
    def confined(*arguments):
        return spawn(sys.executable, ACTORS / "without_pidfd.py", GRACE, *arguments)

    shell, program = ready(spawn, "sh", "-c", f"{PROGRAM_SH}; true")
    assert confined("stop", "--pid", shell.pid).wait() == 0
    assert not is_alive(program)
    command = ["sh", "-c", f"{PROGRAM_SH} --notify --status 7; true"]
    assert confined("start", *PIDFILE, "--ready", "notify", *command).wait() == 0
    stop = confined("stop", *PIDFILE)
    assert stop.wait() == 1
    assert "status 7" in stop.stderr


def test_status_of_any_process(spawn, grace):
    _, program = ready(spawn, *PROGRAM)
    assert f"(pid {program})" in grace("status", "--pid", program).out[0]
    [line] = grace("status", "--pid", program, "--json").out
    expected = {"state": "running", "pid": program, "supervised": False}
    assert json.loads(line).items() >= expected.items()


def test_what_a_program_without_a_handler_leaves_running_is_named(spawn, grace):
    front = spawn("flock", "lock", *PROGRAM)
    pid = last_number(front.expect("ready"))
    assert f"(pid {pid}) running" in grace("stop", "--pid", front.pid).stderr
    assert is_alive(pid)
