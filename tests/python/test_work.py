"""Work guards, consumers and the blocking socket calls."""

import socket
import time
from pathlib import Path

import pytest
from harness import eventually, free_port


def test_what_follows_from_accepted_work_is_admitted_until_flush(stopped):
    assert stopped(
        """
        from concurrent.futures import ThreadPoolExecutor
        def attempt(name, accepted=False):
            try:
                with grace.work(accepted): say(name)
            except grace.ShuttingDown: say(name, "refused")
        def on_thread(*arguments):
            thread = threading.Thread(target=attempt, args=arguments)
            thread.start(); thread.join()
        def request():
            with grace.work():
                say("up"); until_stop()
                attempt("nested"); on_thread("new"); on_thread("accepted", True)
                pool.submit(attempt, "pool").result()
        pool = grace.manage(ThreadPoolExecutor(1))
        grace.register_hook(lambda: attempt("flush", True))
        grace.watch()
        thread = threading.Thread(target=request)
        thread.start(); thread.join()
        attempt("main")
        sys.exit(grace.wait())
        """
    ) == (0, ["nested", "new refused", "accepted", "pool", "main", "flush refused"], "")


def test_unfinished_work_names_its_thread_and_stack(stopped):
    status, _, err = stopped(
        """
        def request():
            with grace.work():
                say("up"); hang()
        grace.watch()
        threading.Thread(target=request, name="handler", daemon=True).start()
        sys.exit(grace.wait())
        """,
        GRACE_DEADLINE=2,
    )
    assert (status, "Python thread 'handler'" in err, "in request" in err) == (124, True, True)


@pytest.mark.parametrize("kind", ["queue.Queue", "queue.SimpleQueue", "multiprocessing.Queue"])
@pytest.mark.parametrize("managed", [False, True])
def test_a_pipeline_empties_front_to_back(stopped, kind, managed):
    assert stopped(
        f"""
        import multiprocessing, queue
        first, second, done = {kind}(), {kind}(), []
        def start(target):
            thread = threading.Thread(target=target)
            (grace.manage(thread) if {managed} else thread).start()
        def forward():
            for item in grace.consume(first):
                time.sleep(0.001); second.put(item)
        def produce():
            with grace.work():
                first.put(-1)
                while not done: time.sleep(0.001)
                say("up"); until_stop(); time.sleep(0.1)
                for item in range(100): first.put(item)
        grace.register_hook(lambda: say(sorted(done) == list(range(-1, 100))), phase=Phase.DRAIN)
        start(forward); start(forward); start(produce)
        for item in grace.consume(second): done.append(item)
        sys.exit(grace.wait())
        """
    ) == (0, ["True"], "")


@pytest.mark.parametrize(
    ("main", "status"),
    [("return await grace.wait_async()", 0), ("await asyncio.Event().wait()", -15)],
)
def test_an_async_pipeline_empties(stopped, main, status):
    assert stopped(
        f"""
        done = []
        async def forward(source, put):
            async for item in grace.consume(source):
                await asyncio.sleep(0.001); put(item)
        async def produce(queue):
            with grace.work():
                say("up")
                while grace.phase() < Phase.STOP: await asyncio.sleep(0.01)
                for item in range(100): await queue.put(item)
                await queue.join()
        async def main():
            first, second = asyncio.Queue(5), asyncio.Queue()
            jobs = forward(second, done.append), forward(first, second.put_nowait), produce(first)
            tasks = list(map(asyncio.create_task, jobs))
            {main}
        grace.register_hook(lambda: say(done == list(range(100))), phase=Phase.DRAIN)
        sys.exit(asyncio.run(main()))
        """
    ) == (status, ["True"], "")


@pytest.mark.parametrize("saves", [False, True])
def test_what_is_left_in_a_queue_is_saved_by_a_hook_or_dropped(ended, saves):
    status, out, err = ended(
        f"""
        import queue
        items = queue.Queue()
        for item in range(5): items.put(item)
        if {saves}: grace.register_hook(lambda: say([items.get() for _ in range(items.qsize())]))
        for item in grace.consume(items):
            if item == 1: break
        """
    )
    assert (status, out) == ((0, ["[2, 3, 4]"]) if saves else (1, []))
    assert ("3 queued item(s) were dropped" in err) != saves


