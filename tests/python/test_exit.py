"""Python's normal exit, and faults on the way out."""

import json
import sys
from signal import SIGTERM

import pytest

starts_threads_at_exit = pytest.mark.skipif(
    (3, 12, 0) <= sys.version_info[:3] <= (3, 12, 2), reason="it cannot start a thread at exit"
)


@starts_threads_at_exit
def test_threads_and_executors_finish_first_and_hooks_can_still_use_them(ended):
    assert ended(
        """
        from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
        def hook():
            thread = threading.Thread(target=say, args=["new thread"])
            thread.start(); thread.join()
            pool.submit(say, "old pool").result()
            ThreadPoolExecutor().submit(say, "new pool").result()
            processes.submit(say, "old processes").result()
        def late():
            threading.main_thread().join()
            for n in range(20): pool.submit(time.sleep, 0.02)
            pool.submit(processes.submit, say, "task")
        if __name__ == "__main__":
            spawning = __import__("multiprocessing").get_context("spawn")
            pool, processes = ThreadPoolExecutor(3), ProcessPoolExecutor(1, spawning)
            pool.submit(int); processes.submit(int).result()
            grace.register_hook(hook)
            threading.Thread(target=late).start()
        """
    ) == (0, ["task", "new thread", "old pool", "new pool", "old processes"], "")


def test_a_library_that_ends_its_thread_at_exit_still_does(ended):
    assert ended(
        """
        saying("hook")
        done = threading.Event()
        threading.Thread(target=lambda: done.wait() and say("thread")).start()
        threading._register_atexit(done.set)
        """
    ) == (0, ["thread", "hook"], "")


def test_a_signal_stops_a_server_whose_main_thread_has_ended(stopped):
    assert stopped(
        """
        import atexit
        atexit.register(print, "atexit")
        grace.register_hook(lambda: say(threading.current_thread().name))
        def serve():
            threading.main_thread().join(); say("up"); hang()
        threading.Thread(target=serve).start()
        """
    ) == (-SIGTERM, ["MainThread", "atexit"], "")


def test_shutdown_ends_such_a_server_with_its_status(ended):
    assert ended(
        """
        saying("hook")
        def serve():
            threading.main_thread().join(); grace.shutdown(0); hang()
        threading.Thread(target=serve).start()
        """
    ) == (0, ["hook"], "")


def test_a_thread_that_outlasts_a_clean_stop_is_named(stopped):
    status, out, err = stopped(
        """
        import atexit
        atexit.register(print, "atexit")
        threading.Thread(target=hang, name="poller").start()
        grace.watch(); say("up"); sys.exit(grace.wait())
        """,
        GRACE_DEADLINE=3,
    )
    assert (status, out) == (124, ["atexit"])
    assert "'poller'" in err and "in hang" in err


def test_an_uncaught_exception_stops_the_other_threads(ended):
    status, out, err = ended(
        """
        saying("hook")
        grace.manage(threading.Thread(target=lambda: until_stop() or say("thread"))).start()
        raise MemoryError
        """
    )
    assert (status, out, err.splitlines()[-1]) == (1, ["thread", "hook"], "MemoryError")


@pytest.mark.parametrize(
    ("ending", "line", "status"),
    [
        ("pass", "None", 0),
        ("try: sys.exit(3)\nexcept SystemExit: pass", "None", 0),
        ("sys.exit(3)", "clock", 3),
        ("sys.exit('message')", "clock", 1),
        ("raise SystemExit(4)", "None", 4),
    ],
)
def test_only_a_visible_failure_starts_the_clock(ended, ending, line, status):
    hook = "grace.register_hook(lambda: say(grace.remaining() and 'clock'))\n"
    assert ended(hook + ending)[:2] == (status, [line])


def test_a_failed_test_in_pytest_is_no_failure_of_the_exit(python, write):
    write(
        "def test(): grace.register_hook(lambda: say(grace.remaining(), 'left')); 1/0", "test_it.py"
    )
    process = python("-c", "import pytest; pytest.main(['-q', '-p', 'no:cacheprovider'])")
    assert (process.wait(), "None left" in "".join(process.out)) == (0, True)


