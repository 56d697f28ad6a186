"""Every private name of the interpreter and of `threading` that grace relies on.

Those of executors, asyncio and socketserver are in `_stdlib`, which is loaded later.
"""

from __future__ import annotations

import atexit
import ctypes
import sys
import threading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

_threading: Any = threading
# The `signal` module calls through this one, which is always loaded.
signals: Any = __import__("_signal")
current_frames = sys._current_frames
current_frame = sys._getframe
run_atexit = atexit._run_exitfuncs


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def is_embedded() -> bool:
    """Whether a host owns the process, and this interpreter had no command line of its own."""
    count, arguments = ctypes.c_int(), ctypes.c_void_p()
    ctypes.pythonapi.Py_GetArgcArgv(ctypes.byref(count), ctypes.byref(arguments))
    return count.value == 0


def immortal(callback: Any) -> Any:
    """Native code may be in a callback while finalization frees this package's modules."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(callback))
    return callback


def call_on_main_thread(function: Callable[[], int]) -> None:
    """Has the main thread call the function, which returns 0, when it next runs Python code."""
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(lambda _: function())
    ctypes.pythonapi.Py_AddPendingCall(immortal(callback), None)


def raise_in_thread(ident: int, error: type[BaseException]) -> None:
    ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), ctypes.py_object(error))


def loop_finder() -> Callable[[], AbstractEventLoop | None] | None:
    return getattr(sys.modules.get("asyncio"), "_get_running_loop", None)


def running_loop() -> AbstractEventLoop | None:
    """The calling thread's event loop. It does not import asyncio."""
    find = loop_finder()
    return find() if find else None


def is_interrupt_handler(handler: object) -> bool:
    """Whether it is Python's own SIGINT handler, or that of `asyncio.run`."""
    module = getattr(getattr(handler, "func", None), "__module__", None)
    return handler is signals.default_int_handler or module == "asyncio.runners"


def uncaught_exception() -> BaseException | None:
    """What the main script died of. A REPL and pytest also set `sys.last_value`."""
    trace = getattr(sys, "last_traceback", None)
    if trace is None or trace.tb_frame.f_back or hasattr(sys, "ps1"):
        return None
    is_script = trace.tb_frame.f_globals.get("__name__") in ("__main__", "runpy")
    return getattr(sys, "last_value", None) if is_script else None


def wrap_thread_shutdown(wrapper: Callable[[], None]) -> Callable[[], None]:
    """Replaces the first step of Python's exit, and returns it. At `atexit` executors are dead."""
    original: Callable[[], None] = _threading._shutdown
    _threading._shutdown = wrapper
    return original


def run_thread_exit_callbacks(*, of_executors: bool) -> None:
    """Runs, once, what libraries have registered to make their threads end."""
    callbacks = _threading._threading_atexits
    for callback in callbacks[::-1]:
        # It is a partial up to Python 3.12, and a closure afterwards.
        cells = getattr(callback, "__closure__", None) or ()
        parts = [getattr(callback, "func", None), *(cell.cell_contents for cell in cells)]
        modules = [str(getattr(part, "__module__", "")) for part in parts]
        if of_executors or not any(name.startswith("concurrent.futures") for name in modules):
            callbacks.remove(callback)
            callback()


def mark_main_thread_ended() -> None:
    """Lets go of the threads that wait for the main one to end."""
    main: Any = threading.main_thread()
    if main.ident != threading.get_ident() or not main.is_alive():
        return
    if sys.version_info < (3, 13):
        main._tstate_lock.release()
        main._stop()
    else:
        (getattr(main, "_os_thread_handle", None) or main._handle)._set_done()


def task_queue_of(thread: threading.Thread) -> Any:
    """The queue of a thread pool's worker, or None. The pool lists it only after it has started."""
    module = getattr(getattr(thread, "_target", None), "__module__", None)
    if module in ("concurrent.futures.thread", "multiprocessing.pool"):
        queues = (one for one in getattr(thread, "_args", ()) if hasattr(one, "get_nowait"))
        return next(queues, None)
    return None


def tasks_managed_by(thread: threading.Thread) -> int | None:
    """How many tasks a process pool has yet to finish, if this is the thread that manages one."""
    is_manager = type(thread).__module__ == "concurrent.futures.process"
    return len(vars(thread)["pending_work_items"]) if is_manager else None


def is_multiprocessing_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    frames = callers(current_frames().get(threading.main_thread().ident or 0))
    # Between the fork and the child's own start-up, only the stack tells.
    launchers = ("multiprocessing.popen_fork", "multiprocessing.forkserver")
    return bool(process) and any(frame.f_globals.get("__name__") in launchers for frame in frames)


def is_replaying_main_script() -> bool:
    """Whether the caller is top-level code of the parent's script, run again in a spawned child."""
    if "__mp_main__" not in sys.modules:
        return False
    modules = (frame for frame in callers(current_frame()) if frame.f_code.co_name == "<module>")
    return next((frame.f_globals.get("__name__") for frame in modules), None) == "__mp_main__"


def awaited_by(coroutine: Any) -> Any:
    """On 3.12.1, `cr_await` of a running coroutine can be a wild pointer."""
    return None if coroutine.cr_running else coroutine.cr_await
