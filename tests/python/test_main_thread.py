"""The main thread: waiting, unwinding, Ctrl+C and the program's own handlers."""

import contextlib
import os
import pty
import sqlite3
import sys
from signal import SIGINT, SIGTERM

import pytest
from languages import PYTHON_PATH


@pytest.mark.parametrize(
    ("main", "status"),
    [
        ("grace.watch(); say('up'); sys.exit(grace.wait())", 0),
        ("say('up'); hang()", -SIGTERM),
        ("say('up')\nwhile True: sum(range(100))", -SIGTERM),
        ("say('up'); sys.stdin.read()", -SIGTERM),
        ("say('up'); threading.Event().wait()", -SIGTERM),
        ("say('up'); asyncio.run(asyncio.sleep(1000))", -SIGTERM),
        ("grace.watch(); say('up'); until_stop(); sys.exit(3)", 3),
    ],
    ids=["waiting", "sleeping", "busy", "reading", "locked", "looping", "exiting"],
)
def test_a_hook_commits_the_main_threads_sqlite_transaction(stopped, tmp_path, main, status):
    setup = """
import sqlite3
db = grace.manage(sqlite3.connect("db"))
db.execute("CREATE TABLE t(x)")
db.execute("INSERT INTO t VALUES (7)")
grace.register_hook(db.commit)
"""
    result = stopped(setup + main)
    assert (result[0], "grace:" in result[2]) == (status, False)
    with contextlib.closing(sqlite3.connect(tmp_path / "db")) as db:
        assert db.execute("SELECT x FROM t").fetchall() == [(7,)]


def test_unwinding_comes_after_work_and_before_drain_and_atexit(stopped):
    assert stopped(
        """
        import atexit
        atexit.register(print, "atexit")
        saying("drain", Phase.DRAIN)
        def request():
            with grace.work():
                say("up"); until_stop(); time.sleep(0.1); say("work")
        try:
            threading.Thread(target=request).start()
            hang()
        except SystemExit as error:
            time.sleep(0.1); say("unwound", error.code)
            raise
        """
    ) == (-SIGTERM, ["work", "unwound 143", "drain", "atexit"], "")


def test_first_use_on_another_thread_still_unwinds_main(stopped):
    assert stopped(
        """
        thread = threading.Thread(target=saying, args=["hook"])
        thread.start(); thread.join(); time.sleep(0.01)
        try:
            say("up"); hang()
        finally:
            say("unwound")
        """
    ) == (-SIGTERM, ["unwound", "hook"], "")


def test_system_exit_that_a_finalizer_swallows_is_raised_again(stopped):
    assert stopped(
        """
        class Slow:
            def __del__(self):
                say("up"); hang()
        saying("hook")
        Slow()
        hang()
        """
    ) == (-SIGTERM, ["hook"], "")


def test_a_main_thread_that_swallows_system_exit_is_named(stopped):
    status, out, err = stopped(
        """
        saying("hook")
        def stubborn():
            while True:
                try: say("up"); hang()
                except BaseException: pass
        stubborn()
        """,
        GRACE_DEADLINE=2,
    )
    assert (status, out) == (124, ["hook"])
    assert "main thread" in err and "in stubborn" in err


def test_a_refused_main_thread_reaches_wait(stopped):
    assert stopped(
        """
        saying("hook")
        def hold():
            with grace.work():
                say("up"); refused.wait()
        refused = threading.Event()
        threading.Thread(target=hold).start()
        try:
            while True:
                with grace.work(): time.sleep(0.001)
        except grace.ShuttingDown:
            refused.set(); time.sleep(0.1)
        sys.exit(grace.wait())
        """
    ) == (0, ["hook"], "")


def test_a_caught_keyboard_interrupt_is_no_stop(program):
    process = program(
        """
        saying("hook")
        for _ in range(2):
            try: say("up"); hang()
            except KeyboardInterrupt: say("caught", grace.phase())
        say("waiting"); sys.exit(grace.wait())
        """
    )
    for _ in range(2):
        process.expect("up")
        process.signal(SIGINT)
    process.expect("waiting")
    process.stop()
    assert process.out == ["up", "caught 0", "up", "caught 0", "waiting", "hook"]


