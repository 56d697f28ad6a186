"""Registering hooks, and running them when the core says so."""

from __future__ import annotations

import itertools
from threading import get_ident
from types import FunctionType, MethodType

from . import _core, _cpython, _runtime
from ._core import Phase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from datetime import timedelta
    from typing import Any, TypeVar, overload

    from ._loops import Home

    Function = TypeVar("Function", bound=Callable[[], object])

_GENERATOR, _COROUTINE = 0x20 | 0x200, 0x80

# By token, until they have run.
registered: dict[int, Hook] = {}
tokens = itertools.count(1)
# What a spawned child has registered only because it ran its parent's script again.
_of_parent: list[Hook] = []


class Verdict(Exception):
    """Ends one of grace's own hooks with an outcome, a message and maybe a stack."""


class Hook:
    """A registered hook."""

    __module__ = "grace"
    __slots__ = (
        "_cancelled",
        "_flags",
        "_function",
        "_home",
        "_id",
        "_runner",
        "_timeout_ms",
        "_token",
        "name",
        "phase",
    )

    def __init__(
        self,
        function: Callable[[], object],
        name: str,
        phase: int,
        flags: int = 0,
        timeout_ms: int = 0,
    ) -> None:
        self.name, self.phase = name, phase
        self._function, self._flags, self._timeout_ms = function, flags, timeout_ms
        self._token, self._id = next(tokens), 0
        self._cancelled = False
        self._home: Home | None = None
        # The ident of the thread that runs it, or its asyncio task.
        self._runner: Any = None

    def __repr__(self) -> str:
        return f"<grace.Hook {self.name!r} in phase {int(self.phase)}>"

    def unregister(self) -> None:
        """Removes the hook. Once this has returned, the hook is not running and never will.

        It waits for a hook that is running, and raises HookRunning where it cannot: inside the
        hook, on its event loop, or once the hook is out of time.
        """
        if not self._discard():
            on_its_loop = self._flags & _core.AWAITS and _cpython.running_loop()
            _core.check(_core.unregister(self._id, _core.POLL if on_its_loop else 0))
            self._forget()

    def _discard(self) -> bool:
        """Removes the hook, unless it is running."""
        if self._id and _core.try_unregister(self._id, _core.POLL) == _core.E_BUSY:
            return False
        if self in _of_parent:
            _of_parent.remove(self)
        self._forget()
        return True

    def _register(self) -> Hook:
        binding, name = _runtime.attach(), _core.encode(self.name)
        flags = self._flags | (_core.AT_MOMENT if self.phase < 0 else 0)
        registered[self._token] = self
        if self._home:
            self._home.add(self)
        result = _core.register(
            binding, self._token, name, len(name), self.phase, flags, self._timeout_ms
        )
        if result < 0:
            self._forget()
        self._id = _core.check(result)
        return self

    def _forget(self) -> None:
        if registered.pop(self._token, None) and self._home:
            self._home.remove(self)

    def _await(self, awaitable: Awaitable[object]) -> None:
        from . import _loops

        if _cpython.running_loop() and not self._flags & _core.AWAITS:
            # A plain function gave it, on the thread of the loop that has to run it. The hook
            # that is registered last comes next, and AWAITS moves that one to a worker.
            flags = self._flags | _core.AWAITS
            rest = Hook(lambda: awaitable, self.name, self.phase, flags, self._timeout_ms)
            rest._home = self._home
            rest._register()
        else:
            _loops.run(self, awaitable)


def add(hook: Hook) -> Hook:
    """Registers the hook, at home on the calling thread's event loop if there is one."""
    if hook._home is None and (loop := _cpython.running_loop()):
        from ._loops import home_of

        hook._home = home_of(loop)
    if _code_flags(hook._function) & _COROUTINE:
        hook._flags |= _core.AWAITS
    if _cpython.is_replaying_main_script():
        _of_parent.append(hook)
        return hook
    return hook._register()


