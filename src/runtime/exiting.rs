//! C's `exit`, through which every language's normal end passes, and grace's own end.

use super::local::{self, LOCAL};
use super::{forwarding, inbox, lock};
use crate::abi::wait;
use crate::rows::{NEVER, SECOND};
use crate::sequence::{Stage, Status};
use crate::sys::{self, exit::Ending, signal::Mask};
use crate::work::GATE;
use libc::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

/// `exit` takes each function off its list before calling it. With spares, threads that exit at
/// the same moment each meet one, and do not end the process under the hooks.
const SPARE_INTERCEPTS: usize = 8;

/// The thread whose `exit` is allowed to go on.
static EXITER: AtomicU64 = AtomicU64::new(0);

pub fn intercept_exits() {
    EXITER.store(0, SeqCst);
    (0..SPARE_INTERCEPTS).for_each(|_| intercept_first());
}

pub fn intercept_first() {
    sys::exit::intercept(on_exit);
}

/// `exit` begins with the calling thread's thread-local destructors. From there grace's function
/// can go to the front of the list, ahead of all that was registered after it. This takes the
/// loader's lock, so call it unlocked.
pub fn intercept_main_first() {
    struct Intercept;
    impl Drop for Intercept {
        fn drop(&mut self) {
            intercept_first();
        }
    }
    thread_local!(static INTERCEPT: Intercept = const { Intercept });
    if local::is_main() {
        let _ = INTERCEPT.try_with(|_| ());
    }
}

pub fn ending(status: Status) -> Ending {
    match status {
        Status::Code(code) => code,
        Status::DeathBy(signal) => -signal,
    }
}

extern "C" fn on_exit(status: c_int, _: *mut c_void) {
    let status = status & 0xff;
    if LOCAL.with(|local| local.exited_with.get()) != Some(status) && inbox::is_owner() {
        let _ = std::panic::catch_unwind(|| exit(status));
        LOCAL.with(|local| local.exited_with.set(Some(status)));
    }
}

fn exit(status: c_int) {
    let me = local::id();
    let is_first = EXITER.compare_exchange(0, me, SeqCst, SeqCst).err().is_none_or(|id| id == me);
    let in_handler = forwarding::exit_from_handler();
    if in_handler {
        prepare_exit_from_handler(status);
    }
    let mut runtime = lock();
    if runtime.facts.bindings.is_halting() && !runtime.sequence.is_decided() {
        return;
    }
    let mut flags = wait::EXITING | wait::EXACT;
    if !runtime.sequence.is_decided() {
        intercept_first();
        let may_hang = settle_own_work(runtime.own_threads());
        if in_handler {
            flags |= wait::NO_HOOKS;
        } else if local::is_main() {
            runtime.crew.mask = Mask::current();
            flags |= if may_hang { 0 } else { wait::NORMAL_END };
        }
    }
    // CPython's finalization puts back the default action, which a further SIGTERM would meet.
    if runtime.sequence.is_decided() {
        runtime.reclaim_signals();
    }
    runtime = runtime.exit(flags, status);
    runtime.publish_report();
    let ending = ending(runtime.sequence.status());
    sys::exit::amend((ending != status || !is_first).then_some(ending));
    if !is_first && !matches!(runtime.sequence.stage, Stage::Ending(..)) {
        drop(runtime);
        sys::thread::park_for_good();
    }
}

/// The handler may have interrupted `malloc`, or grace itself, and will never return to it.
fn prepare_exit_from_handler(status: c_int) {
    let now = sys::now();
    sys::watchdog::arm_if_idle(now + inbox::DEADLINE.load(SeqCst), NEVER);
    while inbox::runtime_is_locked() {
        if sys::now() > now + SECOND {
            let message = b"grace: a signal handler called exit in the middle of a call to grace, so no hook can run\n";
            sys::fd::write_stderr(message);
            sys::exit::at_once(status.max(1));
        }
        std::thread::yield_now();
    }
}

/// An exiting thread never ends its own work, but C cannot tell that from work it has handed to
/// another thread. Returns true if it has left such doubtful work to be awaited.
fn settle_own_work(own_threads: usize) -> bool {
    let Some(slot) = LOCAL.with(|local| local.slot.get()).filter(|slot| slot.open() > 0) else {
        return false;
    };
    let has_company = sys::thread::count().is_none_or(|threads| threads > own_threads + 1);
    let doubtful = has_company && (local::is_main() || slot.hands_work_on.load(Relaxed));
    if !doubtful {
        GATE.write_off(slot);
    }
    doubtful
}

/// For a Python without the binding: an uncaught KeyboardInterrupt kills it before C's `exit`.
pub extern "C" fn after_python() {
    if inbox::INTERRUPT_PASSED_ON.load(SeqCst) && inbox::is_owner() {
        let runtime = lock();
        if !runtime.facts.bindings.any() {
            drop(runtime.exit(wait::EXITING | wait::NORMAL_END, 0));
        }
    }
}
