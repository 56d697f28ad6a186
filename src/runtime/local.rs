//! What grace knows about the calling thread.
//!
//! None of it has a destructor, so it is still there during `exit`.

use super::{Runtime, lock};
use crate::hooks::HookId;
use crate::sys::{self, thread::Farewell};
use crate::work::{self, GATE, Slot};
use once_cell::race::OnceBox;
use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed, Ordering::Release};

/// The step that a thread is running, or describing.
#[derive(Clone, Copy)]
pub struct Assignment {
    pub epoch: u64,
    pub step: HookId,
    pub describes: bool,
}

pub struct Local {
    pub slot: Cell<Option<&'static Slot>>,
    id: Cell<u64>,
    pub tid: Cell<i32>,
    pub is_main: Cell<bool>,
    pub is_worker: Cell<bool>,
    pub assignment: Cell<Option<Assignment>>,
    /// The status with which this thread's `exit` has been through the sequence.
    pub exited_with: Cell<Option<i32>>,
}

thread_local! {
    pub static LOCAL: Local = const {
        Local {
            slot: Cell::new(None),
            id: Cell::new(0),
            tid: Cell::new(0),
            is_main: Cell::new(false),
            is_worker: Cell::new(false),
            assignment: Cell::new(None),
            exited_with: Cell::new(None),
        }
    };
}

/// Slots by a hash of the thread pointer. In a shared library a thread-local costs a call, which
/// would be half the price of a work guard. A thread whose entry is taken just pays that.
static SHORTCUTS: [AtomicPtr<Slot>; 1024] = [const { AtomicPtr::new(std::ptr::null_mut()) }; _];

#[inline]
fn shortcut(thread: u64) -> &'static AtomicPtr<Slot> {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    &SHORTCUTS[(thread.wrapping_mul(GOLDEN_RATIO) >> (64 - SHORTCUTS.len().ilog2())) as usize]
}

/// The calling thread's slot, if it can be had without a call.
#[inline]
pub fn slot_at_hand() -> Option<&'static Slot> {
    let thread = sys::thread::pointer() as u64;
    work::follow(shortcut(thread)).filter(|slot| slot.thread.load(Relaxed) == thread)
}

/// A number that no other thread, future or consumer ever has.
pub fn unique_id() -> u64 {
    static LATEST: AtomicU64 = AtomicU64::new(0);
    LATEST.fetch_add(1, Relaxed) + 1
}

#[inline]
pub fn identify() {
    if LOCAL.with(|local| local.id.get()) == 0 {
        introduce();
    }
}

#[cold]
pub fn introduce() {
    LOCAL.with(|local| {
        if local.id.get() == 0 {
            local.id.set(unique_id());
        }
        local.tid.set(sys::thread::tid());
        local.is_main.set(local.tid.get() == sys::pid());
        if local.is_main.get() {
            expect_farewell();
        }
    });
}

pub fn id() -> u64 {
    identify();
    LOCAL.with(|local| local.id.get())
}

#[inline]
pub fn is_main() -> bool {
    identify();
    LOCAL.with(|local| local.is_main.get())
}

pub fn expect_farewell() {
    static FAREWELL: OnceBox<Option<Farewell>> = OnceBox::new();
    if let Some(key) = FAREWELL.get_or_init(|| Box::new(Farewell::new(thread_ended))) {
        key.expect_from_this_thread();
    }
}

extern "C" fn thread_ended(_: *mut libc::c_void) {
    let mut runtime = lock();
    if let Some(slot) = LOCAL.with(|local| local.slot.take()) {
        slot.thread.store(0, Relaxed);
        runtime.vacant_slots.push(slot);
    }
    if is_main() {
        runtime.sequence.main.gone = true;
        if sys::thread::tid() == sys::pid() {
            runtime.keeper.orphan();
        }
        runtime.drive();
    }
}

impl Runtime {
    pub(super) fn give_slot(&mut self) -> &'static Slot {
        let slot = self.vacant_slots.pop().unwrap_or_else(|| GATE.add_slot());
        slot.tid.store(sys::thread::tid(), Relaxed);
        let thread = sys::thread::pointer() as u64;
        slot.thread.store(thread, Relaxed);
        shortcut(thread).store(std::ptr::from_ref(slot).cast_mut(), Release);
        // What its last thread left open is some other thread's to end.
        slot.hands_work_on.store(slot.open() > 0, Relaxed);
        LOCAL.with(|local| local.slot.set(Some(slot)));
        expect_farewell();
        slot
    }

    /// The step that the calling thread runs, unless a fork or a scope has made it history.
    pub(super) fn own_step(&self) -> Option<HookId> {
        self.assignment().filter(|assignment| !assignment.describes).map(|a| a.step)
    }

    pub(super) fn assignment(&self) -> Option<Assignment> {
        LOCAL.with(|local| local.assignment.get()).filter(|a| a.epoch == self.epoch)
    }
}
