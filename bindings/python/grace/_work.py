"""Work guards, and asking whether to keep running. Both are on a request's path."""

from __future__ import annotations

import sys
from contextvars import ContextVar
from threading import get_ident

from . import _core, _cpython, _runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Who is doing each piece: a thread's ident, an asyncio task, or None while it is handed over.
open_work: dict[Work, Any] = {}
# Each says whether the calling thread belongs to a managed pool.
pool_tests: set[Callable[[], bool]] = set()
# A task's latest work. The tasks and `to_thread` calls that it starts inherit it.
_of_task: ContextVar[Work | None] = ContextVar("grace.work", default=None)

_modules = sys.modules
_end = _core.work_end


def _attach_and_begin() -> bool:
    _runtime.attach()
    return _core.work_begin()


def _attach_and_ask() -> bool:
    _runtime.attach()
    return _core.keep_running()


_begin: Callable[[], bool] = _attach_and_begin
_ask: Callable[[], bool] = _attach_and_ask


def use_fast_paths() -> None:
    global _begin, _ask
    _begin, _ask = _core.work_begin, _core.keep_running


def keep_running() -> bool:
    """True until STOP begins. A main thread that calls it watches."""
    return _ask()


class Work:
    """What `work()` returns. It is for one `with` block, which may end on another thread."""

    __module__ = "grace"
    __slots__ = ()

    def __enter__(self) -> None:
        # Recorded first, so that a KeyboardInterrupt cannot leave work that nobody knows of.
        open_work[self] = get_ident()
        if not _begin():
            self._appeal()

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        try:
            del open_work[self]
        except KeyError:
            return  # Its thread has written it off on the way out.
        _end()

    def _appeal(self) -> None:
        runner = open_work.pop(self)
        if not self._continue():
            raise _core.ShuttingDown("the process is stopping, and takes no new work")
        open_work[self] = runner

    def _continue(self) -> bool:
        thread = get_ident()
        if (
            _of_task.get() in open_work
            or thread in open_work.copy().values()
            or any(is_its_thread() for is_its_thread in pool_tests.copy())
        ):
            return _core.work_continue()
        # In `wait_async` the main thread is no longer in flight, so its tasks are like any others.
        return thread not in _runtime.waiting and _core.work_refused()


class _TaskWork(Work):
    """Tasks share a thread, so for them the context tells what is nested."""

    __slots__ = ("_outer",)

    def __enter__(self) -> None:
        open_work[self] = sys.modules["asyncio"].current_task()
        if not _begin():
            self._appeal()
        self._outer = _of_task.get()
        _of_task.set(self)

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        _of_task.set(self._outer)
        Work.__exit__(self, kind, error, trace)


class _Accepted(Work):
    __slots__ = ()

    def _continue(self) -> bool:
        return _core.work_continue()


class _AcceptedTaskWork(_Accepted, _TaskWork):
    __slots__ = ()


def work(accepted: bool = False) -> Work:
    """Marks a `with` block as work that a stop waits for.

    Once STOP has begun it raises ShuttingDown, unless the work follows from accepted work: it is
    nested in other work, in a task of a managed pool, on a watching main thread, or `accepted`.
    From FLUSH on all work is refused.
    """
    if "asyncio" in _modules and _cpython.running_loop():
        return _AcceptedTaskWork() if accepted else _TaskWork()
    return _Accepted() if accepted else Work()


def begin(guard: Work) -> bool:
    """Enters the guard, for work that does not end in the same function. False if refused."""
    try:
        guard.__enter__()
    except _core.ShuttingDown:
        return False
    return True


def end(guard: Work) -> None:
    guard.__exit__(None, None, None)


def hand_to(guard: Work, runner: object) -> None:
    if guard in open_work:
        open_work[guard] = runner


def write_off_own() -> None:
    """An exiting thread will end neither its own work nor that of its stopped event loops."""
    thread = get_ident()
    for guard, runner in open_work.copy().items():
        if runner == thread or hasattr(runner, "get_loop") and not runner.get_loop().is_running():
            Work.__exit__(guard, None, None, None)


def excuse_main_thread() -> None:
    """A loop of the caller's is ending: a main thread gets time to reach `wait` by itself."""
    if _core.state[0] & _core.UNWATCHED and _core.work_refused():
        _end()
