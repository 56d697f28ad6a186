//! Errors: a code for programs, and a message that names the cause for people.

use std::borrow::Cow;
use std::ffi::CStr;
use std::{fmt, io};

/// The kinds of [`Error`]. The values are the C ABI's `GRACE_E_*` codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A null pointer, an unknown flag or an impossible duration.
    Invalid = -1,
    /// A phase outside 100 to 699.
    Phase = -2,
    /// No hook has this id.
    UnknownHook = -3,
    /// A signal that cannot be a cause.
    Signal = -4,
    /// The stop has gone past the point where this could be done.
    Stopped = -5,
    /// The hook is running, and cannot be waited for.
    Busy = -6,
    /// A stated limit was reached.
    Limit = -7,
    /// An address that cannot be understood.
    Address = -8,
    /// The system refused.
    System = -9,
    /// Nothing is ready yet.
    Again = -10,
    /// The process holds a copy of grace that this one cannot work with.
    Incompatible = -11,
    /// A bug in grace.
    Internal = -12,
}

impl ErrorKind {
    const MESSAGES: [(Self, &'static CStr); 12] = [
        (Self::Invalid, c"invalid argument"),
        (Self::Phase, c"a phase is an integer from 100 to 699"),
        (Self::UnknownHook, c"no hook has this id"),
        (Self::Signal, c"this signal cannot be a cause of a stop"),
        (Self::Stopped, c"the process is stopping"),
        (Self::Busy, c"the hook is running"),
        (Self::Limit, c"a limit of grace was reached"),
        (Self::Address, c"bad address; use host:port, [::1]:port or unix:PATH"),
        (Self::System, c"a system call failed"),
        (Self::Again, c"nothing is ready yet"),
        (Self::Incompatible, c"the process has already loaded an incompatible version of grace"),
        (Self::Internal, c"internal error in grace"),
    ];

    pub(crate) fn from_code(code: i64) -> Option<Self> {
        Self::MESSAGES.iter().map(|entry| entry.0).find(|kind| *kind as i64 == code)
    }

    pub(crate) fn message(self) -> &'static CStr {
        Self::MESSAGES[(-1 - self as i32) as usize].1
    }

    pub(crate) fn because(self, message: impl Into<Cow<'static, str>>) -> Error {
        Error { kind: self, message: message.into(), errno: None }
    }
}

/// Why a call failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: Cow<'static, str>,
    pub(crate) errno: Option<i32>,
}

/// The result of a call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// What sort of error it is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn system(attempt: &str, cause: io::Error) -> Self {
        let error = ErrorKind::System.because(format!("cannot {attempt}: {cause}"));
        Self { errno: cause.raw_os_error(), ..error }
    }
}

impl From<ErrorKind> for Error {
    fn from(kind: ErrorKind) -> Self {
        kind.because(kind.message().to_string_lossy())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = error.errno.map_or(io::ErrorKind::Other, |n| Self::from_raw_os_error(n).kind());
        Self::new(kind, error)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
