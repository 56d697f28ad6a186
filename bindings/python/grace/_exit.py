"""Python's exit, which runs the hooks before the interpreter is taken apart.

The status that the program exits with is only a guess here. The core sees it in C's `exit`, and
amends it there.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading

from . import (
    _control,
    _core,
    _cpython,
    _fork,
    _hooks,
    _own_status,
    _runtime,
    _stacks,
    _threads,
    _unwind,
    _work,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# What the non-daemon threads of an interrupted program get after the hooks. Without grace the
# signal would have ended them at once.
_COURTESY_SECONDS = 1.0
_DEATH_BY_INTERRUPT = 128 + _cpython.signals.SIGINT

_is_embedded = False
_has_exited = False
_python_shutdown: Callable[[], None]
_flush_hook: _hooks.Hook | None = None
# Taken by whichever thread runs the `atexit` functions.
_last_rites = threading.Lock()


def intercept(embedded: bool) -> None:
    global _is_embedded, _python_shutdown
    _is_embedded = embedded
    _python_shutdown = _cpython.wrap_thread_shutdown(_at_thread_shutdown)
    atexit.register(_Latecomer())
    if not embedded:
        _own_status.follow_sys_exit()


def forget() -> None:
    global _has_exited, _flush_hook, _last_rites
    _has_exited, _flush_hook, _last_rites = False, None, threading.Lock()


class _Latecomer:
    """For a program that first uses grace when it is already exiting.

    `atexit` does not call what is registered while it runs, but it does release it afterwards.
    With a caller in Python, either is `atexit._clear()` or the like, and no exit.
    """

    def __call__(self) -> None:
        if _cpython.current_frame().f_back is None and _is_due():
            _exit(lambda: None)

    def __del__(self) -> None:
        if _cpython.current_frame().f_back is None:
            if _is_due():
                _exit(lambda: None)
            _fork.warn_of_unadopted_hooks()
            _retire(run_hooks=False)


def _is_due() -> bool:
    """A forked child is dormant until it uses grace."""
    return not _has_exited and not _core.state[0] & _core.DORMANT


def _at_thread_shutdown() -> None:
    if not _is_due():
        return _python_shutdown()
    caller = _cpython.current_frame().f_back
    if caller and caller.f_globals.get("__name__") == "multiprocessing.process":
        # A forked child is about to leave by `os._exit`, which the core would not see.
        os._exit = _core.exit_now
    _exit(_python_shutdown)


def _exit(python_shutdown: Callable[[], None]) -> None:
    global _has_exited
    _has_exited = True
    _unwind.call_off()
    _runtime.waiting.add(threading.get_ident())
    try:
        if _is_embedded:
            _leave_host()
        else:
            _end_program()
        _threads.finish()
        python_shutdown()
    finally:
        _retire(run_hooks=False)


def _retire(*, run_hooks: bool) -> None:
    if _flush_hook:
        _flush_hook._discard()
    _core.retire(_runtime.binding, run_hooks)


def _leave_host() -> None:
    """The process goes on without Python, so only Python's hooks are due."""
    _threads.await_until_stop()
    _work.write_off_own()
    _retire(run_hooks=True)


def _end_program() -> None:
    error = _cpython.uncaught_exception()
    _work.write_off_own()
    if error is None and not _core.has_stopped():
        try:
            _threads.await_until_stop()
        except BaseException as interruption:
            error = interruption
            if not isinstance(error, (KeyboardInterrupt, SystemExit)):
                sys.excepthook(type(error), error, error.__traceback__)
    interrupted = isinstance(error, KeyboardInterrupt)
    if interrupted:
        _core.main_thread(_core.INTERRUPTED)
    has_failed = error is not None and not isinstance(error, (KeyboardInterrupt, SystemExit))
    own_status = 1 if has_failed else _own_status.from_sys_exit
    flags = _core.EXITING | (_core.NORMAL_END if error is None else 0)
    was_shut_down = _core.phase() > 0 and not _core.signal()
    status = _core.wait(flags, own_status, 0, -1)
    was_stopped = status > 128 or was_shut_down or _unwind.has_raised

    # If a worker has it, grace is ending the process already.
    _last_rites.acquire()
    _await_stragglers(status, own_status, was_cut_short=was_stopped and not _runtime.has_waited)
    # Finalization aborts if it meets a hook that holds the lock of a file. And after an uncaught
    # KeyboardInterrupt Python kills itself, which would hide a failure.
    has_stuck_hook = any(hook._runner for hook in _hooks.registered.copy().values())
    if status and has_stuck_hook or interrupted and status != _DEATH_BY_INTERRUPT:
        _end_now(own_status)


def _await_stragglers(status: int, own_status: int, *, was_cut_short: bool) -> None:
    """Python would wait for non-daemon threads until the watchdog fired, and skip `atexit`."""
    left = _control.remaining()
    if left is None:
        return
    patience = 0 if status == _core.STATUS_TIMED_OUT else left * 0.9
    if was_cut_short:
        patience = min(patience, _COURTESY_SECONDS)
    if not (stragglers := _threads.await_for(patience)):
        return
    if not was_cut_short and status != _core.STATUS_TIMED_OUT:
        stacks = _stacks.of_runners(thread.ident for thread in stragglers)
        _core.warn(
            "non-daemon threads were still running at the deadline; have them watch"
            f" grace.keep_running(), or make them daemons\n{stacks}"
        )
        own_status = own_status or _core.STATUS_TIMED_OUT
    _end_now(own_status)


def _end_now(status: int) -> None:
    _run_exit_functions()
    _core.exit_now(status)


def take_turn() -> None:
    """Nobody is going to exit, so grace ends the process. Runs on a worker."""
    # If the main thread has it, that thread is on its way out after all.
    _last_rites.acquire()
    _run_exit_functions()


def _run_exit_functions() -> None:
    _flush()
    # Up to Python 3.12, a child that multiprocessing forks still holds its parent's functions.
    if sys.version_info >= (3, 13) or not _cpython.is_multiprocessing_child():
        _cpython.run_atexit()
        _flush()


def flush_after_hooks() -> None:
    """What hooks print would be lost if another language ended the process."""
    global _flush_hook
    if _flush_hook is None or _flush_hook._token not in _hooks.registered:
        _flush_hook = _hooks.add_chore(_flush, "flush Python's output", _core.AUDIT)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass  # It is None, broken or closed.
