import pytest
from harness import Process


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
