"""The native library: its functions, its constants (src/abi.rs) and its errors."""

from __future__ import annotations

import ctypes
import enum
import os
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from datetime import timedelta
    from typing import Any


class Phase(enum.IntEnum):
    """When a hook runs. Any integer from 100 to 699 is a phase: `FLUSH + 10` follows `FLUSH`."""

    ANNOUNCE = 100
    STOP = 200
    DRAIN = 300
    FLUSH = 400
    CLOSE = 500
    LOGS = 600


class ShuttingDown(RuntimeError):
    """The stop has gone past the point where this could be done."""

    __module__ = "grace"


class HookRunning(RuntimeError):
    """The hook cannot be unregistered: it is running, and cannot be waited for."""

    __module__ = "grace"


# Flags of a hook, and the places in the order that have no phase.
CONCURRENT, CANCEL_EARLY, CANCEL_LATE, AWAITS, QUIET, AT_MOMENT = 1, 2, 4, 8, 16, 64
STOP_BEGINS, IN_FLIGHT, AUDIT = -1, -2, -3
# Events, and how a hook went.
RUN, CANCEL, DESCRIBE_HOOK, DESCRIBE_WORK, DESCRIBE_MAIN, UNWIND, END = range(1, 8)
OK, FAILED, TIMED_OUT = range(3)
# Flags of `attach`, `wait` and `consumer_idle`.
UNWINDS_MAIN = 1
EXITING, NORMAL_END, INTERRUPTIBLE, POLL = 1, 2, 4, 8
ON_MAIN, ON_MANAGED_THREAD, POOL_IS_BUSY = 1, 2, 4
# News of the main thread, and the roles of signal handlers.
UNWINDING, INTERRUPTED = 3, 4
PROGRAM, INTERRUPT = 1, 2
# Bits of `state`.
STIRRED, STOPPED, UNWATCHED, DORMANT = 2, 4, 16, 32
ASK = STIRRED | STOPPED | UNWATCHED | DORMANT

E_UNKNOWN_HOOK, E_STOPPED, E_BUSY, E_SYSTEM, E_AGAIN = -3, -5, -6, -9, -10
_BAD_VALUES = (-1, -2, -4, -7, -8)
STATUS_TIMED_OUT = 124

_PATH = os.path.join(os.path.dirname(__file__), "libgrace.so")
# Beside one busy thread, getting the GIL back takes 5 ms. So only calls that wait give it up.
_quick = ctypes.PyDLL(_PATH)
_quick_with_errno = ctypes.PyDLL(_PATH, use_errno=True)
_blocking = ctypes.CDLL(_PATH, use_errno=True)


def _bind(library: ctypes.CDLL, name: str, result: Any = c_int, *arguments: Any) -> Any:
    """Arguments are declared only where an int or bytes would be passed wrongly: it costs time."""
    function = library[f"grace_{name}"]
    function.restype = result
    if arguments:
        function.argtypes = arguments
    return function


Enter = ctypes.CFUNCTYPE(None, c_int, c_uint64)

init = _bind(_quick_with_errno, "init")
set_deadline = _bind(_quick, "set_deadline", c_int, c_uint64)
set_delay = _bind(_quick, "set_delay", c_int, c_uint64)
set_signals = _bind(_quick, "set_signals", c_int, c_void_p, c_size_t)
shutdown = _bind(_quick, "shutdown", None)
adopt = _bind(_quick_with_errno, "adopt")
ready = _bind(_blocking, "ready")
watch = _bind(_quick_with_errno, "watch")
keep_running: Callable[[], bool] = _bind(_quick, "keep_running", c_bool)
phase: Callable[[], int] = _bind(_quick, "phase")
signal: Callable[[], int] = _bind(_quick, "signal")
remaining_ms: Callable[[], int] = _bind(_quick, "remaining_ms", c_int64)
work_begin: Callable[[], bool] = _bind(_quick, "work_begin", c_bool)
work_continue: Callable[[], bool] = _bind(_quick, "work_continue", c_bool)
work_end: Callable[[], None] = _bind(_quick, "work_end", None)
work_count: Callable[[], int] = _bind(_quick, "work_count", c_int64)
listen = _bind(_blocking, "listen")
_strerror = _bind(_quick, "strerror", c_char_p)

