"""Whether the main thread is waiting for a consumer, which then must not wait for it in turn.

It reads the private names of `threading`, `concurrent.futures` and `asyncio` that say so.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Container, Iterator
from types import FrameType
from typing import Any

from . import _cpython


def _locals_of(frame: FrameType | None, module: str, *functions: str) -> Iterator[dict[str, Any]]:
    while frame:
        if frame.f_code.co_name in functions and frame.f_globals.get("__name__") == module:
            yield frame.f_locals
        frame = frame.f_back


def main_awaits_thread() -> bool:
    """Whether it joins the calling thread, or waits for the future of its task."""
    thread = threading.current_thread()
    main = sys._current_frames().get(threading.main_thread().ident or 0)
    if any(names.get("self") is thread for names in _locals_of(main, "threading", "join")):
        return True
    waits = ("result", "exception", "wait", "as_completed")
    return any(
        names.get("self") is future or names.get("waiter") in future._waiters
        for names in _locals_of(main, "concurrent.futures._base", *waits)
        for item in _locals_of(sys._getframe(), "concurrent.futures.thread", "run")
        if (future := getattr(item.get("self"), "future", None))
    )


def _awaited_by(future: Any) -> tuple[list[Any], bool]:
    """The futures that a task or a `gather` is waiting for, and whether one of them will do."""
    if hasattr(future, "_children"):
        return future._children, False
    if not hasattr(future, "get_coro"):
        return [], False
    step = future.get_coro()
    while hasattr(step, "cr_frame") and hasattr(inner := _cpython.awaited_by(step), "cr_frame"):
        step = inner
    frame: Any = getattr(step, "cr_frame", None)
    place = frame and (frame.f_globals.get("__name__"), frame.f_code.co_name)
    if place == ("asyncio.tasks", "_wait"):
        return list(frame.f_locals["fs"]), frame.f_locals["return_when"] == "FIRST_COMPLETED"
    if place == ("asyncio.tasks", "wait_for"):
        return [frame.f_locals["fut"]], False
    if place and place[0] == "asyncio.taskgroups":
        return list(frame.f_locals["self"]._tasks), False
    return [future._fut_waiter] if getattr(future, "_fut_waiter", None) else [], False


def _awaits_only(future: Any, consumers: Container[object]) -> bool:
    awaited, one_will_do = _awaited_by(future)
    answers = [
        other in consumers or _awaits_only(other, consumers)
        for other in awaited
        if hasattr(other, "done") and not other.done()
    ]
    return any(answers) and (one_will_do or all(answers))


def loop_awaits(consumers: Container[object]) -> bool:
    """Whether the running loop's program can get no further until these tasks have ended."""
    tasks = sys.modules["asyncio"].all_tasks()
    roots = [
        task
        for task in tasks
        for callback, _ in getattr(task, "_callbacks", None) or ()
        if getattr(callback, "__name__", "") == "_run_until_complete_cb"
    ]
    return all(root in consumers for root in roots) or any(
        _awaits_only(task, consumers) for task in tasks
    )
