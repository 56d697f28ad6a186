"""Managed pools, child processes and closeables. Servers are in test_servers.py."""

import os
from signal import SIGINT, SIGTERM

import pytest

every_pool = pytest.mark.parametrize(
    "kind", ["ThreadPoolExecutor", "ProcessPoolExecutor", "Pool", "ThreadPool"]
)
POOL = """
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing.pool import Pool, ThreadPool
def task(number, seconds):
    if number == 0: say("up")
    until = time.monotonic() + seconds
    while time.monotonic() < until: time.sleep(0.002)
    say("ran", number)
def hand_back(tasks):
    for one in tasks: say("left", one.args[0])
def flush():
    try: submit(0, 0)
    except (RuntimeError, ValueError): say("refused")
def submit(*arguments):
    pool.submit(task, *arguments) if hasattr(pool, "submit") else pool.apply_async(task, arguments)
if __name__ == "__main__":
    kind, tasks, seconds, on_leftover = map(eval, sys.argv[1:])
    pool = grace.manage(kind(2), on_leftover=on_leftover)
    grace.register_hook(flush)
    grace.watch()
    for number in range(tasks): submit(number, seconds)
    sys.exit(grace.wait())
"""


def numbers(out, *words):
    return sorted(int(line.split()[1]) for line in out if line.startswith(words))


@every_pool
def test_a_pool_runs_its_queue_before_flush(stopped, kind):
    status, out, err = stopped(POOL, kind, 40, 0.01, None)
    assert (status, numbers(out, "ran"), out[-1], err) == (0, list(range(40)), "refused", "")


@every_pool
def test_tasks_that_there_is_no_time_for_are_handed_back(stopped, kind):
    status, out, err = stopped(POOL, kind, 1500, 0.01, "hand_back", GRACE_DEADLINE=4)
    assert (status, numbers(out, "ran", "left"), out[-1]) == (0, list(range(1500)), "refused"), err
    assert numbers(out, "left")


@pytest.mark.parametrize("on_leftover", ["None", "lambda tasks: 1/0"])
def test_without_a_working_callback_they_are_counted_as_dropped(stopped, on_leftover):
    status, out, err = stopped(POOL, "ThreadPoolExecutor", 900, 0.01, on_leftover, GRACE_DEADLINE=3)
    assert status == 1
    assert f"{900 - len(numbers(out, 'ran'))} task(s) were dropped" in err


@every_pool
def test_tasks_that_never_end_are_interrupted(stopped, kind):
    status, out, err = stopped(POOL, kind, 2, 1000, "hand_back", GRACE_DEADLINE=2)
    assert (status, out) == (124, ["refused"])
    assert kind in err


# After SIGINT an idle worker can leave the pool stuck, and the stop then ends with 124.
@pytest.mark.parametrize(("number", "workers"), [(SIGTERM, 2), (SIGINT, 1)])
def test_tasks_lost_to_a_signal_for_the_whole_group_are_counted(program, number, workers):
    process = program(POOL, f"lambda _: ProcessPoolExecutor({workers})", 1, 1000, "hand_back")
    process.expect("up")
    os.killpg(process.pid, number)
    assert (process.wait(), "1 task(s) were dropped" in process.stderr) == (1, True)


WORKER_DIES_FIRST = """
from concurrent.futures import ProcessPoolExecutor
def die(): os.kill(os.getpid(), signal.SIGTERM), time.sleep(1000)
def terminate(): os.kill(os.getpid(), signal.SIGTERM)
def await_timers():
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer): thread.join()
if __name__ == "__main__":
    pool = grace.manage(ProcessPoolExecutor(1))
    grace.watch()
    future, is_over = pool.submit(die), threading.Event()
    future.add_done_callback(lambda _: is_over.set())
    is_over.wait()
    exec(sys.argv[1])
    sys.exit(grace.wait())
"""


@pytest.mark.parametrize(
    ("then", "status"),
    [("terminate()", 1), ("await_timers(), terminate()", 0), ("grace.shutdown()", 0)],
)
def test_a_worker_that_dies_before_the_stop_counts_only_if_a_signal_follows_at_once(
    program, then, status
):
    process = program(WORKER_DIES_FIRST, then)
    assert (process.wait(), "1 task(s) were dropped" in process.stderr) == (status, bool(status))


CHILD = """
import multiprocessing, subprocess
def child():
    signal.signal(signal.SIGTERM, lambda *_: say("term") or sys.argv[1] == "stays" or os._exit(0))
    say("up", os.getpid())
    while True: time.sleep(0.01)
async def main(kind):
    saying("flush"); saying("logs", Phase.LOGS); grace.watch()
    command = sys.executable, __file__, sys.argv[1], "child"
    if kind == "subprocess": grace.manage(subprocess.Popen(command))
    if kind == "asyncio": grace.manage(await asyncio.create_subprocess_exec(*command))
    if kind == "multiprocessing":
        grace.manage(multiprocessing.get_context("spawn").Process(target=child)).start()
    return await grace.wait_async()
if __name__ == "__main__":
    sys.exit(child() if sys.argv[2] == "child" else asyncio.run(main(sys.argv[2])))
"""


@pytest.mark.parametrize("kind", ["subprocess", "asyncio", "multiprocessing"])
@pytest.mark.parametrize(("manner", "status"), [("leaves", 0), ("stays", 124)])
def test_a_child_gets_sigterm_in_close_and_sigkill_at_the_cutoff(stopped, kind, manner, status):
    result, (up, *out), err = stopped(CHILD, manner, kind, GRACE_DEADLINE=2.5)
    assert (result, out) == (status, ["flush", "term", "logs"]), err
    assert not os.path.exists(f"/proc/{up.split()[1]}")


def test_closeables_close_in_their_phase_newest_first(ended, tmp_path):
    assert ended(
        """
        class Client:
            async def aclose(self): say("aclose", grace.phase().name)
        class Scheduler:
            def shutdown(self, wait=True): say("shutdown", grace.phase().name)
        log = grace.manage(open("log", "w"))
        grace.register_hook(lambda: log.write("last words"))
        client = grace.manage(Client())
        assert grace.manage(client) is client
        grace.manage(Scheduler(), Phase.DRAIN)
        """
    ) == (0, ["shutdown DRAIN", "aclose CLOSE"], "")
    assert (tmp_path / "log").read_text() == "last words"


@pytest.mark.parametrize("second", ["first", "grace.manage(ThreadPoolExecutor(1))"])
def test_a_task_can_still_submit_its_sequel(stopped, second):
    assert stopped(
        f"""
        from concurrent.futures import ThreadPoolExecutor
        first = grace.manage(ThreadPoolExecutor(1))
        second = {second}
        def task():
            while not first._shutdown: time.sleep(0.001)
            say(second.submit(str.upper, "sequel").result())
        first.submit(task); saying("flush"); grace.watch(); say("up")
        sys.exit(grace.wait())
        """
    ) == (0, ["SEQUEL", "flush"], "")
