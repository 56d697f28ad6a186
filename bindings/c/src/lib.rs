//! The C ABI. It checks arguments and passes them to the table, whose entries catch panics.

#![allow(clippy::missing_safety_doc, reason = "the header states what C callers owe")]

/// Calls a table function.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {
        // SAFETY: numbers are checked by the runtime, and the C caller vouches for pointers.
        unsafe { (grace::internal::table().$name)($($argument),*) }
    };
}

/// Puts `pthread_cancel` off for the length of a call, since its unwinding would abort in Rust.
fn uncancelled<T>(call: impl FnOnce() -> T) -> T {
    unsafe extern "C" {
        fn pthread_setcancelstate(state: i32, before: *mut i32) -> i32;
    }
    const DISABLE: i32 = 1;
    let mut before = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { pthread_setcancelstate(DISABLE, &mut before) };
    let result = call();
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(before, &mut before) };
    result
}

pub mod api;
mod binding;
