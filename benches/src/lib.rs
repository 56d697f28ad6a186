//! The job that every Rust contestant in a stop does: see contestants/README.md.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static TOTAL: AtomicU64 = AtomicU64::new(0);
static RAN: AtomicU64 = AtomicU64::new(0);
static FIRST: AtomicU64 = AtomicU64::new(0);

/// How many hooks to register.
pub fn hooks() -> u64 {
    TOTAL.store(std::env::args().nth(1).unwrap().parse().unwrap(), Relaxed);
    TOTAL.load(Relaxed)
}

pub fn hook() {
    let ran = RAN.fetch_add(1, Relaxed) + 1;
    if ran == 1 {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: the pointer is to a live timespec.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
        FIRST.store(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64, Relaxed);
    }
    if ran == TOTAL.load(Relaxed) {
        println!("{} {ran}", FIRST.load(Relaxed));
    }
}
