//! The signal handler, and the mailbox through which it reaches the runtime.
//!
//! Up to `read_inbox`, all of this is async-signal-safe: atomics and system calls, with no
//! allocation, thread-local or wait for a lock. A sender fills the mailbox, then sets `STIRRED`,
//! then rings.

use super::{BELL, KEEPER, PROGRAM, RUNTIME, Runtime};
use crate::abi::state;
use crate::rows::{MILLISECOND, NEVER, SECOND};
use crate::sequence::{Cause, Handler};
use crate::sys::signal::{self, Disposition};
use crate::sys::{self, bell::Bell};
use crate::work::GATE;
use libc::{c_int, c_void, siginfo_t};
use std::sync::TryLockError;
use std::sync::atomic::{
    AtomicBool, AtomicI32, AtomicU8, AtomicU64, AtomicUsize, Ordering::SeqCst,
};

/// How long a second Ctrl+C lets the keeper try to write the report.
const TIME_FOR_A_REPORT: u64 = 50 * MILLISECOND;
const KEEPER_SLEEPS_ON: u64 = 5 * MILLISECOND;

/// What the handler knows about one signal.
pub struct Route {
    /// The program's handler, or 0.
    pub program: AtomicUsize,
    /// That handler gets the signal itself, unless the main thread waits or watches.
    pub interrupts: AtomicBool,
    /// It is a cause only while nobody else handles it.
    pub yields: AtomicBool,
}

pub static ROUTES: [Route; 65] = [const {
    Route {
        program: AtomicUsize::new(0),
        interrupts: AtomicBool::new(false),
        yields: AtomicBool::new(false),
    }
}; 65];

/// The process whose runtime is listening. A child of `clone` or `vfork` has no runtime.
static OWNER: AtomicI32 = AtomicI32::new(0);
pub static DEADLINE: AtomicU64 = AtomicU64::new(0);
/// A hint: if it is stale, the keeper is only late by `KEEPER_SLEEPS_ON`.
pub static HAS_WAITER: AtomicBool = AtomicBool::new(false);
static STOPPING: AtomicBool = AtomicBool::new(false);
static MAIN_ATTENDS: AtomicBool = AtomicBool::new(false);
pub static FIRST_INTERRUPT: AtomicU64 = AtomicU64::new(NEVER);
pub static INTERRUPT_PASSED_ON: AtomicBool = AtomicBool::new(false);
static FORCED: AtomicBool = AtomicBool::new(false);

static MAILBOX: AtomicU8 = AtomicU8::new(EMPTY);
const EMPTY: u8 = 0;
const FILLING: u8 = 1;
const FULL: u8 = 2;
const READ: u8 = 3;
/// A signal, or `-1 - status` for `shutdown`.
static CAUSE: AtomicI32 = AtomicI32::new(0);
static TIME: AtomicU64 = AtomicU64::new(0);
static INFO: [AtomicU64; INFO_WORDS] = [const { AtomicU64::new(0) }; INFO_WORDS];
const INFO_WORDS: usize = size_of::<siginfo_t>() / 8;
/// The signal reached grace through a handler that was installed later.
static CHAINED: AtomicBool = AtomicBool::new(false);

/// The call to the program's handler.
static CALL: AtomicU8 = AtomicU8::new(NO_CALL);
const NO_CALL: u8 = 0;
const DUE_AT_STOP: u8 = 1;
const RAISED: u8 = 2;
const RAISE_AGAIN: u8 = 3;
const RUNNING: u8 = 4;
const TOOK: u8 = 5;
const DECLINED: u8 = 6;
static CALLING_THREAD: AtomicI32 = AtomicI32::new(0);

pub extern "C" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let errno = sys::errno();
    // The program's handler may chain back to this one.
    if number != CAUSE.load(SeqCst) || !is_in_program_handler() {
        route(number, info, context);
    }
    sys::set_errno(errno);
}

