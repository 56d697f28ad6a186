"""Raising SystemExit in a main thread that neither waits nor watches.

Only a real signal ends `time.sleep` or a blocked `read`, and only a Python handler can raise from
there. So grace keeps a Python handler on a real-time signal that nobody else uses.
"""

from __future__ import annotations

import sys
import threading

from . import _core, _cpython
from ._cpython import signals

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType

# A signal can land just before the main thread blocks, so it is sent again.
_RESEND_SECONDS = 0.02
# An event loop gets so many of those pauses to raise between two callbacks.
_LOOP_PATIENCE = 10
# The JVM, valgrind and grace's watchdog take theirs from the very top.
_CANDIDATES = range(signals.SIGRTMAX - 12, signals.SIGRTMIN, -1)
_SHELTERS = {
    # In these the main thread is about to wait or exit anyway.
    ("grace._control", "wait"),
    ("grace._exit", "_at_thread_shutdown"),
    # The interpreter drops whatever is raised while it prints an exception.
    ("traceback", "_print_exception_bltin"),
}

has_raised = False
_signal = 0
_attempts = 0
_was_swallowed = False
_is_exiting = False
# Released to end a pause early.
_resending = threading.Lock()
_report_unraisable = sys.__unraisablehook__


class _Stopped(SystemExit):
    """The SystemExit that a stop raises."""

    def __del__(self) -> None:
        # If no frame of the program's has handled it, native code may have cleared it.
        global _was_swallowed
        trace = self.__traceback__
        _was_swallowed |= trace is None or trace.tb_frame.f_code is _on_signal.__code__


def prepare() -> None:
    if threading.current_thread() is threading.main_thread():
        _install_handler()
    else:
        _cpython.call_on_main_thread(_install_handler)


def _install_handler() -> int:
    global _signal
    _signal = next((n for n in _CANDIDATES if signals.getsignal(n) == signals.SIG_DFL), 0)
    if _signal:
        signals.signal(_signal, _on_signal)
    return 0


def forget() -> None:
    global has_raised, _attempts, _was_swallowed, _is_exiting
    has_raised, _attempts, _was_swallowed, _is_exiting = False, 0, False, False


def call_off() -> None:
    global _is_exiting
    _is_exiting = True
    if _resending.locked():
        _resending.release()


def interrupt_main_thread() -> None:
    """Runs on a worker, until the main thread exits or the stop goes on without it."""
    global _attempts
    main = threading.main_thread().ident
    _resending.acquire(blocking=False)
    while _is_in_time():
        if _is_wanted() and _signal and signals.getsignal(_signal) is _on_signal:
            _attempts += 1
            signals.pthread_kill(main, _signal)
        _resending.acquire(timeout=_RESEND_SECONDS)


def _is_in_time() -> bool:
    # From DRAIN on the main thread would unwind beside the hooks, and pull things from under them.
    return not _is_exiting and _core.phase() < _core.Phase.DRAIN


def _is_wanted() -> bool:
    return _was_swallowed or bool(_core.state[0] & _core.UNWATCHED)


def _on_signal(number: int, frame: FrameType | None) -> None:
    places = {(f.f_globals.get("__name__"), f.f_code.co_name) for f in _cpython.callers(frame)}
    if not _attempts or places & _SHELTERS:
        return
    loop = _cpython.running_loop()
    if loop and _attempts <= _LOOP_PATIENCE:
        loop.call_soon_threadsafe(_unwind)
    else:
        _unwind()


def _unwind() -> None:
    global has_raised, _was_swallowed, _report_unraisable
    if not (_is_in_time() and _is_wanted()):
        return
    if sys.unraisablehook is not _on_unraisable:
        _report_unraisable, sys.unraisablehook = sys.unraisablehook, _on_unraisable
    cause = _core.signal()
    has_raised, _was_swallowed = True, False
    _core.main_thread(_core.UNWINDING)
    raise _Stopped(128 + cause if cause else 0)


def _on_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
    """Python drops an exception that is raised inside `__del__` or a weak reference's callback."""
    global _was_swallowed
    if unraisable.exc_type is _Stopped:
        _was_swallowed = True
    else:
        _report_unraisable(unraisable)
