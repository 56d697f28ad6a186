"""Setting grace up, starting a stop, waiting for it and asking about it."""

from __future__ import annotations

import ctypes
import time
from threading import get_ident

from . import _core, _hooks, _runtime
from ._core import Phase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from datetime import timedelta

_NAMED_PHASES = {int(named): named for named in Phase}


def init(
    deadline: float | timedelta | None = None,
    delay: float | timedelta | None = None,
    signals: Iterable[int] | None = None,
) -> None:
    """Claims the signals now, and changes the settings that are given.

    `deadline` is the time for the whole stop, 9 s by default. For `delay`, the process keeps
    serving after SIGTERM. GRACE_DEADLINE and GRACE_DELAY override both. `signals` replaces SIGTERM,
    SIGINT and SIGHUP as the causes of a stop.
    """
    _runtime.attach(claim_signals=False)
    if deadline is not None:
        _core.check(_core.set_deadline(_core.milliseconds(deadline, "the deadline")))
    if delay is not None:
        _core.check(_core.set_delay(_core.milliseconds(delay, "the delay")))
    if signals is not None:
        numbers = [_core.c_integer(signal, "a signal") for signal in signals]
        _core.check(_core.set_signals((ctypes.c_int * len(numbers))(*numbers), len(numbers)))
    _core.check(_core.init())


def wait() -> int:
    """Blocks until a stop is over, and returns the exit status: `sys.exit(grace.wait())`.

    Hooks that this thread registered run on it meanwhile.
    """
    _runtime.attach()
    _runtime.has_waited = True
    return wait_in(_core.wait, _core.INTERRUPTIBLE, 0, 0, -1)


def wait_in(call: Callable[..., int], *arguments: int) -> int:
    thread = get_ident()
    _runtime.waiting.add(thread)
    try:
        return _core.retry(call, *arguments)
    finally:
        _runtime.waiting.discard(thread)


def shutdown(status: int = 0) -> None:
    """Begins a stop that ends with this status, and returns at once. The first cause wins."""
    status = _core.c_integer(status, "the status")
    _runtime.attach()
    _core.shutdown(status)


def watch() -> None:
    """On the main thread, promises that it will call `wait` or exit, so it gets no SystemExit."""
    _runtime.attach()
    _core.check(_core.watch())


def sleep(seconds: float | timedelta) -> None:
    """Sleeps, but not past the beginning of STOP."""
    until = time.monotonic() + _core.seconds(seconds, "the time to sleep")

    def nap() -> int:
        nanoseconds = min(max(until - time.monotonic(), 0) * 1e9, 2**63)
        return int(_core.sleep(int(nanoseconds), _core.INTERRUPTIBLE))

    _runtime.attach()
    _core.retry(nap)


def phase() -> int:
    """The phase that the stop has reached, or 0 before a stop."""
    number = _core.phase()
    return _NAMED_PHASES.get(number, number)


def remaining() -> float | None:
    """The seconds left: in a hook its own, elsewhere the phase's. None if no clock is running."""
    milliseconds = _core.remaining_ms()
    return None if milliseconds < 0 else milliseconds / 1000


def adopt() -> None:
    """In a child process, keeps the parent's hooks: for a daemon or a preloaded worker."""
    _runtime.attach()
    _core.check(_core.adopt())
    _hooks.adopt_replayed()


def ready() -> None:
    """Tells a supervisor (systemd, or the grace command) that start-up is done."""
    _runtime.attach()
    _core.check(_core.ready())
