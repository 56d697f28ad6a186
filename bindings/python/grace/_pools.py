"""Managed pools. Every task runs, is handed back, or is counted as dropped."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Set
from concurrent.futures import BrokenExecutor, Future
from typing import Any

from . import _control, _core, _cpython, _feeders, _hooks, _stacks, _stdlib
from ._manage import PAUSE, Care
from ._stdlib import Task

OnLeftover = Callable[[list[Task]], object]

_PATIENCE_WITH_NO_CLOCK = 2.5
# How long after killing the workers a signal to the whole group may reach this process's handler.
_SIGNAL_LAG = 1.0


class Pool(Care):
    def __init__(self, pool: Any, phase: int, on_leftover: OnLeftover | None) -> None:
        super().__init__(pool)
        self._on_leftover = on_leftover
        self._dropped = 0
        self.drains_before_flush = phase < _core.Phase.FLUSH
        # Its tasks may need the event loop, which the wait for them must not block.
        self._hook = self.add(self._drain, "", phase, _core.CANCEL_EARLY | _core.AWAITS)
        _feeders.pools.add(self)

    def dismiss(self) -> None:
        super().dismiss()
        _feeders.pools.discard(self)

    def is_finished(self) -> bool:
        return _stdlib.is_shut_pool(self.thing) and self._has_ended(0) and not self._losses()

    def owns_calling_thread(self) -> bool:
        queue = _cpython.task_queue_of(threading.current_thread())
        return queue is not None and queue is _stdlib.queue_of_pool(self.thing)

    def is_busy(self, consumers: Set[threading.Thread]) -> bool:
        """Whether it has a task to finish, apart from these threads' and those they hold up."""
        raise NotImplementedError

    def _has_more_than(self, consumers: Set[threading.Thread], unfinished: int) -> bool:
        held = len(consumers & set(_stdlib.pool_threads(self.thing)))
        return held < min(unfinished, _stdlib.pool_size(self.thing))

    def _await_feeders(self, besides: Pool | None) -> None:
        """Keeps the pool open while a sequel may come, for up to half its time."""
        left = _control.remaining()
        give_up = time.monotonic() + (_PATIENCE_WITH_NO_CLOCK if left is None else left * 0.4)
        while _feeders.are_active(besides) and not _stdlib.is_shut_pool(self.thing):
            if self._hook._cancelled or time.monotonic() >= give_up:
                return
            time.sleep(PAUSE / 5)

    def _losses(self) -> int:
        return self._dropped

    def _refuse_new_tasks(self) -> None:
        raise NotImplementedError

    def _has_ended(self, patience: float) -> bool:
        raise NotImplementedError

    def _take_unstarted(self) -> list[Task]:
        raise NotImplementedError

    def _interrupt(self) -> str:
        """Returns the stacks of the tasks, where they can be had."""
        idents = [one.ident for one in _stdlib.pool_threads(self.thing) if one.is_alive()]
        stacks = _stacks.of_runners(idents)
        for ident in filter(None, idents):
            _cpython.raise_in_thread(ident, _core.ShuttingDown)
        return stacks

    def _drain(self) -> None:
        self._refuse_new_tasks()
        while not self._has_ended(PAUSE):
            if self._hook._cancelled:
                self._cut_short()
                break
        if self._losses():
            raise _hooks.Verdict(_core.FAILED, f"{self._losses()} task(s) were dropped")

    def _cut_short(self) -> None:
        failure = None
        try:
            self._hand_back(self._take_unstarted())
        except Exception as error:
            failure = error
        # The running tasks get most of what is left, and an interrupted one the rest to unwind in.
        give_up = time.monotonic() + (_control.remaining() or 0) * 0.6
        while not self._has_ended(PAUSE):
            if time.monotonic() >= give_up:
                stacks = self._interrupt()
                self._has_ended((_control.remaining() or 0) / 4)
                dropped = f", and {self._losses()} task(s) were dropped" if self._losses() else ""
                message = f"its running tasks had to be interrupted{dropped}"
                raise _hooks.Verdict(_core.TIMED_OUT, message, stacks)
        if failure:
            message = f"{self._losses()} task(s) were dropped: on_leftover raised"
            stack = _stacks.of_exception(failure)
            raise _hooks.Verdict(_core.FAILED, f"{message} {_stacks.summary(failure)}", stack)

    def _hand_back(self, tasks: list[Task]) -> None:
        count = len(tasks)
        self._dropped += count
        if tasks and self._on_leftover:
            result: Any = self._on_leftover(tasks)
            if hasattr(result, "__await__"):
                from . import _loops

                _loops.run(self._hook, result)
            self._dropped -= count


