//! Listening, accepting, and serving the kernel's backlog instead of having it reset.
//!
//! grace never closes a listener: the descriptor is the program's. What it does at STOP depends on
//! who else may be using the socket.

use super::{admission, local, lock, lock_started};
use crate::abi::{state, wait};
use crate::address::Address;
use crate::error::{Error, ErrorKind, Result};
use crate::sys::{self, socket};
use crate::work::GATE;
use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::io;
use std::net::Shutdown;
use std::os::fd::{IntoRawFd, RawFd};

/// How long a connection may stay silent, once STOP has begun, before it counts as idle.
const IDLE_MS: i64 = 250;
/// The pause before accepting again after a passing error.
const RETRY_MS: i32 = 10;
/// A shared listener never stops filling, so its backlog is served up to Linux's default length.
const SHARED_BACKLOG: usize = 4096;
const FIRST_PASSED_FD: RawFd = 3;

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// Made by `listen`, with no fork since: it can be closed to newcomers and then emptied.
    Private,
    /// Other processes may be accepting on it, so it is left as it is.
    Shared,
    /// A successor is going to serve its backlog.
    Inherited,
}

struct Listener {
    identity: u64,
    origin: Origin,
    /// Whether the last call to accept came from the main thread. `None` before the first.
    accepts_on_main: Option<bool>,
    accepted_after_stop: usize,
    is_done: bool,
}

#[derive(Default)]
pub struct Listeners(BTreeMap<RawFd, Listener>);

impl Listeners {
    fn get(&mut self, fd: RawFd, origin: impl FnOnce() -> Origin) -> io::Result<&mut Listener> {
        Ok(self.known_as(fd, socket::identity(fd)?, origin))
    }

    fn known_as(
        &mut self,
        fd: RawFd,
        identity: u64,
        origin: impl FnOnce() -> Origin,
    ) -> &mut Listener {
        if self.0.get(&fd).is_some_and(|known| known.identity != identity) {
            self.0.remove(&fd);
        }
        self.0.entry(fd).or_insert_with(|| Listener {
            identity,
            origin: origin(),
            accepts_on_main: None,
            accepted_after_stop: 0,
            is_done: false,
        })
    }

    fn any(&mut self, fd: RawFd) -> io::Result<&mut Listener> {
        self.get(fd, || inherited_or(fd, Origin::Shared))
    }

    fn still_open(&self) -> impl Iterator<Item = (RawFd, &Listener)> {
        let is_same = |(fd, known): &(RawFd, &Listener)| {
            !known.is_done && socket::identity(*fd).is_ok_and(|identity| identity == known.identity)
        };
        self.0.iter().map(|(fd, listener)| (*fd, listener)).filter(is_same)
    }

    pub fn note_fork(&mut self) {
        for listener in self.0.values_mut().filter(|listener| listener.origin == Origin::Private) {
            listener.origin = Origin::Shared;
        }
    }

    pub fn stop_all(&self) {
        for (fd, listener) in self.still_open().filter(|(_, known)| known.accepts_on_main.is_some())
        {
            listener.turn_newcomers_away(fd);
        }
    }

    pub fn has_backlog(&self) -> bool {
        self.still_open().any(|(fd, listener)| {
            listener.accepts_on_main == Some(false)
                && listener.origin != Origin::Inherited
                && sys::fd::poll_input([fd], 0).is_ok_and(|[readable]| readable)
        })
    }
}

impl Listener {
    /// After this the backlog can only shrink, so nothing is left in it to be reset.
    fn turn_newcomers_away(&self, fd: RawFd) {
        if self.origin == Origin::Private {
            let _ = socket::with(fd, |socket| match socket.local_addr()?.is_unix() {
                true => socket.shutdown(Shutdown::Read),
                false => socket::drop_new_connections(socket),
            });
        }
    }
}

/// The descriptors that a supervisor may have passed. A plain JVM can only be given number 0.
fn passed_fds() -> impl Iterator<Item = RawFd> {
    let number = |name| std::env::var(name).ok().and_then(|text| text.trim().parse::<u16>().ok());
    let is_for_us =
        std::env::var("LISTEN_PID").is_ok_and(|pid| pid.trim() == sys::pid().to_string());
    // `grace run` sets its own variable too, because behind a shell the pid cannot match.
    let count = number("LISTEN_FDS").filter(|_| is_for_us).or(number("GRACE_LISTEN_FDS"));
    (FIRST_PASSED_FD..FIRST_PASSED_FD + RawFd::from(count.unwrap_or(0))).chain([libc::STDIN_FILENO])
}

fn inherited_or(fd: RawFd, otherwise: Origin) -> Origin {
    let identity = socket::identity(fd).ok();
    let is_passed = passed_fds().any(|passed| socket::identity(passed).ok() == identity);
    if is_passed { Origin::Inherited } else { otherwise }
}

/// For a binding whose language cannot share a socket with another process: unless this listener
/// was inherited, it is private.
pub fn own_listener(fd: RawFd) {
    let _ = lock().facts.listeners.get(fd, || inherited_or(fd, Origin::Private));
}

