//! The last line of the deadline: a kernel timer whose signal ends the process.
//!
//! The signal is aimed at grace's own thread, and interrupts whatever that may be stuck in. The
//! same timer can first give that thread a reminder, which spares a quick stop from waking it.

use super::signal::{self, Disposition};
use super::{exit, fd, timespec};
use once_cell::race::OnceBox;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64, Ordering::SeqCst};

const DISARMED: u64 = u64::MAX;
/// If the last message blocks, the next tick ends the process without it.
const REPEAT_NANOS: u64 = 20_000_000;

static SIGNAL: AtomicI32 = AtomicI32::new(0);
/// The registry installs its handler only once, so a forked child needs a copy.
static INSTALLED: OnceBox<Disposition> = OnceBox::new();
static TIMER: AtomicI32 = AtomicI32::new(-1);
static DEADLINE: AtomicU64 = AtomicU64::new(DISARMED);
static REMINDER: AtomicU64 = AtomicU64::new(DISARMED);
static SILENT: AtomicBool = AtomicBool::new(false);

/// Takes a real-time signal that nobody uses. valgrind and the JVM take the topmost ones.
pub fn install(status: i32, silent: bool, remind: fn()) {
    SILENT.store(silent, SeqCst);
    if let Some(installed) = INSTALLED.get() {
        if Disposition::of(SIGNAL.load(SeqCst)).is_default() {
            installed.install(SIGNAL.load(SeqCst));
        }
        return;
    }
    let mut candidates = (libc::SIGRTMIN()..libc::SIGRTMAX() - 4).rev();
    let Some(number) = candidates.find(|number| Disposition::of(*number).is_default()) else {
        return;
    };
    let bite = move |info: &libc::siginfo_t| {
        if info.si_code != libc::SI_TIMER {
            exit::at_once(-number);
        }
        if super::now() < DEADLINE.load(SeqCst) {
            REMINDER.store(DISARMED, SeqCst);
            program();
            return remind();
        }
        if !SILENT.swap(true, SeqCst) {
            signal::unblock(number);
            fd::write_stderr(b"grace: the deadline has passed; GRACE_DEADLINE raises it\n");
        }
        exit::at_once(status);
    };
    // SAFETY: the action makes only async-signal-safe calls.
    if unsafe { signal_hook_registry::register_sigaction(number, bite) }.is_ok() {
        SIGNAL.store(number, SeqCst);
        INSTALLED.get_or_init(|| Box::new(Disposition::of(number)));
    }
}

/// Makes the calling thread the one that the timer interrupts.
pub fn watch_from_this_thread() {
    // SAFETY: all zeroes is a valid sigevent.
    let mut event: libc::sigevent = unsafe { std::mem::zeroed() };
    event.sigev_notify = libc::SIGEV_THREAD_ID;
    event.sigev_signo = SIGNAL.load(SeqCst);
    event.sigev_notify_thread_id = super::thread::tid();
    let mut timer: libc::c_int = -1;
    // SAFETY: both pointers are to live values of the types that the kernel expects.
    unsafe { libc::syscall(libc::SYS_timer_create, libc::CLOCK_MONOTONIC, &event, &mut timer) };
    TIMER.store(timer, SeqCst);
    signal::unblock(event.sigev_signo);
    program();
}

/// Arms it for a time of the monotonic clock; `u64::MAX` disarms it.
pub fn arm(deadline: u64) {
    if DEADLINE.swap(deadline, SeqCst) != deadline && is_installed() {
        program();
    }
}

/// Arms it unless it is armed. Returns true if the reminder is going to come. Safe in a signal
/// handler.
pub fn arm_if_idle(deadline: u64, reminder: u64) -> bool {
    if DEADLINE.compare_exchange(DISARMED, deadline, SeqCst, SeqCst).is_err() {
        return false;
    }
    if !is_installed() {
        return false;
    }
    let reminds = reminder < deadline && TIMER.load(SeqCst) >= 0;
    REMINDER.store(if reminds { reminder } else { DISARMED }, SeqCst);
    program();
    reminds
}

/// When the reminder comes, or `u64::MAX`.
pub fn reminder() -> u64 {
    REMINDER.load(SeqCst)
}

/// The program may have taken the signal since, or reset it: then the timer must stay quiet.
fn is_installed() -> bool {
    INSTALLED
        .get()
        .is_some_and(|ours| ours.handler() == Disposition::of(SIGNAL.load(SeqCst)).handler())
}

/// A forked child inherits no timer.
pub fn forget() {
    if is_installed() {
        Disposition::default_action().install(SIGNAL.load(SeqCst));
    }
    TIMER.store(-1, SeqCst);
    DEADLINE.store(DISARMED, SeqCst);
    REMINDER.store(DISARMED, SeqCst);
}

fn next_tick() -> u64 {
    DEADLINE.load(SeqCst).min(REMINDER.load(SeqCst))
}

/// Any thread may be doing the same, so it goes on until what it set is still what is wanted.
fn program() {
    loop {
        let tick = next_tick();
        let it_value = timespec(if tick == DISARMED { 0 } else { tick });
        let time = libc::itimerspec { it_value, it_interval: timespec(REPEAT_NANOS) };
        let timer = TIMER.load(SeqCst);
        // SAFETY: the time is live, and the kernel refuses an unknown timer.
        unsafe {
            libc::syscall(libc::SYS_timer_settime, timer, libc::TIMER_ABSTIME, &time, 0usize)
        };
        if next_tick() == tick {
            return;
        }
    }
}
