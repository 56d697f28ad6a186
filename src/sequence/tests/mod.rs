mod simulation;

use super::status::Verdict;
use super::*;
use crate::abi::consumer;
use crate::rows::{MILLISECOND, SECOND};
use simulation::{Plan, Simulation, plan};

const TERM: Cause = Cause::Signal(libc::SIGTERM);
const STUCK: u64 = u64::MAX;

fn run(plans: &[Plan]) -> Simulation {
    Simulation::new(plans, 0).run(TERM, 10_000, 0)
}

#[test]
fn each_row_is_cut_off_where_the_later_shares_begin() {
    let plans = [100, 200, 300, 400, 500, 600].map(|phase| plan(phase, STUCK));
    let stop = Simulation::new(&plans, NEVER).run(TERM, 10_000, 0);
    assert_eq!(stop.start_ms(), [0, 3000, 6000, 7000, 8500, 9000]);
    assert_eq!((stop.finished, stop.sequence.unfinished_work), (9500 * MILLISECOND, 1));
}

#[test]
fn rows_with_nothing_to_do_reserve_nothing() {
    assert_eq!(run(&[plan(200, STUCK), plan(600, 1)]).start_ms(), [0, 9000]);
}

#[test]
fn a_hook_with_others_behind_it_has_four_fifths() {
    let stop = run(&[plan(410, STUCK), plan(400, STUCK), plan(400, STUCK)]);
    assert_eq!(stop.start_ms(), [0, 7600, 9120]);
}

#[test]
fn shares_are_of_what_the_delay_leaves() {
    let plans = [plan(100, 10), plan(200, STUCK), plan(400, 1)];
    assert_eq!(Simulation::new(&plans, 0).run(TERM, 10_000, 5000).start_ms(), [0, 5000, 9000]);
    let slow_announce = Simulation::new(&[plan(100, 6000)], 0).run(TERM, 10_000, 5000);
    assert_eq!(slow_announce.stop_began, 6 * SECOND);
}

#[test]
fn only_a_hook_past_the_shared_time_is_awaited_at_the_end() {
    assert_eq!(run(&[plan(400, 1), plan(400, 8000)]).finished, 8 * SECOND);
    assert_eq!(run(&[Plan { timeout: SECOND, ..plan(400, 8000) }]).finished, SECOND);
}

#[test]
fn a_quick_hook_behind_many_stuck_ones_still_passes() {
    let mut plans = vec![plan(400, STUCK); 50];
    plans[0] = plan(400, 1);
    assert_eq!(run(&plans).outcome(0), Outcome::Ok);
}

#[test]
fn many_stuck_hooks_leave_the_next_row_most_of_its_share() {
    let mut plans = vec![plan(400, STUCK); 200];
    plans[0] = plan(600, 300);
    assert_eq!(run(&plans).outcome(0), Outcome::Ok);
}

#[test]
fn pools_are_cancelled_early_and_children_late() {
    for (flags, ms) in [(hook::CANCEL_EARLY, 7600), (hook::CANCEL_LATE, 9120)] {
        assert_eq!(run(&[Plan { flags, ..plan(300, STUCK) }]).cancels[&0], ms * MILLISECOND);
    }
}

#[test]
fn main_unwinds_after_the_work_and_has_a_second_to_notice() {
    for (refused, unwound) in [(None, 2 * SECOND), (Some(3 * SECOND / 2), 5 * SECOND / 2)] {
        let mut stop = Simulation::new(&[plan(400, 1)], 2 * SECOND);
        (stop.sequence.main.unwinder, stop.sequence.main.refused) = (Some(1), refused);
        let stop = stop.run(TERM, 10_000, 0);
        assert_eq!((stop.unwound, stop.starts[0].1), (unwound, unwound + SECOND));
        assert_eq!(stop.sequence.status(), Status::DeathBy(libc::SIGTERM));
    }
}

/// A pool's hook takes `pool_ms`, and only the first of two consumers sees that the pool is busy.
/// Gives when DRAIN began, when that consumer finished and when FLUSH began, in tenths of a second.
fn consume_beside_pool(flags: u32, busy_until: Nanos, pool_ms: u64) -> [u64; 3] {
    let mut stop = Simulation::new(&[plan(300, pool_ms), plan(400, 1)], 0);
    stop.add_consumer(flags, busy_until);
    stop.add_consumer(0, 0);
    let stop = stop.run(TERM, 10_000, 0);
    assert!(stop.sequence.is_clean());
    [stop.starts[0].1, stop.consumers[0].finished, stop.starts[1].1].map(|at| at / (SECOND / 10))
}

#[test]
fn consumers_outlast_a_busy_pool() {
    assert_eq!(consume_beside_pool(0, 0, 1000), [0, 0, 10]);
    assert_eq!(consume_beside_pool(0, 2 * SECOND, 3000), [0, 20, 30]);
    assert_eq!(consume_beside_pool(0, NEVER, 3000), [0, 30, 30]);
}

#[test]
fn a_consumer_that_holds_drain_back_waits_for_a_pool_but_does_not_time_out() {
    assert_eq!(consume_beside_pool(consumer::ON_MAIN, 2 * SECOND, 0), [20, 20, 20]);
    assert_eq!(consume_beside_pool(consumer::ON_MANAGED_THREAD, NEVER, 1000), [56, 56, 66]);
}

