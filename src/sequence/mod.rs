//! The stop sequence: all order, time, choice of thread and exit status.
//!
//! It is pure. The runtime reports what happens, calls [`Sequence::advance`] with the time, and
//! carries out the [`Action`]s that come back. Its invariants:
//!
//! 1. A hook is started once, in the order of rank and then newest first.
//! 2. A step is *open* until it has an outcome. A row is over when none of its steps is open.
//! 3. With a clock, every hook is started and the status is decided by `Clock::last_call`.

mod clock;
mod consumers;
mod ending;
mod flight;
mod status;
#[cfg(test)]
mod tests;
mod waiters;

pub use clock::{Clock, Timing};
pub use flight::Handler;
pub use status::{Cause, Status, TIMED_OUT};
pub use waiters::Waiter;

use crate::abi::{hook, wait};
use crate::error::{ErrorKind, Result};
use crate::hooks::{Hook, HookId, Hooks, Task};
use crate::report::Outcome;
use crate::rows::{NEVER, Nanos, Rank, Row};
use std::collections::VecDeque;

/// Facts that change without an event, and are dear to read.
pub trait World {
    fn open_work(&self) -> u64;
    /// All the work that was ever begun.
    fn work_begun(&self) -> u64;
    /// Whether connections wait for an accept loop on another thread than the main one.
    fn has_backlog(&self) -> bool;
    fn handler(&self) -> Handler;
    fn is_gone(&self, binding: u32) -> bool;
    /// How many things get a turn when grace ends the process itself.
    fn exit_turns(&self) -> usize;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// The watchdog's new time; `NEVER` disarms it.
    Arm(Nanos),
    Began,
    /// Refuse new work, and call the program's handler.
    Stop,
    /// Refuse continued work too.
    Seal,
    MainWatches,
    RunOnWorker(HookId),
    /// This waiter has a hook to run, or has been sent away.
    Wake(u64),
    Cancel(HookId),
    /// The step has its outcome.
    Settled(HookId),
    /// Find out where the step is stuck, then call `described`.
    Describe(HookId),
    /// Have this binding unwind the main thread.
    Unwind(u32),
    /// The status is decided: write the report and let the waiters go.
    Finish,
    /// Give this turn of the exit, then call `exit_turn_over`.
    ExitTurn(usize),
    /// End the process with `status()`.
    Exit,
    /// The deadline is here.
    Expire,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Idle,
    Row(Row),
    /// Waiting for what ran out of time.
    Linger,
    /// The program has its status, and ends the process.
    Released,
    /// grace ends the process: the turn that is being taken, and until when.
    Ending(usize, Nanos),
    Dead,
}

/// A row that had something to do.
pub struct RowTime {
    pub row: Row,
    pub start: Nanos,
    pub cutoff: Nanos,
}

pub struct Sequence {
    pub hooks: Hooks,
    pub waiters: waiters::Waiters,
    pub main: flight::MainThread,
    pub consumers: consumers::Consumers,
    pub actions: VecDeque<Action>,
    /// The steps, in the order they started.
    pub steps: Vec<HookId>,
    pub rows: Vec<RowTime>,
    pub unfinished_work: u64,
    pub stage: Stage,
    pub cause: Cause,
    pub began: Nanos,
    pub clock: Option<Clock>,
    /// The clock that applied to the hooks of a normal end, and not to the rest of it.
    pub spent_clock: Option<Clock>,
    /// Earlier ranks are over.
    pub position: Rank,
    verdict: status::Verdict,
    flight: flight::Flight,
    /// The main thread ended normally and nobody is in a hurry: the exit itself has no deadline.
    at_leisure: bool,
    row_start: Nanos,
    open: usize,
    /// The open steps, among some that have ended since.
    maybe_open: Vec<HookId>,
    /// The open hook that the next one waits for.
    serial: Option<HookId>,
    overdue: usize,
    /// How many stacks are being fetched, and until when they are awaited.
    descriptions: (usize, Nanos),
    /// No open step has a limit before this.
    next_limit: Nanos,
    next_look: Nanos,
}

impl Sequence {
    pub fn new(hooks: Hooks) -> Self {
        Self {
            hooks,
            waiters: Default::default(),
            main: Default::default(),
            consumers: Default::default(),
            actions: VecDeque::with_capacity(8),
            steps: Vec::new(),
            rows: Vec::new(),
            unfinished_work: 0,
            stage: Stage::Idle,
            cause: Cause::Exit,
            began: 0,
            clock: None,
            spent_clock: None,
            position: Rank::FIRST,
            verdict: Default::default(),
            flight: Default::default(),
            at_leisure: false,
            row_start: 0,
            open: 0,
            maybe_open: Vec::with_capacity(4),
            serial: None,
            overdue: 0,
            descriptions: (0, 0),
            next_limit: NEVER,
            next_look: NEVER,
        }
    }

