import re
import time
from pathlib import Path

import pytest
from harness import eventually
from java.support import assert_ends, assert_stops

PROGRAM = "Queues"


def test_work_that_follows_from_accepted_work_is_not_refused(case):
    assert_stops(case("workThatFollows"), 0, "nested admitted; after refused; main admitted")


def test_work_can_be_closed_on_another_thread_and_twice(case):
    process = case("workIsClosedElsewhereAndTwice")
    process.signal()
    process.expect("one left")
    process.tell()
    assert_ends(process, 0, "one left; none left; drain")


def test_work_that_main_left_open_does_not_hold_its_end(case):
    assert_ends(case("mainEndsWithOpenWork"), 0, "flush")


def test_work_that_was_written_off_can_still_be_closed(case):
    assert_ends(case("hookClosesTheExitingThreadsWork"), 0, "")


def test_a_consumed_queue_can_also_be_managed(case):
    assert_stops(case("queueIsAlsoManaged"), 0, "closed")


@pytest.mark.parametrize("kind", ["fixed", "virtual"])
def test_unfinished_work_shows_its_thread(case, kind):
    assert_stops(case("stuckWork", kind), 124, "", "1 unfinished", "Java thread", "Cases.hang")


def test_a_pipeline_empties_front_to_back(case):
    assert_stops(case("pipeline"), 0, "sum 500500")


def test_main_can_consume_and_its_handler_is_not_interrupted(case):
    assert_stops(case("consumerOnMain"), 0, "late; returned; drain")


@pytest.mark.parametrize(
    "how", ["thread", "future fixed", "pool single", "pool forkJoin", "pool virtual"]
)
def test_a_watching_main_thread_can_join_its_consumer(case, how):
    assert_stops(case("mainJoinsItsConsumer", *how.split()), 0, "late")


POOLS = ["fixed", "scheduled", "forkJoin", "cached", "virtual"]


@pytest.mark.parametrize(
    "how",
    [
        *(f"{pool} {place}" for pool in POOLS for place in ("thread", "main")),
        *("fixed managed", "cached pool", "virtual pool"),
    ],
)
def test_what_a_pool_puts_on_a_queue_is_consumed(case, how):
    assert_stops(case("poolFeedsQueue", *how.split()), 0, "sum 55")


@pytest.mark.parametrize("kind", POOLS)
def test_a_consumer_between_two_pools_loses_nothing(case, kind):
    assert_stops(case("consumerBetweenPools", kind), 0, "late; flush")


def test_a_consumer_waits_only_for_tasks_that_will_end(case):
    assert_stops(case("poolsThatFeedNothing"), 0, "abc; bc; c; behind a consumer")


@pytest.mark.parametrize("fate", ["saved", "lost"])
def test_what_is_left_stays_for_flush_and_is_otherwise_dropped(case, fate):
    process = case("itemsAreLeft", fate)
    assert_stops(process, 124, "left [2, 3]", "in-flight work")
    assert ("2 queued items were dropped" in process.stderr) == (fate == "lost")


def test_the_queue_of_a_consumer_that_died_is_still_audited(case):
    assert_stops(case("consumerDies"), 1, "", "1 queued item was dropped")


def test_an_interrupt_ends_consume_and_sleep_and_stays_set(case):
    assert_stops(case("interrupts"), 0, "")


def test_nothing_wakes_while_idle(case):
    process = case("idle")

    def switches():
        threads = [path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/status")]
        own = [text for text in threads if re.match(r"Name:\s+(grace|java\n)", text)]
        return [re.findall(r"ctxt_switches:\s+(\d+)", text) for text in own]

    def is_still():
        before = switches()
        time.sleep(1.1)
        return len(before) >= 4 and switches() == before

    eventually(is_still, "grace's threads to lie still")
    assert_stops(process, 0, "")


def test_a_million_items_are_drained(case):
    process = case("million")
    assert (process.stop(), process.out[1:]) == (0, ["1000000"])
