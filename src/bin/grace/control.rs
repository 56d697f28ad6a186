//! The control channel between a supervisor and the other subcommands.
//!
//! It is an abstract socket, so it leaves no file and has no limit on the pid file's path. Anyone
//! can reach such a socket, so each end checks who the other is.

use crate::ending::Ending;
use crate::failure::Failure;
use crate::supervise::launch::Launch;
use crate::sys::channel::Channel;
use crate::sys::process::{Process, stat};
use crate::sys::{self, has_come, own_pid, own_uid};
use serde::{Deserialize, Serialize};
use socket2::{Domain, SockAddr, Socket, Type};
use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::{Duration, Instant};
use std::{fs, io};

/// How long either end waits for the other to take or give a message.
pub const ANSWERS_WITHIN: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
pub enum Request {
    Stop {
        signal: i32,
        timeout: Option<Duration>,
    },
    Restart(Restart),
    /// The new program is ready. Only from the client that had it launched.
    Accept,
    /// It did not become ready in time.
    Reject,
}

#[derive(Serialize, Deserialize)]
pub struct Restart {
    pub launch: Option<Launch>,
    pub overlap: bool,
    pub timeout: Option<Duration>,
}

/// `State` and `Finished` go to every client, the rest to the one that starts or restarts.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    /// The first notice, and again after each change.
    State(State),
    Refused(Failure),
    /// Somebody else is starting or running the program.
    Taken,
    /// The new program's output begins at this offset in the log.
    Launched {
        log_offset: u64,
    },
    SaidReady,
    /// The program asked for this much more time to stop.
    Extend(Duration),
    Leftovers(Vec<String>),
    NewEnded(Ending),
    OldEnded(Ending),
    /// Nothing is left, and the pid file is gone.
    Finished(Ending),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Starting,
    Running,
    Restarting,
    Stopping,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    pub phase: Phase,
    pub programs: Vec<Process>,
    pub command: String,
    pub folder: Option<OsString>,
    pub listen: Vec<String>,
    pub log: Option<OsString>,
    /// The `--ready` that it was started with.
    pub ready_check: Option<String>,
    pub said_ready: bool,
    /// The program has begun to stop, or has ended and left something to clear up.
    pub is_stopping: bool,
    /// The program's last `STATUS=`.
    pub progress: Option<String>,
}

fn name_prefix(pid: i32) -> String {
    format!("grace-control.{pid}.")
}

pub struct Server(UnixListener);

impl Server {
    pub fn bind() -> io::Result<Self> {
        // Unguessable, so that nobody can take the name first.
        let name = format!("{}{:x}", name_prefix(own_pid()), RandomState::new().hash_one(0));
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// The next client, if it is the owner or root.
    pub fn accept(&self) -> Option<Channel<Notice, Request>> {
        let (stream, _) = self.0.accept().ok()?;
        stream.set_write_timeout(Some(ANSWERS_WITHIN)).ok()?;
        let uid = sys::peer(stream.as_fd())?.uid;
        [0, own_uid()].contains(&uid).then(|| Channel::new(stream))
    }
}

impl AsFd for Server {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A connection to a supervisor.
pub struct Client {
    pub channel: Channel<Request, Notice>,
    /// The latest that `next` has seen.
    pub state: State,
}

impl Client {
    pub fn new(channel: Channel<Request, Notice>) -> Self {
        Self { channel, state: State::default() }
    }

    /// A quick test that spares other programs the search for a socket, which grows with the host.
    pub fn could_serve(process: Process) -> bool {
        process.stat().is_some_and(|theirs| {
            theirs.comm.contains("grace")
                || stat(own_pid()).is_some_and(|ours| ours.comm == theirs.comm)
        })
    }

    /// `None` if the process is no supervisor, is not ours, or does not answer.
    pub fn connect(supervisor: Process) -> Option<Self> {
        let sockets = fs::read("/proc/net/unix").ok()?;
        let sockets = String::from_utf8_lossy(&sockets);
        let prefix = name_prefix(supervisor.pid);
        let names = sockets.lines().filter_map(|line| Some(line.rsplit_once(" @")?.1));
        let socket = names.filter(|name| name.starts_with(&prefix)).find_map(|name| {
            let socket = Socket::new(Domain::UNIX, Type::STREAM.nonblocking(), None).ok()?;
            socket.connect(&SockAddr::unix(format!("\0{name}")).ok()?).ok()?;
            socket.set_nonblocking(false).ok()?;
            (sys::peer(socket.as_fd())?.pid == supervisor.pid).then_some(socket)
        })?;
        let mut client = Self::new(Channel::new(socket.into()));
        let greeting = client.next(Some(Instant::now() + ANSWERS_WITHIN));
        matches!(greeting, Some(Notice::State(_))).then_some(client)
    }

    pub fn send(&self, request: &Request) {
        self.channel.send(request);
    }

    /// The next notice. `None` when the time has come or the supervisor is gone.
    pub fn next(&mut self, time: Option<Instant>) -> Option<Notice> {
        loop {
            let notice = self.channel.receive();
            if let Some(Notice::State(state)) = &notice {
                self.state = state.clone();
            }
            if notice.is_some() || has_come(time) {
                return notice;
            }
            sys::sleep_until([self.channel.fd()?], time);
        }
    }

    pub fn is_open(&self) -> bool {
        self.channel.is_open()
    }
}
