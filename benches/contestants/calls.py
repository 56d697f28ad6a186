"""`calls.py NAME THREADS`: see README.md. The time includes the loop's own."""

import asyncio
import queue
import sys
import threading
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grace


class LockedCounter:
    def __init__(self) -> None:
        self.lock, self.count = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            self.count += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.count -= 1


def wsgi_app(_: Any, start_response: Any) -> list[bytes]:
    start_response("200 OK", [("Content-Length", "2")])
    return [b"ok"]


def wsgi_request(app: Any) -> None:
    body = app({"PATH_INFO": "/", "REQUEST_METHOD": "GET"}, lambda *_: None)
    assert b"".join(body) == b"ok"
    getattr(body, "close", tuple)()


async def asgi_app(_scope: Any, _receive: Any, send: Any) -> None:
    await send({"type": "http.response.start", "status": 200, "headers": []})
    await send({"type": "http.response.body", "body": b"ok"})


async def asgi_requests(app: Any, rounds: int) -> None:
    sent = 0

    async def send(_: Any) -> None:
        nonlocal sent
        sent += 1

    for _ in range(rounds):
        await app({"type": "http", "path": "/", "http_version": "1.1"}, None, send)
    assert sent == 2 * rounds


def time_queue(through_grace: bool, items: int = 1_000_000) -> float:
    waiting: queue.Queue[int] = queue.Queue()
    for item in range(items):
        waiting.put(item)
    started = time.perf_counter_ns()
    for item in grace.consume(waiting) if through_grace else iter(waiting.get, None):
        if item == items - 1:
            break
    assert waiting.empty()
    return (time.perf_counter_ns() - started) / items


def time_pool(managed: bool, tasks: int = 100_000) -> float:
    with ThreadPoolExecutor(2) as pool:
        if managed:
            grace.manage(pool)
        started = time.perf_counter_ns()
        done = sum(pool.map(abs, [1] * tasks))
        elapsed = time.perf_counter_ns() - started
    assert done == tasks
    return elapsed / tasks


STATEMENTS = {
    "work": "with grace.work(): pass",
    "continue": "with grace.work(accepted=True): pass",
    "locked counter": "with counter: pass",
    "keep_running": "keep_running()",
    "Event.is_set": "is_set()",
    "register": "grace.register_hook(tuple).unregister()",
    "phase": "grace.phase()",
    "remaining": "grace.remaining()",
    "sleep": "grace.sleep(0)",
    "ready": "grace.ready()",
    "listen": "grace.listen('127.0.0.1:0').close()",
    "wsgi": "wsgi_request(wrapped)",
    "bare wsgi": "wsgi_request(wsgi_app)",
}


def measure(name: str, rounds: int = 200_000) -> float:
    if name.endswith("queue"):
        return time_queue(name == "queue")
    if name.endswith("pool"):
        return time_pool(name == "pool")
    if name.endswith("asgi"):
        app = grace.asgi(asgi_app) if name == "asgi" else asgi_app
        return (
            timeit.timeit(lambda: asyncio.run(asgi_requests(app, rounds)), number=1) * 1e9 / rounds
        )
    names = {"counter": LockedCounter(), "is_set": threading.Event().is_set}
    names |= {"keep_running": grace.keep_running, "wrapped": grace.wsgi(wsgi_app), **globals()}
    return timeit.timeit(STATEMENTS[name], globals=names, number=rounds) * 1e9 / rounds


grace.watch()
print(measure(sys.argv[1]))
