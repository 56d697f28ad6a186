//! From `--pidfile` or `--pid` to the processes that are meant.

use crate::args::Target;
use crate::control::Client;
use crate::ending::Ending;
use crate::failure::{Failure, Result};
use crate::pidfile;
use crate::sys::process::{Process, is_dead, proc_is_ours, stat};
use crate::words::warn;
use rustix::process::{Pid, test_kill_process};

pub enum Found {
    Running(Process),
    /// The supervisor was killed, and these live on.
    Orphaned(Vec<Process>),
    /// The pid file names a process that has ended.
    Stale(i32),
    /// The pid file names nothing that may be signalled. A start may replace it.
    Void(Failure),
    /// With how the last program ended, if that is known.
    Absent(Option<Ending>),
}

impl Found {
    pub fn is_running(&self) -> bool {
        matches!(self, Self::Running(_) | Self::Orphaned(_))
    }
}

impl Target {
    pub fn find(&self) -> Result<Found> {
        let Some(pid) = self.pid else {
            return pidfile::look(self.pidfile.as_ref().expect("clap requires one of the two"));
        };
        match living(pid)? {
            Some(init) if pid == 1 && Client::connect(init).is_none() => Err(Failure::failed(
                format_args!("{init} is the init process; stop its container or machine instead"),
            )),
            Some(process) => Ok(Found::Running(process)),
            None => Ok(Found::Absent(None)),
        }
    }
}

/// The process with this pid, unless it has ended. One that we cannot see has not ended.
pub fn living(pid: i32) -> Result<Option<Process>> {
    if !proc_is_ours() {
        return Err(Failure::failed("this pid namespace's /proc is not mounted; mount it"));
    }
    let is_hidden =
        || Pid::from_raw(pid).map(test_kill_process) == Some(Err(rustix::io::Errno::PERM));
    match stat(pid) {
        None if is_hidden() => Err(not_ours(format_args!("pid {pid}"))),
        stat => Ok(stat.filter(|stat| !is_dead(stat)).and_then(Process::of)),
    }
}

/// The usual reason for a stale pid file beside a running program is a wrapper that was killed.
pub fn warn_of_stale(pid: i32) {
    warn(format_args!(
        "nothing to stop: the pid file names pid {pid}, which has ended; \
         if that was a wrapper and its program still runs, stop that with --pid"
    ));
}

pub fn not_ours(process: impl std::fmt::Display) -> Failure {
    Failure::failed(format_args!(
        "{process} belongs to another user; run grace as that user or as root"
    ))
}
