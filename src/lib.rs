//! Graceful shutdown for a whole process.

mod address;
pub mod report;
mod text;

/// What the `grace` command shares with the library. Not for users.
#[doc(hidden)]
pub mod internal {
    pub use crate::address::Address;
    pub use crate::text::{parse_duration, printable, signal_name};
}