def test_a_consumer_that_runs_out_of_time_loses_no_item(stopped):
    status, out, _ = stopped(
        """
        import queue
        items, taken = queue.Queue(), []
        for item in range(10_000): items.put(item)
        def consume():
            for item in grace.consume(items):
                taken.append(item)
                if item == 0: say("up")
                time.sleep(0.01)
        thread = threading.Thread(target=consume)
        grace.register_hook(lambda: thread.join() or say(len(taken) + items.qsize()))
        grace.watch(); thread.start()
        sys.exit(grace.wait())
        """,
        GRACE_DEADLINE=2,
    )
    assert (status, out) == (124, ["10000"])


def test_an_idle_process_does_not_wake(program):
    process = program(
        """
        import queue
        async def consume():
            async for _ in grace.consume(asyncio.Queue()): pass
        threading.Thread(target=lambda: list(grace.consume(queue.Queue()))).start()
        async def main():
            task = asyncio.create_task(consume())
            asyncio.get_running_loop().call_soon(say, "up")
            return await grace.wait_async()
        sys.exit(asyncio.run(main()))
        """
    )
    process.expect("up")

    def switches():
        statuses = Path(f"/proc/{process.pid}/task").glob("*/status")
        return [path.read_text().partition("voluntary_ctxt")[2] for path in statuses]

    def is_still():
        before = switches()
        time.sleep(0.6)
        return switches() == before

    eventually(is_still, "a spell with no wake-up")
    assert (process.stop(), process.stderr) == (0, "")


def test_accept_serves_the_backlog_and_readable_lets_idle_connections_go(program):
    port = free_port()
    process = program(
        f"""
        def serve(connection):
            with connection:
                while grace.readable(connection) and (data := connection.recv(99)):
                    with grace.work(): connection.sendall(data.upper())
        saying("hook")
        with grace.listen(" 127.0.0.1:{port} ") as listener:
            grace.watch(); say("up"); until_stop()
            try:
                while True: threading.Thread(target=serve, args=[grace.accept(listener)]).start()
            except grace.ShuttingDown: pass
        sys.exit(grace.wait())
        """
    )
    process.expect("up")
    clients = [socket.create_connection(("127.0.0.1", port)) for _ in range(5)]
    for client in clients:
        client.sendall(b"hello")
    assert (process.stop(), process.out[-1], process.stderr) == (0, "hook", "")
    for client in clients:
        with client:
            assert (client.recv(99), client.recv(99)) == (b"HELLO", b"")


@pytest.mark.parametrize("join", ["pool.shutdown()", "future.result()", "futures.wait([future])"])
def test_a_watching_main_thread_can_join_its_consumer(stopped, join):
    assert stopped(
        f"""
        import queue
        from concurrent import futures
        items, pool = queue.Queue(), futures.ThreadPoolExecutor()
        future = pool.submit(lambda: [say(item) for item in grace.consume(items)])
        producer = threading.Thread(target=lambda: (until_stop(), time.sleep(0.1), items.put(1)))
        grace.watch(); producer.start(); say("up")
        producer.join()
        {join}
        sys.exit(grace.wait())
        """
    ) == (0, ["1"], "")


@pytest.mark.parametrize(
    "main",
    [
        "await produce()",
        "await produce(); await task",
        "await produce(); await asyncio.wait_for(task, 100)",
        "await asyncio.gather(task, produce())",
        "await asyncio.wait([task, asyncio.create_task(produce())])",
    ],
)
def test_an_async_consumer_waits_for_a_watching_main_task(stopped, main):
    assert stopped(
        f"""
        async def main():
            items = asyncio.Queue()
            async def consume():
                async for item in grace.consume(items): say(item)
            async def produce():
                grace.watch(); say("up")
                await grace.stopping(); await asyncio.sleep(0.1); items.put_nowait("late")
            task = asyncio.create_task(consume())
            {main}
            return await grace.wait_async()
        sys.exit(asyncio.run(main()))
        """
    ) == (0, ["late"], "")


def test_an_item_that_the_end_of_asyncio_run_cuts_off_counts_as_dropped(stopped):
    status, _, err = stopped(
        """
        async def main():
            items = asyncio.Queue(); items.put_nowait(1)
            async def consume():
                async for item in grace.consume(items):
                    say("up"); await asyncio.sleep(1000)
            grace.watch(); task = asyncio.create_task(consume())
            await grace.stopping()
        asyncio.run(main()); sys.exit(grace.wait())
        """
    )
    assert status == 1 and "1 queued item(s) were dropped" in err
