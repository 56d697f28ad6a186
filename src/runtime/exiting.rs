//! C's `exit`, through which every language's normal end passes, and grace's own end.

use super::local::{self, LOCAL};
use super::{inbox, lock};
use crate::abi::wait;
use crate::sequence::{Stage, Status};
use crate::sys::{self, exit::Ending};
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
    let mut runtime = lock();
    if runtime.facts.bindings.is_halting() && !runtime.sequence.is_decided() {
        return;
    }
    let mut flags = wait::EXITING | wait::EXACT;
    if !runtime.sequence.is_decided() {
        intercept_first();
        let may_hang = settle_own_work(runtime.own_threads());
        if local::is_main() && !may_hang {
            flags |= wait::NORMAL_END;
        }
        if inbox::exit_from_program_handler() {
            flags |= wait::NO_HOOKS;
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
