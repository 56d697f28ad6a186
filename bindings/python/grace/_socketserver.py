"""A managed `socketserver`. Each connection is work from the backlog until it is closed."""

from __future__ import annotations

import contextlib
import functools
import select
import socket
import time
from collections.abc import Callable
from threading import get_ident
from typing import Any

from . import _control, _core, _stdlib, _work
from ._manage import PAUSE, Care

# `serve_forever` that was running before `manage` looks up only twice a second.
_LOOP_PATIENCE = 1.0


def has_input(descriptor: int, *others: int, timeout: float | None = 0) -> bool:
    poll = select.poll()
    for one in (descriptor, *others):
        poll.register(one, select.POLLIN)
    return descriptor in dict(poll.poll(None if timeout is None else timeout * 1000))


class SocketServer(Care):
    def __init__(self, server: Any, phase: int) -> None:
        super().__init__(server)
        self._guards: dict[int, _work.Piece] = {}
        # HTTP connections between two requests, and since when.
        self._idle: dict[socket.socket, float] = {}
        self._is_stream = server.socket.type == socket.SOCK_STREAM
        self._poll_interval: float | None = 0
        self._has_served_backlog = False
        self.add(self._await_connections, "connections", _core.IN_FLIGHT)
        self.add(server.server_close, "", phase)
        for name in (
            "serve_forever",
            "service_actions",
            "get_request",
            "finish_request",
            "close_request",
        ):
            self._wrap(name)
        server.RequestHandlerClass = _with_keep_alive_rules(server.RequestHandlerClass, self._idle)

    def _wrap(self, name: str) -> None:
        original, wrapper = getattr(self.thing, name), getattr(self, f"_{name}")
        setattr(self.thing, name, lambda *values, **named: wrapper(original, *values, **named))

    def is_finished(self) -> bool:
        return self.thing.socket.fileno() < 0 and not self._guards

    def _serve_forever(self, original: Callable[..., None], poll_interval: float = 0.5) -> None:
        # The waiting moves into `service_actions`, where STOP can end it.
        _control.watch()
        self._poll_interval = poll_interval
        if not self._has_served_backlog:
            original(0)

    def _service_actions(self, original: Callable[[], None]) -> None:
        original()
        listener = self.thing.fileno()
        if listener >= 0:
            has_input(listener, _core.check(_core.stop_fd()), timeout=self._poll_interval)
        if _core.has_stopped():
            while self._has_backlog():
                self.thing.handle_request()
            if self._is_stream:
                self.thing.socket.close()
            self._has_served_backlog = True
            _stdlib.end_serve_forever(self.thing)

    def _has_backlog(self) -> bool:
        listener = self.thing.fileno()
        is_ours = listener >= 0 and _core.phase() < _core.Phase.DRAIN
        return is_ours and _core.stop_listening(listener) and has_input(listener)

    def _get_request(self, original: Callable[[], Any]) -> Any:
        guard = _work.Piece()
        if not guard.begin():
            raise ConnectionAbortedError("the process is stopping")
        self._guards[id(guard)] = guard
        try:
            request, address = original()
            self._guards[id(request)] = guard
        except BaseException:
            guard.end()
            raise
        finally:
            del self._guards[id(guard)]
        guard.hand_to(None)
        return request, address

    def _finish_request(self, original: Callable[..., None], request: Any, address: Any) -> None:
        if guard := self._guards.get(id(request)):
            guard.hand_to(get_ident())
        original(request, address)

    def _close_request(self, original: Callable[[Any], None], request: Any) -> None:
        try:
            original(request)
        finally:
            if guard := self._guards.pop(id(request), None):
                guard.end()

    def _await_connections(self) -> None:
        began = time.monotonic()
        while self._awaits_loop(began) or self._guards:
            idle_before = time.monotonic() - _core.idle_ms() / 1000
            for connection, since in self._idle.copy().items():
                if max(since, began) <= idle_before:
                    # The handler reads the end of the stream. It can still answer what has come.
                    with contextlib.suppress(OSError):
                        socket.socket.shutdown(connection, socket.SHUT_RD)
            time.sleep(PAUSE / 5)
        _stdlib.end_serve_forever(self.thing)

    def _awaits_loop(self, began: float) -> bool:
        is_in_time = time.monotonic() < began + _LOOP_PATIENCE
        return not self._has_served_backlog and is_in_time and self._has_backlog()


def _with_keep_alive_rules(handler: Any, idle: dict[socket.socket, float]) -> Any:
    """A subclass of an `http.server` handler that says when it is idle, and closes in a stop."""
    if isinstance(handler, functools.partial):
        inner = _with_keep_alive_rules(handler.func, idle)
        return functools.partial(inner, *handler.args, **handler.keywords)
    if not (isinstance(handler, type) and hasattr(handler, "handle_one_request")):
        return handler

    class Handler(handler):  # type: ignore[misc]
        def handle_one_request(self) -> None:
            idle[self.connection] = time.monotonic()
            try:
                super().handle_one_request()
            finally:
                idle.pop(self.connection, None)

        def parse_request(self) -> Any:
            idle.pop(self.connection, None)
            return super().parse_request()

        def send_response(self, code: int, message: str | None = None) -> None:
            super().send_response(code, message)
            self._is_closing = code >= 200 and _core.phase() > 0
            if self._is_closing:
                super().send_header("Connection", "close")

        def send_header(self, keyword: str, value: str) -> None:
            if not (getattr(self, "_is_closing", False) and keyword.lower() == "connection"):
                super().send_header(keyword, value)

    Handler.__name__, Handler.__qualname__ = handler.__name__, handler.__qualname__
    return Handler