class _ThreadPool(Pool):
    def __init__(self, pool: Any, phase: int, on_leftover: OnLeftover | None) -> None:
        self._unfinished: set[Future[Any]] = set()
        self._takes_sequels = False
        super().__init__(pool, phase, on_leftover)
        self._submit, pool.submit = pool.submit, self._submit_or_run

    def is_busy(self, consumers: Set[threading.Thread]) -> bool:
        # The count misses a future's callbacks, and the stacks a task that has just been taken.
        others = set(_stdlib.pool_threads(self.thing)) - consumers
        return self._has_more_than(consumers, len(self._unfinished)) or _stdlib.is_at_task(others)

    def _refuse_new_tasks(self) -> None:
        self._takes_sequels = not _stdlib.is_shut_pool(self.thing)
        self.thing.shutdown(wait=False)

    def _submit_or_run(self, function: Any, /, *arguments: Any, **options: Any) -> Future[Any]:
        """A task or a consumer runs its sequel itself: a refusal would sit unread in a future."""
        try:
            future: Future[Any] = self._submit(function, *arguments, **options)
        except RuntimeError:
            if not (self._takes_sequels and _feeders.include_calling_thread()):
                raise
        else:
            self._unfinished.add(future)
            future.add_done_callback(self._unfinished.discard)
            return future
        future = Future()
        try:
            future.set_result(function(*arguments, **options))
        except Exception as error:
            self._dropped += isinstance(error, RecursionError)
            if isinstance(error, _core.ShuttingDown) and self._hook._cancelled:
                raise
            future.set_exception(error)
        return future

    def _has_ended(self, patience: float) -> bool:
        alive = [thread for thread in _stdlib.pool_threads(self.thing) if thread.is_alive()]
        if alive:
            alive[0].join(patience)
        return not any(thread.is_alive() for thread in alive)

    def _take_unstarted(self) -> list[Task]:
        return _stdlib.take_thread_tasks(self.thing)


class _ProcessPool(Pool):
    def __init__(self, pool: Any, phase: int, on_leftover: OnLeftover | None) -> None:
        self._parts = _stdlib.ProcessPoolParts(pool)
        self._takes_only_sequels = False
        self._just_lost: list[Future[Any]] = []
        super().__init__(pool, phase, on_leftover)
        # A signal to the whole group kills the workers, and the pool forgets its tasks at once.
        self._submit, pool.submit = pool.submit, self._submit_and_follow
        self._parts.manager()
        for future in self._parts.futures():
            future.add_done_callback(self._count_if_lost)

    def owns_calling_thread(self) -> bool:
        """The callbacks of its futures run on its manager."""
        return self._parts.manager() is threading.current_thread()

    def is_busy(self, consumers: Set[threading.Thread]) -> bool:
        manager = self._parts.manager()
        if not (manager and manager.is_alive()):
            return False
        return bool(_cpython.tasks_managed_by(manager)) or _stdlib.is_at_task([manager])

    def _refuse_new_tasks(self) -> None:
        self._takes_only_sequels = True
        self._await_feeders(None)
        self.thing.shutdown(wait=False)

    def _submit_and_follow(self, *arguments: Any, **options: Any) -> Future[Any]:
        if self._takes_only_sequels and not _feeders.include_calling_thread():
            raise RuntimeError("cannot schedule new futures after shutdown")
        future: Future[Any] = self._submit(*arguments, **options)
        self._parts.manager()
        future.add_done_callback(self._count_if_lost)
        return future

    def _count_if_lost(self, future: Future[Any]) -> None:
        error = None if future.cancelled() else future.exception()
        if not isinstance(error, (BrokenExecutor, KeyboardInterrupt)):
            return
        if _core.phase():
            self._dropped += 1
            return
        self._just_lost.append(future)
        if len(self._just_lost) == 1:
            timer = threading.Timer(_SIGNAL_LAG, self._forget_unless_signalled)
            timer.daemon = True
            timer.start()

    def _forget_unless_signalled(self) -> None:
        if not _core.signal():
            self._just_lost.clear()

    def _losses(self) -> int:
        # With any other cause, the program has had the failures and chosen to end.
        return self._dropped + (len(self._just_lost) if _core.signal() else 0)

    def _has_ended(self, patience: float) -> bool:
        if manager := self._parts.manager():
            manager.join(patience)
        return not (manager and manager.is_alive())

    def _take_unstarted(self) -> list[Task]:
        return self._parts.take_tasks()

    def _interrupt(self) -> str:
        for process in list(self._parts.processes.values()):
            process.kill()
        return ""


class _MultiprocessingPool(Pool):
    def is_busy(self, consumers: Set[threading.Thread]) -> bool:
        return self._has_more_than(consumers, _stdlib.pool_jobs(self.thing))

    def _refuse_new_tasks(self) -> None:
        self._await_feeders(self)
        self.thing.close()

    def _has_ended(self, patience: float) -> bool:
        if _stdlib.pool_jobs(self.thing):
            time.sleep(patience)
            return False
        if patience:
            self.thing.join()
        return True

    def _take_unstarted(self) -> list[Task]:
        error = _core.ShuttingDown("the process stopped before this task was started")
        return list(_stdlib.take_pool_tasks(self.thing, error, PAUSE))

    def _interrupt(self) -> str:
        stacks = super()._interrupt()
        self.thing.terminate()
        return stacks


def care_for(pool: object, phase: int, on_leftover: OnLeftover | None) -> Care:
    if _stdlib.is_instance(pool, "multiprocessing.pool", "Pool"):
        return _MultiprocessingPool(pool, phase, on_leftover)
    if _stdlib.is_instance(pool, "concurrent.futures.process", "ProcessPoolExecutor"):
        return _ProcessPool(pool, phase, on_leftover)
    return _ThreadPool(pool, phase, on_leftover)
