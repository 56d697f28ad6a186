//! In-flight work: open guards, consumers, listeners' backlogs and the main thread.

use super::clock::four_fifths;
use super::{Action, Sequence, World};
use crate::abi::{hook, wait};
use crate::hooks::{Hook, HookId, Task};
use crate::report::Outcome;
use crate::rows::{MILLISECOND, Nanos, Row, SECOND};

/// How long a backlog is held for an accept loop that shows no sign of life.
const BACKLOG_PATIENCE: Nanos = 250 * MILLISECOND;
/// How long the program's handler may take before the sequence goes on beside it.
const HANDLER_PATIENCE: Nanos = 100 * MILLISECOND;

/// What has become of the call to the program's own handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Handler {
    None,
    Pending,
    Took,
    /// It restored the default action and raised the signal again, so it expects to be dead.
    Declined,
}

#[derive(Default)]
pub struct MainThread {
    pub watches: bool,
    pub gone: bool,
    /// The binding that can make it unwind.
    pub unwinder: Option<u32>,
    /// When it was last refused work.
    pub refused: Option<Nanos>,
    asked_to_unwind: Option<Nanos>,
}

#[derive(Default)]
pub(super) struct Flight {
    pub work_step: Option<HookId>,
    pub main_step: Option<HookId>,
    /// Open work that has run out of time already. DRAIN does not wait for it again.
    pub written_off: u64,
    /// How much work had been begun when a backlog was seen with no work open, and when that was.
    backlog: Option<(u64, Nanos)>,
    pub backlog_holds: bool,
    handler_is_settled: bool,
    pub sealed: bool,
}

impl Sequence {
    /// Whether the main thread is at large, having promised to come and wait.
    pub(super) fn main_holds(&self) -> bool {
        self.main.watches && !self.main.gone && self.waiters.main().is_none()
    }

    fn main_ignores_us(&self) -> bool {
        let main = &self.main;
        main.unwinder.is_some() && !main.watches && !main.gone && self.waiters.main().is_none()
    }

    pub(super) fn main_is_yet_to_unwind(&self) -> bool {
        self.main_ignores_us() && self.main.asked_to_unwind.is_none()
    }

    /// When the work that was open as its row began runs out of time.
    pub(super) fn limit_of_flight(&self, world: &impl World) -> Nanos {
        let cutoff = self.cutoff(Row::Work, world);
        if self.main_is_yet_to_unwind() { four_fifths(self.row_start, cutoff) } else { cutoff }
    }

    /// Whether the row of in-flight work needs its share, as seen from an earlier row.
    pub(super) fn expects_work(&self, from: Row, world: &impl World) -> bool {
        self.main_holds()
            || self.main_ignores_us()
            || self.consumers.hold(Row::Work)
            || world.handler() != Handler::None && !self.flight.handler_is_settled
            // During ANNOUNCE more can still be admitted.
            || if from == Row::Announce { world.work_begun() > 0 } else { world.open_work() > 0 }
    }

    /// Holds STOP's hooks back while the program's handler runs, because it may well call `exit`.
    pub(super) fn awaits_handler(&mut self, now: Nanos, world: &impl World) -> bool {
        if self.flight.handler_is_settled {
            return false;
        }
        let handler = world.handler();
        let give_up = (self.row_start + HANDLER_PATIENCE).min(self.cutoff(Row::Stop, world));
        if handler == Handler::Pending && self.hold_until(give_up, now) {
            return true;
        }
        self.flight.handler_is_settled = true;
        if matches!(handler, Handler::Pending | Handler::Took) {
            self.verdict.handler_took_signal = true;
            self.main.watches = true;
            self.actions.push_back(Action::MainWatches);
            // Its language runs the real handler only once the thread is back from native code.
            let waiting = self.waiters.main().filter(|waiter| waiter.has(wait::INTERRUPTIBLE));
            if let Some(id) = waiting.filter(|waiter| !waiter.busy).map(|waiter| waiter.id) {
                self.leave(id);
                self.actions.push_back(Action::Wake(id));
            }
        }
        false
    }

