//! A forked child gets its earlier signal handling back, and none of the parent's hooks or work.

use super::local::{self, LOCAL};
use super::{Locked, Runtime, inbox, lock, workers};
use crate::abi::state;
use crate::hooks::Hooks;
use crate::sequence::Sequence;
use crate::sys::{self, latch::Latch};
use crate::work::GATE;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

thread_local! {
    /// Held across the fork, so that the child gets a whole runtime and a free lock.
    static HELD: Cell<Option<ManuallyDrop<Locked>>> = const { Cell::new(None) };
}

#[inline]
pub fn prepare_once() {
    static PREPARED: AtomicBool = AtomicBool::new(false);
    if !PREPARED.load(Relaxed) && !PREPARED.swap(true, Relaxed) {
        sys::exit::around_fork(before, after, after);
    }
}

extern "C" fn before() {
    let mut runtime = lock();
    runtime.facts.listeners.note_fork();
    HELD.set(Some(ManuallyDrop::new(runtime)));
}

/// The lock that this thread holds across a fork. Another `pthread_atfork` handler may call grace
/// before grace's own has had its turn.
#[cold]
pub fn take_held() -> Option<Locked> {
    let mut runtime = ManuallyDrop::into_inner(HELD.take()?);
    runtime.notice_fork();
    Some(runtime)
}

extern "C" fn after() {
    lock().notice_fork();
}

impl Runtime {
    fn notice_fork(&mut self) {
        if std::mem::replace(&mut self.pid, sys::pid()) != self.pid {
            self.start_afresh();
        }
    }

    fn start_afresh(&mut self) {
        self.claims.release_all();
        inbox::forget_parent();
        sys::watchdog::forget();
        sys::exit::amend(None);
        self.registry.parent_watched |= self.sequence.main.watches && local::is_main();
        self.registry.unregistering.clear();
        self.facts.bindings.forget_parent();
        let unwinder = self.real_sequence().main.unwinder;
        self.forget_scope();
        self.sequence.hooks.shelve();
        self.replace_sequence(Sequence::new(Hooks::default()));
        self.sequence.main.unwinder = unwinder;
        GATE.set(state::DORMANT);
        self.crew = workers::Crew::new(self.crew.mask);
        self.keeper = Default::default();
        self.narrator.is_the_service = false;
        self.stop_fd = self.stop_fd.take().and_then(Latch::renewed);
        local::introduce();
        let own_slot = LOCAL.with(|local| {
            local.is_worker.set(false);
            local.exited_with.set(None);
            local.slot.get()
        });
        // New threads reuse the stacks, and so the pointers, of those that were left behind.
        self.vacant_slots.clear();
        for slot in GATE.slots() {
            if own_slot.is_some_and(|own| std::ptr::eq(own, slot)) {
                slot.tid.store(sys::pid(), Relaxed);
            } else {
                slot.thread.store(0, Relaxed);
                self.vacant_slots.push(slot);
            }
        }
    }
}
