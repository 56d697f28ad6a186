//! A wake-up that needs no lock and no descriptor, so a signal handler can give it.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// Read `count`, look at what you are waiting for, then `wait`: no ring in between is missed.
pub struct Bell(AtomicU32);

impl Bell {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn count(&self) -> u32 {
        self.0.load(SeqCst)
    }

    pub fn ring(&self) {
        self.ring_for(i32::MAX);
    }

    pub fn ring_for(&self, sleepers: i32) {
        self.0.fetch_add(1, SeqCst);
        let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word outlives the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), wake, sleepers) };
    }

    /// Sleeps until a ring, or until a time of the monotonic clock (`u64::MAX` for none).
    /// Returns true if a signal handler cut the sleep short.
    pub fn wait(&self, count: u32, until: u64) -> bool {
        let time = super::timespec(until);
        let time = if until == u64::MAX { ptr::null() } else { &raw const time };
        let wait = libc::FUTEX_WAIT_BITSET | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word and the time outlive the call.
        let result = unsafe {
            libc::syscall(libc::SYS_futex, self.0.as_ptr(), wait, count, time, 0usize, !0u32)
        };
        result < 0 && super::errno() == libc::EINTR
    }
}
