//! The processes that stay with a program while it runs.

mod generation;
pub mod keeper;
pub mod launch;
pub mod listeners;
pub mod notify;
pub mod supervisor;
