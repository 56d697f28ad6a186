"""`grace run`: whatever stands in front of the program, it gets one signal and its time."""

import os
import signal
import socket
import subprocess
import sys

import pytest
from command.support import (
    ACTORS,
    GRACE,
    PID_NAMESPACE,
    PIDFILE,
    PROGRAM,
    PROGRAM_SH,
    Terminal,
    await_text,
    children,
    is_alive,
    last_number,
    require_namespaces,
    started,
    state_of,
)
from harness import eventually, free_port, require_program

SERVER = f"{PROGRAM_SH} --status 7"
FORWARDING_TRAP = f"trap 'kill $!; wait $!; exit $?' TERM; {SERVER} & wait"
FRONTS = {
    "itself": [*PROGRAM, "--status", "7"],
    "one shell": ["sh", "-c", f"{SERVER}; echo ran on"],
    "bash": ["bash", "-c", f"{SERVER}; echo ran on"],
    "two shells": ["sh", "-c", f"bash -c '{SERVER}; echo ran on'; echo ran on"],
    "respawning loop": ["sh", "-c", f"while :; do {SERVER}; echo ran on; done"],
    "background job": ["sh", "-c", f"{SERVER} & wait; echo ran on"],
    "forwarding trap": ["sh", "-c", FORWARDING_TRAP],
    "exit trap": ["bash", "-c", f"trap true EXIT; {SERVER}; echo ran on"],
    "nohup": ["nohup", "sh", "-c", f"{SERVER}; echo ran on"],
    "setsid": ["setsid", *PROGRAM, "--status", "7"],
    "tee": ["sh", "-c", f"{SERVER} | tee log"],
    "process substitution": ["bash", "-c", f"exec > >(tee log); exec {SERVER}"],
    "producer": ["sh", "-c", f"sleep 600 | {SERVER}"],
    "double fork": [*PROGRAM, "--status", "7", "--daemon"],
}
CLEAN_STOP = ["program stopping on SIGTERM", "program child ran", "program done"]


def run_as(place, spawn, *command):
    """Returns the process to read, and the pid of grace."""
    if place == "pid 1":
        require_namespaces()
        outer = spawn(*PID_NAMESPACE, GRACE, "run", "--", *command)
        return outer, eventually(lambda: children(outer.pid))[0]
    run = spawn(GRACE, "run", *(PIDFILE if place == "supervisor" else []), "--", *command)
    return run, run.pid


@pytest.mark.parametrize("place", ["child", "pid 1", "supervisor"])
@pytest.mark.parametrize("front", FRONTS)
def test_the_cleanup_finishes_and_its_status_comes_back(spawn, front, place):
    run, pid = run_as(place, spawn, *FRONTS[front])
    run.expect("ready")
    os.kill(pid, signal.SIGTERM)
    assert run.wait() == 7
    assert run.out[1:] == CLEAN_STOP


@pytest.mark.parametrize("front", ["itself", "one shell", "bash", "two shells"])
def test_sigint_reaches_the_program_as_sigint(spawn, front):
    run = spawn(GRACE, "run", "--", *FRONTS[front])
    run.expect("ready")
    assert run.stop(signal.SIGINT) == 7
    assert run.out[1:] == ["program stopping on SIGINT", *CLEAN_STOP[1:]]


def test_a_background_job_that_ignores_sigint_gets_sigterm(spawn):
    run = spawn(GRACE, "run", "--", *FRONTS["background job"])
    run.expect("ready")
    assert run.stop(signal.SIGINT) == 7
    assert run.out[1:] == CLEAN_STOP


@pytest.mark.parametrize("place", ["child", "supervisor"])
def test_other_signals_pass_through_a_wrapper_and_leave_it_alive(spawn, place):
    run, pid = run_as(place, spawn, "sh", "-c", f"{PROGRAM_SH}; echo ran on")
    program = last_number(run.expect("ready"))
    for number in [signal.SIGHUP, signal.SIGUSR1, signal.SIGQUIT, signal.SIGRTMIN + 2]:
        os.kill(pid, number)
        run.expect(f"got {int(number)}")
    os.kill(program, signal.SIGTERM)
    assert run.wait() == 0
    assert run.out[-1] == "ran on"


