//! The signal handler, and the mailbox through which it reaches the runtime.
//!
//! Up to `read_inbox`, all of this is async-signal-safe: atomics and system calls, with no
//! allocation, thread-local or wait for a lock. A sender fills the mailbox, then sets `STIRRED`,
//! then rings.

use super::{BELL, KEEPER, PROGRAM, RUNTIME, Runtime, forwarding};
use crate::abi::state;
use crate::rows::{MILLISECOND, NEVER, SECOND};
use crate::sequence::Cause;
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
/// How long a waiting thread has the stop to itself.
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

impl Route {
    /// Whether the program's handler is to be called when STOP begins.
    fn is_for_stop(&self) -> bool {
        self.program.load(SeqCst) != 0 && !self.interrupts.load(SeqCst)
    }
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
/// The thread that the kernel chose for the signal.
static RECEIVER: AtomicI32 = AtomicI32::new(0);
static TIME: AtomicU64 = AtomicU64::new(0);
static INFO: [AtomicU64; INFO_WORDS] = [const { AtomicU64::new(0) }; INFO_WORDS];
const INFO_WORDS: usize = size_of::<siginfo_t>() / 8;
/// The signal reached grace through a handler that was installed later.
static CHAINED: AtomicBool = AtomicBool::new(false);

pub extern "C" fn on_signal(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let errno = sys::errno();
    // The program's handler may chain back to this one.
    if number != CAUSE.load(SeqCst) || !forwarding::is_under_way_here() {
        route(number, info, context);
    }
    sys::set_errno(errno);
}

fn route(number: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let route = &ROUTES[number as usize];
    let program = route.program.load(SeqCst);
    // SAFETY: `claim` read the address from the kernel's table.
    let call_program = |info| unsafe { signal::call_handler(program, number, info, context) };
    let current = Disposition::of(number);
    let chained = !is_ours(&current);
    if !is_owner() {
        return match program {
            _ if chained => {}
            0 => sys::exit::at_once(-number),
            _ => call_program(info),
        };
    }
    // Code that chains to a handler, or restores it, through `signal` passes only the number.
    let is_direct = !chained && current.gets_info();
    if number == CAUSE.load(SeqCst) && forwarding::accept() {
        let context = if is_direct { context } else { std::ptr::null_mut() };
        // SAFETY: it is null, or what the kernel passed.
        let place = unsafe { signal::interrupted_code(context) };
        return forwarding::deliver(number, place, || call_program(saved_info()));
    }
    if route.interrupts.load(SeqCst) && !MAIN_ATTENDS.load(SeqCst) && !is_stopping() {
        INTERRUPT_PASSED_ON.store(true, SeqCst);
        return call_program(info);
    }
    if chained && route.yields.load(SeqCst) {
        return;
    }
    let info = if is_direct { info } else { std::ptr::null_mut() };
    // SAFETY: it is null, or what the kernel passed.
    if number == libc::SIGINT && unsafe { signal::sender(info) } != Some(sys::pid()) {
        force_on_second_interrupt();
    }
    let is_first = post(number, || {
        RECEIVER.store(sys::thread::tid(), SeqCst);
        CHAINED.store(chained, SeqCst);
        // SAFETY: as above; a siginfo_t is made of whole, aligned words.
        let words = unsafe { info.cast::<[u64; INFO_WORDS]>().as_ref() };
        INFO.iter().zip(words.unwrap_or(&[0; _])).for_each(|(to, from)| to.store(*from, SeqCst));
        // SAFETY: only the one sender that is filling the mailbox touches it.
        unsafe { (*saved_info()).si_signo = number };
    });
    if is_first && route.is_for_stop() && !HAS_WAITER.load(SeqCst) {
        forwarding::await_raise(number);
    }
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

/// False if another cause came first.
fn post(cause: i32, fill: impl FnOnce()) -> bool {
    if MAILBOX.compare_exchange(EMPTY, FILLING, SeqCst, SeqCst).is_err() {
        return false;
    }
    // Ctrl+C has just killed the reader of a pipeline, too.
    signal::survive_broken_pipes();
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
    true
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

/// The thread that got the signal, and the signal.
pub fn posted_route() -> (i32, i32) {
    (RECEIVER.load(SeqCst), CAUSE.load(SeqCst))
}

pub fn runtime_is_locked() -> bool {
    matches!(RUNTIME.try_lock(), Err(TryLockError::WouldBlock))
}

pub fn note_stopping() {
    STOPPING.store(true, SeqCst);
    if !has_post() {
        signal::survive_broken_pipes();
    }
}

pub fn note_main_attends() {
    MAIN_ATTENDS.store(true, SeqCst);
}

pub fn open() {
    OWNER.store(sys::pid(), SeqCst);
}

pub fn forget_parent() {
    for number in [&OWNER, &CAUSE] {
        number.store(0, SeqCst);
    }
    for flag in [&HAS_WAITER, &STOPPING, &MAIN_ATTENDS, &INTERRUPT_PASSED_ON, &FORCED] {
        flag.store(false, SeqCst);
    }
    FIRST_INTERRUPT.store(NEVER, SeqCst);
    MAILBOX.store(EMPTY, SeqCst);
    forwarding::forget();
}

impl Runtime {
    pub(super) fn read_inbox(&mut self) {
        GATE.clear(state::STIRRED);
        if MAILBOX.compare_exchange(FULL, READ, SeqCst, SeqCst).is_ok() {
            self.abandon_scope();
            self.take_cause();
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
            if route.is_for_stop() {
                forwarding::schedule();
            } else if CHAINED.load(SeqCst) {
                forwarding::note_taken();
            }
        }
        self.sequence.begin(cause, false, self.config.timing(), TIME.load(SeqCst));
    }
}