@pytest.mark.parametrize(("hook", "status"), [("say('hook')", -SIGINT), ("say('hook') or 1/0", 1)])
@pytest.mark.parametrize("main", ["rest()", "asyncio.run(nap())"])
def test_an_uncaught_keyboard_interrupt_is_a_stop(stopped, main, hook, status):
    result = stopped(
        f"""
        import atexit
        atexit.register(print, "atexit")
        grace.register_hook(lambda: {hook})
        def rest():
            with grace.work():
                say("up")
                while True: time.sleep(0.01)
        async def nap():
            say("up")
            while True: await asyncio.sleep(0.01)
        {main}
        """,
        by=SIGINT,
    )
    assert result[:2] == (status, ["hook", "atexit"])
    assert "KeyboardInterrupt" in result[2]


@pytest.mark.parametrize("order", ["hook(); handler()", "handler(); hook()"])
def test_the_programs_handler_is_called_at_stop_and_its_status_stands(stopped, order):
    assert stopped(
        f"""
        def hook(): saying("announce", Phase.ANNOUNCE); saying("flush")
        def handler(): signal.signal(signal.SIGTERM, lambda *_: say("handler") or sys.exit(5))
        {order}
        say("up")
        while True: time.sleep(0.01)
        """
    ) == (5, ["announce", "handler", "flush"], "")


def test_swapping_a_handler_and_restoring_it_keeps_grace(stopped):
    assert stopped(
        """
        saying("hook")
        signal.signal(signal.SIGTERM, signal.signal(signal.SIGTERM, print))
        say("up"); hang()
        """
    ) == (-SIGTERM, ["hook"], "")


def test_a_child_program_inherits_no_blocked_or_ignored_signal(ended):
    status, out, _ = ended(
        """
        import subprocess
        def masks(): say(subprocess.getoutput("grep -E 'Sig(Blk|Ign)' /proc/self/status").split())
        masks()
        grace.register_hook(masks, concurrent=True)
        signal.signal(signal.SIGTERM, print)
        masks()
        grace.shutdown(); grace.wait()
        """
    )
    assert (status, len(out), len(set(out))) == (0, 3, 1)


@pytest.mark.parametrize(("ending", "status"), [("exit", 0), ("signal", -SIGTERM)])
def test_a_repl_survives_ctrl_c_and_errors(spawn, ending, status):
    # The new REPL of 3.13 turns every status but 0 into 1.
    env = {**PYTHON_PATH, "PYTHON_BASIC_REPL": "1" if sys.version_info[:2] == (3, 13) else ""}
    terminal, theirs = pty.openpty()
    try:
        process = spawn(sys.executable, "-q", "-i", stdin=theirs, env=env)
        os.write(terminal, b"import grace, time; _ = grace.register_hook(lambda: print('hook'))\n")
        os.write(terminal, b"while print('asleep', flush=True) or time.sleep(0.05) or 1: pass\n\n")
        process.expect("asleep")
        process.signal(SIGINT)
        process.expect("KeyboardInterrupt", "err")
        os.write(terminal, b"print('phase', grace.phase(), flush=True); 1/0\n")
        process.expect("phase 0")
        process.expect("ZeroDivisionError", "err")
        os.write(terminal, b"exit()\n") if ending == "exit" else process.signal()
        assert (process.wait(), process.out[-1].endswith("hook")) == (status, True), process.stderr
    finally:
        os.close(terminal)
        os.close(theirs)


@pytest.mark.skipif(sys.version_info < (3, 13), reason="tracebacks are printed by C code")
def test_a_stop_while_the_repl_prints_a_traceback(python, write):
    source = """
        class Slow(Exception):
            def __str__(self): say("up"); until_stop(); time.sleep(0.1); return ""
        saying("hook")
        raise Slow
        """
    process = python("-i", write(source))
    process.expect("up")
    assert (process.stop(), process.out[-1]) == (-SIGTERM, "hook"), process.stderr


def test_system_exit_is_raised_again_if_native_code_drops_it(stopped):
    """The REPL does so while it prints a traceback or its prompt."""
    assert stopped(
        """
        import ctypes
        class Nap(float): slow = property(time.sleep)
        has_attribute, nap = ctypes.pythonapi.PyObject_HasAttrString, ctypes.py_object(Nap(1000))
        saying("hook")
        threading.Timer(0.05, say, ["up"]).start()
        has_attribute(nap, b"slow")
        hang()
        """
    ) == (-SIGTERM, ["hook"], "")
