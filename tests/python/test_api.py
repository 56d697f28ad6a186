"""The surface of the package: imports, arguments and errors."""

import json

import pytest


def test_importing_changes_nothing(python):
    process = python(
        "-c",
        """if True:
        import _signal, sys, threading
        def state():
            status = [line for line in open("/proc/self/status").readlines()
                      if line.startswith(("SigBlk", "SigIgn", "SigCgt", "Threads"))]
            return status, _signal.signal, sys.exit, threading._shutdown
        before, modules = state(), set(sys.modules)
        import grace
        assert not {"asyncio", "typing", "socket", "re"} & (set(sys.modules) - modules)
        for name in grace.__all__:
            assert getattr(grace, name).__doc__, name
        assert (grace.phase(), grace.remaining(), state()) == (0, None, before)
        """,
    )
    assert process.wait() == 0, process.stderr


BAD_CALLS = {
    "grace.register_hook(None)": "TypeError: a hook must be callable, not None",
    "grace.register_hook(lambda signum, frame: 0)": "TypeError: a hook is called with no arg",
    "grace.register_hook(lambda: (yield))": "TypeError: a hook cannot be a generator",
    "grace.register_hook(print, Phase.CLOSE)": "TypeError: a hook's name must be a string",
    "grace.register_hook(print, 'x' * 5000)": "ValueError: a hook's name has at most 4096",
    "grace.register_hook(print, phase=-2)": "ValueError: phase -2 is not from 100 to 699",
    "grace.register_hook(print, phase=2**32 + 400)": "ValueError: a phase is out of range",
    "grace.register_hook(print, phase='FLUSH')": "TypeError: a phase must be an integer",
    "grace.register_hook(print, timeout=-1)": "ValueError: a timeout must be zero or more",
    "grace.init(deadline='5s')": "TypeError: the deadline must be seconds or a timedelta",
    "grace.init(deadline=float('nan'))": "ValueError: the deadline must be zero or more",
    "grace.init(deadline=2, delay=3)": "ValueError: ",
    "grace.init(signals=[signal.SIGKILL])": "ValueError: SIGKILL cannot be a cause",
    "grace.shutdown('done')": "TypeError: the status must be an integer",
    "grace.listen('nowhere')": "nowhere",
    "grace.listen(('127.0.0.1', 0))": "TypeError: an address is a string",
    "grace.listen('unix:missing/socket')": "FileNotFoundError: [Errno 2] cannot listen",
    "grace.consume([1])": "TypeError: consume needs a queue",
    "grace.manage(3)": "TypeError: cannot manage 3",
    "grace.manage(sys.stdin, on_leftover=print)": "TypeError: on_leftover is for pools",
    "grace.wsgi(print, 'ready')": "ValueError: the readiness path must begin with",
}


def test_bad_input_gets_an_error_that_names_it_and_loses_no_hook(ended):
    status, out, _ = ended(
        """
        saying("hook")
        for call in sys.argv[1:]:
            try:
                say("accepted", eval(call))
            except Exception as error:
                say(f"{type(error).__name__}: {error}")
        """,
        *BAD_CALLS,
    )
    assert (status, out[len(BAD_CALLS) :]) == (0, ["hook"])
    for line, expected in zip(out, BAD_CALLS.values()):
        assert expected in line


def test_the_decorator_names_and_timedeltas(ended, tmp_path):
    result = ended(
        r"""
        import datetime, functools
        grace.init(deadline=datetime.timedelta(minutes=1))
        @grace.hook
        def plain(): return 5
        @grace.hook(phase=Phase.FLUSH + 10, name="odd \0 \udcff \u2603")
        async def coroutine(): say(grace.phase(), 30 < grace.remaining() < 60)
        grace.register_hook(functools.partial(say, plain()), phase=Phase.CLOSE)
        gone = saying("gone")
        gone.unregister()
        gone.unregister()
        """,
        GRACE_REPORT="report",
    )
    assert result == (0, ["410 True", "5"], "")
    names = [step["name"] for step in json.loads((tmp_path / "report").read_text())["steps"]]
    assert names == ["plain", "odd \\0 \\udcff \u2603", "say"]


def test_chosen_signals_leave_the_others_alone(stopped):
    source = "grace.init(signals=[10]); saying('hook'); grace.watch(); say('up'); grace.wait()"
    assert stopped(source) == (-15, [], "")
    assert stopped(source, by=10) == (0, ["hook"], "")


@pytest.mark.parametrize("call", ["grace.wait()", "grace.sleep(1000)"])
def test_signal_handlers_run_while_the_main_thread_is_in_grace(program, call):
    process = program(
        f"""
        signal.signal(signal.SIGALRM, lambda *_: say("tick"))
        saying("hook")
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        try:
            {call}
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
        """
    )
    for _ in range(5):
        process.expect("tick")
    process.stop()
    assert ("hook" in process.out, process.stderr) == (True, "")


def test_registering_and_short_lived_threads_leave_memory_flat(ended):
    status, out, _ = ended(
        """
        def guarded():
            with grace.work(): pass
        def churn():
            for _ in range(10_000):
                grace.register_hook(print).unregister()
            for _ in range(300):
                thread = grace.manage(threading.Thread(target=guarded))
                thread.start()
                thread.join()
            gc = __import__("gc"); gc.collect()
            return len(gc.get_objects())
        before = churn()
        churn()
        say(churn() - before < 1500)
        """
    )
    assert (status, out) == (0, ["True"])