@pytest.mark.parametrize(
    "late",
    [
        "__import__('atexit').register(saying, 'hook')",
        "threading.Thread(target=lambda: threading.main_thread().join() or saying('hook')).start()",
    ],
    ids=["atexit", "thread"],
)
def test_first_use_during_the_exit(ended, late):
    assert ended(late) == (0, ["hook"], "")


def test_an_exiting_threads_own_work_is_not_awaited(ended):
    assert ended("saying('hook'); grace.work().__enter__()") == (0, ["hook"], "")


@pytest.mark.parametrize(("code", "status"), [(0, 0), (3, 1)])
@pytest.mark.parametrize("concurrent", [False, True])
def test_sys_exit_ends_only_the_hook(ended, concurrent, code, status):
    source = f"""
        saying("later", Phase.CLOSE)
        grace.register_hook(lambda: sys.exit({code}), concurrent={concurrent})
        """
    assert ended(source)[:2] == (status, ["later"])


NATIVE = """
import atexit, ctypes
atexit.register(print, "atexit")
saying("hook")
libc = ctypes.{}(None)
mutex = ctypes.create_string_buffer(64)
libc.pthread_mutex_lock(mutex)
say("up")
libc.pthread_mutex_lock(mutex)
"""


def test_main_in_native_code_without_the_gil(stopped):
    assert stopped(NATIVE.format("CDLL")) == (-SIGTERM, ["hook", "atexit"], "")


def test_the_gil_held_for_ever(stopped):
    source = NATIVE.format("PyDLL").replace('say("up")', 'libc.write(1, b"up\\n", 3)')
    status, out, err = stopped(source, GRACE_DEADLINE=1.5)
    assert (status, out, '"hook"' in err) == (124, [], True)


def test_native_exit_runs_the_hooks_and_keeps_their_output(ended):
    source = "grace.register_hook(lambda: print('hook')); __import__('ctypes').CDLL(None).exit(6)"
    assert ended(source) == (6, ["hook"], "")


@pytest.mark.parametrize("stuck", ["print('x' * 50)", "time.sleep(0.001)", "sum(range(100))"])
def test_a_hook_that_is_still_running_at_the_end_never_aborts(ended, stuck):
    status, out, err = ended(
        f"""
        import atexit
        atexit.register(os.write, 2, b"atexit\\n")
        sys.stdout = open(os.devnull, "w")
        saying("later", Phase.CLOSE)
        @grace.hook(timeout=0.1, concurrent=True)
        def stuck():
            while True: {stuck}
        """
    )
    assert (status, out, err.splitlines()[-1]) == (124, ["later"], "atexit")


def test_atexit_has_its_turn_when_main_is_stuck_in_a_hook(stopped, tmp_path):
    status, out, err = stopped(
        """
        import atexit
        atexit.register(print, "atexit")
        def fails(): raise KeyError("gone") from OSError("cause")
        grace.register_hook(fails, phase=Phase.CLOSE)
        grace.register_hook(hang, timeout=0.1)
        grace.watch(); say("up"); sys.exit(grace.wait())
        """,
        GRACE_REPORT="report",
    )
    assert (status, out) == (124, ["atexit"])
    stuck, failed = json.loads((tmp_path / "report").read_text())["steps"][-2:]
    assert stuck["stack"].endswith("in hang") and "in hang" in err
    assert failed["error"] == "KeyError: 'gone'"
    assert "in fails\ncaused by OSError: cause" in failed["stack"]


def test_no_descriptor_can_be_had(stopped):
    status, out, err = stopped(
        """
        import resource
        saying("later", Phase.CLOSE)
        grace.register_hook(lambda: 1/0)
        resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
        say("up"); hang()
        """
    )
    assert (status, out, "ZeroDivisionError" in err) == (1, ["later"], True)


def test_a_storm_of_signals(program):
    process = program("saying('hook'); grace.watch(); say('up'); sys.exit(grace.wait())")
    process.expect("up")
    while process.popen.poll() is None:
        process.signal()
    assert (process.wait(), process.out, process.stderr) == (0, ["up", "hook"], "")
