//! The subcommands.

pub mod drill;
pub mod generate;
pub mod report;
pub mod restart;
pub mod run;
pub mod start;
pub mod status;
pub mod stop;
