"""Forks: what a child forgets, and when it is a server's worker that should adopt."""

from __future__ import annotations

import os
import sys

from . import _core, _cpython, _exit, _feeders, _runtime, _unwind, _work

_THREAD_WARNING = r"This process \(pid=\d+\) is multi-threaded, use of fork"

_is_child = False
_has_own_handler = False
# The process that has wrapped an app without serving it, and so may be a preloading master.
_preloader = 0


def before() -> None:
    if sys.version_info >= (3, 12):
        _excuse_own_threads()


def _excuse_own_threads() -> None:
    """Python warns of a fork beside any thread. grace's own are ready for one."""
    import warnings

    filters: list[tuple[object, ...]] = warnings.filters  # type: ignore[assignment]
    filters[:] = [one for one in filters if getattr(one[1], "pattern", "") != _THREAD_WARNING]
    try:
        # The folder has a link for each thread, and two more.
        threads = os.stat("/proc/self/task").st_nlink - 2
    except OSError:
        return
    if threads == _core.own_threads() + 1:
        warnings.filterwarnings("ignore", _THREAD_WARNING, DeprecationWarning)


def in_child() -> None:
    global _is_child, _has_own_handler
    _is_child, _has_own_handler = True, False
    _runtime.epoch += 1
    _runtime.waiting.clear()
    _runtime.has_waited = False
    _work.forget()
    _feeders.consumers.clear()
    _unwind.forget()
    _exit.forget()


def note_app() -> None:
    """An ASGI or WSGI app has been wrapped."""
    global _preloader
    _preloader = _preloader or os.getpid()


def adopt_for_app() -> None:
    """This process serves the app, so its own children are not workers."""
    global _preloader
    if _preloader:
        if _preloader != os.getpid():
            _core.adopt()
        _preloader = 0


def note_own_handler() -> None:
    """A forked child that handles SIGTERM is a worker, even if no request ever reaches it."""
    global _has_own_handler
    if _is_child and not _cpython.is_multiprocessing_child():
        _has_own_handler = True
        adopt_for_app()


def warn_of_unadopted_hooks() -> None:
    if _has_own_handler and (count := _core.unadopted()) > 0:
        _core.warn(
            f"worker {os.getpid()} ends without running {count} hook(s) that were registered before"
            " it was forked; to run them in each worker, call grace.adopt() there, or wrap the app"
            " in grace.wsgi or grace.asgi"
        )
