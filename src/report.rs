//! What happened during a stop: the JSON object that `GRACE_REPORT` receives.

use serde::{Deserialize, Serialize};

/// The format version that this release writes.
pub const FORMAT: u32 = 1;

/// One stop. Times are milliseconds since the cause.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    /// The format version.
    pub format: u32,
    /// The signal's name, `shutdown` or `exit`.
    pub cause: String,
    /// Who sent the signal, where the kernel says.
    pub sender_pid: Option<u32>,
    /// The process that stopped.
    pub pid: u32,
    /// The exit status; death by signal n is 128 + n.
    pub status: i32,
    /// When the deadline fell, or `None` if no clock was running.
    pub deadline_ms: Option<u64>,
    /// How long the process kept serving on purpose.
    #[serde(default)]
    pub delay_ms: u64,
    /// How long the stop took.
    pub duration_ms: f64,
    /// Work that was still open when its time ran out.
    pub unfinished_work: u64,
    /// The rows of the time table that had something to do, in order.
    #[serde(default)]
    pub rows: Vec<Row>,
    /// Steps left out to fit a termination log. Failures are the last to go.
    #[serde(default)]
    pub omitted_steps: u64,
    /// The steps, in the order they started.
    pub steps: Vec<Step>,
}

/// A phase, or the wait for in-flight work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// `ANNOUNCE`, `STOP`, `WORK`, `DRAIN`, `FLUSH`, `CLOSE` or `LOGS`.
    pub name: String,
    /// When it began.
    pub start_ms: f64,
    /// When it had to be over, or `None` if no clock was running.
    pub cutoff_ms: Option<f64>,
}

/// A hook, or something else that the stop waited for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// The hook's name. It is the user's text, and may hold any character.
    pub name: String,
    /// The phase; 299 for in-flight work and 699 for the exit.
    pub phase: i32,
    /// When it started.
    pub start_ms: f64,
    /// How long it ran, or has run so far.
    pub duration_ms: f64,
    /// How it went.
    pub outcome: Outcome,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Where it failed or was stuck, a frame per line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
}

/// How a step went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It ended well, in time.
    Ok,
    /// It returned an error, threw or panicked.
    Failed,
    /// It ran past its time.
    TimedOut,
    /// It was never started, because its language's runtime was gone.
    Skipped,
}
