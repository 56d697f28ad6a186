"""Forks and multiprocessing."""

from signal import SIGTERM

import pytest

every_start_method = pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])


@every_start_method
def test_children_never_run_the_parents_hooks_or_stop_it(ended, method):
    assert ended(
        """
        import multiprocessing
        saying("parent's hook")
        def child(up):
            up.set(); hang()
        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            up = context.Event()
            for process in context.Process(target=int), context.Process(target=child, args=[up]):
                process.start()
            up.wait(); process.terminate(); process.join()
            with context.Pool(2) as pool:
                say(pool.map(abs, [-1, -2]))
                pool.apply_async(hang)
            say(process.exitcode, grace.phase())
        """,
        method,
    ) == (0, ["[1, 2]", "-15 0", "parent's hook"], "")


@every_start_method
@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("saying('own')", ["own", "0"]),
        ("saying('own'); sys.exit(3)", ["own", "3"]),
        ("grace.register_hook(lambda: 1/0)", ["1"]),
        ("saying('own'); os.kill(os.getpid(), 15); hang()", ["own", "-15"]),
        ("grace.adopt()", ["parent's", "0"]),
    ],
    ids=["returns", "exits", "fails", "signalled", "adopts"],
)
def test_a_child_has_hooks_and_a_status_of_its_own(ended, method, body, lines):
    assert ended(
        f"""
        import multiprocessing
        saying("parent's")
        def child(): {body}
        if __name__ == "__main__":
            process = multiprocessing.get_context(sys.argv[1]).Process(target=child)
            process.start(); process.join(); say(process.exitcode)
        """,
        method,
    )[:2] == (0, [*lines, "parent's"])


def test_a_raw_fork_warns_of_no_thread_and_its_child_runs_no_hook(ended):
    assert ended(
        """
        saying("hook")
        with grace.work():
            if os.fork() == 0: sys.exit(4)
        say(os.waitstatus_to_exitcode(os.wait()[1]))
        """
    ) == (0, ["4", "hook"], "")


def test_forks_while_other_threads_are_inside_grace(ended):
    assert ended(
        """
        def churn():
            while True:
                with grace.work(True): grace.register_hook(int).unregister()
        grace.init()
        for _ in range(2): threading.Thread(target=churn, daemon=True).start()
        sys.setswitchinterval(0.0001)
        for _ in range(15):
            if os.fork() == 0:
                saying("child"); grace.shutdown(7); hang()
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
        os._exit(0)
        """
    )[:2] == (0, ["child"] * 15)


def test_a_daemon_adopts(ended):
    assert ended(
        """
        saying("hook")
        if os.fork() == 0:
            grace.adopt(); os.kill(os.getpid(), signal.SIGTERM); hang()
        say(os.waitstatus_to_exitcode(os.wait()[1])); os._exit(0)
        """
    ) == (0, ["hook", str(-SIGTERM)], "")
