//! The command line. The help, the man page and the completions all come from here.

use crate::pidfile::parse_pid;
use crate::ready::Check;
use clap::{Args, Parser, ValueHint};
use grace::internal::{Address, parse_duration, signal_name};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// Run, stop and restart any program gracefully
#[derive(Parser)]
#[command(
    name = "grace",
    version,
    max_term_width = 100,
    after_help = "\
Times are written 30 (seconds), 1.5s, 500ms or 1m30s.

Example:
  grace restart --pidfile server.pid -- java -jar app.jar"
)]
pub struct Cli {
    #[command(subcommand)]
    pub subcommand: Subcommand,
}

// Deferred, so that start-up builds the options of one subcommand only.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Subcommand {
    /// Run a program in the foreground; fit for PID 1
    ///
    /// Passes signals on, through wrapper shells too, reaps orphans, and returns the program's
    /// status when its whole process tree has ended.
    #[command(after_help = "\
Example:
  grace run --timeout 30s -- sh -c 'server | tee server.log'")]
    Run(Run),

    /// Start a program in the background, and wait until it is ready
    #[command(after_help = "\
Exit status: 0 ready or already running, 1 failed, 2 bad input, 124 never ready.

Example:
  grace start --pidfile server.pid --ready tcp:8080 -- java -jar app.jar")]
    Start(Start),

    /// Replace a running program, keeping its listening sockets open
    ///
    /// Without COMMAND, the program starts again with the folder and environment that it had.
    /// With COMMAND, it gets this command's, and is started if nothing is running.
    #[command(after_help = "\
Exit status: 0 ready, 1 failed or refused, 2 bad input, 124 never ready.

Example:
  grace restart --pidfile server.pid --listen :8080 -- gunicorn app:app")]
    Restart(Restart),

    /// Ask a process to stop, and wait until it has
    ///
    /// Sends SIGTERM. If the process is a wrapper shell, the program behind it is stopped.
    #[command(after_help = "\
Exit status: 0 ended or not running, 1 failed or refused, 2 bad input, 124 timed out or killed.

Example:
  grace stop --pidfile server.pid --timeout 30s")]
    Stop(Stop),

    /// Wait until a process has ended, without signalling it
    #[command(after_help = "\
Exit status: 0 ended or not running, 1 failed or refused, 2 bad input, 124 timed out or killed.

Example:
  grace wait --pid 4711 --timeout 1m")]
    Wait(Wait),

    /// Say whether a program is running, and what it is doing
    #[command(after_help = "\
Exit status: 0 running, 1 stale pid file, 2 bad input, 3 not running.

Example:
  grace status --pidfile server.pid --json")]
    Status(Status),

    /// Test a program's shutdown
    ///
    /// Starts the program, signals it once it is ready, and draws the timeline of its stop.
    #[command(after_help = "\
Exit status: 0 clean, 1 a bad status or a process left behind, 2 bad input, 124 too slow.

Example:
  grace drill --ready tcp:localhost:8080 -- python server.py")]
    Drill(Drill),

    /// Draw the timeline of a stop from its GRACE_REPORT file
    #[command(after_help = "\
Example:
  grace report /dev/termination-log")]
    Report(Report),

    /// Write the man pages and the shell completions into a folder
    #[command(hide = true)]
    Generate { folder: PathBuf },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub options: RunOptions,
    /// Write a pid file, through which the program can be stopped and restarted
    #[arg(long, value_name = "FILE")]
    pub pidfile: Option<PathBuf>,
    #[command(flatten)]
    pub program: Program,
}

#[derive(Args)]
pub struct Start {
    /// The pid file to write
    #[arg(long, value_name = "FILE")]
    pub pidfile: PathBuf,
    /// Append the program's output here [default: the pid file's name with .log]
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    #[command(flatten)]
    pub options: RunOptions,
    #[command(flatten)]
    pub ready: ReadyOptions,
    #[command(flatten)]
    pub program: Program,
}

#[derive(Args)]
pub struct Restart {
    /// The program's pid file
    #[arg(long, value_name = "FILE")]
    pub pidfile: PathBuf,
    /// Start the new program first, and keep the old one unless the new one proves itself
    #[arg(long)]
    pub overlap: bool,
    /// With --overlap, how long the new program must stay up once it is ready
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "2s")]
    pub settle: Duration,
    /// Send SIGKILL to the old program if it takes longer than this to stop
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub ready: ReadyOptions,
    #[command(flatten)]
    pub sockets: SocketOptions,
    /// Append the output here, if the program has to be started
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
    /// The new program and its arguments [default: as before]
    #[arg(trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct Stop {
    #[command(flatten)]
    pub target: Target,
    /// Send SIGKILL after this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct Wait {
    #[command(flatten)]
    pub target: Target,
    /// Give up after this long [default: never]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub target: Target,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Drill {
    #[command(flatten)]
    pub ready: ReadyOptions,
    /// Let the program run this long once it is ready
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "0s")]
    pub after: Duration,
    /// The signal that asks it to stop
    #[arg(long, value_name = "NAME", value_parser = signal, default_value = "TERM")]
    pub signal: i32,
    /// Fail, and send SIGKILL, if the stop takes longer [default: 10s, or the program's deadline]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub program: Program,
}

#[derive(Args)]
pub struct Report {
    /// The report, or - for standard input
    pub file: PathBuf,
    /// Draw every step of a long report, not only the failed and the slowest
    #[arg(long)]
    pub all: bool,
}

#[derive(Args)]
pub struct Program {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

#[derive(Args)]
pub struct RunOptions {
    #[command(flatten)]
    pub sockets: SocketOptions,
    /// Send SIGKILL when a stop takes longer, and set GRACE_DEADLINE a little shorter
    #[arg(long, value_name = "TIME", value_parser = duration)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct SocketOptions {
    /// Listen on host:port, [::1]:port or unix:PATH and pass the socket on (repeatable)
    #[arg(long, value_name = "ADDR")]
    pub listen: Vec<Address>,
    /// Also pass the first socket as standard input, for a JVM's System.inheritedChannel()
    #[arg(long)]
    pub listen_stdin: bool,
}

#[derive(Args)]
pub struct ReadyOptions {
    /// notify, tcp:ADDR, exec:COMMAND or a time [default: it says so, or stays up for a second]
    #[arg(long, value_name = "CHECK")]
    pub ready: Option<Check>,
    /// Stop the program if it is not ready after this long
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "60s")]
    pub ready_timeout: Duration,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Target {
    /// A pid file, written by grace or by anything else
    #[arg(long, value_name = "FILE")]
    pub pidfile: Option<PathBuf>,
    /// A process id
    #[arg(long, value_name = "N", value_parser = parse_pid, allow_negative_numbers = true)]
    pub pid: Option<i32>,
}

/// Longer times are refused, so that adding one to the clock cannot overflow.
pub const LONGEST: Duration = Duration::from_secs(10 * 365 * 86_400);

pub fn duration(text: &str) -> Result<Duration, String> {
    let duration = parse_duration(text)?;
    if duration > LONGEST { Err("the limit is ten years".into()) } else { Ok(duration) }
}

fn signal(text: &str) -> Result<i32, String> {
    let text = text.trim().to_uppercase();
    let name = format!("SIG{}", text.strip_prefix("SIG").unwrap_or(&text));
    (1..32)
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
        .filter(|number| ![libc::SIGKILL, libc::SIGSTOP].contains(number))
        .find(|&number| signal_name(number) == name || text.parse() == Ok(number))
        .ok_or_else(|| "use a signal that a program can handle, such as TERM or INT".into())
}