def add_chore(function: Callable[[], object], name: str, moment: int) -> Hook | None:
    """Registers housekeeping that the report leaves out. None if its moment has passed."""
    try:
        return Hook(function, name, moment, _core.QUIET)._register()
    except _core.ShuttingDown:
        return None


def adopt_replayed() -> None:
    while _of_parent:
        _of_parent.pop(0)._register()


def run_from(token: int) -> None:
    """Runs this hook, and those that the core gives this thread right after it."""
    thread, next_hook = get_ident(), _core.next_hook
    while token:
        hook = registered[token]
        hook._runner = thread
        outcome = _core.OK
        try:
            result: Any = hook._function()
            if result is not None and hasattr(type(result), "__await__"):
                hook._await(result)
        except BaseException as error:
            outcome = _explain(error)
        hook._forget()
        token = next_hook(outcome)


def _explain(error: BaseException) -> int:
    from . import _stacks

    if isinstance(error, SystemExit) and not error.code:
        return _core.OK
    if isinstance(error, Verdict):
        outcome, message, *stack = error.args
        _core.explain(message, "".join(stack))
        return int(outcome)
    _core.explain(_stacks.summary(error), _stacks.of_exception(error))
    return _core.FAILED


def _innermost(function: Any) -> Any:
    """The function behind a `functools.partial`."""
    return function.func if type(function).__name__ == "partial" else function


def _code_flags(function: object) -> int:
    inner = _innermost(function)
    is_python = isinstance(inner, (FunctionType, MethodType)) and hasattr(inner, "__code__")
    return int(inner.__code__.co_flags) if is_python else 0


def check_callable(function: Any) -> None:
    """Finds at start-up the mistakes that would otherwise show only in the middle of a stop."""
    if not callable(function):
        raise TypeError(f"a hook must be callable, not {function!r}")
    if _code_flags(function) & _GENERATOR:
        raise TypeError(f"a hook cannot be a generator, which a call does not run: {function!r}")
    plain = function.__func__ if isinstance(function, MethodType) else function
    if isinstance(plain, FunctionType):
        given = len(plain.__defaults__ or ()) + (plain is not function)
        if plain.__code__.co_argcount > given:
            raise TypeError(f"a hook is called with no arguments, and {function!r} needs some")


def checked_phase(phase: int) -> int:
    # Negative numbers are moments, which are not for users.
    if not 100 <= _core.c_integer(phase, "a phase") <= 699:
        raise ValueError(f"phase {phase} is not from 100 to 699")
    return phase


def register_hook(
    fn: Callable[[], object],
    name: str | None = None,
    phase: int = Phase.FLUSH,
    timeout: float | timedelta | None = None,
    concurrent: bool = False,
) -> Hook:
    """Has `fn`, a plain or async function, called once when the process stops.

    Within a phase, the hook registered last runs first. `timeout` shortens the time that the hook
    is given. The next hook of the same phase does not wait for a `concurrent` one.
    """
    check_callable(fn)
    if name is None:
        name = getattr(_innermost(fn), "__qualname__", type(fn).__qualname__)
    if not isinstance(name, str):
        raise TypeError(f"a hook's name must be a string, not {name!r}")
    timeout_ms = 0 if timeout is None else _core.milliseconds(timeout, "a timeout")
    flags = _core.CONCURRENT if concurrent else 0
    return add(Hook(fn, name, checked_phase(phase), flags, timeout_ms))


if TYPE_CHECKING:

    @overload
    def hook(fn: Function, /) -> Function: ...

    @overload
    def hook(
        *,
        name: str | None = None,
        phase: int = Phase.FLUSH,
        timeout: float | timedelta | None = None,
        concurrent: bool = False,
    ) -> Callable[[Function], Function]: ...

    def hook(*arguments: Any, **options: Any) -> Any: ...

else:

    def hook(fn=None, /, *, name=None, phase=Phase.FLUSH, timeout=None, concurrent=False):
        """`register_hook` as a decorator: `@grace.hook`, or `@grace.hook(phase=...)`."""

        def register(function):
            register_hook(function, name, phase, timeout, concurrent)
            return function

        return register if fn is None else register(fn)
