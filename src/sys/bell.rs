//! A wake-up that needs no lock and no descriptor, so a signal handler can give it.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// Sleepers name their group with a bit, so that a ring can spare some of them.
pub const EVERYONE: u32 = !0;

/// Read `count`, look at what you are waiting for, then `wait`: no ring in between is missed.
pub struct Bell {
    count: AtomicU32,
    sleepers: AtomicU32,
}

impl Bell {
    pub const fn new() -> Self {
        Self { count: AtomicU32::new(0), sleepers: AtomicU32::new(0) }
    }

    pub fn count(&self) -> u32 {
        self.count.load(SeqCst)
    }

    pub fn ring(&self) {
        self.ring_for(i32::MAX, EVERYONE);
    }

    pub fn ring_for(&self, at_most: i32, groups: u32) {
        self.count.fetch_add(1, SeqCst);
        if self.sleepers.load(SeqCst) > 0 {
            self.futex(libc::FUTEX_WAKE_BITSET, at_most as u32, ptr::null(), groups);
        }
    }

    /// Sleeps until a ring, or until a time of the monotonic clock (`u64::MAX` for none).
    /// Returns true if a signal handler cut the sleep short.
    pub fn wait(&self, count: u32, until: u64, group: u32) -> bool {
        let time = super::timespec(until);
        let time = if until == u64::MAX { ptr::null() } else { &raw const time };
        self.sleepers.fetch_add(1, SeqCst);
        let result = self.futex(libc::FUTEX_WAIT_BITSET, count, time, group);
        self.sleepers.fetch_sub(1, SeqCst);
        result < 0 && super::errno() == libc::EINTR
    }

    fn futex(
        &self,
        operation: i32,
        value: u32,
        time: *const libc::timespec,
        groups: u32,
    ) -> libc::c_long {
        let (word, operation) = (self.count.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG);
        // SAFETY: the word outlives the call, and the time is null or does too.
        unsafe { libc::syscall(libc::SYS_futex, word, operation, value, time, 0usize, groups) }
    }
}
