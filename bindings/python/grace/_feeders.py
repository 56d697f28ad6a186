"""The managed pools and the consumers: what may still hand work on once the requests are over."""

from __future__ import annotations

import threading

from . import _runtime

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._pools import Pool

pools: set[Pool] = set()
# The thread of each open consumer.
consumers: dict[int, threading.Thread] = {}


def is_in_pool() -> bool:
    return any(pool.owns_calling_thread() for pool in pools.copy())


def include_calling_thread() -> bool:
    return threading.current_thread() in consumers.copy().values() or is_in_pool()


def has_busy_pool(besides: Pool | None = None) -> bool:
    held = set(consumers.copy().values())
    others = (pool for pool in pools.copy() if pool is not besides and pool.epoch == _runtime.epoch)
    return any(pool.drains_before_flush and pool.is_busy(held) for pool in others)


def are_active(besides: Pool | None) -> bool:
    """It looks twice, since a task can move to a pool that has just been looked at."""
    return bool(consumers) or has_busy_pool(besides) or has_busy_pool(besides)