    pub fn has_begun(&self) -> bool {
        self.stage != Stage::Idle
    }

    pub fn is_decided(&self) -> bool {
        matches!(self.stage, Stage::Released | Stage::Ending(..) | Stage::Dead)
    }

    pub fn is_clean(&self) -> bool {
        !self.verdict.failed && !self.verdict.timed_out
    }

    pub fn status(&self) -> Status {
        self.verdict.status(self.cause)
    }

    /// When `advance` has to be called, if nothing happens before.
    pub fn due(&self) -> Nanos {
        self.next_limit.min(self.next_look)
    }

    fn open_steps(&self) -> impl Iterator<Item = &Hook> {
        let steps = self.maybe_open.iter().rev().map(|id| &self.hooks[*id]);
        steps.filter(|step| step.run.outcome.is_none())
    }

    pub fn register(&mut self, hook: Hook) -> Result<HookId> {
        if hook.rank < self.position {
            let (name, phase) = (&hook.name, hook.rank.phase());
            let message = format!("cannot register hook {name:?}: phase {phase} is over");
            return Err(ErrorKind::Stopped.because(message));
        }
        // The open steps may now have less time.
        if self.open > 0 {
            self.next_limit = 0;
        }
        self.hooks.add(hook)
    }

    /// The first cause wins. A later one only starts the clock, if none is running.
    pub fn begin(&mut self, cause: Cause, normal_end: bool, timing: Timing, at: Nanos) {
        let first = !self.has_begun();
        if first {
            (self.cause, self.began, self.at_leisure) = (cause, at, normal_end);
            (self.stage, self.row_start) = (Stage::Row(Row::Announce), at);
            self.position = Row::Announce.first_rank();
            self.steps.reserve(self.hooks.pending());
        }
        self.at_leisure &= normal_end;
        if self.clock.is_none() && (!normal_end || first && timing.chosen) {
            let delayed = first && cause == Cause::Signal(libc::SIGTERM);
            let clock = Clock::new(at, timing.deadline, if delayed { timing.delay } else { 0 });
            (self.clock, self.next_limit) = (Some(clock), 0);
            self.actions.push_back(Action::Arm(clock.deadline));
        }
        if first {
            self.actions.push_back(Action::Began);
        }
    }

    /// The program is exiting with this status, or (not `actual`) a binding expects it to.
    pub fn note_exit_status(&mut self, status: i32, actual: bool) {
        match self.stage {
            // This is grace's own status on its way out through a JVM.
            Stage::Ending(..) => {}
            _ if actual && self.verdict.actual.unwrap_or(0) == 0 => {
                self.verdict.actual = Some(status)
            }
            _ if self.verdict.expected == 0 => self.verdict.expected = status,
            _ => {}
        }
    }

    pub fn enter(&mut self, mut waiter: Waiter) {
        match self.waiters.get(waiter.id) {
            Some(known) if known.flags == waiter.flags && !known.busy => {
                waiter.next = known.next.take()
            }
            _ => {}
        }
        self.leave(waiter.id);
        if !waiter.has(wait::EXITING) {
            self.verdict.waited |= !self.is_decided();
            self.main.watches |= waiter.is_main;
        }
        self.waiters.add(waiter);
    }

    pub fn leave(&mut self, id: u64) {
        let not_picked_up = self.waiters.remove(id).and_then(|waiter| waiter.next);
        self.actions.extend(not_picked_up.map(Action::RunOnWorker));
    }

    /// Starts a hook outside the order, because its language is about to go away.
    pub fn start_early(&mut self, id: HookId, now: Nanos) {
        self.hooks[id].timeout = NEVER;
        self.open_step(id, now);
    }

    fn open_step(&mut self, id: HookId, now: Nanos) {
        self.hooks.start(id, now);
        self.steps.push(id);
        self.maybe_open.push(id);
        self.open += 1;
    }

    pub fn end_step(&mut self, id: HookId, outcome: Outcome, now: Nanos) {
        let run = &mut self.hooks[id].run;
        if run.end != NEVER {
            return;
        }
        run.end = now;
        self.overdue -= usize::from(run.overdue);
        if run.outcome.is_none() {
            self.settle(id, outcome);
        }
    }

