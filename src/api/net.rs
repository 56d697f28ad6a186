//! Listeners whose connections are counted as work.

use super::{Work, call};
use crate::error::{ErrorKind, Result};
use crate::table::check;
use socket2::Socket;
use std::ffi::CString;
use std::io::{self, Read, Write};
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};

/// A TCP or Unix listener. Through [`OwnedFd`] it converts to the standard library's.
#[derive(Debug)]
pub struct Listener(Socket);

/// An accepted connection. It is open work until it is dropped.
#[derive(Debug)]
pub struct Connection(Socket, Work);

fn own(fd: i64) -> Socket {
    // SAFETY: the runtime has just handed this descriptor over.
    unsafe { Socket::from_raw_fd(fd as i32) }
}

/// Listens on `host:port`, `[::1]:port` or `unix:PATH`, or takes an inherited socket with that address.
pub fn listen(address: &str) -> Result<Listener> {
    let text = CString::new(address)
        .map_err(|_| ErrorKind::Address.because(format!("bad address {address:?}")))?;
    check(call!(listen(text.as_ptr()))).map(|fd| Listener(own(fd)))
}

/// Waits for a connection. After STOP it gives what the kernel had already queued, then `None`.
/// A main thread that calls it [`watch`](crate::watch)es.
pub fn accept(listener: &impl AsFd) -> Result<Option<Connection>> {
    match check(call!(accept(listener.as_fd().as_raw_fd(), 0))) {
        Err(error) if error.kind() == ErrorKind::Stopped => Ok(None),
        accepted => Ok(Some(Connection(own(accepted?), Work(())))),
    }
}

/// Waits for a request. False if STOP has begun and the connection has stayed idle for a moment.
pub fn readable(connection: &impl AsFd) -> Result<bool> {
    check(call!(readable(connection.as_fd().as_raw_fd(), 0))).map(|answer| answer == 1)
}

impl Listener {
    /// The address of a TCP listener.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.0.local_addr().ok()?.as_socket()
    }
}

impl Connection {
    /// The socket as a `TcpStream` or a `UnixStream`, and the guard to keep beside it.
    pub fn into_parts<Stream: From<OwnedFd>>(self) -> (Stream, Work) {
        (OwnedFd::from(self.0).into(), self.1)
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl From<Listener> for OwnedFd {
    fn from(listener: Listener) -> Self {
        listener.0.into()
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
