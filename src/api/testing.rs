//! Unit tests for your own shutdown, with no signals and no exit.
//!
//! ```
//! use grace::{phase, report::Outcome, testing::Scope};
//!
//! let scope = Scope::open()?;
//! grace::register_hook("cache", phase::FLUSH, || Err::<(), _>("disk full"))?;
//! let report = scope.stop()?;
//! assert_eq!((report.status, report.steps[0].outcome), (1, Outcome::Failed));
//! # Ok::<(), grace::Error>(())
//! ```

use super::call;
use crate::abi::wait;
use crate::error::{ErrorKind, Result};
use crate::report::Report;
use crate::table::check;
use std::ffi::CStr;

/// While it lives, every call to grace from any thread goes to a private runtime with default
/// settings. Tests that open a scope take turns.
#[derive(Debug)]
pub struct Scope(());

impl Scope {
    /// Waits for any other thread's scope to close, and opens one.
    pub fn open() -> Result<Self> {
        check(call!(scope_open())).map(|_| Self(()))
    }

    /// Stops as SIGTERM would, unless [`shutdown`](crate::shutdown) was called, and waits for the end.
    pub fn stop(&self) -> Result<Report> {
        check(call!(scope_stop(libc::SIGTERM, wait::NO_HOOKS)))?;
        let json = call!(scope_report());
        if json.is_null() {
            return Err(ErrorKind::Stopped.because("a real stop has ended the test scope"));
        }
        // SAFETY: it is a C string that lasts until the scope closes.
        let json = unsafe { CStr::from_ptr(json) };
        serde_json::from_slice(json.to_bytes())
            .map_err(|error| ErrorKind::Internal.because(error.to_string()))
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        call!(scope_close());
    }
}
