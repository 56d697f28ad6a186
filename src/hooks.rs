//! Registrations. Adding, removing and taking the next hook cost the same however many there are.
//!
//! Hooks lie in a slab, and stay there once started, so a stop allocates nothing per hook. Those
//! that have not started are linked, newest first, into one list per shelf and rank. Only the live
//! shelf runs: a forked child and a test scope start on a new one.

use crate::abi::{HookFn, hook};
use crate::error::{ErrorKind, Result};
use crate::report::Outcome;
use crate::rows::{NEVER, Nanos, Rank, Row};
use std::collections::BTreeMap;
use std::ops::{Bound, Index, IndexMut};

pub const MAX_HOOKS: usize = 1_000_000;
pub const MAX_CONCURRENT_HOOKS: usize = 10_000;
pub const MAX_NAME_BYTES: usize = 4096;

/// A serial number above a slab index, so that an old id never names a newer hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HookId(pub u64);

const INDEX_BITS: u32 = 21;
const END: u32 = u32::MAX;

impl HookId {
    fn index(self) -> usize {
        (self.0 & ((1 << INDEX_BITS) - 1)) as usize
    }
}

/// What a step does.
#[derive(Clone, Copy, Debug)]
pub enum Task {
    Native { function: HookFn, release: Option<HookFn>, data: u64 },
    Binding { binding: u32, token: u64 },
    AwaitWork,
    AwaitMain,
    AwaitExit,
}

#[derive(Debug)]
pub struct Hook {
    pub name: Box<str>,
    pub rank: Rank,
    pub flags: u32,
    pub timeout: Nanos,
    /// The thread that registered it.
    pub owner: u64,
    pub task: Task,
    pub run: Run,
}

/// What has become of a hook.
#[derive(Debug)]
pub struct Run {
    pub start: Nanos,
    pub end: Nanos,
    /// It is not timed out before this, so that even a late starter has its turn.
    pub not_before: Nanos,
    pub outcome: Option<Outcome>,
    pub cancelled: bool,
    /// It ran past the shared time, so it is awaited after the last phase.
    pub overdue: bool,
    /// The kernel's id of the thread that runs it.
    pub tid: i32,
    pub notes: Option<Box<Notes>>,
}

#[derive(Debug, Default)]
pub struct Notes {
    pub error: Option<String>,
    pub stack: Option<String>,
}

impl Hook {
    pub fn new(name: Box<str>, rank: Rank, flags: u32, task: Task) -> Self {
        let run = Run {
            start: NEVER,
            end: NEVER,
            not_before: 0,
            outcome: None,
            cancelled: false,
            overdue: false,
            tid: 0,
            notes: None,
        };
        Self { name, rank, flags, timeout: NEVER, owner: 0, task, run }
    }

    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    pub fn has_started(&self) -> bool {
        self.run.start != NEVER
    }

    pub fn is_running(&self) -> bool {
        self.has_started() && self.run.end == NEVER
    }

    pub fn notes(&mut self) -> &mut Notes {
        self.run.notes.get_or_insert_default()
    }
}

struct Entry {
    id: HookId,
    shelf: u32,
    newer: u32,
    older: u32,
    hook: Option<Hook>,
}

#[derive(Default)]
pub struct Hooks {
    slab: Vec<Entry>,
    vacant: Vec<u32>,
    /// The newest hook and the length of each list.
    lists: BTreeMap<(u32, Rank), (u32, usize)>,
    live: u32,
    pending: [usize; Row::COUNT],
    concurrent: usize,
    serial: u64,
}

impl Hooks {
    pub fn add(&mut self, hook: Hook) -> Result<HookId> {
        if self.slab.len() - self.vacant.len() >= MAX_HOOKS {
            return Err(ErrorKind::Limit.because(format!("there are already {MAX_HOOKS} hooks")));
        }
        if hook.has(hook::CONCURRENT) && self.concurrent >= MAX_CONCURRENT_HOOKS {
            let message = format!("there are already {MAX_CONCURRENT_HOOKS} concurrent hooks");
            return Err(ErrorKind::Limit.because(message));
        }
        let id = self.store(hook);
        self.link(id.index());
        Ok(id)
    }

    /// Keeps a step that is started at once, and so never waits in a list.
    pub fn store(&mut self, hook: Hook) -> HookId {
        self.serial += 1;
        let index = self.vacant.pop().map_or(self.slab.len(), |index| index as usize);
        let id = HookId(self.serial << INDEX_BITS | index as u64);
        let entry = Entry { id, shelf: self.live, newer: END, older: END, hook: Some(hook) };
        match self.slab.get_mut(index) {
            Some(vacancy) => *vacancy = entry,
            None => self.slab.push(entry),
        }
        id
    }

    pub fn get(&self, id: HookId) -> Option<&Hook> {
        self.slab.get(id.index()).filter(|entry| entry.id == id)?.hook.as_ref()
    }

    pub fn is_live(&self, id: HookId) -> bool {
        self.slab[id.index()].shelf == self.live
    }