#[test]
fn a_normal_end_has_no_default_clock_until_a_signal_comes() {
    let timing = Timing { deadline: 9 * SECOND, chosen: false, delay: SECOND };
    let mut sequence = Sequence::new(Hooks::default());
    sequence.begin(Cause::Exit, true, timing, 0);
    assert!(sequence.clock.is_none());
    sequence.begin(TERM, false, timing, 60 * SECOND);
    let clock = sequence.clock.unwrap();
    assert_eq!(
        (sequence.cause, clock.delay_end, clock.deadline),
        (Cause::Exit, 60 * SECOND, 69 * SECOND)
    );
}

#[test]
fn the_status_table() {
    use Status::{Code, DeathBy};
    let clean = Verdict::default();
    let waited = Verdict { waited: true, ..clean };
    let int = Cause::Signal(libc::SIGINT);
    for (cause, verdict, status) in [
        (TERM, waited, Code(0)),
        (TERM, clean, DeathBy(15)),
        (int, waited, DeathBy(2)),
        (int, Verdict { handler_took_signal: true, ..clean }, Code(0)),
        (TERM, Verdict { actual: Some(143), ..waited }, DeathBy(15)),
        (TERM, Verdict { actual: Some(143), failed: true, ..clean }, Code(1)),
        (Cause::Exit, Verdict { actual: Some(143), ..clean }, Code(143)),
        (Cause::Shutdown(7), Verdict { actual: Some(0), ..clean }, Code(7)),
        (Cause::Shutdown(7), Verdict { failed: true, ..clean }, Code(1)),
        (TERM, Verdict { failed: true, timed_out: true, ..clean }, Code(124)),
        (TERM, Verdict { expected: 3, timed_out: true, ..clean }, Code(3)),
        (Cause::Exit, Verdict { expected: 3, actual: Some(0), ..clean }, Code(0)),
    ] {
        assert_eq!(verdict.status(cause), status, "{cause:?} {verdict:?}");
    }
}

fn random_time(random: &mut fastrand::Rng, deadline: Nanos) -> Nanos {
    match random.u8(..10) {
        0 => NEVER,
        1 | 2 => random.u64(..2 * deadline),
        3 => 0,
        _ => random.u64(..deadline / 100),
    }
}

fn random_stop(seed: u64) -> Simulation {
    let random = &mut fastrand::Rng::with_seed(seed);
    let deadline_ms = random.u64(10..60_000);
    let deadline = deadline_ms * MILLISECOND;
    let count = if random.u8(..20) == 0 { 200 } else { random.usize(..12) };
    let plans = (0..count).map(|_| Plan {
        phase: random.i32(1..7) * 100 + random.choice([0, 0, 0, 10, 99]).unwrap(),
        flags: random.choice([0, 0, 0, hook::CONCURRENT, hook::CANCEL_EARLY]).unwrap(),
        takes: random_time(random, deadline),
        timeout: if random.u8(..5) == 0 { random.u64(1..deadline) } else { NEVER },
        fails: random.u8(..10) == 0,
    });
    let mut stop = Simulation::new(&plans.collect::<Vec<_>>(), random_time(random, deadline));
    stop.main_comes = random_time(random, deadline);
    stop.sequence.main.watches = random.bool();
    stop.sequence.main.unwinder = random.bool().then_some(1);
    let cause =
        random.choice([TERM, TERM, Cause::Signal(libc::SIGINT), Cause::Shutdown(0), Cause::Exit]);
    stop.run(cause.unwrap(), deadline_ms, if random.bool() { random.u64(..deadline_ms) } else { 0 })
}

#[test]
fn any_stop_starts_each_hook_once_in_order_and_ends_in_time() {
    for seed in 0..5000 {
        let stop = random_stop(seed);
        let mut order: Vec<_> = (0..stop.plans.len()).rev().collect();
        order.sort_by_key(|index| stop.plans[*index].1.phase);
        assert_eq!(
            stop.starts.iter().map(|start| start.0).collect::<Vec<_>>(),
            order,
            "seed {seed}"
        );
        assert!(stop.finished <= stop.sequence.clock.unwrap().last_call() + 1000, "seed {seed}");
    }
}

#[test]
fn no_hook_starts_under_an_earlier_one_that_is_in_time_and_no_trouble_passes_as_success() {
    for seed in 5000..10_000 {
        let stop = random_stop(seed);
        for (position, &(index, start, on_main)) in stop.starts.iter().enumerate() {
            let plan = stop.plans[index].1;
            let is_concurrent = plan.flags & hook::CONCURRENT != 0;
            assert!(!(is_concurrent && on_main), "seed {seed}");
            assert!(
                plan.phase < 200 || start >= stop.sequence.clock.unwrap().delay_end,
                "seed {seed}"
            );
            if stop.outcome(index) != Outcome::Ok {
                assert!(matches!(stop.sequence.status(), Status::Code(1 | 124)), "seed {seed}");
                continue;
            }
            assert!(!plan.fails && plan.takes <= plan.timeout, "seed {seed}");
            for &(later, later_start, _) in &stop.starts[position + 1..] {
                let may_overlap = is_concurrent && stop.plans[later].1.phase == plan.phase;
                assert!(may_overlap || later_start >= start + plan.takes, "seed {seed}");
            }
        }
    }
}
