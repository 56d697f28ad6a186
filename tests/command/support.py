"""What the command's tests share."""

import functools
import os
import select
import shlex
import subprocess
import sys
import time
from pathlib import Path

from harness import BUILD, PATIENCE, eventually, require

GRACE = BUILD / "bin" / "grace"
ACTORS = Path(__file__).parent / "actors"
PROGRAM = [sys.executable, "-IS", str(ACTORS / "program.py")]
PROGRAM_SH = shlex.join(PROGRAM)
PID_NAMESPACE = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
PIDFILE = ["--pidfile", "server.pid"]


@functools.cache
def _namespaces_work():
    return subprocess.run([*PID_NAMESPACE, "true"], capture_output=True).returncode == 0


def require_namespaces():
    require(_namespaces_work(), "permission to make pid namespaces")


def last_number(line):
    return int(line.split()[-1])


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "X"


def is_alive(pid):
    return state_of(pid) not in "ZX"


def children(pid):
    listing = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return [int(child) for child in listing.stdout.split()]


def text_of(path):
    return path.read_text() if path.exists() else ""


def await_text(path, text, times=1):
    eventually(lambda: text_of(path).count(text) >= times, f"{text!r} in {path.name}")


def started(folder, name="program"):
    """The pid of each program of this name that has become ready."""
    return [int(pid) for pid in text_of(folder / f"{name}.started").split()]


class Terminal:
    """A command on a pseudo-terminal of its own."""

    def __init__(self, spawn, *command, **options):
        self.fd, far = os.openpty()
        streams = {"stdin": far, "stdout": far, "stderr": far}
        take = "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
        run = "os.execvp(sys.argv[1], sys.argv[1:])"
        self.process = spawn(sys.executable, "-ISc", take + run, *command, **streams, **options)
        os.close(far)
        self.unread = self.all = ""

    def type(self, keys):
        os.write(self.fd, keys.encode())

    def expect(self, text):
        give_up = time.monotonic() + PATIENCE
        while text not in self.unread:
            left = max(0, give_up - time.monotonic())
            assert select.select([self.fd], [], [], left)[0], f"no {text!r} in {self.all!r}"
            chunk = os.read(self.fd, 4096).decode(errors="replace")
            self.unread += chunk
            self.all += chunk
        self.unread = self.unread.partition(text)[2]