    /// Whether the row of in-flight work has to go on for anything besides its open steps.
    pub(super) fn awaits_flight(&mut self, now: Nanos, world: &impl World) -> bool {
        let cutoff = self.cutoff(Row::Work, world);
        // The backlog is read first: a connection is counted before it leaves the backlog.
        self.flight.backlog_holds = now < cutoff && self.awaits_backlog(now, world);
        self.follow_work(Row::Work, now, world);
        self.follow_main(now, world);
        if self.open > 0 || self.flight.backlog_holds {
            return true;
        }
        if self.main_is_yet_to_unwind() {
            let refused = self.main.refused;
            let last_chance = self.limit_of_flight(world);
            if refused.is_some_and(|at| self.hold_until((at + SECOND).min(last_chance), now)) {
                return true;
            }
            self.main.asked_to_unwind = Some(now);
            self.actions.extend(self.main.unwinder.map(Action::Unwind));
        }
        let asked = self.main.asked_to_unwind.filter(|_| self.main_ignores_us());
        asked.is_some_and(|at| self.hold_until((at + SECOND).min(cutoff), now))
    }

    /// Whether DRAIN has to go on for work that was continued into it.
    pub(super) fn awaits_continued_work(&mut self, now: Nanos, world: &impl World) -> bool {
        if now < self.cutoff(Row::Drain, world) {
            self.follow_work(Row::Drain, now, world);
        }
        if self.open > 0 || self.flight.sealed {
            return false;
        }
        // Work may slip in while the gate closes, so the row gets one more look afterwards.
        self.flight.sealed = true;
        self.consumers.finish();
        self.actions.push_back(Action::Seal);
        true
    }

    pub(super) fn begin_drain(&mut self) {
        (self.flight.work_step, self.flight.backlog_holds) = (None, false);
    }

    fn awaits_backlog(&mut self, now: Nanos, world: &impl World) -> bool {
        if !world.has_backlog() {
            return false;
        }
        let begun = world.work_begun();
        let unchanged = self.flight.backlog.filter(|(before, _)| *before == begun);
        let idle = unchanged.unwrap_or((begun, now));
        self.flight.backlog = (world.open_work() == 0).then_some(idle);
        self.hold_until(idle.1 + BACKLOG_PATIENCE, now)
    }

    fn follow_work(&mut self, row: Row, now: Nanos, world: &impl World) {
        let name = if row == Row::Work { "in-flight work" } else { "continued work" };
        let open = world.open_work();
        self.flight.written_off = self.flight.written_off.min(open);
        let holds = open > self.flight.written_off || self.consumers.hold(row);
        let step = self.flight.work_step;
        self.flight.work_step = self.follow(step, holds, name, Task::AwaitWork, now, world);
    }

    pub(super) fn follow_main(&mut self, now: Nanos, world: &impl World) {
        let (step, holds) = (self.flight.main_step, self.main_holds());
        self.flight.main_step =
            self.follow(step, holds, "main thread", Task::AwaitMain, now, world);
    }

    /// Gives up on a main thread that began to watch late and has still not come.
    pub(super) fn give_up_on_main(&mut self, now: Nanos, world: &impl World) {
        if let Some(id) = self.flight.main_step.filter(|id| self.hooks[*id].run.outcome.is_none()) {
            self.time_out(id, now, world);
        }
    }

    /// Keeps a step open for as long as something holds. Once timed out, it stays so.
    fn follow(
        &mut self,
        step: Option<HookId>,
        holds: bool,
        name: &str,
        task: Task,
        now: Nanos,
        world: &impl World,
    ) -> Option<HookId> {
        let id = match step {
            Some(id) => id,
            None if !holds => return None,
            None => {
                let mut step = Hook::new(name.into(), self.position, hook::CONCURRENT, task);
                (step.run.start, step.run.outcome) = (now, Some(Outcome::Ok));
                let id = self.hooks.store(step);
                self.steps.push(id);
                id
            }
        };
        let run = &mut self.hooks[id].run;
        if holds && run.outcome == Some(Outcome::Ok) {
            (run.outcome, run.end) = (None, crate::rows::NEVER);
            self.open += 1;
            if !self.maybe_open.contains(&id) {
                self.maybe_open.push(id);
            }
            self.enforce_limit(id, now, world);
        } else if !holds {
            self.end_step(id, Outcome::Ok, now);
        }
        Some(id)
    }
}
