"""Async hooks, and waiting on an event loop."""

from signal import SIGINT, SIGTERM

import pytest


@pytest.mark.parametrize("phase", ["STOP", "FLUSH"])
@pytest.mark.parametrize("hook", ["hook", "lambda: hook()", "hook, concurrent=True"])
@pytest.mark.parametrize(
    ("main", "status"),
    [
        ("return await grace.wait_async()", 0),
        ("await grace.stopping()", -SIGTERM),
        ("await asyncio.Event().wait()", -SIGTERM),
    ],
    ids=["waits", "returns", "unwound"],
)
def test_a_hook_runs_on_the_loop_that_registered_it(stopped, main, status, hook, phase):
    assert stopped(
        f"""
        async def main():
            loop = asyncio.get_running_loop()
            async def hook():
                await asyncio.sleep(0.03)
                say(asyncio.get_running_loop() is loop)
            grace.register_hook({hook}, phase=Phase.{phase})
            loop.call_soon(say, "up")
            {main}
        sys.exit(asyncio.run(main()))
        """
    ) == (status, ["True"], "")


def test_connections_outlive_a_normal_end_of_asyncio_run(stopped):
    status, out, err = stopped(
        """
        import socket
        ours, theirs = socket.socketpair()
        grace.manage(theirs)
        async def main():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, print)
            _, writer = await asyncio.open_connection(sock=ours)
            grace.manage(writer)
            @grace.hook
            async def goodbye():
                writer.write(b"goodbye"); await writer.drain()
                say(theirs.recv(99))
        asyncio.run(main())
        say("up"); hang()
        """
    )
    assert (status, out, err) == (-SIGTERM, ["b'goodbye'"], "")


@pytest.mark.parametrize(("by", "status"), [(SIGTERM, 0), (SIGINT, -SIGINT)])
def test_wait_async_keeps_serving_and_hosts_hooks_with_no_loop(stopped, by, status):
    assert stopped(
        """
        @grace.hook
        async def homeless(): say(asyncio.get_running_loop() is loop)
        grace.register_hook(lambda: say(threading.current_thread().name), phase=Phase.CLOSE)
        async def request():
            with grace.work():
                say("up"); await grace.stopping(); await asyncio.sleep(0.05)
                await asyncio.gather(nested()); say("served")
        async def nested():
            with grace.work(): pass
        async def newcomer():
            await grace.stopping()
            try:
                with grace.work(): say("admitted")
            except grace.ShuttingDown: say("refused")
        async def main():
            global loop
            loop = asyncio.get_running_loop()
            waits = grace.wait_async(), grace.wait_async()
            return (await asyncio.gather(*waits, newcomer(), request()))[0]
        sys.exit(asyncio.run(main()))
        """,
        by=by,
    ) == (status, ["refused", "served", "True", "MainThread"], "")


def test_a_cancelled_wait_async_leaves_the_hooks_to_the_exit(ended):
    assert ended(
        """
        saying("hook")
        async def main():
            try: await asyncio.wait_for(grace.wait_async(), 0.01)
            except asyncio.TimeoutError: say("gave up")
        asyncio.run(main())
        """
    ) == (0, ["gave up", "hook"], "")


def test_a_blocking_wait_inside_a_coroutine_is_no_deadlock(ended):
    assert ended(
        """
        async def main():
            @grace.hook
            async def hook(): await asyncio.sleep(0); say("hook")
            grace.shutdown(2)
            return grace.wait()
        sys.exit(asyncio.run(main()))
        """
    )[:2] == (2, ["hook"])


def test_stuck_and_failing_hooks_and_tasks_are_described(stopped):
    status, out, err = stopped(
        """
        async def deep(): await asyncio.Event().wait()
        async def request():
            with grace.work():
                say("up"); await deep()
        async def main():
            saying("later", Phase.CLOSE)
            @grace.hook(timeout=0.1)
            async def stuck(): await deep()
            @grace.hook
            async def fails(): raise ValueError("boom")
            task = asyncio.create_task(request(), name="slow request")
            return await grace.wait_async()
        sys.exit(asyncio.run(main()))
        """,
        GRACE_DEADLINE=2.5,
    )
    assert (status, out) == (124, ["later"])
    for text in ("'slow request'", "in request", "in stuck", "in deep", "ValueError: boom"):
        assert text in err


def test_unregistering_a_running_hook_on_its_loop_is_refused(ended):
    assert ended(
        """
        async def main():
            began, go_on = asyncio.Event(), asyncio.Event()
            async def hook(): began.set(); await go_on.wait()
            registered = grace.register_hook(hook)
            waiting = asyncio.create_task(grace.wait_async())
            await asyncio.sleep(0); grace.shutdown(); await began.wait()
            try: registered.unregister()
            except grace.HookRunning: say("busy")
            go_on.set(); await waiting
        asyncio.run(main())
        """
    ) == (0, ["busy"], "")
