"""The fixture that pytest finds through the distribution's entry point."""

from collections.abc import Iterator

import pytest

from . import testing


@pytest.fixture
def grace_scope() -> Iterator[testing.Scope]:
    """An open `grace.testing` scope: `grace_scope.stop()` runs a stop and returns its report."""
    with testing.scope() as scope:
        yield scope
