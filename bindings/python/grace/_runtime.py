"""Attaching Python to the core, and the one callback through which the core enters it."""

from __future__ import annotations

import os
import threading

from . import _core, _cpython

# The id that the core gave this binding, or 0 before the first use.
binding = 0
# Counts forks and test scopes. What was registered under an earlier number is not in force.
epoch = 0
# The threads that are in `wait`, in `wait_async` or exiting.
waiting: set[int] = set()
# Whether the program has called one of those two, and so means to end in its own way.
has_waited = False

_attaching = threading.RLock()


def attach(*, claim_signals: bool = True) -> int:
    """Every call that needs the runtime begins here."""
    if not binding:
        with _attaching:
            if not binding:
                _set_up()
                if claim_signals:
                    _core.check(_core.init())
    return binding


def _set_up() -> None:
    global binding
    from . import _events, _exit, _fork, _signals, _unwind, _work

    embedded = _cpython.is_embedded()
    enter = _cpython.immortal(_core.Enter(_events.enter))
    # Each step stands ready before the core can call for it.
    if not embedded:
        _unwind.prepare()
    _exit.intercept(embedded)
    attached = _core.check(_core.attach(enter, None, 0 if embedded else _core.UNWINDS_MAIN))
    _signals.follow_handlers()
    os.register_at_fork(before=_fork.before, after_in_child=_fork.in_child)
    binding = attached
    _work.use_fast_paths()