def test_a_signal_to_the_whole_group_arrives_once(spawn, tmp_path):
    run = spawn(GRACE, "run", "--", *PROGRAM, "--gate", "go")
    program = last_number(run.expect("ready"))
    assert os.getpgid(program) != run.pid
    os.killpg(run.pid, signal.SIGTERM)
    run.expect("child ran")
    (tmp_path / "go").touch()
    assert run.wait() == 0
    assert run.out[1:] == CLEAN_STOP


@pytest.mark.parametrize("place", ["child", "pid 1", "supervisor"])
@pytest.mark.parametrize("front", ["one shell", "two shells", "tee", "script"])
def test_killing_only_the_wrapper_still_stops_the_program_gracefully(spawn, tmp_path, front, place):
    script = tmp_path / "entrypoint"
    script.write_text(f"#!/usr/bin/env bash\n{SERVER}\necho ran on\n")
    script.chmod(0o755)
    run, pid = run_as(place, spawn, *FRONTS.get(front, [script]))
    run.expect("ready")
    subprocess.run(["pkill", "-P", str(pid)], check=True)
    assert run.wait() == 7
    assert run.out[1:] == CLEAN_STOP


def test_a_stop_that_meets_a_daemons_parent_as_a_zombie_gives_the_daemons_status(spawn):
    run = spawn(GRACE, "run", "--", "sh", "-c", f"echo up $$; read go; {SERVER} &")
    parent = last_number(run.expect("up"))
    run.signal(signal.SIGSTOP)
    eventually(lambda: state_of(run.pid) == "T")
    run.tell()
    run.expect("ready")
    eventually(lambda: state_of(parent) == "Z")
    run.signal()
    assert run.stop(signal.SIGCONT) == 7


def test_a_producer_that_dies_does_not_spoil_a_clean_status(spawn):
    run = spawn(GRACE, "run", "--", "sh", "-c", f"sleep 600 | {PROGRAM_SH}")
    run.expect("ready")
    assert run.stop() == 0


def test_tee_outlasts_a_cleanup_that_is_longer_than_its_linger(spawn, tmp_path):
    slow = f"{PROGRAM_SH} --gate go"
    # The second pipeline's reader is the clock: it is signalled when a linger has passed.
    clock = f"sleep 600 | {PROGRAM_SH} --name clock"
    run = spawn(GRACE, "run", "--", "sh", "-c", f"{clock} & {slow} | cat | tee log")
    run.expect("ready"), run.expect("ready")
    run.signal()
    run.expect("clock done")
    (tmp_path / "go").touch()
    assert run.wait() == 0
    assert (tmp_path / "log").read_text().splitlines()[1:] == CLEAN_STOP


def test_children_are_left_alone_until_the_program_has_ended(spawn, tmp_path):
    worker = f"{PROGRAM_SH} --name worker --status 9"
    run = spawn(GRACE, "run", "--", *PROGRAM, "--gate", "go", "--child", worker)
    run.expect("ready"), run.expect("ready")
    run.signal()
    run.expect("program child ran")
    (tmp_path / "go").touch()
    assert run.wait() == 0
    assert run.out[2:] == CLEAN_STOP + [line.replace("program", "worker") for line in CLEAN_STOP]


@pytest.mark.parametrize("place", ["child", "pid 1"])
def test_gunicorn_workers_hear_only_from_their_master(spawn, tmp_path, place):
    gunicorn = f"{sys.executable} -m gunicorn -w 2 -b unix:socket --pythonpath {ACTORS} web:wsgi"
    (tmp_path / "gunicorn.conf.py").write_text(
        "import os, signal, threading\n"
        "def post_worker_init(worker):\n"
        "    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})\n"
        "    def listen():\n"
        "        sender = signal.sigwaitinfo({signal.SIGTERM}).si_pid\n"
        "        os.write(1, b'master\\n' if sender == worker.ppid else b'stranger\\n')\n"
        "        os._exit(0)\n"
        "    threading.Thread(target=listen, daemon=True).start()\n"
        "    os.write(1, b'ready\\n')\n"
    )
    run, pid = run_as(place, spawn, "sh", "-c", f"{gunicorn}; echo ran on")
    run.expect("ready"), run.expect("ready")
    os.kill(pid, signal.SIGTERM)
    assert run.wait() == 0
    assert run.out == ["ready", "ready", "master", "master"]


def test_what_a_failure_leaves_behind_is_stopped(spawn):
    run = spawn(GRACE, "run", "--", "sh", "-c", f"{PROGRAM_SH} & read line; exit 3")
    run.expect("ready")
    run.tell()
    assert run.wait() == 3
    assert run.out[1:] == CLEAN_STOP


