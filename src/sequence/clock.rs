//! Cut-offs, and how long each step may take.

use super::{Action, Sequence, Stage, World};
use crate::abi::hook;
use crate::hooks::{HookId, Task};
use crate::report::Outcome;
use crate::rows::{EXIT_SHARE, MILLISECOND, NEVER, Nanos, Row};

/// What a hook gets when those before it have used up the time.
const LEAST_TURN: Nanos = 20 * MILLISECOND;
/// How long the end of the sequence waits for the stack of a stuck step.
const TIME_TO_DESCRIBE: Nanos = 250 * MILLISECOND;
/// The time for writing the last report before the watchdog fires.
const LAST_WORDS: Nanos = 10 * MILLISECOND;

/// The settings that a stop runs under.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub deadline: Nanos,
    /// A deadline that the user chose also holds for a normal end.
    pub chosen: bool,
    /// Shorter than the deadline.
    pub delay: Nanos,
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub start: Nanos,
    pub delay_end: Nanos,
    pub deadline: Nanos,
}

impl Clock {
    pub(super) fn new(start: Nanos, deadline: Nanos, delay: Nanos) -> Self {
        Self { start, delay_end: start + delay, deadline: start + deadline }
    }

    fn percent(&self, share: u64) -> Nanos {
        (self.deadline - self.delay_end) / 100 * share
    }

    /// When only the exit's share is left.
    pub(super) fn exit_begins(&self) -> Nanos {
        self.deadline - self.percent(EXIT_SHARE)
    }

    /// When every hook has had its turn, however many were stuck.
    pub(super) fn last_call(&self) -> Nanos {
        self.deadline - self.percent(EXIT_SHARE) / 2
    }

    pub(super) fn expiry(&self) -> Nanos {
        self.deadline - self.percent(1).min(LAST_WORDS)
    }
}

/// The limit for something that starts at `start` and has others behind it.
pub(super) fn four_fifths(start: Nanos, end: Nanos) -> Nanos {
    if end == NEVER { NEVER } else { end - end.saturating_sub(start) / 5 }
}

impl Sequence {
    /// The deadline, less the shares of the later rows that have something to do.
    pub(super) fn cutoff(&self, row: Row, world: &impl World) -> Nanos {
        let Some(clock) = self.clock else { return NEVER };
        let has_something = |later: &Row| {
            self.hooks.pending_in(*later) > 0
                || *later == Row::Work && self.expects_work(row, world)
        };
        let reserved: u64 = row.later().filter(has_something).map(Row::share).sum();
        clock.exit_begins() - clock.percent(reserved)
    }

    /// When an open step's share of the time is over.
    fn shared_limit(&self, id: HookId, world: &impl World) -> Nanos {
        let (Some(clock), Stage::Row(row)) = (self.clock, self.stage) else { return NEVER };
        let step = &self.hooks[id];
        let others_behind = match step.task {
            _ if row == Row::Work => self.main_is_yet_to_unwind(),
            Task::AwaitWork => false,
            _ if step.has(hook::CONCURRENT) => {
                self.hooks.rank_after(step.rank).is_some_and(|rank| rank.row() == row)
            }
            _ => self.hooks.pending_in(row) > 0,
        };
        let cutoff = self.cutoff(row, world);
        let start = step.run.start.max(clock.start);
        let limit = if others_behind { four_fifths(start, cutoff) } else { cutoff };
        limit.max(step.run.not_before)
    }

    fn own_limit(&self, id: HookId) -> Nanos {
        self.hooks[id].run.start.saturating_add(self.hooks[id].timeout)
    }

    fn cancel_time(&self, id: HookId, limit: Nanos) -> Nanos {
        let step = &self.hooks[id];
        let start = step.run.start.max(self.clock.map_or(0, |clock| clock.start));
        match limit {
            _ if step.run.cancelled => NEVER,
            _ if step.has(hook::CANCEL_EARLY) => four_fifths(start, limit),
            NEVER => NEVER,
            _ if step.has(hook::CANCEL_LATE) => limit - limit.saturating_sub(start) / 25,
            _ => NEVER,
        }
    }

    /// The earliest that a hook starting now may be timed out. All the hooks of a row together
    /// take only a little from the next row.
    pub(super) fn least_turn(&self, row: Row, now: Nanos, world: &impl World) -> Nanos {
        let Some(clock) = self.clock else { return now };
        let overtime = if row == Row::Audit {
            clock.last_call()
        } else {
            self.cutoff(row, world) + clock.percent(2)
        };
        now + LEAST_TURN.min(overtime.saturating_sub(now) / (self.hooks.pending_in(row) as u64 + 2))
    }

    /// The time that a step has left, or that the current row has. `None` if no clock runs.
    pub fn remaining(&self, step: Option<HookId>, now: Nanos, world: &impl World) -> Option<Nanos> {
        let limit = match (step, self.stage) {
            (Some(id), _) if self.hooks[id].run.outcome.is_some() => now,
            (Some(id), _) => self.shared_limit(id, world).min(self.own_limit(id)),
            (None, Stage::Row(row)) => self.cutoff(row, world),
            (None, _) => self.clock?.deadline,
        };
        (limit != NEVER).then(|| limit.saturating_sub(now))
    }

    /// Cancels and times out the steps whose time has come.
    pub(super) fn enforce_limits(&mut self, now: Nanos, world: &impl World) {
        if now < self.next_limit {
            return;
        }
        self.next_limit = NEVER;
        let hooks = &self.hooks;
        self.maybe_open.retain(|id| hooks[*id].run.outcome.is_none());
        for id in self.maybe_open.clone() {
            self.enforce_limit(id, now, world);
        }
    }

    pub(super) fn enforce_limit(&mut self, id: HookId, now: Nanos, world: &impl World) {
        let (shared, own) = (self.shared_limit(id, world), self.own_limit(id));
        let limit = shared.min(own);
        let cancel = self.cancel_time(id, limit);
        if now >= cancel {
            self.hooks[id].run.cancelled = true;
            self.actions.push_back(Action::Cancel(id));
        } else {
            self.next_limit = self.next_limit.min(cancel);
        }
        if now < limit {
            self.next_limit = self.next_limit.min(limit);
            return;
        }
        self.time_out(id, now, world);
        if shared < own && !matches!(self.hooks[id].task, Task::AwaitWork | Task::AwaitMain) {
            self.hooks[id].run.overdue = true;
            self.overdue += 1;
        }
    }

    pub(super) fn time_out(&mut self, id: HookId, now: Nanos, world: &impl World) {
        if let Task::AwaitWork = self.hooks[id].task {
            self.unfinished_work = world.open_work();
            self.flight.written_off = self.unfinished_work;
            self.hooks[id].run.end = now;
        }
        self.settle(id, Outcome::TimedOut);
        self.descriptions.0 += 1;
        self.descriptions.1 =
            (now + TIME_TO_DESCRIBE).min(self.clock.map_or(NEVER, |c| c.last_call()));
        self.actions.push_back(Action::Describe(id));
    }
}
