"""Waiting on an event loop, for STOP and for the end of the stop."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
from collections.abc import Iterator

from . import _control, _core, _loops, _runtime

# A loop has one reader for a descriptor, and the core one waiter for a thread, so tasks share them.
_awaiting_stop: dict[asyncio.AbstractEventLoop, set[asyncio.Future[None]]] = {}
_waiters: dict[asyncio.AbstractEventLoop, _Waiter] = {}


@contextlib.contextmanager
def resolved_at_stop(future: asyncio.Future[None]) -> Iterator[None]:
    """Within the block, the future gets a result when STOP begins."""
    loop, stop = future.get_loop(), _core.check(_core.stop_fd())
    if loop not in _awaiting_stop:
        _awaiting_stop[loop] = set()
        loop.add_reader(stop, _resolve, _awaiting_stop[loop])
    futures = _awaiting_stop[loop]
    futures.add(future)
    try:
        yield
    finally:
        futures.remove(future)
        if not futures:
            del _awaiting_stop[loop]
            loop.remove_reader(stop)


def _resolve(futures: set[asyncio.Future[None]]) -> None:
    for future in futures:
        if not future.done():
            future.set_result(None)


async def stopping() -> None:
    """Returns when STOP begins. A main thread that awaits it watches."""
    _control.watch()
    future = asyncio.get_running_loop().create_future()
    with resolved_at_stop(future):
        await future


class _Waiter:
    """The loop's place among the core's waiters. The core rings a pipe when there is news."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.tasks = 0
        self.status: asyncio.Future[int] = loop.create_future()
        self._home = _loops.home_of(loop)
        self._thread = threading.get_ident()
        self._reader, self._writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        loop.add_reader(self._reader, self.poll)
        _loops.hosts.append(self._home)
        _runtime.waiting.add(self._thread)

    def poll(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self._reader, 4096)
        if not self.status.done():
            result = _core.wait(_core.POLL, 0, 0, self._writer)
            if result != _core.E_AGAIN:
                self.status.set_result(result)

    def close(self) -> None:
        # A task of an abandoned loop can be collected on any thread, which is not the waiter.
        if threading.get_ident() == self._thread:
            _core.leave(0)
            _runtime.waiting.discard(self._thread)
            self._home.loop.remove_reader(self._reader)
            os.close(self._reader)
            os.close(self._writer)
        _loops.hosts.remove(self._home)


async def wait_async() -> int:
    """`wait` for a coroutine: the event loop keeps serving until the stop is over."""
    _runtime.attach()
    _runtime.has_waited = True
    loop = asyncio.get_running_loop()
    waiter = _waiters.get(loop) or _waiters.setdefault(loop, _Waiter(loop))
    waiter.tasks += 1
    try:
        waiter.poll()
        return _core.check(await asyncio.shield(waiter.status))
    finally:
        waiter.tasks -= 1
        if not waiter.tasks:
            _waiters.pop(loop).close()
