"""`manage`: choosing how a thing is stopped, and the simple cases."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from . import _consume, _core, _hooks, _runtime
from ._core import Phase
from ._hooks import Hook
from ._stdlib import Task, is_instance

if TYPE_CHECKING:
    from ._loops import Home

Thing = TypeVar("Thing")

# How often a hook that is waiting looks whether it has been cancelled.
PAUSE = 0.01
_POOLS = (
    ("concurrent.futures.thread", "ThreadPoolExecutor"),
    ("concurrent.futures.process", "ProcessPoolExecutor"),
    ("multiprocessing.pool", "Pool"),
)


class Care:
    """The hooks that stop one thing."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing
        self.hooks: list[Hook] = []
        self.epoch = _runtime.epoch

    def add(
        self,
        function: Callable[[], object],
        detail: str,
        phase: int,
        flags: int = 0,
        home: Home | None = None,
    ) -> Hook:
        name = f"{type(self.thing).__name__} {detail}".rstrip()
        hook = Hook(function, name[:200], phase, flags)
        hook._home = home
        self.hooks.append(hook)
        return _hooks.add(hook)

    def is_finished(self) -> bool:
        """Whether the program has ended the thing itself, so that it can be forgotten."""
        return False

    def dismiss(self) -> None:
        for hook in self.hooks:
            hook._discard()


class _Thread(Care):
    def __init__(self, thread: threading.Thread, phase: int | None) -> None:
        super().__init__(thread)
        if phase is None:
            _consume.managed_threads.add(thread)
        self.add(self._join, thread.name, phase or _core.IN_FLIGHT)

    def _join(self) -> None:
        if self.thing.is_alive() and self.thing is not threading.current_thread():
            self.hooks[0]._runner = self.thing.ident
            self.thing.join()

    def is_finished(self) -> bool:
        return self.thing.ident is not None and not self.thing.is_alive()


class _Child(Care):
    """A child of subprocess, multiprocessing or asyncio."""

    def __init__(self, child: Any, phase: int | None) -> None:
        super().__init__(child)
        is_async = is_instance(child, "asyncio.subprocess", "Process")
        stop = self._stop_async if is_async else self._stop
        flags = _core.CANCEL_LATE | _core.AWAITS
        self.add(stop, str(child.pid or child.name), phase or Phase.CLOSE, flags)

    def _is_running(self) -> bool:
        if hasattr(self.thing, "is_alive"):
            with contextlib.suppress(ValueError):  # It has been closed.
                return bool(self.thing.is_alive())
            return False
        return (self.thing.poll() if hasattr(self.thing, "poll") else self.thing.returncode) is None

    def is_finished(self) -> bool:
        return not self._is_running() and getattr(self.thing, "_popen", True) is not None

    def _pauses(self) -> Iterator[float]:
        """Stops the child, and yields whenever it has to be given time."""
        if self._is_running():
            self._send(self.thing.terminate)
        while self._is_running() and not self.hooks[0]._cancelled:
            yield PAUSE / 5
        if self._is_running():
            self._send(self.thing.kill)
            while self._is_running():
                yield PAUSE / 10
            raise _hooks.Verdict(_core.TIMED_OUT, "it outlasted SIGTERM, and got SIGKILL")

    def _send(self, signal: Callable[[], None]) -> None:
        with contextlib.suppress(ProcessLookupError):
            signal()

    def _stop(self) -> None:
        for pause in self._pauses():
            time.sleep(pause)

    async def _stop_async(self) -> None:
        import asyncio

        for pause in self._pauses():
            await asyncio.sleep(pause)


class _Closeable(Care):
    def __init__(self, thing: Any, phase: int | None) -> None:
        super().__init__(thing)
        methods = (getattr(thing, name, None) for name in ("aclose", "close", "shutdown", "stop"))
        close = next(filter(callable, methods), None)
        if close is None:
            raise TypeError(f"cannot manage {thing!r}: it has no close, aclose, shutdown or stop")
        _hooks.check_callable(close)
        self._close = close
        stop = self._close_and_wait if hasattr(thing, "wait_closed") else close
        self.add(stop, "", phase or Phase.CLOSE)

    async def _close_and_wait(self) -> None:
        if hasattr(closing := self._close(), "__await__"):
            await closing
        await self.thing.wait_closed()

    def is_finished(self) -> bool:
        with contextlib.suppress(Exception):
            if is_instance(self.thing, "socket", "socket"):
                return bool(self.thing.fileno() < 0)
            return self.thing.closed is True
        return False


_managed: dict[int, Care] = {}
_next_sweep = 64


def _forget_finished() -> None:
    """A server may manage a thread or a child for each request. The cost is constant on average."""
    global _next_sweep
    if len(_managed) >= _next_sweep:
        for key, care in _managed.copy().items():
            if care.epoch == _runtime.epoch and care.is_finished():
                _managed.pop(key, care).dismiss()
        _next_sweep = len(_managed) + max(64, len(_managed) // 2)


def _care_for(
    thing: object, phase: int | None, on_leftover: Callable[[list[Task]], object] | None
) -> Care:
    if any(is_instance(thing, *kind) for kind in _POOLS):
        from ._pools import care_for

        return care_for(thing, phase or Phase.DRAIN, on_leftover)
    if on_leftover is not None:
        raise TypeError(f"on_leftover is for pools, and {thing!r} is not one")
    if isinstance(thing, threading.Thread):
        return _Thread(thing, phase)
    if is_instance(thing, "socketserver", "BaseServer"):
        from ._socketserver import SocketServer

        return SocketServer(thing, phase or Phase.DRAIN)
    if is_instance(thing, "asyncio", "Server"):
        from ._async_server import AsyncServer

        return AsyncServer(thing, phase or Phase.DRAIN)
    if (
        is_instance(thing, "subprocess", "Popen")
        or is_instance(thing, "multiprocessing.process", "BaseProcess")
        or is_instance(thing, "asyncio.subprocess", "Process")
    ):
        return _Child(thing, phase)
    return _Closeable(thing, phase)


def manage(
    obj: Thing,
    phase: int | None = None,
    on_leftover: Callable[[list[Task]], object] | None = None,
) -> Thing:
    """Has a stop end `obj` in the way that suits it, and returns it.

    A pool runs its queue in DRAIN; tasks that there is no time for go to `on_leftover`, as a list
    of `functools.partial`. A thread is joined as in-flight work. A server stops accepting in STOP
    and finishes its requests. A child process gets SIGTERM in CLOSE. Anything else is closed in
    CLOSE. `phase` moves the last of these steps.
    """
    if phase is not None:
        _hooks.checked_phase(phase)
    if on_leftover is not None and not callable(on_leftover):
        raise TypeError(f"on_leftover must be callable, not {on_leftover!r}")
    earlier = _managed.get(id(obj))
    if earlier and earlier.epoch == _runtime.epoch:
        if phase is None and on_leftover is None:
            return obj
        raise ValueError(f"{obj!r} is managed already")
    _forget_finished()
    _managed[id(obj)] = _care_for(obj, phase, on_leftover)
    return obj


def forget_epoch(epoch: int) -> None:
    for key, care in _managed.copy().items():
        if care.epoch == epoch:
            del _managed[key]
