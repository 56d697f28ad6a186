//! What C programs call. include/grace.h is generated from this file.

#![allow(non_camel_case_types)]

use crate::uncancelled;
use grace::internal::{HookSpec, fast, wait};
use std::ffi::{CStr, c_char, c_int, c_void};

/// Fail readiness checks and leave service discovery. The process is still serving.
pub const GRACE_PHASE_ANNOUNCE: i32 = 100;
/// Stop taking new work. In-flight work is awaited right after this phase.
pub const GRACE_PHASE_STOP: i32 = 200;
/// Empty pools and close connections.
pub const GRACE_PHASE_DRAIN: i32 = 300;
/// Save queues and caches.
pub const GRACE_PHASE_FLUSH: i32 = 400;
/// Release locks and close databases.
pub const GRACE_PHASE_CLOSE: i32 = 500;
/// Flush logs and telemetry.
pub const GRACE_PHASE_LOGS: i32 = 600;

/// The hook runs on a worker, and the next hook of the same phase does not wait for it.
pub const GRACE_CONCURRENT: u32 = 1;

/// A null pointer, an unknown flag or an impossible duration.
pub const GRACE_E_INVALID: c_int = -1;
/// A phase outside 100 to 699.
pub const GRACE_E_PHASE: c_int = -2;
/// No hook has this id.
pub const GRACE_E_UNKNOWN_HOOK: c_int = -3;
/// A signal that cannot be a cause.
pub const GRACE_E_SIGNAL: c_int = -4;
/// The stop has gone past the point where this could be done.
pub const GRACE_E_STOPPED: c_int = -5;
/// The hook is running, and cannot be waited for.
pub const GRACE_E_BUSY: c_int = -6;
/// More than 1,000,000 hooks, 10,000 concurrent hooks, or 4,096 bytes of name.
pub const GRACE_E_LIMIT: c_int = -7;
/// An address that cannot be understood.
pub const GRACE_E_ADDRESS: c_int = -8;
/// The system refused; errno says why.
pub const GRACE_E_SYSTEM: c_int = -9;
/// Nothing is ready yet.
pub const GRACE_E_AGAIN: c_int = -10;
/// The process has already loaded a copy of grace that this one cannot work with.
pub const GRACE_E_INCOMPATIBLE: c_int = -11;
/// A bug in grace.
pub const GRACE_E_INTERNAL: c_int = -12;

/// A hook. It returns 0 for success, and never runs inside a signal handler.
pub type grace_hook_fn = Option<unsafe extern "C" fn(data: *mut c_void) -> c_int>;

/// Claims the signals, or takes them back from a runtime that has replaced the handler since.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_init() -> c_int {
    uncancelled(|| call!(init()))
}

/// Sets the deadline, 9,000 ms by default. GRACE_DEADLINE overrides it.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_set_deadline(ms: u64) -> c_int {
    call!(set_deadline(ms))
}

/// Keeps the process serving for this long after SIGTERM. It must be shorter than the deadline,
/// so set that first. GRACE_DELAY overrides it.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_set_delay(ms: u64) -> c_int {
    call!(set_delay(ms))
}

/// Replaces the signals that cause a stop: SIGTERM, SIGINT and SIGHUP by default. A count of 0
/// leaves every signal to the program.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn grace_set_signals(signals: *const c_int, count: usize) -> c_int {
    call!(set_signals(signals, count))
}

/// Registers a hook and returns its id, which is positive. A phase is any integer from 100 to
/// 699; within one phase the hook registered last runs first. `data` must outlive main.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn grace_register_hook(
    name: *const c_char,
    phase: i32,
    hook: grace_hook_fn,
    data: *mut c_void,
) -> i64 {
    // SAFETY: the same arguments have the same requirements.
    unsafe { grace_register_hook_ex(name, phase, hook, data, 0, 0) }
}

/// Like grace_register_hook, with a timeout of the hook's own (0 for none) and GRACE_CONCURRENT.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn grace_register_hook_ex(
    name: *const c_char,
    phase: i32,
    hook: grace_hook_fn,
    data: *mut c_void,
    timeout_ms: u64,
    flags: u32,
) -> i64 {
    // SAFETY: the caller vouches that it is null or a C string.
    let name_len = if name.is_null() { 0 } else { unsafe { CStr::from_ptr(name) }.count_bytes() };
    let (function, data) = (hook, data as u64);
    let spec = HookSpec {
        name,
        name_len,
        phase,
        flags,
        timeout_ms,
        binding: 0,
        function,
        release: None,
        data,
    };
    uncancelled(|| call!(register(&spec)))
}