attach = _bind(_quick, "binding_attach")
retire = _bind(_blocking, "binding_retire", None)
register = _bind(
    _quick_with_errno,
    "binding_register",
    *(c_int64, c_int, c_uint64, c_char_p, c_size_t, c_int, c_int, c_uint64),
)
unregister = _bind(_blocking, "binding_unregister", c_int, c_int64, c_int)
try_unregister = _bind(_quick, "binding_unregister", c_int, c_int64, c_int)
unadopted = _bind(_quick, "binding_unadopted", c_int64)
next_hook = _bind(_quick, "binding_next", c_int64)
_explain = _bind(_quick, "binding_explain", None)
_warn = _bind(_quick, "binding_warn", None)
wait = _bind(_blocking, "binding_wait", c_int, c_int, c_int, c_uint64, c_int)
leave = _bind(_quick, "binding_leave", None, c_uint64)
exit_now = _bind(_blocking, "binding_exit_now")
main_thread = _bind(_quick, "binding_main_thread")
assign_role = _bind(_quick, "binding_assign_role")
own_threads = _bind(_quick, "binding_own_threads")
sleep = _bind(_blocking, "binding_sleep", c_int, c_uint64, c_int)
stop_fd = _bind(_quick_with_errno, "binding_stop_fd")
work_refused: Callable[[], bool] = _bind(_quick, "binding_work_refused", c_bool)
consumer_open = _bind(_quick_with_errno, "binding_consumer_open", c_int64)
consumer_idle = _bind(_quick, "binding_consumer_idle", c_int64, c_int64, c_int)
consumer_close = _bind(_quick, "binding_consumer_close", None, c_int64)
accept = _bind(_blocking, "binding_accept")
stop_listening = _bind(_quick, "binding_stop_listening", c_bool)
readable = _bind(_blocking, "binding_readable")
idle_ms: Callable[[], int] = _bind(_quick, "binding_idle_ms", c_int64)
scope_open = _bind(_blocking, "binding_scope_open")
scope_stop = _bind(_blocking, "binding_scope_stop")
scope_report = _bind(_quick, "binding_scope_report", c_char_p)
scope_close = _bind(_blocking, "binding_scope_close", None)

_state_address = _bind(_quick, "binding_state", c_void_p)()
# `state[0]` is the core's own word of state bits.
state = memoryview((ctypes.c_char * 4).from_address(_state_address)).cast("B").cast("I")


def has_stopped() -> bool:
    """Whether STOP has begun. Unlike `keep_running`, it does not make the main thread watch."""
    return bool(state[0] & STOPPED)


def check(code: int) -> int:
    """Passes a result through, and raises an error code as an exception."""
    if code >= 0:
        return code
    message = _strerror(code).decode(errors="replace")
    if code == E_SYSTEM:
        raise OSError(ctypes.get_errno(), message)
    if code in _BAD_VALUES:
        raise ValueError(message)
    raise {E_STOPPED: ShuttingDown, E_BUSY: HookRunning}.get(code, RuntimeError)(message)


def retry(call: Callable[..., int], *arguments: object) -> int:
    """Makes an INTERRUPTIBLE call. Python's signal handlers run between the attempts."""
    while (result := call(*arguments)) == E_AGAIN:
        pass
    return check(result)


def encode(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="backslashreplace")


def explain(error: str | None, stack: str | None) -> None:
    _explain(*(encode(text) if text else None for text in (error, stack)))


def warn(text: str) -> None:
    _warn(encode(text))


def c_integer(value: int, what: str) -> int:
    """ctypes would cut a larger number down to 32 bits without a word."""
    if not isinstance(value, int):
        raise TypeError(f"{what} must be an integer, not {value!r}")
    if abs(value) >= 2**31:
        raise ValueError(f"{what} is out of range: {value}")
    return int(value)


def seconds(duration: float | timedelta, what: str) -> float:
    number = duration.total_seconds() if hasattr(duration, "total_seconds") else duration
    if not hasattr(number, "__float__"):
        raise TypeError(f"{what} must be seconds or a timedelta, not {duration!r}")
    if not number >= 0:
        raise ValueError(f"{what} must be zero or more, not {duration!r}")
    return float(number)


def milliseconds(duration: float | timedelta, what: str) -> int:
    """Never rounded down to 0, which means "none" to the core."""
    exact = min(seconds(duration, what) * 1000, 2**63)
    return max(round(exact), int(exact > 0))
