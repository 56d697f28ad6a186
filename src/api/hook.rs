//! Closures as hooks.

use super::{call, whole_ms};
use crate::abi::{self, HookSpec};
use crate::error::Result;
use crate::table::check;
use std::ffi::{CString, c_int, c_void};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// What a hook may return: nothing, or a `Result` whose error fails it. So does a panic.
pub trait HookResult {
    /// The message, if this is a failure.
    fn failure(self) -> Option<String>;
}

impl HookResult for () {
    fn failure(self) -> Option<String> {
        None
    }
}

impl<T, E: Display> HookResult for std::result::Result<T, E> {
    fn failure(self) -> Option<String> {
        self.err().map(|error| format!("{error:#}"))
    }
}

/// A registered hook. Dropping this leaves the hook registered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hook(i64);

impl Hook {
    /// Once this has succeeded the hook is not running, and never will. It waits for a running
    /// hook, or fails with [`Busy`](crate::ErrorKind::Busy) where it cannot.
    pub fn unregister(self) -> Result<()> {
        check(call!(unregister(self.0, 0))).map(drop)
    }
}

/// Registers a hook to run in a [`phase`](mod@crate::phase).
pub fn register_hook<R: HookResult>(
    name: &str,
    phase: i32,
    body: impl FnOnce() -> R + Send + 'static,
) -> Result<Hook> {
    hook(name).phase(phase).register(body)
}

/// Begins to describe a hook. Its phase is FLUSH unless you choose another.
pub fn hook(name: &str) -> HookBuilder<'_> {
    HookBuilder { name, phase: crate::phase::FLUSH, timeout_ms: 0, flags: 0 }
}

/// A hook's options. See [`hook`].
#[derive(Clone, Copy, Debug)]
#[must_use = "call `register`"]
pub struct HookBuilder<'a> {
    name: &'a str,
    phase: i32,
    timeout_ms: u64,
    flags: u32,
}

impl HookBuilder<'_> {
    /// An integer from 100 to 699.
    pub fn phase(self, phase: i32) -> Self {
        Self { phase, ..self }
    }

    /// Gives up on the hook after this long, even if its phase has more time.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout_ms: whole_ms(timeout).max(1), ..self }
    }

    /// Lets the next hook of the same phase start without waiting for this one.
    pub fn concurrent(self) -> Self {
        Self { flags: abi::hook::CONCURRENT, ..self }
    }

    /// Registers the hook.
    pub fn register<R: HookResult, F: FnOnce() -> R + Send + 'static>(
        self,
        body: F,
    ) -> Result<Hook> {
        let data = Box::into_raw(Box::new(body)).cast::<c_void>();
        let spec = HookSpec {
            name: self.name.as_ptr().cast(),
            name_len: self.name.len(),
            phase: self.phase,
            flags: self.flags | abi::hook::USES_THREAD_LOCALS,
            timeout_ms: self.timeout_ms,
            binding: 0,
            function: Some(run::<R, F>),
            release: Some(release::<F>),
            data: data as u64,
        };
        check(call!(register(&spec))).map(Hook).inspect_err(|_| {
            // SAFETY: the runtime did not take the box.
            unsafe { release::<F>(data) };
        })
    }
}

unsafe extern "C" fn run<R: HookResult, F: FnOnce() -> R>(data: *mut c_void) -> c_int {
    // SAFETY: the runtime passes the box to either `run` or `release`, once.
    let body = unsafe { Box::from_raw(data.cast::<F>()) };
    let failure = catch_unwind(AssertUnwindSafe(|| body().failure())).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str);
        let message = message.or(panic.downcast_ref::<&str>().copied());
        Some(format!("it panicked: {}", message.unwrap_or("no message")))
    });
    let Some(failure) = failure else { return 0 };
    let message = CString::new(failure.replace('\0', " ")).unwrap_or_default();
    call!(explain(message.as_ptr(), std::ptr::null()));
    1
}

unsafe extern "C" fn release<F>(data: *mut c_void) -> c_int {
    // SAFETY: as in `run`.
    let body = unsafe { Box::from_raw(data.cast::<F>()) };
    catch_unwind(AssertUnwindSafe(|| drop(body))).is_err().into()
}
