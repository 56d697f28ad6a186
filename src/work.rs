//! The admission gate: counts open work, and closes without a race.
//!
//! Each thread counts in its own [`Slot`] with plain stores, and the cost of agreement falls on
//! the one thread that closes the gate. The invariants:
//!
//! 1. A worker writes its counter and then reads `state`; the closer writes `state` and then reads
//!    the counters. A fence on both sides makes one see the other. The worker's fence is only a
//!    compiler fence once `membarrier` can issue the real one for it.
//! 2. Counters only grow, and `open` reads all ends before any begin, so it can count too much
//!    but never too little.
//! 3. An end is matched against open work at once. One with no match changes no counter, so it
//!    cannot cancel work that is begun later.

use crate::abi::state::{DORMANT, FENCED, SEALED, STIRRED, STOPPED, UNWATCHED};
use std::ptr;
use sync::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use sync::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicU64, fence};

#[cfg(not(grace_loom))]
mod sync {
    pub use crate::sys::thread::fence_every_thread as heavy_fence;
    pub use std::sync::atomic::{compiler_fence as light_fence, *};
}

#[cfg(grace_loom)]
mod sync {
    pub use loom::sync::atomic::{fence as light_fence, *};

    pub fn heavy_fence() {}
}

/// One thread's counters, on a cache line of their own.
#[derive(Default)]
#[repr(align(128))]
pub struct Slot {
    begun: AtomicU64,
    ended: AtomicU64,
    /// Ends that other threads have matched against this slot.
    ended_elsewhere: AtomicU64,
    next: AtomicPtr<Slot>,
    pub hands_work_on: AtomicBool,
    pub tid: AtomicI32,
    /// The pointer of the thread that has it, or 0.
    pub thread: AtomicU64,
}

impl Slot {
    #[inline]
    pub fn open(&self) -> i64 {
        let ended = self.ended.load(Acquire) + self.ended_elsewhere.load(Acquire);
        self.begun.load(Acquire).wrapping_sub(ended) as i64
    }

    /// Only the slot's own thread writes these counters, so it needs no atomic addition.
    #[inline]
    fn bump(counter: &AtomicU64) {
        counter.store(counter.load(Relaxed) + 1, Release);
    }

    fn end_from_elsewhere(&self) -> bool {
        let take_one = |ended| (self.open() > 0).then_some(ended + 1);
        self.ended_elsewhere.fetch_update(AcqRel, Acquire, take_one).is_ok()
    }
}

/// What became of an end.
#[derive(Debug, PartialEq, Eq)]
pub enum End {
    Counted,
    /// The closer may be waiting for this one.
    CountedAfterStop,
    Unmatched,
}

pub struct Gate {
    /// `abi::state` bits.
    pub state: AtomicU32,
    newest: AtomicPtr<Slot>,
    /// The slot that last had work ended elsewhere: most likely an accept loop's.
    lender: AtomicPtr<Slot>,
    /// Work that was written off, and whose ends may still come.
    forgiven: AtomicU64,
}

macro_rules! new_gate {
    () => {
        Gate {
            state: AtomicU32::new(FENCED | UNWATCHED | DORMANT),
            newest: AtomicPtr::new(ptr::null_mut()),
            lender: AtomicPtr::new(ptr::null_mut()),
            forgiven: AtomicU64::new(0),
        }
    };
}

#[cfg(not(grace_loom))]
pub static GATE: Gate = new_gate!();
#[cfg(grace_loom)]
loom::lazy_static! { pub static ref GATE: Gate = new_gate!(); }

#[inline]
pub fn follow(link: &AtomicPtr<Slot>) -> Option<&'static Slot> {
    // SAFETY: links are null or come from `add_slot`, which leaks the slot.
    unsafe { link.load(Acquire).as_ref() }
}

