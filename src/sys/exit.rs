//! Ways out of the process.

use super::bell::{Bell, EVERYONE};
use super::signal::{self, Disposition};
use libc::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

unsafe extern "C" {
    fn on_exit(function: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    fn fcloseall() -> c_int;
    static stdout: *mut libc::FILE;
}

/// How the process ends: a status, or a negated signal number.
pub type Ending = c_int;

const AS_ASKED: Ending = Ending::MIN;
static ENDING: AtomicI32 = AtomicI32::new(AS_ASKED);
static DESTRUCTORS_HAVE_BEGUN: AtomicBool = AtomicBool::new(false);

/// Ends the process now, flushing nothing. Safe in a signal handler.
pub fn at_once(ending: Ending) -> ! {
    if ending < 0 {
        Disposition::default_action().install(-ending);
        signal::unblock(-ending);
        // SAFETY: it takes no pointer. As PID 1 it just returns.
        unsafe { libc::raise(-ending) };
    }
    // SAFETY: it takes no pointer.
    unsafe { libc::_exit(if ending < 0 { 128 - ending } else { ending }) }
}

/// Calls C's `exit`, as the last thread of a process does.
pub fn normally() -> ! {
    // SAFETY: no other thread of the program is left to be disturbed.
    unsafe { libc::exit(0) }
}

/// Has `exit` call the function, before all that was registered earlier.
pub fn intercept(function: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the library is pinned, so the function stays loaded.
    unsafe { on_exit(function, std::ptr::null_mut()) };
}

/// Lets the `exit` that is under way run its course, and then ends differently.
pub fn amend(ending: Option<Ending>) {
    ENDING.store(ending.unwrap_or(AS_ASKED), SeqCst);
    if DESTRUCTORS_HAVE_BEGUN.load(SeqCst) {
        intercept(apply_amendment);
    }
}

/// Destructors run after every `atexit` function. One that is registered by a destructor runs
/// after every destructor, and only stdio's flush comes later.
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn destructor() {
        DESTRUCTORS_HAVE_BEGUN.store(true, SeqCst);
        if ENDING.load(SeqCst) != AS_ASKED {
            intercept(apply_amendment);
        }
    }
    destructor
};

extern "C" fn apply_amendment(_: c_int, _: *mut c_void) {
    let ending = ENDING.load(SeqCst);
    if ending != AS_ASKED {
        // SAFETY: in glibc this is the very flush that `exit` ends with.
        unsafe { fcloseall() };
        at_once(ending);
    }
}

/// Flushes C's stdout, and as much else as is not locked: a thread that reads stdin stalls
/// `fflush(NULL)`, and Rust programs hold their stdout's lock for good.
pub fn flush_output() {
    const PATIENCE_NANOS: u64 = 50_000_000;
    static FLUSHED: Bell = Bell::new();
    fn flush_stdio() {
        // SAFETY: null stands for every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        FLUSHED.ring();
    }
    fn flush_rust() {
        let _ = std::io::Write::flush(&mut std::io::stdout());
        FLUSHED.ring();
    }
    // SAFETY: glibc's stdout object is static, and is valid even once closed.
    unsafe { libc::fflush(stdout) };
    let (before, give_up) = (FLUSHED.count(), super::now() + PATIENCE_NANOS);
    let started = [flush_stdio, flush_rust].into_iter().flat_map(super::thread::spawn).count();
    while let count = FLUSHED.count()
        && count - before < started as u32
        && super::now() < give_up
    {
        FLUSHED.wait(count, give_up, EVERYONE);
    }
}

pub fn around_fork(before: extern "C" fn(), parent: extern "C" fn(), child: extern "C" fn()) {
    // SAFETY: the library is pinned, so the functions stay loaded.
    unsafe { libc::pthread_atfork(Some(before), Some(parent), Some(child)) };
}
