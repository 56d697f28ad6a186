"""Work guards, and asking whether to keep running. Both are on a request's path.

The core counts the work. What is kept here is who is doing it: that decides what is nested, what
an exiting thread writes off, and whose stack is shown when time runs out.
"""

from __future__ import annotations

import sys
import threading
from contextvars import ContextVar
from threading import get_ident
from weakref import ref

from . import _core, _cpython, _feeders, _runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

# Who is doing each open piece: a thread's ident, an asyncio task, or None while it is handed over.
_pieces: dict[Piece, Any] = {}
# A task's latest piece. The tasks and `to_thread` calls that it starts inherit it.
_of_task: ContextVar[Piece | None] = ContextVar("grace.work", default=None)
# A thread's `new` and `accepted` guards. They serve all its blocks, which saves an allocation.
_local = threading.local()
_thread_guards: set[ref[_ThreadWork]] = set()


def _attach_and_begin() -> bool:
    _runtime.attach()
    return _core.work_begin()


def _attach_and_ask() -> bool:
    _runtime.attach()
    return _core.keep_running()


def _look_for_asyncio() -> object:
    """Until asyncio has been imported no loop can be running. Then its own function takes over."""
    global _running_loop
    if "asyncio" not in sys.modules or not (find := _cpython.loop_finder()):
        return None
    _running_loop = find
    return find()


# Each is replaced once, so that no later call pays for the question.
_running_loop: Callable[[], object] = _look_for_asyncio
_begin: Callable[[], bool] = _attach_and_begin
_ask: Callable[[], bool] = _attach_and_ask
_state: Sequence[int] = (_core.ASK,)
_end, _ASK = _core.work_end, _core.ASK


def use_fast_paths() -> None:
    global _begin, _ask, _state
    _begin, _ask, _state = _core.work_begin, _core.keep_running, _core.state


def keep_running() -> bool:
    """True until STOP begins. A main thread that calls it watches."""
    return not _state[0] & _ASK or _ask()


class Work:
    """What `work()` returns, for a `with` block. The block may end on another thread."""

    __module__ = "grace"
    __slots__ = ("_is_accepted",)
    _is_accepted: bool

    def __enter__(self) -> None:
        raise NotImplementedError

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        raise NotImplementedError

    def _appeal(self) -> None:
        """STOP has begun, so the work has to follow from accepted work."""
        if self._is_accepted or _is_nested() or _feeders.is_in_pool():
            is_admitted = _core.work_continue()
        else:
            # In `wait_async` the main thread is no longer in flight, and nor are its tasks.
            is_admitted = get_ident() not in _runtime.waiting and _core.work_refused()
        if not is_admitted:
            raise _core.ShuttingDown("the process is stopping, and takes no new work")


class _ThreadWork(Work):
    __slots__ = ("__weakref__", "depth", "thread")

    def __init__(self, is_accepted: bool) -> None:
        self._is_accepted, self.depth, self.thread = is_accepted, 0, get_ident()
        _thread_guards.add(ref(self, _thread_guards.discard))

    def __enter__(self) -> None:
        # Counted first, so that a KeyboardInterrupt cannot leave work that nobody knows of.
        self.depth += 1
        if not _begin():
            self.depth -= 1
            self._appeal()
            self.depth += 1

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        if self.depth:  # Otherwise it has been written off.
            self.depth -= 1
            _end()


class Piece(Work):
    """One piece of work, which can change hands. Ending it twice does no harm."""

    __slots__ = ()

    def __init__(self, is_accepted: bool = True) -> None:
        self._is_accepted = is_accepted

    def __enter__(self) -> None:
        if not _begin():
            self._appeal()
        _pieces[self] = get_ident()

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        self.end()

    def begin(self) -> bool:
        try:
            self.__enter__()
        except _core.ShuttingDown:
            return False
        return True

    def end(self) -> None:
        if _pieces.pop(self, self) is not self:
            _end()

    def hand_to(self, thread: int | None) -> None:
        if self in _pieces:
            _pieces[self] = thread

    @classmethod
    def begun_by_core(cls) -> Piece:
        piece = cls()
        _pieces[piece] = None
        return piece


class TaskPiece(Piece):
    """Tasks share a thread, so for them the context tells what is nested."""

    __slots__ = ("_outer",)

    def __enter__(self) -> None:
        if not _begin():
            self._appeal()
        try:
            _pieces[self] = sys.modules["asyncio"].current_task()
        except (KeyError, RuntimeError):  # An ASGI server on trio.
            _pieces[self] = None
        self._outer = _of_task.get()
        _of_task.set(self)

    def __exit__(self, kind: object, error: object, trace: object) -> None:
        _of_task.set(self._outer)
        self.end()


def work(accepted: bool = False) -> Work:
    """Marks a `with` block as work that a stop waits for.

    Once STOP has begun it raises ShuttingDown, unless the work follows from accepted work: it is
    nested in other work, in a task of a managed pool, on a watching main thread, or `accepted`.
    From FLUSH on all work is refused.
    """
    if _running_loop():
        return TaskPiece(accepted)
    try:
        return _local.accepted if accepted else _local.new  # type: ignore[no-any-return]
    except AttributeError:
        _local.new, _local.accepted = _ThreadWork(False), _ThreadWork(True)
        return work(accepted)


def _is_nested() -> bool:
    return (
        any(guard.depth for guard in vars(_local).values())
        or _of_task.get() in _pieces
        or get_ident() in _pieces.copy().values()
    )


def _busy_thread_guards() -> list[_ThreadWork]:
    return [guard for weak in _thread_guards.copy() if (guard := weak()) and guard.depth]


def runners() -> list[Any]:
    """The threads' idents and the tasks that have open work."""
    threads = [guard.thread for guard in _busy_thread_guards()]
    return [runner for runner in dict.fromkeys([*threads, *_pieces.copy().values()]) if runner]


def write_off_own() -> None:
    """An exiting thread will end neither its own work nor that of event loops that have stopped."""
    for guard in vars(_local).values():
        # Python 3.9 can raise KeyboardInterrupt between the two counts.
        while guard.depth and _core.work_count():
            guard.__exit__(None, None, None)
    for piece, runner in _pieces.copy().items():
        is_stranded = hasattr(runner, "get_loop") and not runner.get_loop().is_running()
        if is_stranded or runner == get_ident():
            piece.end()


def forget() -> None:
    """The core has started its count afresh, after a fork or for a test scope."""
    _pieces.clear()
    for guard in _busy_thread_guards():
        guard.depth = 0


def excuse_main_thread() -> None:
    """A loop of the caller's is ending: a main thread gets time to reach `wait` by itself."""
    if _core.state[0] & _core.UNWATCHED and _core.work_refused():
        _end()
