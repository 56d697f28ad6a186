import sys
import textwrap

import pytest
from languages import PYTHON_PATH

PRELUDE = """\
import asyncio, os, signal, sys, threading, time
import grace
from grace import Phase

def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())

def saying(word, phase=Phase.FLUSH):
    return grace.register_hook(lambda: say(word), word, phase)

def until_stop():
    grace.sleep(1000)

def hang():
    while True:
        time.sleep(1000)

"""


@pytest.fixture
def write(tmp_path):
    """Writes a module, after the prelude, into the test's folder."""

    def write_module(source, name="main.py"):
        (tmp_path / name).write_text(PRELUDE + textwrap.dedent(source))
        return name

    return write_module


@pytest.fixture
def python(spawn):
    def start(*arguments, **env):
        # Every warning shows, so a test that expects an empty stderr also finds leaks.
        return spawn(
            sys.executable, "-Wd", *arguments, env={**PYTHON_PATH, "PYTHONUNBUFFERED": "", **env}
        )

    return start


@pytest.fixture
def program(python, write):
    """Runs the source as a script."""
    return lambda source, *arguments, **env: python(write(source), *arguments, **env)


@pytest.fixture
def stopped(program):
    """Runs the source, and signals it once it says "up". Gives the status, output and stderr."""

    def run(source, *arguments, by=15, **env):
        process = program(source, *arguments, **env)
        process.expect("up")
        status = process.stop(by)
        return status, [line for line in process.out if line != "up"], process.stderr

    return run


@pytest.fixture
def ended(program):
    """Runs the source to its own end. Gives the status, output and stderr."""

    def run(source, *arguments, **env):
        process = program(source, *arguments, **env)
        return process.wait(), process.out, process.stderr

    return run
