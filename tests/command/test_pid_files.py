"""Pid files as people have them, bad ones, and ones that somebody else could have aimed."""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import pytest
from command.support import GRACE, PID_NAMESPACE, PIDFILE, is_alive, require_namespaces
from harness import eventually, require

NOBODY = 65534
AS_NOBODY = ["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]


@pytest.fixture
def pidfile(tmp_path):
    return tmp_path / "server.pid"


@pytest.mark.parametrize(
    ("form", "encoding"),
    [
        ("{}", "ascii"),
        ("  {} \t\n", "ascii"),
        ("{:010}\n", "ascii"),
        ("{}\r\n", "ascii"),
        ("\n\n{}\n", "ascii"),
        ("{}\r/var/lib/data\r", "ascii"),
        ("{}\n/var/lib/données\n5432\n", "latin-1"),
        ("{}\0", "ascii"),
        ("{}\r\n", "utf-8-sig"),
        ("{}\r\n", "utf-16"),
    ],
)
def test_a_pid_file_is_read_as_people_have_it(spawn, grace, pidfile, form, encoding):
    sleeper = spawn("sleep", 600)
    pidfile.write_bytes(form.format(sleeper.pid).encode(encoding))
    grace("stop", *PIDFILE)
    assert sleeper.wait() == -15


# Pid 1 has a trap, or the kernel would hide a stray signal. The bystander is pid 2.
SANDBOX = """
trap 'echo init was signalled' TERM
sleep 600 &
printf -- "$2" >server.pid
touch -d "$3" server.pid
for verb in stop wait status; do "$1" $verb --pidfile server.pid >/dev/null; echo $?; done
kill -USR1 $!
wait $!
echo bystander ended by $(kill -l $?)
"""


@pytest.mark.parametrize(
    ("content", "written", "statuses", "cause"),
    [
        ("", "now", "222", "is empty"),
        ("hello\\n", "now", "222", '"hello" is not a pid'),
        ("2 3\\n", "now", "222", "is not a pid"),
        ("2x\\n", "now", "222", "is not a pid"),
        ("\\033[2J", "now", "222", "\\u{1b}"),
        ("0\\n", "now", "222", "is not a pid"),
        ("-1\\n", "now", "222", "is not a pid"),
        ("-2\\n", "now", "222", "is not a pid"),
        ("4294967298\\n", "now", "222", "is not a pid"),
        ("9" * 50, "now", "222", "is not a pid"),
        ("1\\n", "now", "111", "does not hold its lock"),
        ("2\\n", "1 minute ago", "111", "started after it was written"),
        ("30000\\n", "now", "001", ""),
    ],
)
def test_a_bad_pid_file_never_aims_a_signal(spawn, content, written, statuses, cause):
    require_namespaces()
    box = spawn(*PID_NAMESPACE, "setsid", "bash", "-c", SANDBOX, "-", GRACE, content, written)
    box.wait()
    assert box.out == [*statuses, "bystander ended by USR1"]
    assert cause in box.stderr


@pytest.mark.parametrize(("pid", "status"), [("0", 2), ("-1", 2), ("99999999999", 2), ("1", 1)])
def test_a_bad_pid_option_is_refused(spawn, pid, status):
    require_namespaces()
    script = f"trap 'echo signalled' TERM; {GRACE} stop --pid {pid}; echo $?"
    box = spawn(*PID_NAMESPACE, "setsid", "bash", "-c", script)
    box.wait()
    assert box.out == [str(status)]


def test_a_supervisor_that_is_pid_1_can_be_stopped_from_inside(spawn):
    require_namespaces()
    script = f"{GRACE} stop --pidfile server.pid & exec sleep 600"
    box = spawn(*PID_NAMESPACE, GRACE, "run", *PIDFILE, "sh", "-c", script)
    assert box.wait() == 143


def test_a_pid_file_from_a_container_is_not_taken_for_a_local_one(spawn, pidfile):
    require_namespaces()
    box = spawn(*PID_NAMESPACE, GRACE, "run", *PIDFILE, "sh", "-c", "echo up; exec sleep 600")
    box.expect("up")
    script = f"trap 'echo signalled' TERM; {GRACE} stop --pidfile server.pid; echo $?"
    other = spawn(*PID_NAMESPACE, "setsid", "bash", "-c", script)
    other.wait()
    assert other.out == ["1"]
    assert "run grace there" in other.stderr


def test_a_missing_pid_file_means_not_running(grace):
    assert grace("stop", *PIDFILE).out == grace("wait", *PIDFILE).out == ["not running"]
    grace("status", *PIDFILE, status=3)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_a_pid_file_must_be_a_file(grace, pidfile, make):
    make(pidfile)
    assert "not a regular file" in grace("stop", *PIDFILE, status=2).stderr


def test_start_does_not_overwrite_a_file_that_is_no_pid_file(grace, pidfile):
    pidfile.write_text("precious data\n")
    grace("start", *PIDFILE, "sleep", 600, status=2)
    assert pidfile.read_text() == "precious data\n"


def test_start_replaces_a_reused_pid_and_leaves_its_process_alone(spawn, grace, pidfile):
    bystander = spawn("sleep", 600)
    pidfile.write_text(f"{bystander.pid}\n")
    os.utime(pidfile, (0, time.time() - 60))
    grace("restart", *PIDFILE, "--ready", "0", "sleep", 600)
    assert int(pidfile.read_text()) != bystander.pid
    assert is_alive(bystander.pid)


def test_a_clock_step_does_not_disown_our_own_pid_file(grace, pidfile):
    grace("start", *PIDFILE, "--ready", "0", "sleep", 600)
    os.utime(pidfile, (0, time.time() - 3600))
    assert "stopped" in grace("stop", *PIDFILE).out[0]


@pytest.fixture
def as_root():
    require(os.geteuid() == 0, "root")


@pytest.mark.parametrize("flaw", ["owner", "world-writable", "group-writable", "link"])
def test_root_refuses_a_pid_file_that_another_user_could_aim(as_root, spawn, grace, pidfile, flaw):
    victim = spawn("sleep", 600)
    pidfile.write_text(f"{victim.pid}\n")
    if flaw == "link":
        pidfile.symlink_to(pidfile.rename(pidfile.with_name("other.pid")))
    if flaw in ("owner", "link"):
        os.lchown(pidfile, NOBODY, 0)
    else:
        os.chown(pidfile, 0, NOBODY)
        pidfile.chmod(0o646 if flaw == "world-writable" else 0o664)
    assert "cannot be trusted" in grace("stop", *PIDFILE, status=1).stderr
    assert is_alive(victim.pid)


def test_root_accepts_a_users_pid_file_for_that_users_process(as_root, spawn, grace, pidfile):
    process = spawn(*AS_NOBODY, "sh", "-c", "echo up; exec sleep 600")
    process.expect("up")
    pidfile.write_text(f"{process.pid}\n")
    os.chown(pidfile, NOBODY, NOBODY)
    grace("stop", *PIDFILE)
    assert process.wait() == -15


@pytest.mark.parametrize(
    ("name", "status"), [("server.pid", 1), ("server.log", 1), ("server.pid.state", 0)]
)
def test_nothing_is_written_through_a_planted_link(as_root, grace, tmp_path, name, status):
    precious = tmp_path / "precious"
    precious.touch()
    (tmp_path / name).symlink_to(precious)
    os.lchown(tmp_path / name, NOBODY, NOBODY)
    grace("start", *PIDFILE, "--ready", "0", "sh", "-c", "echo x; sleep 600", status=status)
    assert precious.read_text() == ""


KNOCK = """
import os, socket, sys
os.setuid(int(sys.argv[2]))
with socket.socket(socket.AF_UNIX) as client:
    client.connect("\\0" + sys.argv[1])
    print("answered" if client.recv(1) else "shut out")
"""


def test_only_the_owner_can_use_the_control_channel(as_root, spawn, grace):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        copy = shutil.copy(GRACE, folder)
        grace("start", *PIDFILE, "--ready", "0", "sleep", 600, cwd=folder)
        supervisor = int(Path(folder, "server.pid").read_text())
        sockets = Path("/proc/net/unix").read_text(errors="replace").split()
        name = next(word[1:] for word in sockets if f"@grace-control.{supervisor}." in word)
        for uid, outcome in [(0, "answered"), (NOBODY, "shut out")]:
            spawn(sys.executable, "-c", KNOCK, name, uid).expect(outcome)
        for verb in ["stop", "restart"]:
            stranger = spawn(*AS_NOBODY, copy, verb, *PIDFILE, cwd=folder)
            assert stranger.wait() == 1
            assert "belongs to another user" in stranger.stderr
        assert spawn(*AS_NOBODY, copy, "status", *PIDFILE, cwd=folder).wait() == 0
        grace("stop", *PIDFILE, cwd=folder)
        eventually(lambda: not is_alive(supervisor))


def test_root_does_not_run_another_users_readiness_check(as_root, spawn, grace):
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, NOBODY, NOBODY)
        start = [shutil.copy(GRACE, folder), "start", *PIDFILE, "--ready", "exec:id -u >>users"]
        assert spawn(*AS_NOBODY, *start, "sleep", 600, cwd=folder).wait() == 0
        assert "give --ready" in grace("restart", *PIDFILE, cwd=folder, status=1).stderr
        grace("restart", *PIDFILE, "--ready", "0", cwd=folder)
        assert Path(folder, "users").read_text() == f"{NOBODY}\n"
