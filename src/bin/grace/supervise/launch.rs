//! Starting the program.

use super::listeners::{FIRST_FD, Listeners};
use crate::failure::{Context, Failure, Result};
use crate::sys::{self, signals};
use crate::words::shown;
use grace::internal::parse_duration;
use rustix::fs::{Access, access};
use rustix::io::fcntl_dupfd_cloexec;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

/// What a shell returns for a command that it cannot find, and for one that it cannot run.
const NOT_FOUND: u8 = 127;
const NOT_RUNNABLE: u8 = 126;

/// A command line, and where it runs. What is `None` is inherited.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<OsString>,
    pub folder: Option<OsString>,
    pub environment: Option<Vec<(OsString, OsString)>>,
}

/// What the program gets from grace.
pub struct Provisions {
    pub listeners: Listeners,
    pub notify_socket: Option<String>,
    pub timeout: Option<Duration>,
    pub own_group: bool,
}

impl Launch {
    pub fn inheriting(command: Vec<OsString>) -> Self {
        Self { command, folder: None, environment: None }
    }

    /// Remembers this folder by the name it was entered by, so that a restart follows a
    /// `current` link that a deployment has moved.
    pub fn here(command: Vec<OsString>) -> Self {
        let real = env::current_dir().ok();
        let named = env::var_os("PWD").map(PathBuf::from);
        let named = named.filter(|path| path.is_absolute() && fs::canonicalize(path).ok() == real);
        let folder = named.or(real).filter(|path| path.is_dir());
        Self { command, folder: folder.map(Into::into), environment: None }
    }

    pub fn command_line(&self) -> String {
        self.command.iter().map(shown).collect::<Vec<_>>().join(" ")
    }

    fn variable(&self, name: &str) -> Option<OsString> {
        let Some(environment) = &self.environment else { return env::var_os(name) };
        environment.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
    }

    /// The file that would be run. A restart asks before it stops anything.
    pub fn executable(&self) -> Result<PathBuf> {
        let folder = Path::new(self.folder.as_deref().unwrap_or(".".as_ref()));
        let name = &self.command[0];
        let search = match name.as_encoded_bytes().contains(&b'/') {
            true => OsString::new(),
            false => self.variable("PATH").unwrap_or("/bin:/usr/bin".into()),
        };
        let mut candidates = env::split_paths(&search).map(|bin| folder.join(bin).join(name));
        let runs = |path: &PathBuf| path.is_file() && access(path, Access::EXEC_OK).is_ok();
        candidates.find(runs).filter(|_| folder.is_dir()).ok_or_else(|| {
            let (name, folder) = (shown(name), shown(folder));
            Failure::failed(format_args!("cannot run {name} in {folder}: no such executable"))
        })
    }

    /// Returns the pid once the program has been executed.
    pub fn spawn(&self, provisions: Provisions) -> Result<i32> {
        // Above the numbers that the listeners will take.
        let spare = FIRST_FD + provisions.listeners.sockets.len() as i32;
        let (mut errors, low) = io::pipe().cannot("make a pipe")?;
        let mut report = fs::File::from(fcntl_dupfd_cloexec(low, spare).cannot("make a pipe")?);
        let Some(pid) = sys::fork().cannot("start a process")? else {
            let Err(error) = self.exec(&provisions, spare);
            let _ = report.write_all(&error.raw_os_error().unwrap_or(libc::EINVAL).to_ne_bytes());
            std::process::exit(NOT_RUNNABLE.into())
        };
        drop(report);
        let mut number = [0; 4];
        if errors.read_exact(&mut number).is_err() {
            return Ok(pid);
        }
        let error = io::Error::from_raw_os_error(i32::from_ne_bytes(number));
        let (code, next) = match error.kind() {
            ErrorKind::NotFound => (NOT_FOUND, "check its name, PATH and any #! line"),
            _ => (NOT_RUNNABLE, "check that it is an executable file"),
        };
        let name = shown(&self.command[0]);
        Err(Failure::new(code, format_args!("cannot run {name}: {error}; {next}")))
    }

    fn exec(&self, provisions: &Provisions, spare: i32) -> io::Result<std::convert::Infallible> {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        if let Some(environment) = &self.environment {
            command.env_clear().envs(environment.iter().cloned());
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        if provisions.own_group {
            command.process_group(0);
        }
        if let Some(address) = &provisions.notify_socket {
            // The watchdog's pings come through us, whoever sends them.
            command.env("NOTIFY_SOCKET", address).env_remove("WATCHDOG_PID");
        }
        if let Some(deadline) = provisions.timeout.and_then(|timeout| self.deadline(timeout)) {
            command.env("GRACE_DEADLINE", format!("{}ms", deadline.as_millis()));
        }
        pass(&provisions.listeners, spare, &mut command)?;
        signals::unblock_all();
        Err(command.exec())
    }

    /// A little under the timeout, unless the environment asks for less.
    fn deadline(&self, timeout: Duration) -> Option<Duration> {
        let ours = timeout - (timeout / 10).min(Duration::from_secs(1));
        let theirs = self.variable("GRACE_DEADLINE");
        let theirs = theirs.and_then(|text| parse_duration(text.to_str()?).ok());
        (ours.as_millis() > 0 && theirs.is_none_or(|theirs| theirs > ours)).then_some(ours)
    }
}

fn pass(listeners: &Listeners, spare: i32, command: &mut Command) -> io::Result<()> {
    let Some(first) = listeners.sockets.first() else { return Ok(()) };
    if listeners.on_stdin {
        rustix::stdio::dup2_stdin(first)?;
    }
    let moved = listeners.sockets.iter().map(|socket| fcntl_dupfd_cloexec(socket, spare));
    for (number, socket) in (FIRST_FD..).zip(moved.collect::<Vec<_>>()) {
        sys::place(socket?.as_fd(), number)?;
    }
    let count = listeners.sockets.len().to_string();
    command.env("LISTEN_FDS", &count).env("LISTEN_PID", sys::own_pid().to_string());
    // Behind a shell LISTEN_PID is not the program's pid; the library goes by this instead.
    command.env("GRACE_LISTEN_FDS", count).env_remove("LISTEN_PIDFDID");
    match &listeners.names {
        Some(names) => command.env("LISTEN_FDNAMES", names),
        None => command.env_remove("LISTEN_FDNAMES"),
    };
    Ok(())
}
