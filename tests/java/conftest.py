import pytest
from jvm import java_command, java_version


@pytest.fixture
def case(spawn, request):
    """Starts a case of the Java program that the test's module names, and waits until it is up."""

    def start(name, *arguments, jvm=(), **options):
        if "virtual" in arguments and java_version() < 21:
            pytest.skip("virtual threads need Java 21")
        command = java_command(f"tests/java/{request.module.PROGRAM}.java", *jvm)
        process = spawn(*command, name, *arguments, **options)
        process.expect("up")
        return process

    return start
