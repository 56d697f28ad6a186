//! The ways to tell that a program is ready.

use crate::failure::{Failure, Result};
use crate::words::shown;
use grace::internal::Address;
use rustix::process::{Pid, Signal, kill_process_group};
use socket2::{Socket, Type};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::str::FromStr;
use std::time::Duration;

const CONNECTS_WITHIN: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub enum Check {
    Notify,
    Tcp(Address),
    /// A shell command, and the folder to run it in.
    Exec(String, OsString),
    After(Duration),
}

impl FromStr for Check {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (kind, rest) = text.split_once(':').unwrap_or((text, ""));
        match (kind.trim().to_lowercase().as_str(), rest.trim()) {
            ("notify", "") => Ok(Self::Notify),
            ("tcp", port) if port.parse::<u16>().is_ok() => format!("tcp:localhost:{port}").parse(),
            ("tcp", address) => address.parse().map(Self::Tcp).map_err(|error| error.to_string()),
            ("exec", command) if !command.is_empty() => Ok(Self::Exec(command.into(), ".".into())),
            _ => crate::args::duration(text)
                .map(Self::After)
                .map_err(|_| "use notify, tcp:ADDR, exec:COMMAND or a duration such as 2s".into()),
        }
    }
}

impl Check {
    /// As `--ready` takes it.
    pub fn text(&self) -> String {
        match self {
            Self::Notify => "notify".into(),
            Self::Tcp(address) => format!("tcp:{address}"),
            Self::Exec(command, _) => format!("exec:{command}"),
            Self::After(time) => format!("{}ms", time.as_millis()),
        }
    }

    /// For before the launch: a server that is there already would pass in the program's place.
    pub fn refuse_if_answered(&self) -> Result {
        match self {
            Self::Tcp(address) if Probe::default().passes(self) => {
                Err(Failure::failed(format_args!(
                    "another process accepts connections on {} already, so --ready would prove nothing; \
                 stop it (`ss -lp` names it), or use another check",
                    shown(address.to_string())
                )))
            }
            _ => Ok(()),
        }
    }

    /// A socket that grace holds open accepts connections whatever the program does.
    pub fn is_answered_by_grace(&self, listen: &[String]) -> bool {
        let Self::Tcp(probed) = self else { return false };
        let held = listen.iter().filter_map(|text| text.parse::<Address>().ok());
        held.flat_map(|held| held.candidates().to_vec()).any(|held| {
            let everywhere = held.as_socket().filter(|held| held.ip().is_unspecified());
            let mut ports = probed.candidates().iter().filter_map(|c| Some(c.as_socket()?.port()));
            probed.matches(&held) || ports.any(|port| everywhere.is_some_and(|e| e.port() == port))
        })
    }
}

/// Tries a check from outside. It holds the `exec:` command while that runs.
#[derive(Default)]
pub struct Probe(Option<Child>);

impl Probe {
    pub fn passes(&mut self, check: &Check) -> bool {
        match (check, &mut self.0) {
            (Check::Tcp(address), _) => address.candidates().iter().any(|candidate| {
                let socket = Socket::new(candidate.domain(), Type::STREAM, None);
                socket.and_then(|socket| socket.connect_timeout(candidate, CONNECTS_WITHIN)).is_ok()
            }),
            (Check::Exec(command, folder), None) => {
                let mut shell = Command::new("/bin/sh");
                shell.args(["-c", command]).current_dir(folder).process_group(0);
                self.0 = shell
                    .stdin(Stdio::null())
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .ok();
                false
            }
            (_, Some(child)) => {
                let Ok(Some(status)) = child.try_wait() else { return false };
                self.0 = None;
                status.success()
            }
            _ => false,
        }
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        if let Some(child) = &self.0 {
            let _ = kill_process_group(Pid::from_child(child), Signal::TERM);
        }
    }
}
