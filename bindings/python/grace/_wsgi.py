"""The WSGI wrapper."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _core, _fork, _http, _work

StartResponse = Callable[..., object]
App = Callable[..., Iterable[bytes]]


class _Body:
    """A response that is work until the server has sent its last byte and closes it."""

    __slots__ = ("_chunks", "_close", "_guard")

    def __init__(self, chunks: Iterable[bytes], guard: _work.Piece) -> None:
        self._chunks, self._guard = chunks, guard
        self._close = getattr(chunks, "close", None)

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._chunks)

    def close(self) -> None:
        try:
            if self._close:
                self._close()
        finally:
            self._guard.end()

    def __del__(self) -> None:
        # Some middleware and test clients never call `close`.
        self._guard.end()


class _SizedBody(_Body):
    """Servers work out the Content-Length of a response with one chunk."""

    __slots__ = ()

    def __len__(self) -> int:
        return len(self._chunks)  # type: ignore[arg-type]


class _Wrapper(_http.Wrapper):
    def __call__(self, environ: dict[str, Any], start_response: StartResponse) -> Iterable[bytes]:
        _fork.adopt_for_app()
        start_response = _closing_once_stopping(start_response)
        if self._readiness and environ.get("PATH_INFO") == self._readiness:
            return _answer(start_response, *_http.readiness())
        guard = _work.Piece()
        if not guard.begin():
            return _answer(start_response, *_http.STOPPING)
        try:
            chunks = self._app(environ, start_response)
        except BaseException:
            guard.end()
            raise
        body = (_SizedBody if hasattr(chunks, "__len__") else _Body)(chunks, guard)
        if type(chunks) is environ.get("wsgi.file_wrapper"):
            # The server uses sendfile only for an object of its own class.
            with contextlib.suppress(AttributeError):
                chunks.close = body.close
                return chunks  # type: ignore[no-any-return]
        return body


def _closing_once_stopping(start_response: StartResponse) -> StartResponse:
    def start(status: str, headers: list[tuple[str, str]], exc_info: object = None) -> object:
        if not _core.phase():
            return start_response(status, headers, *([exc_info] if exc_info else []))
        # WSGI leaves this header to the server. gunicorn drops it, and has a call instead.
        getattr(getattr(start_response, "__self__", None), "force_close", tuple)()
        others = [header for header in headers if header[0].lower() != "connection"]
        try:
            return start_response(status, [*others, ("Connection", "close")], exc_info)
        except (AssertionError, ValueError):  # wsgiref and waitress refuse it.
            return start_response(status, headers, exc_info or sys.exc_info())

    return start


def _answer(start_response: StartResponse, status: str, body: bytes) -> list[bytes]:
    start_response(status, _http.headers(body))
    return [body]


def wsgi(app: App, readiness: str | None = None) -> App:
    """Wraps a WSGI app. Each request is work, and once stopping, responses close the connection.

    `readiness` is a path that answers 200, and 503 from ANNOUNCE on.
    """
    return _Wrapper(app, readiness)
