"""Listening, accepting, and waiting for a request, in a way that loses no connection."""

from __future__ import annotations

import os
import socket
from threading import get_ident
from typing import TYPE_CHECKING, Protocol

from . import _core, _runtime, _stdlib, _work

if TYPE_CHECKING:
    from typing_extensions import Self


class HasDescriptor(Protocol):
    def fileno(self) -> int: ...


class Connection(socket.socket):
    """A socket that is open work until it is closed."""

    _guard: _work.Piece | None = None

    def __enter__(self) -> Self:
        self._claim()
        return self

    def _claim(self) -> None:
        """Makes it this thread's work, so that the thread's `work()` counts as nested."""
        if self._guard:
            self._guard.hand_to(get_ident())

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._guard:
                self._guard.end()

    __del__ = close


def listen(address: str) -> socket.socket:
    """A listening socket for "host:port", "[::1]:port" or "unix:PATH".

    If the process inherited one with that address (LISTEN_FDS), that socket is used.
    """
    if not isinstance(address, str):
        raise TypeError(f'an address is a string like "127.0.0.1:8080", not {address!r}')
    if "\0" in address:
        raise ValueError(f"bad address {address!r}: it has a NUL")
    _runtime.attach()
    return socket.socket(fileno=_core.check(_core.listen(os.fsencode(address))))


def accept(listener: HasDescriptor) -> socket.socket:
    """The next connection, which is open work until it is closed.

    After STOP it returns those that the kernel had already queued, then raises ShuttingDown. It
    makes the listener non-blocking. A main thread that calls it watches.
    """
    _runtime.attach()
    descriptor = _core.retry(_core.accept, listener.fileno(), _core.INTERRUPTIBLE)
    guard = _work.Piece.begun_by_core()
    try:
        connection = Connection(fileno=descriptor)
    except BaseException:
        guard.end()
        raise
    connection._guard = guard
    return connection


def readable(sock: HasDescriptor) -> bool:
    """Waits for a request. False when STOP has begun and the connection has stayed idle.

    It cannot see what a file from `makefile` has already read ahead.
    """
    _runtime.attach()
    if isinstance(sock, Connection):
        sock._claim()
    if _stdlib.is_instance(sock, "ssl", "SSLSocket") and sock.pending():  # type: ignore[attr-defined]
        return True
    return bool(_core.retry(_core.readable, sock.fileno(), _core.INTERRUPTIBLE))
