//! When the consumers of queues may finish.
//!
//! One consumer can feed another, so they finish together: once each has found its queue empty
//! between two looks at the same *calm*, a spell in which no work was open and none was begun.

use crate::abi::consumer;
use crate::rows::{MILLISECOND, Nanos};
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
    pub(super) on_main: usize,
    pub(super) on_managed_threads: usize,
}

impl Consumers {
    pub fn open(&mut self, id: u64) {
        self.open.insert(id, Consumer::default());
    }

    pub fn close(&mut self, id: u64) {
        self.locate(id, 0);
        if self.open.remove(&id).is_some_and(|gone| gone.confirmed == Some(self.tally.0)) {
            self.tally.1 -= 1;
        }
    }

    pub(super) fn any(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn finish(&mut self) {
        *self = Self::default();
    }

    /// Notes which thread the consumer is on.
    pub(super) fn locate(&mut self, id: u64, flags: u32) {
        let Some(consumer) = self.open.get_mut(&id) else { return };
        let old = std::mem::replace(&mut consumer.flags, flags);
        for (flag, count) in [
            (consumer::ON_MAIN, &mut self.on_main),
            (consumer::ON_MANAGED_THREAD, &mut self.on_managed_threads),
        ] {
            *count = *count + usize::from(flags & flag != 0) - usize::from(old & flag != 0);
        }
    }

    /// The consumer has just found its queue empty. Returns how long it should wait for an item
    /// before it asks again, or `None` if it is done.
    pub(super) fn idle(&mut self, id: u64, calm: Option<u64>) -> Option<Nanos> {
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
        self.finish();
        None
    }
}
