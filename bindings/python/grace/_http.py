"""What the ASGI and WSGI wrappers share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import _core, _fork, _runtime

STOPPING = ("503 Service Unavailable", b"stopping\n")


class Wrapper:
    def __init__(self, app: Callable[..., Any], readiness: str | None) -> None:
        if not callable(app):
            raise TypeError(f"an app must be callable, not {app!r}")
        if readiness is not None and not str(readiness).startswith("/"):
            raise ValueError(f'the readiness path must begin with "/", unlike {readiness!r}')
        self._app, self._readiness = app, readiness
        _runtime.attach()
        _fork.note_app()

    def __getattr__(self, name: str) -> Any:
        """After `app = grace.asgi(app)`, `app.route` and the like still work."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._app, name)


def readiness() -> tuple[str, bytes]:
    return STOPPING if _core.phase() else ("200 OK", b"ready\n")


def headers(body: bytes) -> list[tuple[str, str]]:
    return [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))]
