//! When the consumers of queues may finish.
//!
//! One consumer can feed another, so they finish together: once each has found its queue empty
//! between two looks at the same *calm*, a spell in which no work was open and none was begun.
//!
//! A managed pool can feed them too, and its tasks are not work. If one is still busy at a calm,
//! the consumers are *carried* into DRAIN, and finish at the first calm there with no busy pool.

use super::{Sequence, Stage, World, clock};
use crate::abi::consumer;
use crate::rows::{MILLISECOND, Nanos, Row};
use std::collections::BTreeMap;

#[derive(Default)]
struct Consumer {
    flags: u32,
    seen: Option<u64>,
    confirmed: Option<u64>,
}

#[derive(Default)]
pub struct Consumers {
    open: BTreeMap<u64, Consumer>,
    /// The latest calm, and how many have found their queue empty during it.
    tally: (u64, usize),
    on_main: usize,
    on_managed_threads: usize,
    seeing_busy_pool: usize,
    /// Whether a pool is awaited, and how often that has changed: each change ends a calm.
    awaits_pool: (bool, u64),
    are_carried: bool,
}

impl Consumers {
    pub fn open(&mut self, id: u64) {
        self.open.insert(id, Consumer::default());
    }

    pub fn close(&mut self, id: u64) {
        self.note(id, 0);
        if self.open.remove(&id).is_some_and(|gone| gone.confirmed == Some(self.tally.0)) {
            self.tally.1 -= 1;
        }
    }

    /// Whether the row has to go on for them.
    pub(super) fn hold(&self, row: Row) -> bool {
        !self.open.is_empty() && (row == Row::Drain || !self.are_carried)
    }

    pub(super) fn finish(&mut self) {
        *self = Self::default();
    }

    fn note(&mut self, id: u64, flags: u32) {
        let Some(consumer) = self.open.get_mut(&id) else { return };
        let old = std::mem::replace(&mut consumer.flags, flags);
        for (flag, count) in [
            (consumer::ON_MAIN, &mut self.on_main),
            (consumer::ON_MANAGED_THREAD, &mut self.on_managed_threads),
            (consumer::POOL_IS_BUSY, &mut self.seeing_busy_pool),
        ] {
            *count = *count + usize::from(flags & flag != 0) - usize::from(old & flag != 0);
        }
    }

    /// DRAIN cannot begin until their threads are free.
    fn are_in_flight(&self) -> bool {
        self.on_main + self.on_managed_threads > 0
    }

    fn idle(&mut self, id: u64, work_begun: Option<u64>, awaits_pool: bool) -> Option<Nanos> {
        let changes = self.awaits_pool.1 + u64::from(self.awaits_pool.0 != awaits_pool);
        self.awaits_pool = (awaits_pool, changes);
        let calm = work_begun.map(|begun| begun + changes);
        let pause = MILLISECOND * (1 + self.open.len() as u64 / 8);
        let consumer = self.open.get_mut(&id)?;
        let seen_before = std::mem::replace(&mut consumer.seen, calm) == calm;
        let Some(calm) = calm else { return Some(2 * pause) };
        if !seen_before {
            return Some(0);
        }
        if self.tally.0 != calm {
            self.tally = (calm, 0);
        }
        if consumer.confirmed.replace(calm) != Some(calm) {
            self.tally.1 += 1;
        }
        if self.tally.1 < self.open.len() {
            return Some(pause);
        }
        if awaits_pool {
            self.are_carried |= !self.are_in_flight();
            return Some(pause);
        }
        self.finish();
        None
    }
}

impl Sequence {
    /// A consumer has just found its queue empty. Returns how long it should wait for an item
    /// before it asks again, or `None` if it is done.
    pub fn consumer_idle(
        &mut self,
        id: u64,
        flags: u32,
        now: Nanos,
        world: &impl World,
    ) -> Option<Nanos> {
        if self.flight.sealed {
            return None;
        }
        self.consumers.note(id, flags);
        let begun = world.work_begun();
        let others_have_drained = match self.stage {
            Stage::Row(Row::Work) => {
                self.open_hooks() <= self.consumers.on_managed_threads
                    && (self.consumers.on_main > 0 || !self.main_holds())
                    && !self.flight.backlog_holds
            }
            stage => stage == Stage::Row(Row::Drain),
        };
        let is_calm = others_have_drained
            && world.open_work() <= self.flight.written_off
            && world.work_begun() == begun;
        let awaits_pool = self.consumers.seeing_busy_pool > 0 && self.can_await_pool(now, world);
        self.consumers.idle(id, is_calm.then_some(begun), awaits_pool)
    }

    /// The open steps of the row, the waits for work and for the main thread aside.
    fn open_hooks(&self) -> usize {
        let waits = [self.flight.work_step, self.flight.main_step];
        let is_open = |id: &_| self.hooks[*id].run.outcome.is_none();
        self.open - waits.into_iter().flatten().filter(is_open).count()
    }

    fn can_await_pool(&self, now: Nanos, world: &impl World) -> bool {
        match self.stage {
            // A pool with too much to do must not make in-flight work time out: it can hand back.
            Stage::Row(Row::Work) if self.consumers.are_in_flight() => {
                now < clock::four_fifths(self.row_start, self.limit_of_flight(world))
            }
            Stage::Row(Row::Drain) => self.open_hooks() + self.hooks.pending_in(Row::Drain) > 0,
            _ => true,
        }
    }
}