/// Removes a hook. Once this has returned 0, the hook is not running and never will.
///
/// Blocks while the hook runs; GRACE_E_BUSY inside the hook itself, or once it is out of time.
/// Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_unregister_hook(id: i64) -> c_int {
    uncancelled(|| call!(unregister(id, 0)))
}

/// In a hook, says why it fails: `return grace_fail("disk full");`. It returns 1.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn grace_fail(message: *const c_char) -> c_int {
    call!(explain(message, std::ptr::null()));
    1
}

/// Returns the exit status, never negative, once a stop is over: `return grace_wait();`. Hooks
/// that this thread registered run on it meanwhile.
///
/// Blocks. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_wait() -> c_int {
    Some(uncancelled(|| call!(wait(0, 0, 0, -1)))).filter(|status| *status >= 0).unwrap_or(1)
}

/// Begins a stop that ends with this status. The first cause of a stop wins.
///
/// Does not block. Signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_shutdown(status: c_int) {
    call!(shutdown(status));
}

/// In a forked child, keeps the parent's hooks: for a daemon or a preloaded worker.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_adopt() -> c_int {
    uncancelled(|| call!(adopt()))
}

/// On the main thread, promises that it will call grace_wait or exit. It then "watches": hooks
/// from DRAIN on wait for it, and ending the process is left to it.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_watch() -> c_int {
    uncancelled(|| call!(watch()))
}

/// True until STOP begins. A main thread that calls it watches.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_keep_running() -> bool {
    fast::keep_running()
}

/// Sleeps, but not past the beginning of STOP.
///
/// Blocks. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_sleep(ms: u64) {
    call!(sleep(ms.saturating_mul(1_000_000), 0));
}

/// A descriptor that is readable, for good, once STOP begins. It is grace's: do not close it. A
/// main thread that calls it watches.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_fd() -> c_int {
    uncancelled(|| call!(watch()));
    uncancelled(|| call!(stop_fd()))
}

/// The phase that the stop has reached, or 0 before a stop.
///
/// Does not block. Signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_phase() -> i32 {
    call!(phase()).max(0)
}

/// The signal that caused the stop, or 0.
///
/// Does not block. Signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_signal() -> c_int {
    call!(signal()).max(0)
}

/// The time left: in a hook its own, elsewhere the current phase's. -1 if no clock is running.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_remaining_ms() -> i64 {
    call!(remaining_ms()).max(-1)
}

/// Begins work that a stop waits for. False, with nothing begun, once STOP has begun.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_work_begin() -> bool {
    fast::work_begin()
}

/// Begins work that follows from accepted work. False, with nothing begun, from FLUSH on.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_work_continue() -> bool {
    call!(work_continue())
}

/// Ends one piece of work, on any thread. With no work open it is reported and ignored.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_work_end() {
    fast::work_end();
}

/// How much work is open, not counting a main thread that watches.
///
/// Does not block. Signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_work_count() -> i64 {
    call!(work_count()).max(0)
}

/// Returns a listener for "host:port", "[::1]:port" or "unix:PATH". If the process inherited one
/// with that address (LISTEN_FDS, or descriptor 0), that socket is used. You close it.
///
/// Blocks only to resolve a host name. Not signal-safe.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn grace_listen(address: *const c_char) -> c_int {
    uncancelled(|| call!(listen(address)))
}

/// Returns a connection, which is open work until you call grace_work_end. After STOP it returns
/// those that the kernel had already queued, then GRACE_E_STOPPED. It makes the listener
/// non-blocking. A main thread that calls it watches.
///
/// Blocks. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_accept(listener: c_int) -> c_int {
    uncancelled(|| call!(accept(listener, 0)))
}

/// grace_accept for an event loop: GRACE_E_AGAIN when no connection is there.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_try_accept(listener: c_int) -> c_int {
    uncancelled(|| call!(accept(listener, wait::POLL)))
}

/// Waits for a request: 1 when there is something to read (or the peer has closed), 0 when STOP
/// has begun and the connection has stayed idle for a quarter of a second.
///
/// Blocks. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_readable(fd: c_int) -> c_int {
    uncancelled(|| call!(readable(fd, 0)))
}

/// Tells a supervisor (systemd, or the grace command) that start-up is done. 0 if there is none.
///
/// Blocks only while the supervisor's queue is full. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_ready() -> c_int {
    uncancelled(|| call!(ready()))
}

/// The message for a GRACE_E_* code. For the calling thread's latest error it names the bad
/// value, and is valid until that thread's next error.
///
/// Does not block. Not signal-safe.
#[unsafe(no_mangle)]
pub extern "C" fn grace_strerror(code: c_int) -> *const c_char {
    call!(strerror(code))
}