fn route(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let route = &ROUTES[number as usize];
    let program = route.program.load(SeqCst);
    // SAFETY: `claim` read the address from the kernel's table.
    let call_program = |info| unsafe { signal::call_handler(program, number, info, context) };
    if !is_owner() {
        return if program == 0 { sys::exit::at_once(-number) } else { call_program(info) };
    }
    if number == CAUSE.load(SeqCst)
        && CALL.compare_exchange(RAISED, RUNNING, SeqCst, SeqCst).is_ok()
    {
        return deliver(number, || call_program(saved_info()));
    }
    if route.interrupts.load(SeqCst) && !MAIN_ATTENDS.load(SeqCst) && !is_stopping() {
        INTERRUPT_PASSED_ON.store(true, SeqCst);
        return call_program(info);
    }
    let current = Disposition::of(number);
    let chained = !is_ours(&current);
    if chained && route.yields.load(SeqCst) {
        return;
    }
    // Code that chains to a handler, or restores it, through `signal` does not pass a siginfo.
    let info = if !chained && current.gets_info() { info } else { std::ptr::null_mut() };
    // SAFETY: it is null, or what the kernel passed.
    if number == libc::SIGINT && unsafe { signal::sender(info) } != Some(sys::pid()) {
        force_on_second_interrupt();
    }
    post(number, || {
        CHAINED.store(chained, SeqCst);
        // SAFETY: as above; a siginfo_t is made of whole, aligned words.
        let words = unsafe { info.cast::<[u64; INFO_WORDS]>().as_ref() };
        INFO.iter().zip(words.unwrap_or(&[0; _])).for_each(|(to, from)| to.store(*from, SeqCst));
        // SAFETY: only the one sender that is filling the mailbox touches it.
        unsafe { (*saved_info()).si_signo = number };
    });
}

fn is_in_program_handler() -> bool {
    let thread = CALLING_THREAD.load(SeqCst);
    thread != 0 && thread == sys::thread::tid()
}

