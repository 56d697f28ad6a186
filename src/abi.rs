//! The plain data that copies of grace, and the language bindings, exchange.
//!
//! Nothing here may change meaning without a new [`VERSION`].

use std::ffi::{c_char, c_int, c_void};

/// Copies with different versions refuse to work together.
pub const VERSION: u32 = 1;

/// A native hook. It returns 0 for success.
pub type HookFn = unsafe extern "C" fn(data: *mut c_void) -> c_int;

/// Where the core enters a binding: an [`event`], and the token of the hook it is about.
pub type EnterFn = unsafe extern "C" fn(event: c_int, token: u64);

/// A hook to register.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct HookSpec {
    /// Bytes, in any encoding.
    pub name: *const c_char,
    /// How many bytes `name` has.
    pub name_len: usize,
    /// A phase, or for a binding one of the [`moment`]s.
    pub phase: i32,
    /// [`hook`] flags.
    pub flags: u32,
    /// 0 for none.
    pub timeout_ms: u64,
    /// What `attach` returned, or 0 for a native hook.
    pub binding: u32,
    /// A native hook's code.
    pub function: Option<HookFn>,
    /// Called with `data` if a native hook is discarded without having run.
    pub release: Option<HookFn>,
    /// A native hook's argument, or a binding's non-zero token.
    pub data: u64,
}

/// Flags of a hook. All but `CONCURRENT` are for bindings.
pub mod hook {
    /// Runs on a worker, and the next hook of the same phase does not wait for it.
    pub const CONCURRENT: u32 = 1;
    /// Gets `event::CANCEL` with a fifth of its time left: a pool, which then has more to do.
    pub const CANCEL_EARLY: u32 = 2;
    /// Gets `event::CANCEL` just before its time is up: a child process.
    pub const CANCEL_LATE: u32 = 4;
    /// Needs its thread's event loop, so it runs on a worker while that thread polls.
    pub const AWAITS: u32 = 8;
    /// Housekeeping: it is left out of the log and the report if it goes well.
    pub const QUIET: u32 = 16;
    /// Runs on a worker even if its thread is waiting.
    pub const ON_WORKER: u32 = 32;
    /// Its phase is one of the [`moment`](super::moment)s.
    pub const AT_MOMENT: u32 = 64;
    /// Runs on a worker if its thread is exiting, and so has lost its thread-locals.
    pub const USES_THREAD_LOCALS: u32 = 128;
}

/// Places in the order that only bindings can name, with `hook::AT_MOMENT`.
pub mod moment {
    /// As STOP begins, before its hooks.
    pub const STOP_BEGINS: i32 = -1;
    /// Alongside in-flight work, of which the hook is a part. Always concurrent.
    pub const IN_FLIGHT: i32 = -2;
    /// After the last phase: the place to fail for what was left in a queue.
    pub const AUDIT: i32 = -3;
}

/// Why the core enters a binding. Only `RUN` can come on one of the program's own threads.
pub mod event {
    /// Run the hook, call `next` with its outcome, and go on while that returns a token.
    pub const RUN: i32 = 1;
    /// Tell the hook to wrap up. It may have ended, or not quite have begun.
    pub const CANCEL: i32 = 2;
    /// Pass the stack of the hook to `explain`.
    pub const DESCRIBE_HOOK: i32 = 3;
    /// Pass the threads that have open work to `explain`.
    pub const DESCRIBE_WORK: i32 = 4;
    /// Pass the stack of the main thread to `explain`.
    pub const DESCRIBE_MAIN: i32 = 5;
    /// Make the main thread unwind. It reports `main_thread::UNWINDING` as it begins to.
    pub const UNWIND: i32 = 6;
    /// grace is about to end the process: run the language's own exit functions and flush. The
    /// token is the exit status. `wait` does not block any more.
    pub const END: i32 = 7;
}

/// How a binding's hook went.
pub mod outcome {
    /// It ended well.
    pub const OK: i32 = 0;
    /// It threw, or dropped work.
    pub const FAILED: i32 = 1;
    /// It had to use force when it was cancelled.
    pub const TIMED_OUT: i32 = 2;
    /// The language's runtime could not be entered.
    pub const SKIPPED: i32 = 3;
}

/// Flags of `attach`.
pub mod binding {
    /// It owns the main thread, and wants `event::UNWIND` when that neither waits nor watches.
    pub const UNWINDS_MAIN: u32 = 1;
    /// Its `event::END` may end the process, so it comes last.
    pub const ENDS_PROCESS: u32 = 2;
}

/// Flags of `wait`.
pub mod wait {
    /// The thread is ending the program, which is a cause. `status` is its best guess, or 0.
    pub const EXITING: u32 = 1;
    /// With `EXITING` and status 0: the main thread ended normally, so no default clock runs.
    pub const NORMAL_END: u32 = 2;
    /// Return `E_AGAIN`, no longer waiting, when the language's signal handlers need to run.
    pub const INTERRUPTIBLE: u32 = 4;
    /// Return `E_AGAIN`, still waiting, instead of blocking. Eight bytes are written to `fd` when
    /// it is time to call again. `leave` gives up.
    pub const POLL: u32 = 8;
    /// Run no hook on this thread.
    pub const NO_HOOKS: u32 = 16;
    /// With `EXITING`: `status` is no guess, but what the program passed to its exit.
    pub const EXACT: u32 = 32;
}

/// What a binding knows about the main thread.
pub mod main_thread {
    /// The calling thread is the language's main thread.
    pub const THIS: i32 = 1;
    /// It has ended, or is blocked for good in the language's exit.
    pub const GONE: i32 = 2;
    /// It took notice of `event::UNWIND`, and is in-flight work until it waits or exits.
    pub const UNWINDING: i32 = 3;
    /// It died of an uncaught Ctrl+C, which is a stop by SIGINT.
    pub const INTERRUPTED: i32 = 4;
}

/// Whose handler it is that `claim` finds on a signal.
pub mod role {
    /// Work it out from the handler's address.
    pub const UNKNOWN: i32 = 0;
    /// The program's: it is called when STOP begins.
    pub const PROGRAM: i32 = 1;
    /// The language's own: it gets the signal unless the main thread waits or watches.
    pub const INTERRUPT: i32 = 2;
}

/// Flags of `consumer_idle`.
pub mod consumer {
    /// It runs on the main thread, so it must not wait for that thread.
    pub const ON_MAIN: u32 = 1;
    /// Its thread is awaited by an `IN_FLIGHT` hook, so it must not wait for that hook.
    pub const ON_MANAGED_THREAD: u32 = 2;
    /// A pool that drains in DRAIN has a task to finish, consumers aside, which may add an item.
    pub const POOL_IS_BUSY: u32 = 4;
}

/// Bits of the word that `state` points to. A binding may read it to save a call.
pub mod state {
    /// Work guards need a real fence, because `membarrier` is not available (yet).
    pub const FENCED: u32 = 1;
    /// A cause has been posted, and the sequence has not seen it yet.
    pub const STIRRED: u32 = 2;
    /// STOP has begun.
    pub const STOPPED: u32 = 4;
    /// FLUSH has begun.
    pub const SEALED: u32 = 8;
    /// The main thread does not watch.
    pub const UNWATCHED: u32 = 16;
    /// The runtime has not been started in this process.
    pub const DORMANT: u32 = 32;
    /// With none of these set, `keep_running` is true on any thread, and has no side effect.
    pub const ASK: u32 = STIRRED | STOPPED | UNWATCHED | DORMANT;
}