def test_what_a_success_leaves_behind_is_awaited(grace):
    parent_gone = "while kill -0 $$ 2>/dev/null; do sleep 0.01; done"
    run = grace("run", "--", "sh", "-c", f"({parent_gone}; sleep 0.3; echo finished) &")
    assert run.out == ["finished"]


@pytest.mark.parametrize("place", ["child", "pid 1"])
def test_zombies_are_reaped(spawn, place):
    script = "for i in 1 2 3 4 5 6 7 8; do (true &); done; echo made; read line"
    run, pid = run_as(place, spawn, "sh", "-c", script)
    run.expect("made")
    eventually(lambda: len(children(pid)) == 1, "only the program to be left")


def test_every_exit_code_passes_through():
    for code in range(256):
        assert subprocess.run([GRACE, "run", "sh", "-c", f"exit {code}"]).returncode == code


@pytest.mark.parametrize("place", ["child", "pid 1", "supervisor"])
def test_fatal_signals_pass_through(spawn, place):
    for number in [1, 2, 3, 6, 9, 11, 13, 14, 15, 40]:
        run, _ = run_as(place, spawn, "sh", "-c", f"ulimit -c 0; read line; kill -{number} $$")
        run.tell()
        assert run.wait() == (128 + number if place == "pid 1" else -number)


@pytest.mark.parametrize("options", [[], PIDFILE])
def test_the_program_inherits_no_signal_state_or_descriptor(grace, options):
    masks = grace("run", *options, "grep", "-E", "SigBlk|SigIgn", "/proc/self/status").out
    assert [int(line.split()[1], 16) & 0x7FFFFFFF for line in masks] == [0, 0]
    assert grace("run", *options, "ls", "/proc/self/fd").out == ["0", "1", "2", "3"]


def test_a_signal_that_nohup_ignores_stays_ignored(spawn):
    run = spawn("nohup", GRACE, "run", "--", *PROGRAM)
    run.expect("ready")
    run.signal(signal.SIGHUP)
    assert run.stop() == 0
    assert run.out[1:] == CLEAN_STOP


def test_a_command_that_cannot_run_is_named(grace, tmp_path):
    assert "cannot run no-such-thing" in grace("run", "no-such-thing", status=127).stderr
    (tmp_path / "data").touch()
    assert "Permission denied" in grace("run", *PIDFILE, "./data", status=126).stderr


def test_a_stopped_program_is_woken_for_its_stop(spawn):
    run = spawn(GRACE, "run", "--", *PROGRAM)
    program = last_number(run.expect("ready"))
    os.kill(program, signal.SIGSTOP)
    eventually(lambda: state_of(program) == "T")
    assert run.stop() == 0


def test_the_timeout_kills_the_whole_tree(spawn):
    child = f"setsid {PROGRAM_SH} --name worker"
    run = spawn(GRACE, "run", "--timeout", "200ms", *PROGRAM, "--gate", "never", "--child", child)
    pids = [last_number(run.expect("ready")) for _ in range(2)]
    assert run.stop() == 124
    assert not any(map(is_alive, pids))
    assert "the timeout has passed; killed" in run.stderr


@pytest.mark.parametrize(
    ("timeout", "given", "passed"),
    [("30", "", "29000ms"), ("2s", "1m", "1800ms"), ("30", "5s", "5s")],
)
def test_the_timeout_passes_a_shorter_deadline_down(grace, timeout, given, passed):
    environment = {"GRACE_DEADLINE": given}
    run = grace("run", "--timeout", timeout, "printenv", "GRACE_DEADLINE", env=environment)
    assert run.out == [passed]


def test_a_thousand_processes_are_all_stopped(spawn):
    script = "for i in $(seq 1000); do sleep 600 & done; echo made; wait"
    run = spawn(GRACE, "run", "--", "sh", "-c", script)
    run.expect("made")
    sleepers = children(children(run.pid)[0])
    assert len(sleepers) == 1000
    assert run.stop() == -signal.SIGTERM
    assert not any(map(is_alive, sleepers))


@pytest.mark.parametrize("front", ["itself", "two shells"])
def test_the_program_is_stopped_where_proc_shows_another_namespace(spawn, front):
    require_namespaces()
    outer = spawn(*PID_NAMESPACE[:-1], GRACE, "run", "--", *FRONTS[front])
    outer.expect("ready")
    os.kill(children(outer.pid)[0], signal.SIGTERM)
    assert outer.wait() == 7