/// Calls the program's handler, for the signal that `release_to_program` raised.
fn deliver(number: c_int, call_program: impl FnOnce()) {
    // That handler may call `exit`, which needs the lock that this very thread may be holding.
    if matches!(RUNTIME.try_lock(), Err(TryLockError::WouldBlock)) {
        CALL.store(RAISE_AGAIN, SeqCst);
        return stir();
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

/// Launchers such as npm deliver one Ctrl+C twice, so a quick second one does not count.
fn force_on_second_interrupt() {
    let now = sys::now();
    if now.saturating_sub(FIRST_INTERRUPT.fetch_min(now, SeqCst)) >= SECOND {
        FORCED.store(true, SeqCst);
        stir();
        Bell::new().wait(0, now + TIME_FOR_A_REPORT, sys::bell::EVERYONE);
        sys::exit::at_once(-libc::SIGINT);
    }
}

fn post(cause: i32, fill: impl FnOnce()) {
    if MAILBOX.compare_exchange(EMPTY, FILLING, SeqCst, SeqCst).is_ok() {
        let now = sys::now();
        CAUSE.store(cause, SeqCst);
        TIME.store(now, SeqCst);
        fill();
        MAILBOX.store(FULL, SeqCst);
        GATE.set(state::STIRRED);
        // A waiting thread takes the stop up itself, and is quicker with no other thread awake.
        let reminder = if HAS_WAITER.load(SeqCst) { now + KEEPER_SLEEPS_ON } else { NEVER };
        let will_be_reminded = sys::watchdog::arm_if_idle(now + DEADLINE.load(SeqCst), reminder);
        BELL.ring_for(i32::MAX, if will_be_reminded { PROGRAM } else { KEEPER | PROGRAM });
    }
}

pub fn post_shutdown(status: u8) {
    if !is_stopping() {
        post(-1 - i32::from(status), || {});
    }
}

fn stir() {
    GATE.set(state::STIRRED);
    BELL.ring();
}

fn saved_info() -> *mut siginfo_t {
    INFO.as_ptr().cast_mut().cast()
}

pub fn is_ours(disposition: &Disposition) -> bool {
    disposition.handler() == Some(on_signal as signal::Handler as usize)
}

pub fn is_owner() -> bool {
    OWNER.load(SeqCst) == sys::pid()
}

fn is_stopping() -> bool {
    STOPPING.load(SeqCst) || has_post()
}

pub fn has_post() -> bool {
    MAILBOX.load(SeqCst) != EMPTY
}

/// The signal that has been posted, or 0.
pub fn posted_signal() -> i32 {
    CAUSE.load(SeqCst).max(0)
}

pub fn note_stopping() {
    STOPPING.store(true, SeqCst);
}

pub fn note_main_attends() {
    MAIN_ATTENDS.store(true, SeqCst);
}

pub fn open() {
    OWNER.store(sys::pid(), SeqCst);
}

pub fn forget_parent() {
    for number in [&OWNER, &CAUSE, &CALLING_THREAD] {
        number.store(0, SeqCst);
    }
    for flag in [&HAS_WAITER, &STOPPING, &MAIN_ATTENDS, &INTERRUPT_PASSED_ON, &FORCED] {
        flag.store(false, SeqCst);
    }
    FIRST_INTERRUPT.store(NEVER, SeqCst);
    MAILBOX.store(EMPTY, SeqCst);
    CALL.store(NO_CALL, SeqCst);
}

pub fn handler() -> Handler {
    match CALL.load(SeqCst) {
        NO_CALL => Handler::None,
        TOOK => Handler::Took,
        DECLINED => Handler::Declined,
        _ => Handler::Pending,
    }
}

/// The signal to raise, so that the program's handler runs as it would have without grace: in a
/// real signal context, interrupting the system call that the program is blocked in.
pub fn release_to_program() -> Option<i32> {
    CALL.compare_exchange(DUE_AT_STOP, RAISED, SeqCst, SeqCst).ok().map(|_| CAUSE.load(SeqCst))
}

/// True if the calling thread is inside the program's handler, from which it will not return.
pub fn exit_from_program_handler() -> bool {
    let inside = is_in_program_handler();
    if inside {
        CALLING_THREAD.store(0, SeqCst);
        CALL.store(TOOK, SeqCst);
    }
    inside
}

impl Runtime {
    pub(super) fn read_inbox(&mut self) {
        GATE.clear(state::STIRRED);
        if MAILBOX.compare_exchange(FULL, READ, SeqCst, SeqCst).is_ok() {
            self.abandon_scope();
            self.take_cause();
        }
        if CALL.compare_exchange(RAISE_AGAIN, RAISED, SeqCst, SeqCst).is_ok() {
            self.after_unlock.raise = Some(CAUSE.load(SeqCst));
        }
        if FORCED.load(SeqCst) {
            self.record_forced_end();
            sys::exit::at_once(-libc::SIGINT);
        }
    }

    fn take_cause(&mut self) {
        let cause = match CAUSE.load(SeqCst) {
            signal @ 1.. => Cause::Signal(signal),
            status => Cause::Shutdown(-1 - status),
        };
        if let (Cause::Signal(number), false) = (cause, self.sequence.has_begun()) {
            let route = &ROUTES[number as usize];
            // SAFETY: the handler copied a whole siginfo_t there.
            self.sender = unsafe { signal::sender(saved_info()) };
            if route.program.load(SeqCst) != 0 && !route.interrupts.load(SeqCst) {
                CALL.store(DUE_AT_STOP, SeqCst);
            } else if CHAINED.load(SeqCst) {
                CALL.store(TOOK, SeqCst);
            }
        }
        self.sequence.begin(cause, false, self.config.timing(), TIME.load(SeqCst));
    }
}
