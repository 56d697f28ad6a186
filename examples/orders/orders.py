"""An order service that loses nothing when it is stopped: orders.py ADDRESS FOLDER

An order is acknowledged once it is on an in-memory queue. Workers move it into a write-behind
cache, which is saved to SQLite every second. A lock file keeps a second instance out.
"""

import asyncio
import re
import sqlite3
import sys
from http import HTTPStatus
from pathlib import Path

import grace

WORKERS = 4


class Store:
    def __init__(self, path: Path) -> None:
        self.database = sqlite3.connect(path)
        self.database.execute("CREATE TABLE IF NOT EXISTS orders(id INTEGER)")
        (self.count_at_start,) = self.database.execute("SELECT count(*) FROM orders").fetchone()
        self.cache: list[int] = []

    def save(self) -> None:
        with self.database:
            self.database.executemany("INSERT INTO orders VALUES (?)", zip(self.cache))
        self.cache.clear()

    async def write_behind(self) -> None:
        while grace.phase() < grace.Phase.FLUSH:
            self.save()
            await asyncio.sleep(1)


class Service:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.queue: asyncio.Queue[int] = asyncio.Queue(10_000)

    async def process_orders(self) -> None:
        async for order in grace.consume(self.queue):
            await asyncio.sleep(0)  # Real processing would go here.
            self.store.cache.append(order)

    def save_everything(self) -> None:
        # The queue has something left only if the workers ran out of time.
        while not self.queue.empty():
            self.store.cache.append(self.queue.get_nowait())
        self.store.save()

    async def answer(self, request: bytes) -> tuple[HTTPStatus, str]:
        if order := re.match(rb"POST /orders/(-?\d{1,18}) ", request):
            await self.queue.put(int(order[1]))
            return HTTPStatus.ACCEPTED, ""
        if request.startswith(b"GET /ready "):
            return HTTPStatus.SERVICE_UNAVAILABLE if grace.phase() else HTTPStatus.OK, ""
        if request.startswith(b"GET /count "):
            return HTTPStatus.OK, str(self.store.count_at_start)
        return HTTPStatus.NOT_FOUND, ""

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            closing = False
            while not closing:
                request = await reader.readuntil(b"\r\n\r\n")
                with grace.work(accepted=True):
                    status, body = await self.answer(request)
                    asks_to_close = re.search(rb"(?i)\nconnection: *close|HTTP/1\.0\r", request)
                    closing = bool(grace.phase() or asks_to_close)
                    head = f"HTTP/1.1 {status.value} {status.phrase}\r\n"
                    head += "Connection: close\r\n" if closing else ""
                    writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
                    await writer.drain()
        except (EOFError, ConnectionError, asyncio.LimitOverrunError, grace.ShuttingDown):
            pass
        finally:
            writer.close()


async def main(address: str, folder: Path) -> int:
    grace.watch()  # A stop during start-up waits for wait_async, and so finds every hook.
    lock = folder / "lock"
    try:
        lock.touch(exist_ok=False)
    except FileExistsError:
        print(f"{lock} exists: another instance is running, or was killed", file=sys.stderr)
        return 1
    grace.register_hook(lock.unlink, "release the lock", grace.Phase.CLOSE)

    store = Store(folder / "orders.db")
    grace.manage(store.database)
    service = Service(store)
    grace.register_hook(service.save_everything, "save the cache")
    jobs = [store.write_behind(), *(service.process_orders() for _ in range(WORKERS))]
    tasks = [asyncio.create_task(job) for job in jobs]

    listener = grace.listen(address)
    grace.manage(await asyncio.start_server(service.serve, sock=listener, backlog=4096))
    print("ready", flush=True)
    grace.ready()
    status = await grace.wait_async()
    for task in tasks:
        task.cancel()
    return status


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: orders.py ADDRESS FOLDER")
    sys.exit(asyncio.run(main(sys.argv[1], Path(sys.argv[2]))))
