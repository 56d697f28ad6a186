//! Descriptors: polling, events, and a stderr that cannot hold the process up.

use super::check;
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How long stderr's reader may take to make room.
const STDERR_PATIENCE_MS: i32 = 20;

/// Which of the descriptors have input, an error or a hang-up. A timeout of -1 is for ever.
pub fn poll_input<const N: usize>(fds: [RawFd; N], timeout_ms: i32) -> io::Result<[bool; N]> {
    poll(fds, libc::POLLIN, timeout_ms)
}

fn poll<const N: usize>(fds: [RawFd; N], events: i16, timeout_ms: i32) -> io::Result<[bool; N]> {
    let mut entries = fds.map(|fd| libc::pollfd { fd, events, revents: 0 });
    // SAFETY: the array has N entries.
    check(unsafe { libc::poll(entries.as_mut_ptr(), N as _, timeout_ms) })?;
    if entries.iter().any(|entry| entry.revents & libc::POLLNVAL != 0) {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    Ok(entries.map(|entry| entry.revents != 0))
}

fn write(fd: RawFd, bytes: &[u8]) -> Option<usize> {
    // SAFETY: the pointer and length are a slice's.
    usize::try_from(unsafe { libc::write(fd, bytes.as_ptr().cast(), bytes.len()) }).ok()
}

/// Drops what stderr has no room for. Safe in a signal handler.
pub fn write_stderr(mut bytes: &[u8]) {
    static STUCK: AtomicBool = AtomicBool::new(false);
    while !bytes.is_empty() {
        let patience = if STUCK.load(Relaxed) { 0 } else { STDERR_PATIENCE_MS };
        let has_room =
            poll([libc::STDERR_FILENO], libc::POLLOUT, patience).is_ok_and(|[room]| room);
        STUCK.store(!has_room, Relaxed);
        // A pipe that polls as writable has room for PIPE_BUF bytes.
        let piece = &bytes[..bytes.len().min(libc::PIPE_BUF)];
        match has_room.then(|| write(libc::STDERR_FILENO, piece)).flatten() {
            Some(written @ 1..) => bytes = &bytes[written..],
            _ => return,
        }
    }
}

/// An eventfd from which a read takes only one, so that a big enough count is for good.
pub fn event() -> io::Result<RawFd> {
    // SAFETY: it takes no pointer.
    check(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK | libc::EFD_SEMAPHORE) })
}

/// Adds to an eventfd, or writes eight bytes to a pipe.
pub fn post(fd: RawFd, count: u64) {
    write(fd, &count.to_ne_bytes());
}

/// Puts a new event under the old number, which the program may have kept. False if that failed
/// and the descriptor was closed instead.
pub fn renew_event(fd: RawFd) -> bool {
    let fresh = event();
    // SAFETY: both descriptors are grace's own.
    unsafe {
        let renewed =
            fresh.as_ref().is_ok_and(|fresh| libc::dup3(*fresh, fd, libc::O_CLOEXEC) >= 0);
        libc::close(fresh.unwrap_or(fd));
        renewed
    }
}
