"""Running async hooks on the event loop that they belong to."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import threading
import weakref
from collections.abc import Awaitable
from concurrent.futures import Future, wait
from typing import TYPE_CHECKING, Any

from . import _core, _cpython, _stdlib

if TYPE_CHECKING:
    from ._hooks import Hook

# A loop can stop at any moment, so a thread that waits for one looks at it this often.
_PAUSE = 0.01
# `asyncio.run` leaves its loop standing for moments. After so many pauses, nobody is coming back.
_PAUSES_UNTIL_DESERTED = 25

_homes: weakref.WeakValueDictionary[int, Home] = weakref.WeakValueDictionary()
# The loops that are in `wait_async`, for hooks that have none of their own.
hosts: list[Home] = []


class Home:
    """An event loop with hooks. Its `close` is put off while they may need it."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        # The program has called `close`, and will not run it again.
        self.is_released = False
        self._owner, self._process = threading.get_ident(), os.getpid()
        self._hooks: set[Hook] = set()
        self._driving = threading.Lock()
        self._close = loop.close
        vars(loop)["close"] = self._close_or_put_off

    def is_usable(self) -> bool:
        """A loop does not survive a fork."""
        return self._process == os.getpid() and not self.loop.is_closed()

    def add(self, hook: Hook) -> None:
        self._hooks.add(hook)

    def remove(self, hook: Hook) -> None:
        self._hooks.discard(hook)
        self._close_if_due()

    def _close_if_due(self) -> None:
        # The lock is kept, so that it is closed once and never run again.
        is_due = self.is_released and not self._hooks and self.is_usable()
        if is_due and self._driving.acquire(blocking=False):
            self._close()

    def _close_or_put_off(self) -> None:
        # Even a plain function may return something to await, or use the loop's transports.
        is_needed = any(_core.phase() or hook._flags & _core.AWAITS for hook in self._hooks.copy())
        if self.is_released:
            return
        if not is_needed or self.loop.is_closed() or _cpython.running_loop() is self.loop:
            return self._close()
        if threading.current_thread() is threading.main_thread():
            for number in signal.valid_signals():
                with contextlib.suppress(NotImplementedError):
                    self.loop.remove_signal_handler(number)
        _stdlib.reopen_for_hooks(self.loop)
        self.is_released = True
        self._close_if_due()

    def run(self, hook: Hook, awaitable: Awaitable[object], done: Future[None]) -> None:
        """Has the loop run it, and runs the loop if nobody else does."""
        self.loop.call_soon_threadsafe(self._start, hook, awaitable, done)
        still = 0
        while not done.done():
            still = 0 if self.loop.is_running() else still + 1
            is_ours = self.is_released or self._owner == threading.get_ident()
            if still > (0 if is_ours else _PAUSES_UNTIL_DESERTED) and self._driving.acquire(False):
                try:
                    self.loop.run_until_complete(_until(done))
                finally:
                    self._driving.release()
            wait([done], _PAUSE)

    def _start(self, hook: Hook, awaitable: Awaitable[object], done: Future[None]) -> None:
        hook._runner = task = HookTask(_settle(awaitable, done), loop=self.loop, name=hook.name)
        task.last_phase = max(hook.phase, _core.Phase.DRAIN - 1)


class HookTask(asyncio.Task):  # type: ignore[type-arg]
    """It outlives the end of `asyncio.run`, which cancels every task from outside the loop."""

    is_last_of_its_loop = False
    # Once the stop is past this phase, the hook has timed out.
    last_phase = 0

    def cancel(self, *arguments: Any, **options: Any) -> bool:
        if self.get_loop().is_running() or _core.phase() > self.last_phase:
            return super().cancel(*arguments, **options)
        self.is_last_of_its_loop = True
        return False


async def _settle(awaitable: Awaitable[object], done: Future[None]) -> None:
    try:
        await awaitable
    except BaseException as error:  # SystemExit too, which would otherwise stop the loop.
        done.set_exception(error)
    else:
        done.set_result(None)


async def _until(done: Future[None]) -> None:
    loop = asyncio.get_running_loop()
    woken = asyncio.Event()
    done.add_done_callback(lambda _: loop.call_soon_threadsafe(woken.set))
    await woken.wait()


def home_of(loop: asyncio.AbstractEventLoop) -> Home:
    # The loop keeps its home alive, through `close`.
    return _homes.get(id(loop)) or _homes.setdefault(id(loop), Home(loop))


def run(hook: Hook, awaitable: Awaitable[object]) -> None:
    """Runs what the hook returned: at home, else on a loop in `wait_async`, else on a new one."""
    # A coroutine that calls the blocking `wait` leaves its loop, and its thread, of no use.
    blocked = _cpython.running_loop()
    homes = (home for home in (hook._home, *hosts) if home and home.loop is not blocked)
    home = next((home for home in homes if home.is_usable()), None)
    done: Future[None] = Future()
    if blocked:
        threading.Thread(target=_run_at, args=(home, hook, awaitable, done), daemon=True).start()
    else:
        _run_at(home, hook, awaitable, done)
    done.result()


def _run_at(
    home: Home | None, hook: Hook, awaitable: Awaitable[object], done: Future[None]
) -> None:
    if home:
        return home.run(hook, awaitable, done)
    # `asyncio.run` would also replace the thread's own loop and its SIGINT handler.
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        hook._runner = loop.create_task(_settle(awaitable, done))
        loop.run_until_complete(hook._runner)
