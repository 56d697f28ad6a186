"""A managed `asyncio.Server`. A connection is in flight unless it is waiting for a request."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import struct
import time
from typing import Any

from . import _core, _hooks, _loops, _stdlib, _work
from ._manage import PAUSE, Care
from ._socketserver import has_input

# From Linux's struct tcp_info: milliseconds since data was last sent and received, and how many
# segments with data have come in and gone out.
_TCP_INFO = struct.Struct("=44xI4xI96xII")
# asyncio takes this many turns of its loop to make a transport of a connection it has accepted.
_TURNS_TO_CONNECT = 4


class AsyncServer(Care):
    def __init__(self, server: Any, phase: int) -> None:
        super().__init__(server)
        home = _loops.home_of(server.get_loop())
        # A slow start-up may get here after STOP. The next hook then stops the listener.
        with contextlib.suppress(_core.ShuttingDown):
            self.add(self._stop_accepting, "listener", _core.STOP_BEGINS, _core.QUIET, home)
        self.add(self._await_connections, "connections", _core.IN_FLIGHT, 0, home)
        self.add(self._close, "", phase, 0, home)

    def is_finished(self) -> bool:
        return not self.thing.sockets and not _stdlib.transports_of(self.thing)

    async def _stop_accepting(self) -> None:
        listeners = [listener.fileno() for listener in self.thing.sockets]
        # The loop accepts the backlog itself, in its next turns.
        while self.thing.is_serving() and [
            one for one in listeners if _core.stop_listening(one) and has_input(one)
        ]:
            await asyncio.sleep(0)
        _stdlib.close_listeners(self.thing)
        for _ in range(_TURNS_TO_CONNECT):
            await asyncio.sleep(0)

    async def _await_connections(self) -> None:
        await self._stop_accepting()
        idle_since: dict[Any, float] = {}
        while True:
            transports = _stdlib.transports_of(self.thing)
            if self._has_lost_its_tasks():
                return self._cut_off(transports)
            # Open work may be a handler's, in the middle of a slow upload.
            is_calm = _core.work_count() == 0
            if is_calm and not transports:
                break
            now = time.monotonic()
            idle_since = {one: idle_since.get(one, now) for one in transports if _is_idle(one)}
            idle_for = _core.idle_ms() / 1000
            for transport, since in idle_since.items():
                if is_calm and min(now - since, _silence(transport)) >= idle_for:
                    transport.close()
            # Looking at thousands of connections must leave the loop time to serve them.
            await asyncio.sleep(max(PAUSE / 2, 4 * (time.monotonic() - now)))
        if _stdlib.let_serve_forever_return(self.thing):
            _work.excuse_main_thread()

    def _has_lost_its_tasks(self) -> bool:
        task = asyncio.current_task()
        is_last = isinstance(task, _loops.HookTask) and task.is_last_of_its_loop
        return is_last or _loops.home_of(self.thing.get_loop()).is_released

    def _cut_off(self, transports: list[Any]) -> None:
        unanswered = sum(map(_is_unanswered, transports))
        for transport in transports:
            transport.close()
        if unanswered:
            message = (
                f"{unanswered} request(s) were cut off when asyncio.run ended;"
                " keep the loop serving with `await grace.wait_async()`"
            )
            raise _hooks.Verdict(_core.FAILED, message)

    async def _close(self) -> None:
        for transport in _stdlib.transports_of(self.thing):
            transport.close()
        _stdlib.let_serve_forever_return(self.thing)
        self.thing.close()
        await asyncio.sleep(0)


def _tcp_info(transport: Any) -> tuple[int, ...] | None:
    try:
        connection = transport.get_extra_info("socket")
        info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, _TCP_INFO.size)
        return _TCP_INFO.unpack(info)
    except (OSError, struct.error):
        return None


def _silence(transport: Any) -> float:
    """Seconds since any data moved. A quick request can come and go between two looks."""
    info = _tcp_info(transport)
    return min(info[:2]) / 1000 if info else float("inf")


def _is_unanswered(transport: Any) -> bool:
    since_sent, since_received, received, sent = _tcp_info(transport) or (0, 0, 0, 0)
    return received > 0 and (sent == 0 or since_received < since_sent)


def _is_idle(transport: Any) -> bool:
    if transport.is_closing() or transport.get_write_buffer_size():
        return False
    awaits_request = _stdlib.awaits_request(transport)
    if awaits_request is None:
        awaits_request = not _is_unanswered(transport)
    descriptor = transport.get_extra_info("socket").fileno()
    return awaits_request and not (transport.is_reading() and has_input(descriptor))
