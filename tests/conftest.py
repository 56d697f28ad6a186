import signal

import pytest
from harness import Process
from languages import PYTHON_PATH, actor_command

# A test run that was started with nohup or & would pass these on as ignored.
for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
def spawn(tmp_path):
    """Starts processes in the test's folder, and ends them with the test."""
    started = []

    def start(*command, **options):
        started.append(Process(command, **{"cwd": tmp_path, **options}))
        return started[-1]

    yield start
    for process in started:
        process.close()


@pytest.fixture
def actor(spawn):
    """Starts a language's actor with these scripts."""

    def start(language, *scripts, env=None, **options):
        env = {**PYTHON_PATH, **(env or {})}
        return spawn(*actor_command(language), *scripts, env=env, **options)

    return start
