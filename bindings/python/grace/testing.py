"""Unit tests for a shutdown: the real sequence over private hooks, with no signals and no exit.

with grace.testing.scope() as scope:
    start_the_service()
    report = scope.stop()
assert report.status == 0
"""

from __future__ import annotations

import contextlib
import dataclasses
import json
import signal
import sys
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from . import _control, _core, _feeders, _hooks, _runtime, _work

__all__ = ["Report", "Scope", "Step", "scope"]


@dataclasses.dataclass(frozen=True)
class Step:
    """A hook, or something else that the stop waited for."""

    name: str
    phase: int
    start_ms: float
    duration_ms: float
    outcome: str
    error: str | None = None
    stack: str | None = None


@dataclasses.dataclass(frozen=True)
class Report:
    """What happened in a stop. The fields are those of the JSON report."""

    cause: str
    status: int
    deadline_ms: int | None
    duration_ms: float
    unfinished_work: int
    steps: list[Step]

    def step(self, name: str) -> Step:
        """The first step of that name."""
        for step in self.steps:
            if step.name == name:
                return step
        raise KeyError(f"no step is named {name!r}; there are {[one.name for one in self.steps]}")


def _known_fields(kind: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {field.name: values.get(field.name) for field in dataclasses.fields(kind)}


class Scope:
    """While it is open, grace's calls on every thread act on it and not on the process."""

    def __init__(self) -> None:
        self._is_open = True

    def stop(self, signal: int = signal.SIGTERM) -> Report:
        """Runs a stop as if by this signal, or waits for the one that `shutdown` has begun."""
        _control.wait_in(_core.scope_stop, self._checked(signal), _core.INTERRUPTIBLE)
        return self._report()

    async def stop_async(self, signal: int = signal.SIGTERM) -> Report:
        """`stop` for an async test: the event loop keeps running meanwhile."""
        from ._wait_async import wait_async

        _core.scope_stop(self._checked(signal), _core.POLL)
        await wait_async()
        return self._report()

    def _checked(self, number: int) -> int:
        if not self._is_open:
            raise RuntimeError("this scope is closed")
        return signal.Signals(number).value

    def _report(self) -> Report:
        values = json.loads(_core.scope_report())
        values["steps"] = [Step(**_known_fields(Step, step)) for step in values["steps"]]
        return Report(**_known_fields(Report, values))


@contextlib.contextmanager
def scope(
    deadline: float | timedelta | None = None, delay: float | timedelta | None = None
) -> Iterator[Scope]:
    """Opens a scope. Its hooks, settings and stop are forgotten afterwards. Scopes take turns."""
    _runtime.attach(claim_signals=False)
    if (opened := _core.scope_open()) == _core.E_BUSY:
        raise RuntimeError("this thread has a test scope open already")
    _core.check(opened)
    current, first_token = Scope(), next(_hooks.tokens)
    outer = _runtime.epoch, _runtime.has_waited, _feeders.pools.copy()
    _runtime.epoch = -first_token
    _work.forget()
    try:
        _control.init(deadline, delay)
        yield current
    finally:
        current._is_open = False
        for token, hook in _hooks.registered.copy().items():
            if token > first_token and not hook._discard():
                hook._forget()  # It is stuck, and must not count against the process's own exit.
        if manage := sys.modules.get("grace._manage"):
            manage.forget_epoch(_runtime.epoch)
        _runtime.epoch, _runtime.has_waited, _feeders.pools = outer
        _work.forget()
        _core.scope_close()
