//! Why a subcommand did not succeed, and the exit code that says so.

use crate::words::warn;
use serde::{Deserialize, Serialize};
use std::fmt::Display;

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub const FAILED: u8 = 1;
pub const BAD_INPUT: u8 = 2;
pub const NOT_RUNNING: u8 = 3;
pub const TIMED_OUT: u8 = 124;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub code: u8,
    /// Empty if everything has been said already.
    pub message: String,
}

impl Failure {
    pub fn new(code: u8, message: impl Display) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn failed(message: impl Display) -> Self {
        Self::new(FAILED, message)
    }

    pub fn bad_input(message: impl Display) -> Self {
        Self::new(BAD_INPUT, message)
    }

    /// Adds a line: what follows from it, or what to do.
    pub fn and(self, line: impl Display) -> Self {
        Self::new(self.code, format_args!("{}\ngrace: {line}", self.message))
    }

    /// Prints the message, and returns the exit code.
    pub fn print(&self) -> u8 {
        if !self.message.is_empty() {
            warn(&self.message);
        }
        self.code
    }
}

pub fn busy(why: &str) -> Failure {
    Failure::failed(format_args!("{why}; try again when `grace status` no longer says so"))
}

pub trait Context<T> {
    /// Turns an error of the system into "cannot `action`: the cause".
    fn cannot(self, action: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|cause| Failure::failed(format_args!("cannot {action}: {cause}")))
    }
}
