import pytest
from native import SHARED, compile_native

# These fork or end their main thread, and LeakSanitizer can follow neither.
NO_LEAK_CHECK = ["exits.c", "hosts.c", "net.c", "work.c"]


@pytest.fixture
def case(spawn):
    """Starts a case of one of this folder's programs: `case("api.c", "limits")`."""

    def start(source, name, *arguments, link=SHARED, under=(), env=None, **options):
        program = compile_native(f"tests/c/{source}", link=link)
        env = {"ASAN_OPTIONS": f"detect_leaks={int(source not in NO_LEAK_CHECK)}", **(env or {})}
        return spawn(*under, program, name, *arguments, env=env, **options)

    return start
