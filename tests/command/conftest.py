import contextlib
import os
import signal
import uuid
from pathlib import Path

import pytest
from command.support import GRACE


@pytest.fixture(autouse=True)
def own_processes(monkeypatch):
    """Marks what the test starts, and kills it afterwards: grace starts new sessions and groups."""
    mark = uuid.uuid4().hex
    monkeypatch.setenv("COMMAND_TEST", mark)
    yield
    while marked := [pid for pid in os.listdir("/proc") if pid.isdigit() and has_mark(pid, mark)]:
        for pid in marked:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


def has_mark(pid, mark):
    with contextlib.suppress(OSError):
        return f"COMMAND_TEST={mark}".encode() in Path(f"/proc/{pid}/environ").read_bytes()


@pytest.fixture
def grace(spawn):
    """Runs a subcommand to its end, and checks its exit status."""

    def run(*arguments, status=0, **options):
        process = spawn(GRACE, *arguments, **options)
        assert process.wait() == status, f"stdout: {process.out}\nstderr: {process.stderr}"
        return process

    return run
