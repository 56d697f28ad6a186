"""Stacks, for the report on a hook that failed and on whatever ran out of time."""

from __future__ import annotations

import os
import threading
from itertools import islice

from . import _cpython, _work

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from types import FrameType, TracebackType
    from typing import Any

_MAX_FRAMES = 50
_MAX_RUNNERS = 20
_PACKAGE = os.path.dirname(__file__) + os.sep


def _format(places: Iterable[tuple[FrameType, int]]) -> str:
    """Outermost first, as in a traceback. No source is read: a disk may be what is stuck."""
    lines = [
        f'File "{frame.f_code.co_filename}", line {line}, in {frame.f_code.co_name}'
        for frame, line in places
        if not frame.f_code.co_filename.startswith(_PACKAGE)
    ]
    return "\n".join(lines[-_MAX_FRAMES:])


def _trace(trace: TracebackType | None) -> Iterator[tuple[FrameType, int]]:
    while trace:
        yield trace.tb_frame, trace.tb_lineno
        trace = trace.tb_next


def _awaited(coroutine: Any) -> Iterator[tuple[FrameType, int]]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame, frame.f_lineno
        coroutine = _cpython.awaited_by(coroutine)


def summary(error: BaseException) -> str:
    try:
        message = str(error)
    except Exception:
        message = ""
    return f"{type(error).__qualname__}: {message}" if message else type(error).__qualname__


def of_exception(error: BaseException) -> str:
    stack = _format(_trace(error.__traceback__))
    if cause := error.__cause__:
        stack += f"\ncaused by {summary(cause)}\n{_format(_trace(cause.__traceback__))}"
    return stack


def of_thread(ident: int | None) -> str:
    frames = list(_cpython.callers(_cpython.current_frames().get(ident or 0)))
    return _format((frame, frame.f_lineno) for frame in reversed(frames))


def of_runner(runner: Any) -> str:
    """The stack of a thread's ident or of an asyncio task."""
    if runner is None or isinstance(runner, int):
        return of_thread(runner)
    coroutine = runner.get_coro()
    if getattr(coroutine, "cr_running", False):
        # It is blocking its loop, so the thread knows more than the coroutine does.
        for ident, frame in _cpython.current_frames().items():
            if coroutine.cr_frame in _cpython.callers(frame):
                return of_thread(ident)
    return _format(_awaited(coroutine))


def of_runners(runners: Iterable[Any]) -> str:
    threads = {thread.ident: thread.name for thread in threading.enumerate()}

    def title(runner: Any) -> str:
        if isinstance(runner, int):
            return f"Python thread {threads.get(runner, runner)!r}"
        return f"asyncio task {runner.get_name()!r}"

    return "\n".join(f"{title(one)}:\n{of_runner(one)}" for one in islice(runners, _MAX_RUNNERS))


def of_open_work() -> str:
    return of_runners(_work.runners())