impl Gate {
    /// Calls must not overlap each other, or `close`.
    pub fn add_slot(&self) -> &'static Slot {
        let slot = Box::leak(Box::<Slot>::default());
        slot.next.store(self.newest.load(Relaxed), Relaxed);
        self.newest.store(slot, Release);
        slot
    }

    pub fn slots(&self) -> impl Iterator<Item = &'static Slot> {
        std::iter::successors(follow(&self.newest), |slot| follow(&slot.next))
    }

    #[inline]
    pub fn has(&self, bits: u32) -> bool {
        self.state.load(Acquire) & bits != 0
    }

    pub fn set(&self, bits: u32) {
        self.state.fetch_or(bits, SeqCst);
    }

    pub fn clear(&self, bits: u32) {
        self.state.fetch_and(!bits, SeqCst);
    }

    /// The worker's side of invariant 1.
    #[inline]
    fn has_after_counting(&self, bits: u32) -> bool {
        sync::light_fence(SeqCst);
        self.has(bits | FENCED) && {
            fence(SeqCst);
            self.has(bits)
        }
    }

    /// Begins work, unless the gate has the `closed` bit. After a refusal the closer has to count
    /// again, since it may have seen the attempt.
    #[inline]
    pub fn begin(&self, slot: &Slot, closed: u32) -> bool {
        Slot::bump(&slot.begun);
        let refused = self.has_after_counting(closed);
        if refused {
            Slot::bump(&slot.ended);
        }
        !refused
    }

    #[inline]
    pub fn end(&self, slot: &Slot) -> End {
        if slot.open() > 0 {
            Slot::bump(&slot.ended);
        } else if !self.end_of_another_thread(slot) {
            let forgiven = self.forgiven.fetch_update(Relaxed, Relaxed, |n| n.checked_sub(1));
            return if forgiven.is_ok() { End::Counted } else { End::Unmatched };
        }
        if self.has_after_counting(STOPPED) { End::CountedAfterStop } else { End::Counted }
    }

    #[cold]
    fn end_of_another_thread(&self, own: &Slot) -> bool {
        let likely = follow(&self.lender);
        match likely.into_iter().chain(self.slots()).find(|slot| slot.end_from_elsewhere()) {
            Some(slot) if likely.is_some_and(|likely| ptr::eq(likely, slot)) => {}
            Some(slot) => {
                slot.hands_work_on.store(true, Relaxed);
                self.lender.store(ptr::from_ref(slot).cast_mut(), Release);
            }
            // Open work can move behind the search, but not past invariant 2.
            None if self.open() > 0 => Slot::bump(&own.ended),
            None => return false,
        }
        true
    }

    /// Sets `STOPPED` or `SEALED`. From here on `open` misses no work that was admitted.
    pub fn close(&self, closed: u32) {
        self.set(closed);
        fence(SeqCst);
        if self.slots().next().is_some() {
            sync::heavy_fence();
        }
    }

    pub fn open(&self) -> u64 {
        let ends = |slot: &Slot| slot.ended.load(Acquire) + slot.ended_elsewhere.load(Acquire);
        let ended: u64 = self.slots().map(ends).sum();
        self.begun().saturating_sub(ended)
    }

    pub fn begun(&self) -> u64 {
        self.slots().map(|slot| slot.begun.load(Acquire)).sum()
    }

    /// Stops counting the slot's open work.
    pub fn write_off(&self, slot: &Slot) {
        let open = slot.open();
        slot.ended_elsewhere.fetch_add(open as u64, AcqRel);
        self.forgiven.fetch_add(open.max(0) as u64, Relaxed);
    }

    /// Opens the gate again, with no work and nobody watching.
    pub fn reset(&self) {
        self.slots().for_each(|slot| self.write_off(slot));
        self.set(UNWATCHED);
        self.clear(STIRRED | STOPPED | SEALED);
    }
}

/// One race each. A model cannot run `membarrier`, so both sides have real fences here.
#[cfg(all(test, grace_loom))]
mod models {
    use super::*;
    use loom::thread::spawn;

    #[test]
    fn admitted_work_is_seen_by_the_closer() {
        for fenced in [0, FENCED] {
            loom::model(move || {
                GATE.state.store(fenced, Relaxed);
                let slot = GATE.add_slot();
                let worker = spawn(move || GATE.begin(slot, STOPPED));
                GATE.close(STOPPED);
                let seen = GATE.open();
                assert!(!worker.join().unwrap() || seen == 1);
            });
        }
    }

    #[test]
    fn an_end_is_seen_by_the_closer_or_wakes_it() {
        loom::model(|| {
            let slot = GATE.add_slot();
            assert!(GATE.begin(slot, STOPPED));
            let worker = spawn(move || GATE.end(slot));
            GATE.close(STOPPED);
            let seen = GATE.open();
            assert!(worker.join().unwrap() == End::CountedAfterStop || seen == 0);
        });
    }

    #[test]
    fn work_handed_from_thread_to_thread_is_never_counted_as_none() {
        for swap in [false, true] {
            loom::model(move || {
                let (a, b) = (GATE.add_slot(), GATE.add_slot());
                let (first, second) = if swap { (a, b) } else { (b, a) };
                assert!(GATE.begin(first, STOPPED));
                GATE.close(STOPPED);
                let worker = spawn(move || {
                    assert!(GATE.begin(second, SEALED));
                    GATE.end(first);
                });
                assert!(GATE.open() >= 1);
                worker.join().unwrap();
            });
        }
    }

    #[test]
    fn of_two_ends_elsewhere_for_one_begin_one_is_unmatched() {
        loom::model(|| {
            let (owner, a, b) = (GATE.add_slot(), GATE.add_slot(), GATE.add_slot());
            assert!(GATE.begin(owner, STOPPED));
            let other = spawn(move || GATE.end(a));
            let ends = [GATE.end(b), other.join().unwrap()];
            assert!(ends.contains(&End::Counted) && ends.contains(&End::Unmatched));
            assert!(GATE.begin(owner, STOPPED));
            assert_eq!(GATE.open(), 1);
        });
    }
}
