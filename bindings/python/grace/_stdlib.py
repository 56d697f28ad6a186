"""Every private name of asyncio, queues, pools and socketserver that grace relies on."""

from __future__ import annotations

import contextlib
import functools
import queue
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _cpython

Task = Callable[[], object]

_TASK_FRAMES = (
    ("concurrent.futures.thread", "run"),
    ("concurrent.futures.process", "process_result_item"),
)


def is_instance(thing: object, module: str, name: str) -> bool:
    """`isinstance` with no import: a class whose module is not loaded has no instances."""
    return isinstance(thing, getattr(sys.modules.get(module), name, ()))


def reopen_for_hooks(loop: Any) -> None:
    """Undoes the end of `asyncio.run`, so that `to_thread` and async generators work again."""
    if getattr(loop, "_executor_shutdown_called", False):
        loop._executor_shutdown_called, loop._default_executor = False, None
    if getattr(loop, "_asyncgens_shutdown_called", False):
        loop._asyncgens_shutdown_called = False


def has_item(locked_queue: Any) -> bool:
    """For a `queue.Queue` whose lock the caller holds."""
    return bool(locked_queue._qsize())


def is_shut_down(any_queue: Any) -> bool:
    return bool(getattr(any_queue, "is_shutdown", 0) or getattr(any_queue, "_is_shutdown", 0))


@contextlib.contextmanager
def resolved_by_item(async_queue: Any, future: object) -> Iterator[None]:
    """Waits as `get` does but takes nothing, so that no cancellation can lose an item."""
    async_queue._getters.append(future)
    try:
        yield
    except BaseException:
        if not async_queue.empty():
            async_queue._wakeup_next(async_queue._getters)
        raise
    finally:
        with contextlib.suppress(ValueError):
            async_queue._getters.remove(future)


def _drain(source: Any) -> Iterator[Any]:
    with contextlib.suppress(queue.Empty):
        while True:
            yield source.get_nowait()


def _task_of(item: Any) -> Task:
    # From Python 3.14 a thread pool's item holds a tuple.
    function, arguments, options = getattr(item, "task", None) or (item.fn, item.args, item.kwargs)
    return functools.partial(function, *arguments, **options)


def pool_threads(pool: Any) -> list[threading.Thread]:
    """The threads that run the tasks of a ThreadPoolExecutor or a multiprocessing ThreadPool."""
    workers = list(pool._threads if hasattr(pool, "_threads") else getattr(pool, "_pool", ()))
    return [worker for worker in workers if isinstance(worker, threading.Thread)]


def pool_size(pool: Any) -> int:
    return int(getattr(pool, "_max_workers", None) or pool._processes)


def is_at_task(executor_threads: Iterable[threading.Thread]) -> bool:
    """Whether one is running a task, or the callbacks of a task's future."""
    frames = _cpython.current_frames()
    return any(
        (frame.f_globals.get("__name__"), frame.f_code.co_name) in _TASK_FRAMES
        for thread in executor_threads
        if thread.is_alive()
        for frame in _cpython.callers(frames.get(thread.ident or 0))
    )


def queue_of_pool(pool: Any) -> object:
    return getattr(pool, "_work_queue", None) or getattr(pool, "_inqueue", None)


def is_shut_pool(pool: Any) -> bool:
    has_shut = getattr(pool, "_shutdown", False) or getattr(pool, "_shutdown_thread", False)
    return bool(has_shut or getattr(pool, "_state", "RUN") != "RUN")


def take_thread_tasks(pool: Any) -> list[Task]:
    items = [item for item in _drain(pool._work_queue) if hasattr(item, "future")]
    # None is what tells the workers to end.
    pool._work_queue.put(None)
    wanted = [item for item in items if item.future is not item and not item.future.cancelled()]
    return [_task_of(item) for item in wanted if item.future.cancel()]


class ProcessPoolParts:
    """What a ProcessPoolExecutor lets go of when it is shut down, though it is still at work."""

    def __init__(self, pool: Any) -> None:
        self._items, self._unsent = pool._pending_work_items, pool._work_ids
        self.processes: dict[int, Any] = pool._processes
        self._pool = pool
        self._manager: threading.Thread | None = None

    def manager(self) -> threading.Thread | None:
        self._manager = self._manager or self._pool._executor_manager_thread
        return self._manager

    def futures(self) -> list[Any]:
        return [item.future for item in self._items.copy().values()]

    def take_tasks(self) -> list[Task]:
        items = filter(None, (self._items.pop(key, None) for key in _drain(self._unsent)))
        wanted = [item for item in items if not item.future.cancelled()]
        return [_task_of(item) for item in wanted if item.future.cancel()]


def pool_jobs(pool: Any) -> int:
    """For a `multiprocessing.Pool`, like the next two."""
    return 0 if pool._state == "TERMINATE" else len(pool._cache)


def _next_pool_task(pool: Any, patience: float) -> Any:
    """Takes a task as a worker would. Raises Empty if none comes."""
    source = pool._inqueue
    if isinstance(source, queue.SimpleQueue):
        return source.get(timeout=patience)
    # An idle worker holds this lock, so failing to get it means that the pipe is empty.
    if source._rlock.acquire(timeout=patience):
        try:
            if source._reader.poll(patience):
                return source._reader.recv()
        finally:
            source._rlock.release()
    raise queue.Empty


def take_pool_tasks(pool: Any, error: Exception, patience: float) -> Iterator[Task]:
    """Answers each unstarted task with the error, so that nobody waits for its result."""
    with contextlib.suppress(queue.Empty):
        while task := _next_pool_task(pool, patience):
            job, index, function, arguments, options = task
            pool._outqueue.put((job, index, (False, error)))
            kind = function.__name__ if function.__module__ == "multiprocessing.pool" else ""
            if kind in ("mapstar", "starmapstar"):
                function, chunk = arguments[0]
                calls = chunk if kind == "starmapstar" else zip(chunk)
                yield from (functools.partial(function, *call) for call in calls)
            else:
                yield functools.partial(function, *arguments, **options)
        # That None was meant to end a worker.
        pool._inqueue.put(None)


def end_serve_forever(server: Any) -> None:
    """A socketserver's `shutdown`, without the wait that never ends if nobody is serving."""
    server._BaseServer__shutdown_request = True


def transports_of(server: Any) -> list[Any]:
    """The open connections of an `asyncio.Server`, like the functions below."""
    transports = list(server.get_loop()._transports.values())
    return [one for one in transports if getattr(one, "_server", None) is server]


def close_listeners(server: Any) -> None:
    """The server's own `close` would cancel `serve_forever`, and with it the whole program."""
    listeners = server._sockets or []
    while listeners:
        server.get_loop()._stop_serving(listeners.pop())


def let_serve_forever_return(server: Any) -> bool:
    future = server._serving_forever_fut
    is_serving = future is not None and not future.done()
    if is_serving:
        future.set_result(None)
    return is_serving


def awaits_request(transport: Any) -> bool | None:
    """Whether a stream's handler is waiting for a new request. None if it is not a stream."""
    protocol = transport.get_protocol()
    protocol = getattr(protocol, "_app_protocol", protocol)  # Behind TLS.
    if not hasattr(protocol, "_stream_reader"):
        return None
    reader = protocol._stream_reader
    return reader is None or reader._waiter is not None and not reader._buffer
