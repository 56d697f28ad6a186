"""Pools and consumers that hand work on to each other during a stop."""

import pytest

POOLS = ["ThreadPoolExecutor", "ProcessPoolExecutor", "Pool", "ThreadPool"]
TOOLS = """
        import queue
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        from multiprocessing.pool import Pool, ThreadPool
        def slowly(item):
            time.sleep(0.01)
            return item
        def submit(pool, function, item, then=lambda result: None):
            if hasattr(pool, "submit"):
                pool.submit(function, item).add_done_callback(lambda done: then(done.result()))
            else:
                pool.apply_async(function, [item], callback=then)
        def late(function, *arguments):
            while grace.phase() < Phase.DRAIN: time.sleep(0.001)
            time.sleep(0.1)
            function(*arguments)
        def consume(items, handle):
            for item in grace.consume(items): handle(item)
        def start_consumer(items, handle, start=lambda run: threading.Thread(target=run).start()):
            items.put(None)
            start(lambda: consume(items, lambda item: item is None or handle(item)))
            items.join()
        def up_and_wait():
            grace.watch(); say("up")
            sys.exit(grace.wait())
"""
PLACES = {
    "thread": "start_consumer(items, done.append); up_and_wait()",
    "main": 'grace.watch(); say("up"); consume(items, done.append); sys.exit(grace.wait())',
    "managed": "start_consumer(items, done.append,"
    " lambda run: grace.manage(threading.Thread(target=run)).start()); up_and_wait()",
    "pool": "start_consumer(items, done.append, pool.submit); up_and_wait()",
}


@pytest.mark.parametrize(
    ("kind", "place"),
    [
        *((kind, place) for kind in POOLS for place in ("thread", "main")),
        *(("ThreadPoolExecutor", place) for place in ("managed", "pool")),
    ],
)
def test_what_a_pool_puts_on_a_queue_is_consumed(stopped, kind, place):
    assert stopped(
        f"""{TOOLS}
        def request():
            for item in range(1, 11): submit(pool, slowly, item, lambda n: items.put(slowly(n)))
        if __name__ == "__main__":
            pool, items, done = grace.manage({kind}(2)), queue.Queue(), []
            submit(pool, slowly, 0)
            grace.register_hook(request, phase=Phase.STOP)
            grace.register_hook(lambda: say(sum(done)))
            {PLACES[place]}
        """
    ) == (0, ["55"], "")


@pytest.mark.parametrize(
    ("main", "status"),
    [("return await grace.wait_async()", 0), ("await asyncio.Event().wait()", -15)],
)
def test_an_async_consumer_outlasts_a_pool(stopped, main, status):
    assert stopped(
        f"""{TOOLS}
        async def main():
            items, loop = asyncio.Queue(), asyncio.get_running_loop()
            async def consume():
                loop.call_soon(say, "up")
                async for item in grace.consume(items): say(item)
            def produce():
                until_stop(); time.sleep(0.1)
                loop.call_soon_threadsafe(items.put_nowait, "late")
            grace.manage(ThreadPoolExecutor()).submit(produce)
            task = asyncio.create_task(consume())
            {main}
        sys.exit(asyncio.run(main()))
        """
    ) == (status, ["late"], "")


def test_an_overloaded_pool_hands_back_and_all_its_results_are_consumed(stopped):
    status, out, err = stopped(
        f"""{TOOLS}
        items, done, left = queue.Queue(), [], []
        pool = grace.manage(ThreadPoolExecutor(1), on_leftover=left.extend)
        start_consumer(items, done.append)
        for item in range(1000): pool.submit(lambda item: items.put(slowly(item)), item)
        grace.register_hook(lambda: say(bool(left), len(done) + len(left)))
        up_and_wait()
        """,
        GRACE_DEADLINE=3,
    )
    assert (status, out) == (0, ["True 1000"]), err


def test_a_consumer_waits_only_for_tasks_that_will_end(stopped):
    assert stopped(
        f"""{TOOLS}
        full = grace.manage(ThreadPoolExecutor(1))
        start_consumer(queue.Queue(), say, full.submit)
        full.submit(say, "behind a consumer")
        last = threading.Event()
        grace.manage(ThreadPoolExecutor(), Phase.LOGS).submit(last.wait)
        grace.register_hook(last.set)
        grace.watch(); say("up"); consume(queue.Queue(), say)
        sys.exit(grace.wait())
        """,
        GRACE_DEADLINE="1h",
    ) == (0, ["behind a consumer"], "")


@pytest.mark.parametrize("kind", POOLS)
@pytest.mark.parametrize("through", ["forward", "items.put"])
def test_a_pool_that_is_wound_up_first_still_takes_sequels(stopped, kind, through):
    assert stopped(
        f"""{TOOLS}
        if __name__ == "__main__":
            first, last = grace.manage(ThreadPoolExecutor(1)), grace.manage({kind}(1))
            submit(last, slowly, 0)
            items, forward = queue.Queue(), lambda item: submit(last, say, item)
            if {through} is not forward: start_consumer(items, forward)
            first.submit(late, {through}, "sequel"); saying("flush")
            up_and_wait()
        """
    ) == (0, ["sequel", "flush"], "")


def test_a_process_pool_takes_sequels_from_its_callbacks_and_from_nobody_else(stopped):
    assert stopped(
        f"""{TOOLS}
        def outsider():
            try:
                while True: pool.submit(int); time.sleep(0.01)
            except RuntimeError: say("refused")
        def after_outsider(_):
            thread.join(); submit(pool, say, "sequel")
        if __name__ == "__main__":
            pool, thread = grace.manage(ProcessPoolExecutor(1)), threading.Thread(target=outsider)
            pool.submit(int).result(); thread.start()
            submit(pool, time.sleep, 0.2, after_outsider); saying("flush")
            up_and_wait()
        """,
        GRACE_DEADLINE="1h",
    ) == (0, ["refused", "sequel", "flush"], "")
