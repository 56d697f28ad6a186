//! grace's one idle thread. It takes up a cause when nobody is waiting, and keeps the time.

use super::workers::Job;
use super::{BELL, KEEPER, Runtime, forwarding, lock};
use crate::rows::{MILLISECOND, NEVER, Nanos};
use crate::sequence::Stage;
use crate::sys;

/// Nothing announces the end of a process's last thread, so an orphan has to look.
const ORPHAN_POLL: Nanos = 50 * MILLISECOND;

#[derive(Default)]
pub struct Keeper {
    pub is_running: bool,
    /// When it will wake by itself.
    pub due: Nanos,
    /// The main thread has called `pthread_exit`: grace's threads must not keep the process alive.
    pub orphaned: bool,
}

impl Keeper {
    pub fn wake_by(&mut self, time: Nanos) {
        if time < self.due {
            self.due = time;
            if time < sys::watchdog::reminder() {
                wake();
            }
        }
    }

    pub fn orphan(&mut self) {
        self.orphaned = true;
        self.wake_by(0);
    }
}

/// Async-signal-safe.
pub fn wake() {
    BELL.ring_for(1, KEEPER);
}

pub fn keep() {
    sys::thread::set_name(c"grace");
    sys::watchdog::watch_from_this_thread();
    let mut runtime = lock();
    loop {
        let count = BELL.count();
        runtime.keeper.due = 0;
        let next_look = runtime.look_for_last_thread().min(runtime.retry_handler());
        runtime.drive();
        if let Some(job) = runtime.crew.take_stranded() {
            let own_mask = runtime.crew.mask.install();
            (runtime, _) = runtime.run(job);
            own_mask.install();
            continue;
        }
        let due = runtime.sequence.due().min(runtime.narrate_progress()).min(next_look);
        runtime.keeper.due = due;
        drop(runtime);
        BELL.wait(count, due, KEEPER);
        runtime = lock();
    }
}

impl Runtime {
    pub(super) fn own_threads(&self) -> usize {
        usize::from(self.keeper.is_running) + self.crew.workers
    }

    fn retry_handler(&mut self) -> Nanos {
        let time = forwarding::retry_time().unwrap_or(NEVER);
        if time > sys::now() {
            return time;
        }
        self.after_unlock.raise |= forwarding::retry();
        NEVER
    }

    fn look_for_last_thread(&mut self) -> Nanos {
        if !self.keeper.orphaned || !matches!(self.sequence.stage, Stage::Idle | Stage::Released) {
            return NEVER;
        }
        // The main thread is still counted, as a zombie.
        if sys::thread::count() == Some(self.own_threads() + 1) {
            self.keeper.orphaned = false;
            self.crew.add(Job::Exit);
        }
        sys::now() + ORPHAN_POLL
    }
}
