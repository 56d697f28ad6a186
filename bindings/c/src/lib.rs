//! The C ABI. It checks arguments and passes them to the table, whose entries catch panics.

#![allow(clippy::missing_safety_doc, reason = "the header states what C callers owe")]

/// Calls a table function.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        // SAFETY: numbers are checked by the runtime, and the C caller vouches for pointers.
        unsafe { (grace::internal::table().$name)($($argument),*) }
    };
}

pub mod api;
mod binding;