    pub fn remove(&mut self, id: HookId) -> Option<Hook> {
        if !self.get(id)?.has_started() {
            self.unlink(id.index());
        }
        self.vacant.push(id.index() as u32);
        self.slab[id.index()].hook.take()
    }

    /// The hook whose turn is next.
    pub fn peek(&self) -> Option<HookId> {
        let (_, (newest, _)) = self.lists_on(self.live).next()?;
        Some(self.slab[*newest as usize].id)
    }

    /// The hooks that have not started, in the order of their turns.
    pub fn in_order(&self) -> impl Iterator<Item = HookId> {
        self.lists_on(self.live).flat_map(|(_, (newest, _))| {
            let entry = |index: u32| self.slab.get(index as usize);
            std::iter::successors(entry(*newest), move |e| entry(e.older)).map(|e| e.id)
        })
    }

    pub fn start(&mut self, id: HookId, now: Nanos) {
        self.unlink(id.index());
        self[id].run.start = now;
    }

    pub fn pending_in(&self, row: Row) -> usize {
        self.pending[row as usize]
    }

    pub fn pending(&self) -> usize {
        self.pending.iter().sum()
    }

    pub fn rank_after(&self, rank: Rank) -> Option<Rank> {
        let above = (Bound::Excluded((self.live, rank)), Bound::Included((self.live, Rank::END)));
        self.lists.range(above).next().map(|((_, rank), _)| *rank)
    }

    /// How many hooks wait on other shelves.
    pub fn shelved(&self) -> usize {
        self.lists.values().map(|(_, length)| length).sum::<usize>() - self.pending()
    }

    /// Puts every hook aside.
    pub fn shelve(&mut self) {
        self.live += 1;
        self.pending = Default::default();
    }

    /// Throws the live shelf away and goes back to the one before it.
    pub fn unshelve(&mut self) -> Vec<Hook> {
        let discarded = self.ids(|entry| entry.shelf == self.live);
        let discarded = discarded.into_iter().filter_map(|id| self.remove(id)).collect();
        self.live -= 1;
        let mut pending = [0; Row::COUNT];
        for ((_, rank), (_, length)) in self.lists_on(self.live) {
            pending[rank.row() as usize] += length;
        }
        self.pending = pending;
        discarded
    }

    /// Brings every shelved hook back, in its old place in the order.
    pub fn adopt(&mut self) {
        let mut ids = self.ids(|entry| entry.hook.as_ref().is_some_and(|h| !h.has_started()));
        ids.sort_unstable_by_key(|id| id.0);
        for id in ids {
            self.unlink(id.index());
            self.slab[id.index()].shelf = self.live;
            self.link(id.index());
        }
    }

    fn ids(&self, wanted: impl Fn(&Entry) -> bool) -> Vec<HookId> {
        self.slab.iter().filter(|entry| wanted(entry)).map(|entry| entry.id).collect()
    }

    fn lists_on(&self, shelf: u32) -> impl Iterator<Item = (&(u32, Rank), &(u32, usize))> {
        self.lists.range((shelf, Rank::FIRST)..).take_while(move |(key, _)| key.0 == shelf)
    }

    fn link(&mut self, index: usize) {
        let hook = &self[self.slab[index].id];
        let (rank, concurrent) = (hook.rank, hook.has(hook::CONCURRENT));
        let (newest, length) = self.lists.entry((self.live, rank)).or_insert((END, 0));
        let older = std::mem::replace(newest, index as u32);
        *length += 1;
        (self.slab[index].newer, self.slab[index].older) = (END, older);
        if let Some(entry) = self.slab.get_mut(older as usize) {
            entry.newer = index as u32;
        }
        self.pending[rank.row() as usize] += 1;
        self.concurrent += usize::from(concurrent);
    }

    fn unlink(&mut self, index: usize) {
        let Entry { id, shelf, newer, older, .. } = self.slab[index];
        let (rank, concurrent) = (self[id].rank, self[id].has(hook::CONCURRENT));
        let (newest, length) =
            self.lists.get_mut(&(shelf, rank)).expect("a pending hook is listed");
        match self.slab.get_mut(newer as usize) {
            Some(entry) => entry.older = older,
            None => *newest = older,
        }
        if let Some(entry) = self.slab.get_mut(older as usize) {
            entry.newer = newer;
        }
        *length -= 1;
        if *length == 0 {
            self.lists.remove(&(shelf, rank));
        }
        self.pending[rank.row() as usize] -= usize::from(shelf == self.live);
        self.concurrent -= usize::from(concurrent);
    }
}

impl Index<HookId> for Hooks {
    type Output = Hook;

    fn index(&self, id: HookId) -> &Hook {
        self.slab[id.index()].hook.as_ref().expect("the hook is registered")
    }
}

impl IndexMut<HookId> for Hooks {
    fn index_mut(&mut self, id: HookId) -> &mut Hook {
        self.slab[id.index()].hook.as_mut().expect("the hook is registered")
    }
}
