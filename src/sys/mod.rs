//! Linux and glibc, behind small safe functions. Nothing here imports the rest of the crate.

pub mod bell;
pub mod discovery;
pub mod exit;
pub mod fd;
pub mod latch;
pub mod library;
pub mod signal;
pub mod socket;
pub mod thread;
pub mod watchdog;

use std::io;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// The monotonic clock in nanoseconds. Safe in a signal handler.
pub fn now() -> u64 {
    let mut time = timespec(0);
    // SAFETY: the pointer is to a live timespec.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * NANOS_PER_SECOND + time.tv_nsec as u64
}

pub fn pid() -> i32 {
    std::process::id() as i32
}

pub fn errno() -> i32 {
    io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

pub fn set_errno(value: i32) {
    // SAFETY: the location is this thread's own errno.
    unsafe { *libc::__errno_location() = value };
}

fn timespec(nanos: u64) -> libc::timespec {
    libc::timespec {
        tv_sec: (nanos / NANOS_PER_SECOND) as _,
        tv_nsec: (nanos % NANOS_PER_SECOND) as _,
    }
}

fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
