"""The C cases whose whole story is: start, wait for `up`, maybe signal, compare."""

from signal import SIGINT, SIGTERM, SIGUSR1

import pytest
from native import EXTRA_FLAGS, SHARED, compile_native

SELF_CHECKING = [
    ("api.c", "bad_arguments"),
    ("api.c", "limits"),
    ("api.c", "memory_stays_flat"),
    ("api.c", "loading_and_asking_change_nothing"),
    ("api.c", "the_descriptor_stays_readable"),
    ("work.c", "admission_never_races_the_drain"),
    ("hosts.c", "a_forked_child_has_its_handler_back"),
    ("hosts.c", "fork_while_threads_are_inside"),
    ("wrappers.cpp", "scoped_work"),
]


@pytest.mark.parametrize(("source", "name"), SELF_CHECKING)
def test_assertions_hold(case, source, name):
    process = case(source, name)
    assert (process.wait(), process.stderr) == (0, "")


# Source, case, signal, the lines after `up`, status, and what stderr mentions.
STOPS = [
    ("api.c", "chosen_signals", SIGUSR1, "hook", 0, ""),
    ("api.c", "shutdown_in_a_handler", SIGUSR1, "hook", SIGUSR1, ""),
    ("api.c", "a_thousand_concurrent_hooks", SIGTERM, "", 0, ""),
    ("api.c", "workers_have_a_main_threads_stack", SIGTERM, "", 0, ""),
    ("hosts.c", "own_handler", SIGTERM, "announce,handler,loop over,drain", 5, ""),
    ("hosts.c", "own_handler_exits", SIGTERM, "worker", 6, ""),
    ("hosts.c", "own_handler_raises_again", SIGTERM, "handler,hook", -SIGTERM, ""),
    ("hosts.c", "ignored_signals_stay_ignored", SIGTERM, "hook", 0, ""),
    ("hosts.c", "a_later_handler_is_taken_back", SIGTERM, "handler,hook", 0, ""),
    (
        "hosts.c",
        "atexit_functions_survive_a_changed_status",
        SIGINT,
        "hook,atexit,buffered",
        -SIGINT,
        "",
    ),
    ("hosts.c", "a_chosen_deadline_spares_the_rest_of_a_normal_exit", None, "hook,atexit", 0, ""),
    ("hosts.c", "a_later_handler_chains", SIGTERM, "handler,hook", 0, ""),
    ("hosts.c", "a_later_handler_chains_and_is_taken_back", SIGTERM, "handler,hook", 0, ""),
    ("hosts.c", "an_atfork_handler_adopts", None, "hook,hook", 0, ""),
    ("hosts.c", "a_chaining_handler_in_a_forked_child", None, "handler,handler", 0, ""),
    ("hosts.c", "a_daemon_closes_graces_descriptor", None, "", 0, ""),
    ("hosts.c", "own_handler_keeps_its_stack", SIGTERM, "handler", 0, ""),
    ("exits.c", "a_later_atexit_function_runs_after_the_hooks", None, "hook,atexit", 0, ""),
    ("exits.c", "a_later_handler_exits", SIGTERM, "worker", 0, ""),
    ("exits.c", "buffers_outlive_a_stuck_exiting_thread", None, "buffered", 124, '"stuck"'),
    ("exits.c", "the_last_thread_ends_after_the_stop", None, "hook", 0, ""),
    ("exits.c", "an_accepting_thread_is_cancelled", SIGTERM, "hook", 0, ""),
    ("exits.c", "two_hooks_unregister_each_other", None, "busy", 0, ""),
    ("exits.c", "a_pipe_breaks_just_after_the_cause", SIGUSR1, "survived,hook", 0, ""),
    ("hosts.c", "a_hook_forks", SIGTERM, "hook", 0, ""),
    ("faults.c", "exit_in_a_hook_of_the_waiting_thread", SIGTERM, "later", 3, "called exit"),
    ("faults.c", "exit_in_a_hook_of_the_exiting_thread", None, "later", 3, "called exit"),
    ("faults.c", "pthread_exit_in_a_hook", SIGTERM, "later", 1, "thread was ended"),
    ("faults.c", "a_joined_worker_exits", SIGTERM, "later", 3, '"joiner"'),
    ("faults.c", "many_threads_exit_at_once", None, "first,later", 3, ""),
    ("faults.c", "stderr_is_full", SIGTERM, "later", 124, ""),
    ("faults.c", "stderr_is_broken", SIGTERM, "later", 1, ""),
    ("faults.c", "the_exit_is_stuck", SIGTERM, "later", 124, "still there at the deadline"),
    ("faults.c", "no_threads_and_nobody_waits", SIGTERM, "first,later", -SIGTERM, ""),
    ("faults.c", "no_threads_and_a_stuck_waiter", SIGTERM, "later", 124, '"stuck"'),
    ("faults.c", "no_threads_and_a_stuck_keeper", SIGTERM, "", 124, "deadline has passed"),
    ("faults.c", "no_threads_from_the_start", SIGTERM, "", -SIGTERM, ""),
    ("wrappers.cpp", "lambdas_and_exceptions", SIGTERM, "moved in", 1, "disk full"),
    ("wrappers.cpp", "statics_outlive_their_hooks", None, "flushed,destroyed", 0, ""),
]


