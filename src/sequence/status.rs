//! The exit status.

pub const FAILED: i32 = 1;
pub const TIMED_OUT: i32 = 124;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Signal(i32),
    Shutdown(i32),
    Exit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Code(i32),
    DeathBy(i32),
}

impl Status {
    pub fn number(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::DeathBy(signal) => 128 + signal,
        }
    }
}

/// Everything besides the cause that bears on the status.
#[derive(Clone, Copy, Debug, Default)]
pub struct Verdict {
    pub waited: bool,
    pub handler_took_signal: bool,
    pub failed: bool,
    pub timed_out: bool,
    /// The status that a binding expects its language to exit with.
    pub expected: i32,
    /// The status that reached C's `exit`.
    pub actual: Option<i32>,
}

impl Verdict {
    pub fn status(&self, cause: Cause) -> Status {
        let own = self.actual.unwrap_or(self.expected);
        // 128 + n only repeats the cause. It must not hide a failure, and systemd would take it
        // for one.
        let repeats_cause = own > 128 && cause == Cause::Signal(own - 128);
        match cause {
            _ if own != 0 && !repeats_cause => Status::Code(own),
            _ if self.timed_out => Status::Code(TIMED_OUT),
            _ if self.failed => Status::Code(FAILED),
            Cause::Shutdown(status) => Status::Code(status),
            Cause::Signal(signal) if repeats_cause => Status::DeathBy(signal),
            Cause::Signal(_) if self.handler_took_signal => Status::Code(0),
            Cause::Signal(signal) if signal == libc::SIGINT || !self.waited => {
                Status::DeathBy(signal)
            }
            Cause::Signal(_) | Cause::Exit => Status::Code(0),
        }
    }
}
