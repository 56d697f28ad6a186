"""Graceful shutdown: one signal handler, one deadline and one ordered cleanup.

    grace.register_hook(cache.flush)
    sys.exit(grace.wait())

Importing changes nothing. The first call that needs the signals claims them.
"""

from ._control import adopt, init, phase, ready, remaining, shutdown, sleep, wait, watch
from ._core import HookRunning, Phase, ShuttingDown
from ._hooks import Hook, hook, register_hook
from ._work import Work, keep_running, work

__all__ = [
    "Hook",
    "HookRunning",
    "Phase",
    "ShuttingDown",
    "Work",
    "accept",
    "adopt",
    "asgi",
    "consume",
    "hook",
    "init",
    "keep_running",
    "listen",
    "manage",
    "phase",
    "readable",
    "ready",
    "register_hook",
    "remaining",
    "shutdown",
    "sleep",
    "stopping",
    "wait",
    "wait_async",
    "watch",
    "work",
    "wsgi",
]

# Importing `typing` would take longer than importing all of grace.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._asgi import asgi
    from ._consume import consume
    from ._manage import manage
    from ._net import accept, listen, readable
    from ._wait_async import stopping, wait_async
    from ._wsgi import wsgi
else:
    _LOADED_ON_USE = {
        "accept": "_net",
        "asgi": "_asgi",
        "consume": "_consume",
        "listen": "_net",
        "manage": "_manage",
        "readable": "_net",
        "stopping": "_wait_async",
        "wait_async": "_wait_async",
        "wsgi": "_wsgi",
    }

    def __getattr__(name):
        if name == "testing":
            return __import__(name, globals(), level=1)
        if name not in _LOADED_ON_USE:
            raise AttributeError(f"module 'grace' has no attribute {name!r}")
        module = __import__(_LOADED_ON_USE[name], globals(), level=1)
        return globals().setdefault(name, getattr(module, name))

    def __dir__():
        return sorted({*globals(), *__all__})
