//! A thread of the program's waits for the sequence, and runs its own hooks meanwhile.

use super::{BELL, Locked, inbox, local, lock};
use crate::abi::{state, wait};
use crate::error::{ErrorKind, Result};
use crate::report::Outcome;
use crate::sequence::{Cause, Waiter};
use crate::sys;
use crate::work::GATE;
use std::sync::atomic::Ordering::Relaxed;

/// Returns the exit status. `flags` are from `abi::wait`. `id` is 0 for the calling thread, or a
/// `unique_id` for a future, which may move between threads.
pub fn wait(flags: u32, status: i32, id: u64, fd: i32) -> Result<i32> {
    wait_locked(lock(), flags, status, id, fd)
}

pub(super) fn wait_locked(
    mut runtime: Locked,
    flags: u32,
    status: i32,
    id: u64,
    fd: i32,
) -> Result<i32> {
    if flags & wait::EXITING != 0 {
        return Ok(runtime.exit(flags, status).sequence.status().number());
    }
    if let Err(error) = runtime.start() {
        runtime.warn(&error.to_string());
        return Ok(1);
    }
    if runtime.own_step().is_some() {
        // The sequence is waiting for this hook, so the hook cannot wait for the sequence.
        return Ok(runtime.sequence.status().number());
    }
    runtime.reclaim_signals();
    if local::is_main() {
        runtime.crew.mask = sys::signal::Mask::current();
        runtime.main_watches();
    }
    let (runtime, is_over) = runtime.wait(flags, if id == 0 { local::id() } else { id }, fd);
    if is_over { Ok(runtime.sequence.status().number()) } else { Err(ErrorKind::Again.into()) }
}

/// Takes back a `wait` with `wait::POLL`.
pub fn leave(id: u64) {
    let mut runtime = lock();
    runtime.sequence.leave(if id == 0 { local::id() } else { id });
    runtime.drive();
}

pub fn unique_id() -> i64 {
    local::unique_id() as i64
}

/// Has the function called, unlocked, when STOP begins and when the sequence is over.
pub fn subscribe(notify: extern "C" fn()) {
    if let Some(library) = sys::library::Library::holding(notify as usize) {
        library.pin();
    }
    lock().subscribers.push(notify);
}

impl Locked {
    /// The calling thread is ending the program. Returns once the sequence is over.
    pub(super) fn exit(mut self, flags: u32, status: i32) -> Self {
        self.abandon_scope();
        if !inbox::is_owner() {
            self.sequence.note_exit_status(status, true);
            return self;
        }
        if GATE.has(state::STIRRED) {
            self.read_inbox();
        }
        if let Some(step) = self.own_step() {
            if status != 0 {
                let notes = self.sequence.hooks[step].notes();
                notes.error = Some(format!("it called exit with status {status}"));
            }
            self.end_own_step(if status == 0 { Outcome::Ok } else { Outcome::Failed }, sys::now());
        }
        self.sequence.note_exit_status(status, flags & wait::EXACT != 0);
        if !self.sequence.is_decided() {
            let (normal_end, timing) = (flags & wait::NORMAL_END != 0, self.config.timing());
            self.sequence.begin(Cause::Exit, normal_end && status == 0, timing, sys::now());
        }
        self.wait(flags, local::id(), -1).0
    }

    /// False if the caller has to come again.
    pub(super) fn wait(mut self, flags: u32, id: u64, fd: i32) -> (Self, bool) {
        let is_main = local::is_main();
        self.sequence.enter(Waiter { id, is_main, flags, fd, next: None, busy: false });
        let (epoch, mut interrupted) = (self.epoch, false);
        let mut now = sys::now();
        loop {
            let count = BELL.count();
            self.advance_at(now, id);
            self.dispatch();
            if epoch != self.epoch {
                return (self, true);
            }
            if let Some(step) = self.pick_up(id, |_| true) {
                (self, now) = self.run_hook(step);
                continue;
            }
            let is_over = self.sequence.is_decided();
            // Once hooks may come, it stays: they would go to a worker while it was away.
            let steps_out =
                interrupted && flags & wait::INTERRUPTIBLE != 0 && !GATE.has(state::STOPPED);
            if is_over || steps_out {
                self.sequence.leave(id);
            }
            if self.sequence.waiters.get(id).is_none() || flags & wait::POLL != 0 {
                return (self, is_over);
            }
            inbox::HAS_WAITER.store(true, Relaxed);
            (self, interrupted) = self.sleep(count);
            inbox::HAS_WAITER.store(false, Relaxed);
            now = sys::now();
        }
    }
}