    fn settle(&mut self, id: HookId, outcome: Outcome) {
        self.hooks[id].run.outcome = Some(outcome);
        self.verdict.failed |= matches!(outcome, Outcome::Failed | Outcome::Skipped);
        self.verdict.timed_out |= outcome == Outcome::TimedOut;
        self.serial.take_if(|serial| *serial == id);
        self.open -= 1;
        while self.maybe_open.pop_if(|id| self.hooks[*id].run.outcome.is_some()).is_some() {}
        if self.open == 0 {
            self.next_limit = NEVER;
        }
        self.actions.push_back(Action::Settled(id));
    }

    pub fn described(&mut self) {
        self.descriptions.0 -= 1;
    }

    /// Does all that can be done at `now`. Returns true if it stopped for the gate to be closed:
    /// carry out the actions, and call it again.
    pub fn advance(&mut self, now: Nanos, world: &impl World) -> bool {
        self.next_look = NEVER;
        loop {
            let before = self.stage;
            match before {
                Stage::Row(row) => self.advance_row(row, now, world),
                Stage::Linger => self.linger(now, world),
                Stage::Ending(turn, until) if !self.hold_until(until, now) => {
                    self.give_exit_turn(turn + 1, now, world);
                }
                _ => {}
            }
            if matches!(self.actions.back(), Some(Action::Stop | Action::Seal)) {
                return true;
            }
            if self.stage == before {
                break;
            }
        }
        if let Some(clock) = self.clock.filter(|_| self.stage != Stage::Dead)
            && !self.hold_until(clock.expiry(), now)
        {
            self.expire(now);
        }
        false
    }

    /// Whether `time` is still to come, in which case `due` is no later than it.
    fn hold_until(&mut self, time: Nanos, now: Nanos) -> bool {
        if now < time {
            self.next_look = self.next_look.min(time);
        }
        now < time
    }

    fn advance_row(&mut self, row: Row, now: Nanos, world: &impl World) {
        self.enforce_limits(now, world);
        if row == Row::Stop && self.awaits_handler(now, world) {
            return;
        }
        self.start_hooks(row, now, world);
        let awaits_more = match row {
            Row::Announce => self.hold_until(self.clock.map_or(0, |clock| clock.delay_end), now),
            Row::Work => self.awaits_flight(now, world),
            Row::Drain => self.awaits_continued_work(now, world),
            _ => false,
        };
        self.note_row(row, world);
        if awaits_more || self.open > 0 {
            return;
        }
        let Some(next) = row.later().next() else {
            (self.stage, self.position) = (Stage::Linger, Rank::END);
            return;
        };
        (self.stage, self.position, self.row_start) = (Stage::Row(next), next.first_rank(), now);
        match next {
            Row::Stop => self.actions.push_back(Action::Stop),
            Row::Drain => self.begin_drain(),
            _ => {}
        }
    }

    fn note_row(&mut self, row: Row, world: &impl World) {
        let is_noted = self.rows.last().is_some_and(|noted| noted.row == row);
        if self.open > 0 && !is_noted && row != Row::Audit {
            self.rows.push(RowTime { row, start: self.row_start, cutoff: self.cutoff(row, world) });
        }
    }

    fn start_hooks(&mut self, row: Row, now: Nanos, world: &impl World) {
        while self.serial.is_none()
            && self.hooks.pending_in(row) > 0
            && let Some(id) = self.hooks.peek()
        {
            let rank = self.hooks[id].rank;
            let is_hook = |step: &Hook| !matches!(step.task, Task::AwaitWork | Task::AwaitMain);
            if rank > self.position && self.open_steps().any(is_hook) {
                return;
            }
            self.position = rank;
            self.start_hook(id, row, now, world);
        }
    }

    fn start_hook(&mut self, id: HookId, row: Row, now: Nanos, world: &impl World) {
        self.open_step(id, now);
        if matches!(self.hooks[id].task, Task::Binding { binding, .. } if world.is_gone(binding)) {
            return self.end_step(id, Outcome::Skipped, now);
        }
        self.hooks[id].run.not_before = self.least_turn(row, now, world).max(now + 1);
        let step = &self.hooks[id];
        if !step.has(hook::CONCURRENT) {
            self.serial = Some(id);
        }
        self.actions.push_back(match self.waiters.home_of(step) {
            Some(waiter) => {
                waiter.next = Some(id);
                Action::Wake(waiter.id)
            }
            None => Action::RunOnWorker(id),
        });
        self.enforce_limit(id, now, world);
    }
}