SHOW_LISTENERS = """
import os, socket
e = os.environ
print(e["LISTEN_FDS"], e["GRACE_LISTEN_FDS"], e["LISTEN_PID"] == str(os.getpid()))
for fd in range(3, 3 + int(e["LISTEN_FDS"])):
    print(socket.socket(fileno=fd).getsockname())
"""


@pytest.mark.parametrize("options", [[], PIDFILE])
def test_listeners_are_passed_in_order(grace, options):
    port = free_port()
    listen = ["--listen", f"127.0.0.1:{port}", "--listen", "unix:a", "--listen", "unix:b"]
    run = grace("run", *options, *listen, sys.executable, "-c", SHOW_LISTENERS)
    assert run.out == ["3 3 True", f"('127.0.0.1', {port})", "a", "b"]


def test_listeners_from_systemd_are_passed_on(spawn):
    port, activate = free_port(), require_program("systemd-socket-activate")
    address = f"127.0.0.1:{port}"
    command = [GRACE, "run", "--listen", address, sys.executable, "-c", SHOW_LISTENERS]
    run = spawn(activate, "-l", address, *command)
    run.expect("Listening", "err")
    socket.create_connection(("127.0.0.1", port)).close()
    assert run.wait() == 0
    assert run.out == ["1 1 True", f"('127.0.0.1', {port})"]


def test_a_plain_jvm_inherits_the_listener_as_its_input(spawn):
    address = f"127.0.0.1:{free_port()}"
    java = [require_program("java"), ACTORS / "Plain.java"]
    run = spawn(GRACE, "run", "--listen", address, "--listen-stdin", "--", *java)
    assert run.expect("listening").endswith(address)


def test_notifications_are_relayed_as_our_own(spawn, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        name = f"grace-test-{os.environ['COMMAND_TEST']}"
        manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        manager.bind(f"\0{name}")
        manager.settimeout(60)
        command = ["sh", "-c", f"{PROGRAM_SH} --notify; true"]
        run = spawn(GRACE, "run", "--", *command, env={"NOTIFY_SOCKET": f"@{name}"})
        message, ancillary, _, _ = manager.recvmsg(4096, 64)
        assert message == b"READY=1"
        assert int.from_bytes(ancillary[0][2][:4], sys.byteorder) == run.pid
        assert run.stop() == 0
        assert manager.recv(4096).startswith(b"STOPPING=1\nSTATUS=flushing")


@pytest.fixture
def shell(spawn):
    """An interactive shell with job control."""
    terminal = Terminal(spawn, "bash", "--norc", "-i", env={"PS1": "prompt> ", "HISTFILE": ""})
    terminal.expect("prompt> ")
    yield terminal
    os.close(terminal.fd)


@pytest.mark.parametrize("options", ["", "--pidfile server.pid"])
@pytest.mark.parametrize("front", ["{}", "sh -c '{}; true'", "bash -c '{}; true'", "setsid -f {}"])
def test_ctrl_c_reaches_the_program_once(shell, tmp_path, front, options):
    shell.type(f"{GRACE} run {options} -- {front.format(SERVER + ' --gate go')}\n")
    shell.expect("program ready")
    shell.type("\x03")
    shell.expect("stopping on SIGINT")
    shell.expect("child ran")
    (tmp_path / "go").touch()
    shell.expect("prompt> ")
    shell.type("echo status $?\n")
    shell.expect("status 7")
    assert "again" not in shell.all


@pytest.mark.parametrize("options", ["", "--pidfile server.pid"])
def test_ctrl_z_fg_and_input_work(shell, tmp_path, options):
    script = "echo $$ > program.started; while read line; do echo heard-$line; done"
    shell.type(f"{GRACE} run {options} -- sh -c '{script}'\n")
    await_text(tmp_path / "program.started", "\n")
    shell.type("one\n")
    shell.expect("heard-one")
    shell.type("\x1a")
    shell.expect("Stopped")
    shell.expect("prompt> ")
    [program] = started(tmp_path)
    eventually(lambda: state_of(program) == "T")
    shell.type("fg\n")
    eventually(lambda: state_of(program) != "T")
    shell.type("two\n")
    shell.expect("heard-two")
    shell.type("\x04")
    shell.expect("prompt> ")
