//! The safe Rust API. Like the other bindings, it only translates calls to the table.

mod future;
mod hook;
mod net;
pub mod testing;

pub use future::{Stopping, WaitAsync, stopping, wait_async};
pub use hook::{Hook, HookBuilder, HookResult, hook, register_hook};
pub use net::{Connection, Listener, accept, listen, readable};

use crate::error::Result;
use crate::table::{check, fast};
use std::os::fd::BorrowedFd;
use std::time::Duration;

/// Calls a table function whose arguments are plain numbers, or pointers that the caller has just
/// taken from references.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        // SAFETY: such arguments are all that the table's functions require.
        unsafe { ($crate::table::table().$name)($($argument),*) }
    };
}
use call;

fn whole_ms(time: Duration) -> u64 {
    time.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

/// Claims the signals, or takes them back from whoever has replaced the handler since.
///
/// Other calls claim them as needed, so most programs can do without it.
pub fn init() -> Result<()> {
    check(call!(init())).map(drop)
}

/// Sets the deadline, which is 9 s by default. `GRACE_DEADLINE` overrides it.
pub fn set_deadline(deadline: Duration) -> Result<()> {
    check(call!(set_deadline(whole_ms(deadline)))).map(drop)
}

/// Keeps the process serving for this long after SIGTERM. `GRACE_DELAY` overrides it.
pub fn set_delay(delay: Duration) -> Result<()> {
    check(call!(set_delay(whole_ms(delay)))).map(drop)
}

/// Replaces the signals that cause a stop: SIGTERM, SIGINT and SIGHUP by default.
pub fn set_signals(signals: &[i32]) -> Result<()> {
    check(call!(set_signals(signals.as_ptr(), signals.len()))).map(drop)
}

/// Blocks until a stop is over, and returns the status to pass to [`std::process::exit`].
#[must_use = "pass it to std::process::exit"]
pub fn wait() -> i32 {
    check(call!(wait(0, 0, 0, -1))).map_or(1, |status| status as i32)
}

/// Begins a stop that ends with this status, and returns at once.
pub fn shutdown(status: i32) {
    call!(shutdown(status));
}

/// In a forked child, keeps the parent's hooks.
pub fn adopt() -> Result<()> {
    check(call!(adopt())).map(drop)
}

/// Tells a supervisor, if there is one, that start-up is done.
pub fn ready() -> Result<()> {
    check(call!(ready())).map(drop)
}

/// On the main thread, promises that it will call [`wait`] or exit: hooks from DRAIN on wait for that.
pub fn watch() -> Result<()> {
    check(call!(watch())).map(drop)
}

/// True until STOP begins. A main thread that calls it [`watch`]es.
#[inline]
pub fn keep_running() -> bool {
    fast::keep_running()
}

/// Sleeps, but not past the beginning of STOP.
pub fn sleep(time: Duration) {
    call!(sleep(time.as_nanos().try_into().unwrap_or(u64::MAX), 0));
}

/// A descriptor that is readable, for good, once STOP begins. A main thread that calls it [`watch`]es.
pub fn fd() -> Result<BorrowedFd<'static>> {
    watch()?;
    let fd = check(call!(stop_fd()))?;
    // SAFETY: grace keeps it open for the life of the process.
    Ok(unsafe { BorrowedFd::borrow_raw(fd as i32) })
}

/// The phase that the stop has reached, or 0 before a stop.
pub fn phase() -> i32 {
    call!(phase()).max(0)
}

/// The signal that caused the stop, if one did.
pub fn signal() -> Option<i32> {
    Some(call!(signal())).filter(|signal| *signal > 0)
}

/// The time left: in a hook its own, elsewhere the current phase's. `None` if no clock is running.
pub fn remaining() -> Option<Duration> {
    call!(remaining_ms()).try_into().ok().map(Duration::from_millis)
}

/// Work that a stop waits for, until it is dropped on any thread.
#[derive(Debug)]
#[must_use = "the work ends when this is dropped"]
pub struct Work(());

impl Drop for Work {
    #[inline]
    fn drop(&mut self) {
        fast::work_end();
    }
}

/// Begins work, unless STOP has begun.
#[inline]
#[must_use = "the work ends when this is dropped"]
pub fn work() -> Option<Work> {
    fast::work_begin().then(|| Work(()))
}

/// Begins work that follows from accepted work, unless FLUSH has begun.
#[must_use = "the work ends when this is dropped"]
pub fn continue_work() -> Option<Work> {
    call!(work_continue()).then(|| Work(()))
}

/// How much work is open.
pub fn work_count() -> u64 {
    call!(work_count()).max(0) as u64
}
