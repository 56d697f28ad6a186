import pytest
from java.support import assert_ends, assert_stops

PROGRAM = "Managing"
QUEUED = ["fixed", "single", "scheduled", "forkJoin"]


@pytest.mark.parametrize("kind", [*QUEUED, "cached", "virtual"])
def test_a_pool_runs_its_queue_and_its_tasks_may_begin_work(case, kind):
    assert_stops(case("poolRunsItsQueue", kind), 0, "done 100")


@pytest.mark.parametrize("kind", ["fixed", "scheduled", "forkJoin"])
def test_unstarted_tasks_are_handed_back_as_submitted_before_flush(case, kind):
    assert_stops(case("poolRunsOutOfTime", kind, "callback"), 0, "leftover [1, 3]; flush")


@pytest.mark.parametrize("kind", ["single", "forkJoin"])
def test_unstarted_tasks_are_otherwise_counted_as_dropped(case, kind):
    assert_stops(case("poolRunsOutOfTime", kind, "-"), 1, "flush", "2 queued tasks were dropped")


@pytest.mark.parametrize("kind", ["fixed", "virtual"])
def test_an_interrupted_task_does_not_pass_as_success(case, kind):
    assert_stops(case("runningTaskIsInterrupted", kind), 124, "interrupted; flush", "interrupted")


@pytest.mark.parametrize(
    "pools", ["fixed same", "cached same", "scheduled same", "forkJoin same", "fixed single"]
)
def test_a_task_can_still_submit_its_sequel(case, pools):
    assert_stops(case("taskSubmitsItsSequel", *pools.split()), 0, "ran 1; ran 2; flush")


@pytest.mark.parametrize(
    "pools",
    ["virtual same", "fixed virtual", "fixed scheduled", "fixed forkJoin", "forkJoin scheduled"],
)
def test_other_kinds_of_pool_stay_open_for_sequels(case, pools):
    assert_stops(case("sequelForAPoolThatCannotReopen", *pools.split()), 0, "ran 1; flush")


@pytest.mark.parametrize("kind", ["fixed", "forkJoin", "scheduled", "virtual"])
def test_a_busy_pool_refuses_everyone_else(case, kind):
    assert_stops(case("outsiderIsRefusedMeanwhile", kind), 0, "")


def test_caller_runs_policy_discards_nothing(case):
    assert_stops(case("callerRuns"), 0, "ran 1")


def test_endless_sequels_are_handed_back(case):
    assert_stops(case("endlessSequels"), 0, "leftover 1", "the stop was clean")


def test_a_stuck_task_is_shown(case):
    complaints = [
        "ThreadPoolExecutor",
        "1 queued task was dropped",
        "pool-1-thread-1",
        "Cases.hang",
    ]
    assert_stops(case("taskIgnoresInterrupts"), 124, "flush", *complaints)


def test_a_failing_callback_fails_the_stop(case):
    assert_stops(case("failingCallback"), 1, "", "disk full")


def test_scheduled_tasks_run_if_due_in_time_and_are_otherwise_handed_back(case):
    assert_stops(case("scheduledTasks"), 0, "ran 1; leftover [2]; ran 2")


def test_the_common_pool_is_awaited(case):
    assert_stops(case("commonPool"), 0, "finished; flush")


@pytest.mark.parametrize("kind", ["fixed", "forkJoin", "virtual"])
def test_a_pool_does_not_wait_for_a_task_that_exits(case, kind):
    assert_ends(case("taskExits", kind), 3, "flush")


def test_a_thread_is_in_flight_work(case):
    process = case("threadIsInFlight")
    process.signal()
    process.expect("out of the loop")
    process.tell()
    assert_ends(process, 0, "out of the loop; finished; drain")


def test_a_stuck_thread_is_shown(case):
    assert_stops(case("threadIsStuck"), 124, "flush", '"thread ticker"', "Cases.hang")


def test_a_thread_that_exits_is_not_joined(case):
    assert_stops(case("threadExits"), 3, "flush")


def test_a_child_gets_sigterm_in_close_and_keeps_its_pipes(case):
    assert_stops(case("childGetsSigterm"), 0, "alive true; goodbye 7")


def test_a_child_that_ignores_sigterm_is_killed(case):
    assert_stops(case("childIsKilled"), 124, "137", '"process ')


def test_anything_else_is_closed_once(case):
    assert_stops(case("closeables"), 0, "stopped in 300; closed in 500")


def test_finished_things_are_forgotten(case):
    assert_stops(case("finishedThingsAreForgotten"), 0, "")
