"""The status that the main script ends with, as far as it can be known before the hooks run.

Python has thrown an uncaught SystemExit away by then. So `sys.exit` gives its exception a witness,
which notices being released by the interpreter itself, with no Python code left on the stack.
"""

from __future__ import annotations

import sys
import threading

from . import _cpython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import NoReturn

from_sys_exit = 0
_sys_exit = sys.exit


class _Witness:
    def __init__(self, code: object) -> None:
        self._status = code & 0xFF if isinstance(code, int) else 1

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return object, ()  # Whoever unpickles the exception need not have grace.

    # The default argument outlives the module's globals.
    def __del__(self, frame: Callable[[], FrameType] = _cpython.current_frame) -> None:
        global from_sys_exit
        if frame().f_back is None:
            from_sys_exit = self._status


def _exit(status: str | int | None = None, /) -> NoReturn:
    try:
        _sys_exit(status)
    except SystemExit as error:
        if error.code is not None and threading.current_thread() is threading.main_thread():
            vars(error)["_grace_witness"] = _Witness(error.code)
        raise


def follow_sys_exit() -> None:
    global _sys_exit
    _exit.__doc__ = sys.exit.__doc__
    _sys_exit, sys.exit = sys.exit, _exit
