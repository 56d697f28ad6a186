"""What the core asks of Python. Only RUN can come on one of the program's own threads."""

from __future__ import annotations

import threading

from . import _core, _exit, _hooks, _runtime, _stacks, _unwind


def enter(event: int, token: int) -> None:
    if event == _core.RUN:
        if not _runtime.waiting and _hooks.registered[token].phase != _core.AUDIT:
            _exit.flush_after_hooks()
        _hooks.run_from(token)
    elif event == _core.UNWIND:
        _unwind.interrupt_main_thread()
    elif event == _core.END:
        _exit.take_turn()
    elif event == _core.DESCRIBE_WORK:
        _core.explain(None, _stacks.of_open_work())
    elif event == _core.DESCRIBE_MAIN:
        _core.explain(None, _stacks.of_thread(threading.main_thread().ident))
    elif hook := _hooks.registered.get(token):
        if event == _core.CANCEL:
            hook._cancelled = True
        elif event == _core.DESCRIBE_HOOK:
            _core.explain(None, _stacks.of_runner(hook._runner))
