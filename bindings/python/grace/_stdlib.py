"""Every private name of asyncio, queues, executors and socketserver that grace relies on."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator
from typing import Any


def reopen_for_hooks(loop: Any) -> None:
    """Undoes the end of `asyncio.run`, so that `to_thread` and async generators work again."""
    if getattr(loop, "_executor_shutdown_called", False):
        loop._executor_shutdown_called, loop._default_executor = False, None
    if getattr(loop, "_asyncgens_shutdown_called", False):
        loop._asyncgens_shutdown_called = False


@contextlib.contextmanager
def outside_of(loop: object) -> Iterator[None]:
    """Lets another loop run on a thread whose own is blocked further up the stack."""
    set_running_loop = sys.modules["asyncio"]._set_running_loop
    set_running_loop(None)
    try:
        yield
    finally:
        set_running_loop(loop)
