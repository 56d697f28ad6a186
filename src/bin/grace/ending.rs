//! How a program ended.

use crate::failure::{FAILED, TIMED_OUT};
use crate::sys::signals;
use grace::internal::signal_name;
use libc::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use serde::{Deserialize, Serialize};
use std::{fmt, process};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Code(i32),
    Signal(i32),
    /// `--timeout` passed, and grace sent SIGKILL.
    TimedOut,
}

impl Ending {
    pub const SUCCESS: Self = Self::Code(0);

    pub fn from_wait_status(status: i32) -> Self {
        if libc::WIFSIGNALED(status) {
            Self::Signal(libc::WTERMSIG(status))
        } else {
            Self::Code(libc::WEXITSTATUS(status))
        }
    }

    /// The number that a shell would show.
    pub fn status(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => 128 + signal,
            Self::TimedOut => TIMED_OUT.into(),
        }
    }

    /// Death by the signal, or the exit code that a JVM and a shell give for it.
    pub fn is_by(self, signal: i32) -> bool {
        self.status() == 128 + signal
    }

    pub fn is_by_stop_signal(self) -> bool {
        [SIGTERM, SIGINT, SIGHUP].into_iter().any(|signal| self.is_by(signal))
    }

    pub fn is_clean(self) -> bool {
        self == Self::SUCCESS || self.is_by_stop_signal()
    }

    /// The exit code of a subcommand that saw this ending and did not want it.
    pub fn failure_code(self) -> u8 {
        if self.status() == i32::from(TIMED_OUT) || self.is_by(SIGKILL) {
            TIMED_OUT
        } else {
            FAILED
        }
    }

    /// Ends this process the same way.
    pub fn repeat(self) -> ! {
        if let Self::Signal(signal) = self {
            signals::die_by(signal);
        }
        process::exit(self.status())
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(formatter, "exited with status {code}"),
            Self::Signal(signal) => write!(formatter, "was ended by {}", signal_name(*signal)),
            Self::TimedOut => formatter.write_str("ran out of time and was killed"),
        }
    }
}
