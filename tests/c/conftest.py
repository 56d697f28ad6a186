import pytest
from native import SHARED, compile_native


@pytest.fixture
def case(spawn):
    """Starts a case of one of this folder's programs: `case("api.c", "limits")`."""

    def start(source, name, *arguments, link=SHARED, under=(), **options):
        return spawn(
            *under, compile_native(f"tests/c/{source}", link=link), name, *arguments, **options
        )

    return start