/// # Safety
/// `address` is null or a C string.
pub unsafe fn listen(address: *const c_char) -> Result<RawFd> {
    if address.is_null() {
        return Err(ErrorKind::Invalid.because("the address is NULL"));
    }
    // SAFETY: the caller vouches for it.
    let text = unsafe { CStr::from_ptr(address) }.to_string_lossy();
    let address: Address =
        text.parse().map_err(|e: io::Error| ErrorKind::Address.because(e.to_string()))?;
    let inherit = |socket: &socket2::Socket| {
        let is_wanted = socket.is_listener()? && address.matches(&socket.local_addr()?);
        // A copy, so that the caller owns what it gets, however often it asks.
        is_wanted.then(|| socket.set_cloexec(true).and(socket.try_clone())).transpose()
    };
    let (listener, origin) = match passed_fds().find_map(|fd| socket::with(fd, inherit).ok()?) {
        Some(inherited) => (inherited, Origin::Inherited),
        None => {
            let bound = address.bind_or_cause();
            (
                bound.map_err(|cause| {
                    Error::system(&format!("listen on {:?}", text.trim()), cause)
                })?,
                Origin::Private,
            )
        }
    };
    let mut runtime = lock_started()?;
    let fd = listener.into_raw_fd();
    runtime.facts.listeners.0.remove(&fd);
    runtime.facts.listeners.get(fd, || origin).map_err(|cause| Error::system("listen", cause))?;
    Ok(fd)
}

/// Returns a connection that is counted as work. `flags` are from `abi::wait`: with `POLL` it
/// never blocks, and with `INTERRUPTIBLE` a signal handler ends it, both with `Again`.
pub fn accept(listener: RawFd, flags: u32) -> Result<RawFd> {
    let failed = |cause| Error::system("accept a connection", cause);
    admission::watch()?;
    let identity = socket::identity(listener).map_err(failed)?;
    let origin = || inherited_or(listener, Origin::Shared);
    lock().facts.listeners.known_as(listener, identity, origin).accepts_on_main =
        Some(local::is_main());
    // Another thread or process may take the connection between `poll` and `accept`.
    socket::with(listener, |socket| socket.set_nonblocking(true)).map_err(failed)?;
    loop {
        // Counted first, so that no connection is ever in neither the backlog nor the count.
        let stopped = !admission::work_begin();
        if stopped && !(may_serve_backlog(listener) && admission::work_continue()) {
            return Err(finish(listener));
        }
        let error = match socket::with(listener, |socket| socket.accept()) {
            Ok((connection, _)) => return Ok(connection.into_raw_fd()),
            Err(error) => error,
        };
        admission::work_end();
        let pause = match error.raw_os_error().unwrap_or(0) {
            libc::EAGAIN | libc::EINVAL if stopped => return Err(finish(listener)),
            // A Unix listener is shut a moment before the gate is.
            libc::EINVAL if admission::phase() >= crate::phase::STOP => RETRY_MS,
            libc::EAGAIN => -1,
            libc::EBADF | libc::EINVAL | libc::ENOTSOCK | libc::EOPNOTSUPP => {
                return Err(failed(error));
            }
            libc::ECONNABORTED | libc::EINTR => continue,
            // A shortage of descriptors or memory, or trouble on the network.
            _ => RETRY_MS,
        };
        if flags & wait::POLL != 0 {
            return Err(ErrorKind::Again.into());
        }
        let awaited = if pause < 0 { [listener, admission::stop_fd()?] } else { [-1; 2] };
        await_input(awaited, pause, flags)?;
    }
}

fn may_serve_backlog(fd: RawFd) -> bool {
    lock().facts.listeners.any(fd).is_ok_and(|listener| {
        if listener.accepted_after_stop == 0 {
            listener.turn_newcomers_away(fd);
        }
        listener.accepted_after_stop += 1;
        let limit = match listener.origin {
            Origin::Private => usize::MAX,
            Origin::Shared => SHARED_BACKLOG,
            Origin::Inherited => 0,
        };
        !listener.is_done && listener.accepted_after_stop <= limit
    })
}

/// Nothing more will be accepted, so a private listener refuses from now on.
fn finish(fd: RawFd) -> Error {
    let mut runtime = lock();
    if let Ok(listener) = runtime.facts.listeners.any(fd)
        && !std::mem::replace(&mut listener.is_done, true)
        && listener.origin == Origin::Private
    {
        let _ = socket::with(fd, |socket| socket.shutdown(Shutdown::Read));
    }
    runtime.drive();
    ErrorKind::Stopped.into()
}

/// For a binding that accepts by itself, at STOP. True if it should serve the backlog before it
/// closes the listener; false if a successor will.
pub fn stop_listening(fd: RawFd) -> bool {
    may_serve_backlog(fd)
}

/// True when there is something to read; false when STOP has begun and the connection has stayed
/// idle. `flags` may have `wait::INTERRUPTIBLE`.
pub fn readable(fd: RawFd, flags: u32) -> Result<i32> {
    if fd < 0 {
        return Err(ErrorKind::Invalid.because(format!("{fd} is not a descriptor")));
    }
    admission::catch_up();
    while !GATE.has(state::STOPPED) {
        if let [true, _] = await_input([fd, admission::stop_fd()?], -1, flags)? {
            return Ok(1);
        }
    }
    let give_up = sys::now() + idle_ms() as u64 * crate::rows::MILLISECOND;
    loop {
        let left = give_up.saturating_sub(sys::now()).div_ceil(crate::rows::MILLISECOND);
        let [readable] = await_input([fd], left as i32, 0)?;
        if readable || left == 0 {
            return Ok(readable.into());
        }
    }
}

/// How long a silent connection is kept, once STOP has begun.
pub fn idle_ms() -> i64 {
    match admission::remaining_ms() {
        -1 => IDLE_MS,
        left => IDLE_MS.min(left / 2),
    }
}

fn await_input<const N: usize>(fds: [RawFd; N], timeout_ms: i32, flags: u32) -> Result<[bool; N]> {
    match sys::fd::poll_input(fds, timeout_ms) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => {
            Err(Error::system("poll", error))
        }
        Err(_) if flags & wait::INTERRUPTIBLE != 0 => Err(ErrorKind::Again.into()),
        ready => Ok(ready.unwrap_or([false; N])),
    }
}
