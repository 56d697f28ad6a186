"""Telling the core about the signal handlers that the program sets in Python.

Python cannot see grace's handler, so code that swaps a handler and restores it (uvicorn,
`asyncio.run`) would remove it. The core takes the signal back after each such call.
"""

from __future__ import annotations

from . import _core, _cpython, _fork
from ._cpython import signals

_set_handler = signals.signal


def follow_handlers() -> None:
    _assign_role(signals.SIGINT, signals.getsignal(signals.SIGINT))
    signals.signal = _signal


def _assign_role(number: int, handler: object) -> None:
    is_own = number == signals.SIGINT and _cpython.is_interrupt_handler(handler)
    _core.assign_role(number, _core.INTERRUPT if is_own else _core.PROGRAM)


def _signal(number: int, handler: object, /) -> object:
    # Until the core has it back, the signal would bypass grace.
    mask = signals.pthread_sigmask(signals.SIG_BLOCK, ())
    try:
        signals.pthread_sigmask(signals.SIG_BLOCK, [number])
        previous = _set_handler(number, handler)
        _assign_role(int(number), handler)
    finally:
        signals.pthread_sigmask(signals.SIG_SETMASK, mask)
    if number == signals.SIGTERM and callable(handler):
        _fork.note_own_handler()
    return previous