@pytest.mark.parametrize("row", STOPS, ids=lambda row: row[1])
def test_stop(case, row):
    source, name, signal, lines, status, mention = row
    process = case(source, name)
    process.expect("up")
    if signal:
        process.signal(signal)
    assert (process.wait(), ",".join(process.out[1:])) == (status, lines), process.stderr
    assert mention in process.stderr if mention else process.stderr == ""


@pytest.mark.parametrize(
    ("name", "signal", "mention"),
    [("unmatched_ends", SIGTERM, "unmatched"), ("work_handed_on_holds_the_exit", None, "")],
)
def test_open_work_holds_the_drain(case, name, signal, mention):
    process = case("work.c", name)
    process.expect("up")
    if signal:
        process.signal(signal)
    process.expect("stop")
    process.tell()
    assert (process.wait(), process.out) == (0, ["up", "stop", "done", "drain"])
    assert mention in process.stderr


def test_a_thread_that_reads_stdin_does_not_hold_up_the_flush(case):
    process = case("faults.c", "a_thread_reads_stdin")
    process.expect("up")
    assert (process.stop(), process.out) == (-SIGTERM, ["up", "later", "buffered"])


def test_a_storm_of_signals_on_threads_in_malloc(case):
    for _ in range(10):
        process = case("faults.c", "busy_in_malloc")
        process.expect("up")
        for _ in range(200_000):
            process.signal()
            if process.popen.returncode is not None:
                break
        assert (process.wait(), process.out) == (-SIGTERM, ["up", "first", "later"])


@pytest.mark.skipif(bool(EXTRA_FLAGS), reason="a sanitizer's malloc leaves no safe moment")
def test_a_handler_that_exits_is_not_called_inside_malloc(case):
    for _ in range(20):
        process = case("exits.c", "a_handler_exits_under_malloc")
        process.expect("up")
        assert (process.stop(), process.out) == (0, ["up", "worker"])


@pytest.mark.parametrize(
    ("name", "hooked", "signal", "lines", "status"),
    [
        ("just_wait", False, SIGINT, ["destructor"], -SIGINT),
        ("just_return", True, None, ["hook", "destructor"], 1),
        ("exit_on_a_thread", True, None, ["destructor", "hook"], 1),
    ],
)
def test_a_linked_library_keeps_its_destructor_and_its_status(
    case, name, hooked, signal, lines, status
):
    library = compile_native("tests/c/linked.c", "-shared")
    env = {"HOOK_IN_CONSTRUCTOR": 1} if hooked else {}
    process = case("exits.c", name, link=["-Wl,--no-as-needed", *SHARED, library], env=env)
    process.expect("up")
    if signal:
        process.signal(signal)
    assert (process.wait(), process.out[1:]) == (status, lines)
