//! Calling the program's own handler when STOP begins.
//!
//! The runtime raises the signal again, and grace's handler passes that one on. So the program's
//! runs as it would without grace: in a real signal context, interrupting the system call that its
//! thread is blocked in. All but `note_delicate_code` is async-signal-safe.

use super::{BELL, inbox, keeper};
use crate::rows::MILLISECOND;
use crate::sequence::Handler;
use crate::sys::signal::{self, Disposition, Mask};
use crate::sys::{self, bell, library::Library};
use once_cell::race::OnceBox;
use std::ops::Range;
use std::sync::atomic::{AtomicI32, AtomicU8, AtomicU32, AtomicU64, Ordering::SeqCst};

/// How long the first signal's handler waits for the second signal.
const RAISE_PATIENCE: u64 = 2 * MILLISECOND;
/// How often the call is put off for a thread that is inside `malloc` or stdio.
const MAX_RETRIES: u32 = 1000;
/// Without a pause that thread would not have moved.
const RETRY_PAUSE: u64 = MILLISECOND / 5;

static CALL: AtomicU8 = AtomicU8::new(NO_CALL);
const NO_CALL: u8 = 0;
const DUE_AT_STOP: u8 = 1;
const RAISED: u8 = 2;
const RAISE_AGAIN: u8 = 3;
const RUNNING: u8 = 4;
const TOOK: u8 = 5;
const DECLINED: u8 = 6;
static CALLING_THREAD: AtomicI32 = AtomicI32::new(0);
static RETRY_TIME: AtomicU64 = AtomicU64::new(0);
static RETRIES: AtomicU32 = AtomicU32::new(0);
/// The code that holds locks which the sequence and the hooks need.
static DELICATE: OnceBox<Vec<Range<usize>>> = OnceBox::new();

fn step(from: u8, to: u8) -> bool {
    CALL.compare_exchange(from, to, SeqCst, SeqCst).is_ok()
}

pub fn note_delicate_code() {
    DELICATE.get_or_init(|| {
        let functions = [libc::malloc as *const (), libc::fflush as *const ()];
        let libraries =
            functions.into_iter().filter_map(|function| Library::holding(function as usize));
        Box::new(libraries.filter(|file| !file.path.is_empty()).map(|file| file.segment).collect())
    });
}

pub fn schedule() {
    CALL.store(DUE_AT_STOP, SeqCst);
}

/// A handler that was installed after grace's has had the signal already.
pub fn note_taken() {
    CALL.store(TOOK, SeqCst);
}

/// STOP has begun. True if the signal is to be raised.
pub fn release() -> bool {
    step(DUE_AT_STOP, RAISED)
}

/// When to raise the signal again, if the call was put off.
pub fn retry_time() -> Option<u64> {
    (CALL.load(SeqCst) == RAISE_AGAIN).then(|| RETRY_TIME.load(SeqCst))
}

pub fn retry() -> bool {
    step(RAISE_AGAIN, RAISED)
}

/// Whether the signal that has come is the one that was raised.
pub fn accept() -> bool {
    step(RAISED, RUNNING)
}

/// If STOP begins at once, the thread goes from grace's handler straight into the program's. It
/// then never sees an EINTR with its flag unset, after which it could miss the second signal.
pub fn await_raise(number: i32) {
    let give_up = sys::now() + RAISE_PATIENCE;
    while !signal::is_pending(number) && sys::now() < give_up {
        bell::Bell::new().wait(0, sys::now() + RAISE_PATIENCE / 100, bell::EVERYONE);
    }
}

/// `place` is the code that the signal interrupted.
pub fn deliver(number: i32, place: Option<usize>, call_program: impl FnOnce()) {
    // The handler may call `exit`, and so never let go of a lock that this thread is holding.
    let is_delicate =
        DELICATE.get().zip(place).is_some_and(|(code, at)| code.iter().any(|c| c.contains(&at)));
    if inbox::runtime_is_locked() || is_delicate && RETRIES.fetch_add(1, SeqCst) < MAX_RETRIES {
        RETRY_TIME.store(sys::now() + RETRY_PAUSE, SeqCst);
        CALL.store(RAISE_AGAIN, SeqCst);
        return keeper::wake();
    }
    let before = Disposition::of(number);
    CALLING_THREAD.store(sys::thread::tid(), SeqCst);
    call_program();
    CALLING_THREAD.store(0, SeqCst);
    let restored_default = Disposition::of(number).is_default();
    if restored_default {
        before.install(number);
    }
    CALL.store(
        if restored_default && signal::is_pending(number) { DECLINED } else { TOOK },
        SeqCst,
    );
    BELL.ring();
}

pub fn is_under_way_here() -> bool {
    let thread = CALLING_THREAD.load(SeqCst);
    thread != 0 && thread == sys::thread::tid()
}

/// Whether the thread that is calling `exit` is inside a handler of the program's.
pub fn exit_from_handler() -> bool {
    if is_under_way_here() {
        CALLING_THREAD.store(0, SeqCst);
        note_taken();
        return true;
    }
    // The only trace of a handler that grace did not call is that its signal is blocked.
    let blocked = Mask::current();
    [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].into_iter().filter(|s| blocked.has(*s)).any(
        |signal| {
            let current = Disposition::of(signal);
            current.handler().is_some() && !inbox::is_ours(&current)
        },
    )
}

pub fn state() -> Handler {
    match CALL.load(SeqCst) {
        NO_CALL => Handler::None,
        TOOK => Handler::Took,
        DECLINED => Handler::Declined,
        _ => Handler::Pending,
    }
}

pub fn forget() {
    CALL.store(NO_CALL, SeqCst);
    CALLING_THREAD.store(0, SeqCst);
    RETRIES.store(0, SeqCst);
}
