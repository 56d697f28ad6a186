"""Taking items from a queue, each as work, until the stop has emptied it."""

from __future__ import annotations

import contextlib
import queue
import sys
import threading
import weakref
from collections.abc import AsyncIterator, Generator, Iterator
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from . import _core, _feeders, _hooks, _joiners, _runtime, _stdlib, _work

if TYPE_CHECKING:
    import asyncio

Item = TypeVar("Item", covariant=True)

# A queue with no condition to wait on could be woken only by putting a false item into it.
_BLIND_PAUSE = 0.05

# The threads that the stop joins as in-flight work.
managed_threads: weakref.WeakSet[threading.Thread] = weakref.WeakSet()
# The asyncio tasks that have reached the end of their queue during a stop.
_idle_tasks: weakref.WeakSet[Any] = weakref.WeakSet()
_audits: dict[int, _Audit] = {}


class Source(Protocol[Item]):
    def empty(self) -> bool: ...

    def get_nowait(self) -> Item: ...


class _Audit:
    """Fails the stop for what is still in a queue at the very end."""

    def __init__(self, source: Any) -> None:
        self.epoch = _runtime.epoch
        key = id(source)
        self._source = weakref.ref(source, lambda _: self._dismiss(key))
        # Once a stop has begun, a queue must not vanish with the frame that held it.
        self.kept: object = None
        self.cut_off = 0
        self._hook = _hooks.add_chore(self._count, f"{type(source).__name__} consumer", _core.AUDIT)

    def _dismiss(self, key: int) -> None:
        if _audits.get(key) is self:
            del _audits[key]
        if self._hook:
            self._hook._discard()

    def _count(self) -> None:
        source = self._source()
        if left := self.cut_off + (0 if source is None else source.qsize()):
            raise _hooks.Verdict(_core.FAILED, f"{left} queued item(s) were dropped")


@contextlib.contextmanager
def _consumer(source: Any) -> Iterator[int]:
    _runtime.attach()
    audit = _audits.get(id(source))
    # What is left in a queue between processes is there for another of them.
    is_local = not type(source).__module__.startswith("multiprocessing")
    if is_local and (audit is None or audit.epoch != _runtime.epoch):
        audit = _audits[id(source)] = _Audit(source)
    consumer = _core.check(_core.consumer_open())
    try:
        _feeders.consumers[consumer] = threading.current_thread()
        yield consumer
    finally:
        _feeders.consumers.pop(consumer, None)
        if audit and _core.phase():
            audit.kept = source
        _core.consumer_close(consumer)


def _holds_up_main(is_async: bool) -> bool:
    """Otherwise a watching main thread may still add items, and the consumer waits for it."""
    if threading.main_thread().ident in _runtime.waiting or _core.work_count():
        return False  # It makes no difference, and finding out takes time.
    if threading.current_thread() is not threading.main_thread():
        return _joiners.main_awaits_thread()
    # Unwinding a main thread that does not watch would end its loop.
    is_unwatched = bool(_core.state[0] & _core.UNWATCHED)
    return not is_async or is_unwatched or _joiners.loop_awaits(_idle_tasks)


def _pause_after_stop(consumer: int, is_async: bool = False) -> float | None:
    """How long to wait for an item before asking again, or None when the consumer is done."""
    thread = threading.current_thread()
    flags = _core.ON_MANAGED_THREAD if thread in managed_threads else 0
    if _holds_up_main(is_async):
        flags |= _core.ON_MAIN
    if _feeders.has_busy_pool():
        flags |= _core.POOL_IS_BUSY
    milliseconds: int = _core.consumer_idle(consumer, flags)
    return None if milliseconds < 0 else milliseconds / 1000


def _nothing() -> None:
    pass


