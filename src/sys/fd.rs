//! Descriptors: polling, and output that cannot hold the process up.

use super::check;
use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// How long a reader may take to make room.
const READER_PATIENCE_MS: i32 = 20;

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

pub fn write_stderr(bytes: &[u8]) {
    write_or_drop(libc::STDERR_FILENO, bytes);
}

/// Drops what there is no room for, and then returns false. Safe in a signal handler.
pub fn write_or_drop(fd: RawFd, mut bytes: &[u8]) -> bool {
    static STUCK: AtomicBool = AtomicBool::new(false);
    while !bytes.is_empty() {
        let patience = if STUCK.load(Relaxed) { 0 } else { READER_PATIENCE_MS };
        let has_room = poll([fd], libc::POLLOUT, patience).is_ok_and(|[room]| room);
        STUCK.store(!has_room, Relaxed);
        // A pipe that polls as writable has room for PIPE_BUF bytes.
        let piece = &bytes[..bytes.len().min(libc::PIPE_BUF)];
        match has_room.then(|| write(fd, piece)).flatten() {
            Some(written @ 1..) => bytes = &bytes[written..],
            _ => return false,
        }
    }
    true
}

/// Adds to an eventfd, or writes eight bytes to a pipe.
pub fn post(fd: RawFd, count: u64) {
    write(fd, &count.to_ne_bytes());
}
