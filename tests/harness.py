"""Real processes for tests: read by line, signalled by id, and always cleaned up."""

import contextlib
import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from pathlib import Path
from signal import SIGKILL, SIGTERM

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
# Only a broken test waits this long.
PATIENCE = 60


def require(present, what):
    """Skips the test if a server or tool is missing. Under CI that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return present


def require_program(name):
    return require(shutil.which(name), name)


def pid_namespace():
    """The prefix that runs a command as PID 1, with mounts of its own."""
    prefix = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
    require(subprocess.run([*prefix, "true"]).returncode == 0, "a usable unshare")
    return prefix


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def eventually(condition, what="the condition"):
    """Waits for something that has no line or descriptor to announce it."""
    give_up = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < give_up, f"gave up waiting for {what}"
        time.sleep(0.005)
    return value


class Process:
    """A child in a session of its own. `out` and `err` are the lines it has printed so far."""

    def __init__(self, command, env=None, **options):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GRACE_", "NOTIFY_"))}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.popen = subprocess.Popen(
            list(map(str, command)),
            env={**inherited, **{k: str(v) for k, v in (env or {}).items()}},
            start_new_session=True,
            **{**pipes, **options},
        )
        self.pid = self.popen.pid
        self.out, self.err = [], []
        self._unread = {"out": queue.SimpleQueue(), "err": queue.SimpleQueue()}
        streams = {"out": self.popen.stdout, "err": self.popen.stderr}
        self._readers = [
            threading.Thread(target=self._read, args=item, daemon=True)
            for item in streams.items()
            if item[1]
        ]
        for reader in self._readers:
            reader.start()

    def _read(self, name, stream):
        with stream:
            for raw in stream:
                line = raw.decode(errors="replace").rstrip("\n")
                getattr(self, name).append(line)
                self._unread[name].put(line)
        self._unread[name].put(None)

    @property
    def stderr(self):
        return "\n".join(self.err)

    def expect(self, text, stream="out"):
        """Waits for the next line that holds `text`, and returns it."""
        with contextlib.suppress(queue.Empty):
            while (line := self._unread[stream].get(timeout=PATIENCE)) is not None:
                if text in line:
                    return line
            self._readers[-1].join(1)
        raise AssertionError(f"no line with {text!r}\nstdout: {self.out}\nstderr: {self.stderr}")

    def tell(self, line=""):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def signal(self, number=SIGTERM):
        self.popen.send_signal(number)

    def wait(self, timeout=PATIENCE):
        """The exit status, negative for death by a signal."""
        try:
            status = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(
                f"still running\nstdout: {self.out}\nstderr: {self.stderr}"
            ) from None
        for reader in self._readers:
            reader.join(2)
        return status

    def stop(self, number=SIGTERM):
        self.signal(number)
        return self.wait()

    def close(self):
        """Kills whatever is left of the process group that this child was given."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, SIGKILL)
        self.popen.wait()
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()