class Consumer(Generic[Item]):
    """What `consume` returns: for one `for` or `async for` loop."""

    def __init__(self, source: Source[Item]) -> None:
        self._source: Any = source
        self._is_async = _stdlib.is_instance(source, "asyncio", "Queue")
        self._task_done = getattr(source, "task_done", _nothing)

    def __iter__(self) -> Iterator[Item]:
        if self._is_async:
            raise TypeError("an asyncio.Queue needs `async for item in grace.consume(queue)`")
        return self._items()

    def __aiter__(self) -> AsyncIterator[Item]:
        if not self._is_async:
            raise TypeError("`async for` needs an asyncio.Queue; other queues would block the loop")
        return self._async_items()

    def _items(self) -> Generator[Item, None, None]:
        source, task_done = self._source, self._task_done
        with _consumer(source) as consumer, self._woken_at_stop():
            guard = _work.work(accepted=True)
            # Work is begun only for an item, since the others wait for a spell with none.
            while (taken := self._wait(consumer) if source.empty() else ()) is not None:
                try:
                    guard.__enter__()
                except _core.ShuttingDown:
                    yield from taken  # It cannot be put back where it was.
                    return
                try:
                    item = taken[0] if taken else source.get_nowait()
                    try:
                        yield item
                    finally:
                        task_done()
                except queue.Empty:
                    pass  # Another consumer was quicker.
                finally:
                    guard.__exit__(None, None, None)

    def _wait(self, consumer: int) -> list[Item] | None:
        """Waits until there is an item, which it may have had to take. None if none will come."""
        source = self._source
        while not _stdlib.is_shut_down(source):
            pause = None
            if _core.has_stopped():
                _work.excuse_main_thread()
                # A multiprocessing queue looks empty while its feeder thread has the items.
                is_arriving = not isinstance(source, queue.Queue) and source.qsize() > 0
                is_early = _core.phase() < _core.Phase.FLUSH
                pause = _BLIND_PAUSE if is_arriving and is_early else _pause_after_stop(consumer)
                if pause is None:
                    return None
            if isinstance(source, queue.Queue):
                with source.not_empty:
                    if not _stdlib.has_item(source) and (pause or not _core.has_stopped()):
                        source.not_empty.wait(pause)
                    if _stdlib.has_item(source):
                        return []
            else:
                with contextlib.suppress(queue.Empty):
                    return [source.get(timeout=_BLIND_PAUSE if pause is None else pause)]
        return None if source.empty() else []

    @contextlib.contextmanager
    def _woken_at_stop(self) -> Iterator[None]:
        def wake() -> None:
            with self._source.not_empty:
                self._source.not_empty.notify_all()

        can_wake = isinstance(self._source, queue.Queue)
        hook = _hooks.add_chore(wake, "wake a consumer", _core.STOP_BEGINS) if can_wake else None
        try:
            yield
        finally:
            if hook:
                hook._discard()

    async def _async_items(self) -> AsyncIterator[Item]:
        source, task_done = self._source, self._task_done
        with _consumer(source) as consumer, _AsyncWait(source, consumer) as waiting:
            task = sys.modules["asyncio"].current_task()
            while not source.empty() or await waiting.until_item():
                guard = _work.TaskPiece()
                if not guard.begin():
                    return
                try:
                    yield source.get_nowait()
                except GeneratorExit:
                    # The end of `asyncio.run` cancels a consumer in the middle of its item.
                    if task and task.cancelled() and _core.phase() and id(source) in _audits:
                        _audits[id(source)].cut_off += 1
                    raise
                finally:
                    guard.__exit__(None, None, None)
                    task_done()


class _AsyncWait(contextlib.ExitStack):
    """One reader on the stop's descriptor serves all of a consumer's waits."""

    def __init__(self, source: asyncio.Queue[Any], consumer: int) -> None:
        from ._wait_async import resolved_at_stop

        super().__init__()
        self._source, self._consumer = source, consumer
        self._loop: asyncio.AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
        self._woken = stop = self._loop.create_future()
        stop.add_done_callback(self._wake)
        self._until_stop = self.enter_context(contextlib.ExitStack())
        self._until_stop.enter_context(resolved_at_stop(stop))

    def _wake(self, _: object = None) -> None:
        # The descriptor stays readable, and would keep the loop spinning.
        self._until_stop.close()
        if not self._woken.done():
            self._woken.set_result(None)

    async def until_item(self) -> bool:
        while self._source.empty():
            if _stdlib.is_shut_down(self._source):
                return False
            if _core.has_stopped():
                if task := sys.modules["asyncio"].current_task():
                    _idle_tasks.add(task)
                if (pause := _pause_after_stop(self._consumer, is_async=True)) is None:
                    return False
                self._loop.call_later(pause, self._wake)
            self._woken = self._loop.create_future()
            with _stdlib.resolved_by_item(self._source, self._woken):
                await self._woken
        return True


def consume(queue: Source[Item]) -> Consumer[Item]:
    """Iterates over a queue, with `for` or, for an asyncio.Queue, `async for`.

    Each item is work, and `task_done` is called for it. After STOP the loop goes on until the other
    in-flight work has drained, the managed pools are idle and the queue is empty. What is in the
    queue when DRAIN ends stays there for a FLUSH hook; what is still there at the end is dropped.
    """
    if not all(hasattr(queue, method) for method in ("empty", "get", "get_nowait", "qsize")):
        raise TypeError(f"consume needs a queue, not {queue!r}")
    return Consumer(queue)
