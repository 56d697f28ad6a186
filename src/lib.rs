//! Graceful shutdown for a whole process: one signal handler, one deadline and one order of
//! cleanup, shared with any C, Python and Java code in it.
//!
//! # Promises
//!
//! 1. Each hook runs once, in a known order, however the process is asked to end.
//! 2. Accepted work finishes before what it uses is flushed and closed, while there is time.
//! 3. The deadline (9 s, or `GRACE_DEADLINE`) holds, whatever is stuck.
//! 4. A stuck or failed hook takes no other hook's turn, and shows in the exit status.
//! 5. Forks, children, other signal handlers and normal exits work as they did.
//!
//! # Limits
//!
//! Linux with glibc only. SIGKILL, a crash and `_exit` do not ask, so no hook runs for them. A hook
//! that runs out of time is not killed; the next one starts beside it.
//!
//! # Example
//!
//! ```no_run
//! use grace::phase;
//! use std::time::Duration;
//!
//! grace::register_hook("cache", phase::FLUSH, || std::fs::write("cache.txt", "saved"))?;
//! while grace::keep_running() {
//!     grace::sleep(Duration::from_secs(1));
//! }
//! std::process::exit(grace::wait());
//! # Ok::<(), grace::Error>(())
//! ```

#![warn(missing_docs)]
#![cfg_attr(grace_loom, allow(unused))]

mod abi;
mod address;
#[cfg(not(grace_loom))]
mod api;
mod config;
mod error;
mod hooks;
mod notify;
pub mod phase;
pub mod report;
mod report_file;
mod rows;
#[cfg(not(grace_loom))]
mod runtime;
mod sequence;
mod sys;
#[cfg(not(grace_loom))]
mod table;
mod text;
mod work;

#[cfg(not(grace_loom))]
pub use api::*;
pub use error::{Error, ErrorKind, Result};

/// What the language bindings and the `grace` command are built on. Not for users.
#[doc(hidden)]
#[cfg(not(grace_loom))]
pub mod internal {
    pub use crate::abi::*;
    pub use crate::address::Address;
    pub use crate::table::{Table, check, fast, table};
    pub use crate::text::{parse_duration, printable, signal_name};
}

#[cfg(doctest)]
#[doc = include_str!("../docs/rust.md")]
struct TheManualsPrograms;
