//! A descriptor that becomes readable for good.
//!
//! It is a pair of sockets, not an eventfd, because a socket can be told from whatever has its
//! number after a daemon has closed everything.

use super::socket;
use std::io;
use std::net::Shutdown;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;

#[derive(Clone, Copy)]
struct End {
    fd: RawFd,
    identity: u64,
}

impl End {
    /// A copy is never 0, 1 or 2, which a daemon is about to replace.
    fn new(socket: UnixStream) -> io::Result<Self> {
        let fd = socket.try_clone()?.into_raw_fd();
        Ok(Self { fd, identity: socket::identity(fd)? })
    }

    fn is_intact(self) -> bool {
        socket::identity(self.fd).is_ok_and(|identity| identity == self.identity)
    }

    fn close(self) {
        if self.is_intact() {
            // SAFETY: the descriptor is still this latch's.
            unsafe { libc::close(self.fd) };
        }
    }
}

pub struct Latch {
    reader: End,
    writer: End,
}

impl Latch {
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = UnixStream::pair()?;
        let reader = End::new(reader)?;
        Ok(Self { reader, writer: End::new(writer).inspect_err(|_| reader.close())? })
    }

    pub fn fd(&self) -> RawFd {
        self.reader.fd
    }

    pub fn is_intact(&self) -> bool {
        self.reader.is_intact() && self.writer.is_intact()
    }

    pub fn trip(&self) {
        if self.writer.is_intact() {
            let _ = socket::with(self.writer.fd, |writer| writer.shutdown(Shutdown::Write));
        }
    }

    /// A new latch under the same number, which the program may have kept.
    pub fn renewed(self) -> Option<Self> {
        self.writer.close();
        let fresh = self.reader.is_intact().then(Self::new).and_then(Result::ok);
        let Some(mut fresh) = fresh else {
            self.reader.close();
            return None;
        };
        // SAFETY: both descriptors are latches' own.
        unsafe { libc::dup3(fresh.reader.fd, self.reader.fd, libc::O_CLOEXEC) };
        fresh.reader.close();
        fresh.reader.fd = self.reader.fd;
        Some(fresh)
    }
}
