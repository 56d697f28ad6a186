//! The calls on a request's path: work guards, and asking whether to keep running.

use super::local::{self, LOCAL};
use super::{BELL, PHASE, SIGNAL, STOP_BELL, inbox, lock, lock_started};
use crate::abi::state::{ASK, DORMANT, FENCED, SEALED, STIRRED, STOPPED, UNWATCHED};
use crate::abi::wait;
use crate::error::{Error, ErrorKind, Result};
use crate::rows::MILLISECOND;
use crate::sys::{self, latch::Latch};
use crate::work::{End, GATE, Slot};
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Acquire, Ordering::Relaxed};

/// Only a thread that has been through this copy's runtime has a slot here, so a caller that gets
/// `Some` has no need to look for the first copy.
#[inline]
pub fn try_work_begin() -> Option<bool> {
    let slot = local::slot_at_hand()?;
    (!GATE.has(STIRRED | STOPPED | DORMANT)).then(|| admit(slot, STOPPED))
}

#[inline]
pub fn try_work_end() -> Option<()> {
    local::slot_at_hand().map(end)
}

/// A copy whose runtime is not the one in use stays `DORMANT`, so this is never wrongly true.
#[inline]
pub fn surely_keeps_running() -> bool {
    !GATE.has(ASK)
}

pub fn work_begin() -> bool {
    begin(STOPPED)
}

pub fn work_continue() -> bool {
    begin(SEALED)
}

pub fn work_end() {
    end(own_slot());
}

/// Work was refused. It is continued on a main thread that watches, which is in flight itself.
pub fn work_refused() -> bool {
    if !local::is_main() {
        return false;
    }
    if !GATE.has(UNWATCHED) {
        return work_continue();
    }
    lock().sequence.main.refused = Some(sys::now());
    false
}

pub fn work_count() -> i64 {
    GATE.open() as i64
}

fn begin(closed: u32) -> bool {
    catch_up();
    // Looking first keeps a stream of refusals from passing for open work.
    !GATE.has(closed) && admit(own_slot(), closed)
}

#[inline]
fn admit(slot: &Slot, closed: u32) -> bool {
    let admitted = GATE.begin(slot, closed);
    if !admitted {
        ring();
    }
    admitted
}

#[inline]
fn end(slot: &Slot) {
    match GATE.end(slot) {
        End::Counted => {}
        End::CountedAfterStop => ring(),
        End::Unmatched => report_unmatched_end(),
    }
}

#[cold]
fn ring() {
    BELL.ring();
}

#[cold]
fn report_unmatched_end() {
    static REPORTED: AtomicBool = AtomicBool::new(false);
    if !REPORTED.swap(true, Relaxed) {
        lock().warn(
            "unmatched grace_work_end: no work was open, so it is ignored, as later ones will be",
        );
    }
}

fn own_slot() -> &'static Slot {
    static FENCES_DROPPING: AtomicBool = AtomicBool::new(false);
    LOCAL.with(|local| local.slot.get()).unwrap_or_else(|| {
        if GATE.has(FENCED) && !FENCES_DROPPING.swap(true, Relaxed) {
            // It takes milliseconds by now, which no request should have to wait for.
            let mask = sys::signal::Mask::full().install();
            let _ = sys::thread::spawn(drop_fences);
            mask.install();
        }
        lock().give_slot()
    })
}

pub(super) fn drop_fences() {
    if sys::thread::enable_fence_every_thread() {
        GATE.clear(FENCED);
    }
}

/// Starts the runtime, and takes up a cause that has been posted, so that the caller's next look
/// at the gate sees its effect.
pub(super) fn catch_up() {
    if GATE.has(STIRRED | DORMANT) {
        let mut runtime = lock();
        // Without a thread of its own grace cannot stop anything, and the program just runs on.
        let _ = runtime.start();
        runtime.drive();
    }
}

pub fn watch() -> Result<()> {
    if GATE.has(DORMANT) || GATE.has(UNWATCHED) && local::is_main() {
        let mut runtime = lock_started()?;
        if local::is_main() {
            runtime.crew.mask = sys::signal::Mask::current();
            runtime.main_watches();
            runtime.drive();
        }
    }
    Ok(())
}

#[inline]
pub fn keep_running() -> bool {
    if GATE.has(STIRRED | DORMANT) || GATE.has(UNWATCHED) && local::is_main() {
        let _ = watch();
        catch_up();
    }
    !GATE.has(STOPPED)
}

/// With `wait::INTERRUPTIBLE`, a signal handler ends it with `Again`.
pub fn sleep(nanos: u64, flags: u32) -> Result<()> {
    let until = sys::now().saturating_add(nanos);
    catch_up();
    loop {
        let count = STOP_BELL.count();
        if GATE.has(STOPPED) || sys::now() >= until {
            return Ok(());
        }
        if STOP_BELL.wait(count, until, sys::bell::EVERYONE) && flags & wait::INTERRUPTIBLE != 0 {
            return Err(ErrorKind::Again.into());
        }
    }
}

/// A descriptor that is readable once STOP has begun. This does not make the caller watch.
pub fn stop_fd() -> Result<RawFd> {
    let mut runtime = lock_started()?;
    if let Some(latch) = &runtime.stop_fd {
        return Ok(latch.fd());
    }
    let latch = Latch::new().map_err(|cause| Error::system("make a descriptor", cause))?;
    if GATE.has(STOPPED) {
        latch.trip();
    }
    Ok(runtime.stop_fd.insert(latch).fd())
}

pub fn phase() -> i32 {
    let posted = if inbox::has_post() { crate::phase::ANNOUNCE } else { 0 };
    PHASE.load(Acquire).max(posted)
}

pub fn signal() -> i32 {
    if PHASE.load(Acquire) == 0 { inbox::posted_signal() } else { SIGNAL.load(Acquire) }
}

pub fn remaining_ms() -> i64 {
    if phase() == 0 {
        return -1;
    }
    catch_up();
    let runtime = lock();
    let left = runtime.sequence.remaining(runtime.own_step(), sys::now(), &runtime.facts);
    left.map_or(-1, |nanos| (nanos / MILLISECOND) as i64)
}

pub fn state() -> *const AtomicU32 {
    &raw const GATE.state
}

pub fn consumer_open() -> Result<i64> {
    let id = local::unique_id();
    lock_started()?.sequence.consumers.open(id);
    Ok(id as i64)
}

/// For a consumer that has just found its queue empty after STOP, with no work of its own open:
/// how many milliseconds to wait for an item before asking again, or `Stopped` when it is done.
pub fn consumer_idle(id: i64, flags: u32) -> Result<i64> {
    let runtime = &mut *lock();
    runtime.drive();
    let pause = runtime.sequence.consumer_idle(id as u64, flags, sys::now(), &runtime.facts);
    runtime.drive();
    Ok((pause.ok_or(ErrorKind::Stopped)? / MILLISECOND) as i64)
}

pub fn consumer_close(id: i64) {
    let mut runtime = lock();
    runtime.sequence.consumers.close(id as u64);
    runtime.drive();
}
