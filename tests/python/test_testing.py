"""grace.testing."""

from signal import SIGTERM


def test_scopes_are_independent_of_each_other_and_of_the_process(stopped):
    assert stopped(
        """
        import queue
        from concurrent.futures import ThreadPoolExecutor
        saying("real")
        items = queue.Queue()
        for turn in range(3):
            with grace.testing.scope(deadline=30) as scope:
                assert grace.keep_running() and grace.phase() == 0
                saying("never" if turn == 1 else "private")
                if turn == 1: continue
                grace.register_hook(lambda: 1/0, "fails", Phase.CLOSE)
                grace.manage(ThreadPoolExecutor()).submit(time.sleep, 0.05)
                items.put("item")
                consume = lambda: [say(item) for item in grace.consume(items)]
                grace.manage(threading.Thread(target=consume)).start()
                report = scope.stop()
            assert (report.cause, report.status, report.deadline_ms) == ("SIGTERM", 1, 30_000)
            assert report.step("fails").error.startswith("ZeroDivisionError")
            assert report.step("ThreadPoolExecutor").outcome == "ok"
        grace.watch(); say("up"); sys.exit(grace.wait())
        """,
        GRACE_LOG="off",
    ) == (0, ["item", "private", "item", "private", "real"], "")


def test_a_scope_claims_no_signal(stopped):
    assert stopped(
        """
        with grace.testing.scope() as scope:
            grace.register_hook(hang, "stuck", timeout=0.05, concurrent=True)
            grace.shutdown(3)
            report = scope.stop()
        say(report.cause, report.status, report.step("stuck").stack.split()[-1])
        try: say("up"); hang()
        finally: say("unwound")
        """,
        GRACE_LOG="off",
    ) == (-SIGTERM, ["shutdown 124 hang"], "")


def test_a_hook_that_is_stuck_in_a_scope_leaves_the_exit_status_alone(ended):
    assert ended(
        """
        saying("real")
        with grace.testing.scope() as scope:
            grace.register_hook(hang, timeout=0.05, concurrent=True)
            scope.stop()
        raise SystemExit(5)
        """
    )[:2] == (5, ["real"])


def test_async_stops(ended):
    assert ended(
        """
        async def test():
            with grace.testing.scope() as scope:
                @grace.hook
                async def hook(): say(asyncio.get_running_loop() is loop)
                loop, stopping = asyncio.get_running_loop(), asyncio.create_task(grace.stopping())
                await asyncio.sleep(0.01)
                assert not stopping.done()
                say((await scope.stop_async()).status, await stopping)
        for _ in range(2): asyncio.run(test())
        """
    ) == (0, ["True", "0 None"] * 2, "")
