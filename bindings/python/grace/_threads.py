"""Waiting for non-daemon threads as Python's exit does, but leaving executors alive for hooks."""

from __future__ import annotations

import os
import threading
import time

from . import _core, _cpython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Nothing announces that an executor has run dry, so a busy one is looked at this often.
_PAUSE = 0.05


class _RollCall:
    """A task for each worker of a pool. If all are in it at once, none is doing anything else."""

    def __init__(self, workers: int, queue: Any) -> None:
        self._is_idle = False
        self._queue = queue
        self._barrier = threading.Barrier(workers + 1, self._look)
        # `shutdown(cancel_futures=True)` calls `item.future.cancel()`.
        self.future, self.cancel = self, self._barrier.abort
        for _ in range(workers):
            queue.put(self)

    def _look(self) -> None:
        self._is_idle = self._queue.empty()

    def run(self, *context: object) -> bool:
        try:
            self._barrier.wait(_PAUSE)
        except threading.BrokenBarrierError:
            return False
        return self._is_idle


def _others() -> list[threading.Thread]:
    ours = (threading.current_thread(), threading.main_thread())
    threads = threading.enumerate()
    return [one for one in threads if not one.daemon and one not in ours and one.is_alive()]


def _busy(*, until_stop: bool) -> list[threading.Thread]:
    """Waits a little, and returns the threads that may still be doing something."""
    threads = _others()
    if not threads:
        return []
    queues = {one: queue for one in threads if (queue := _cpython.task_queue_of(one)) is not None}
    plain = [one for one in threads if one not in queues and _cpython.tasks_managed_by(one) is None]
    if plain:
        if not (until_stop and _join_unless_stopped(plain[0])):
            plain[0].join(_PAUSE)
        return plain
    busy = []
    for queue in set(queues.values()):
        workers = [one for one in threads if queues.get(one) is queue]
        if not (queue.empty() and _RollCall(len(workers), queue).run()):
            busy += workers
    busy += filter(_cpython.tasks_managed_by, threads)
    if busy:
        busy[0].join(_PAUSE / 10)
    # A task may have started a thread before it ended.
    return busy or [one for one in _others() if one not in threads]


def _join_unless_stopped(thread: threading.Thread) -> bool:
    """Sleeps until either happens. False if there is no thread or descriptor to do that with."""
    import select

    def join() -> None:
        thread.join()
        os.close(writer)

    try:
        stop = _core.check(_core.stop_fd())
        reader, writer = os.pipe()
    except OSError:
        return False
    try:
        threading.Thread(target=join, name="grace-join", daemon=True).start()
        poll = select.poll()
        poll.register(stop, select.POLLIN)
        poll.register(reader, select.POLLIN)
        poll.poll()
    except RuntimeError:
        os.close(writer)
        return False
    finally:
        os.close(reader)
    return True


def _dismiss() -> None:
    _cpython.run_thread_exit_callbacks(of_executors=False)
    _cpython.mark_main_thread_ended()


def await_until_stop() -> None:
    """Returns when they have finished, or STOP has begun."""
    if _others():
        _dismiss()
        while not _core.has_stopped() and _busy(until_stop=True):
            pass


def await_for(seconds: float) -> list[threading.Thread]:
    """Returns those that have not finished in time."""
    if not _others():
        return []
    _dismiss()
    give_up = time.monotonic() + seconds
    while (busy := _busy(until_stop=False)) and time.monotonic() < give_up:
        pass
    return [thread for thread in busy if thread.is_alive()]


def finish() -> None:
    """The rest of Python's own step, which it skips once the main thread is marked as ended."""
    if not threading.main_thread().is_alive():
        _cpython.run_thread_exit_callbacks(of_executors=True)
        while threads := _others():
            threads[0].join()
