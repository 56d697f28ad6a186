//! The `NOTIFY_SOCKET` protocol: from the program to us, and from us to a service manager.

use crate::sys::{own_uid, process};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SocketAddrUnix};
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

/// About the sender or its descriptors, so untrue once we repeat them.
const NOT_RELAYED: [&str; 4] = ["MAINPID", "BARRIER=", "FDSTORE", "FDNAME="];

/// The socket that one generation of the program writes to.
pub struct Inbox {
    socket: UnixDatagram,
    pub address: String,
}

impl Inbox {
    pub fn new() -> io::Result<Self> {
        let socket = UnixDatagram::unbound()?;
        rustix::net::sockopt::set_socket_passcred(&socket, true)?;
        // The kernel picks a free abstract name.
        rustix::net::bind(&socket, &SocketAddrUnix::new_unnamed())?;
        let local = socket.local_addr()?;
        let name = String::from_utf8_lossy(local.as_abstract_name().unwrap_or_default());
        Ok(Self { address: format!("@{name}"), socket })
    }

    /// The next message and its sender. A stranger's is empty: anyone can reach an abstract socket.
    pub fn receive(&self) -> Option<(String, i32)> {
        let mut text = [0; 4096];
        // With no room for descriptors the kernel closes them, which answers a barrier.
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmCredentials(1))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        let buffers = &mut [IoSliceMut::new(&mut text)];
        let length = rustix::net::recvmsg(&self.socket, buffers, &mut control, flags).ok()?.bytes;
        let sender = control.drain().find_map(|message| match message {
            RecvAncillaryMessage::ScmCredentials(sender) => Some(sender),
            _ => None,
        })?;
        let pid = sender.pid.as_raw_pid();
        let trusted = [0, own_uid()].contains(&sender.uid.as_raw()) || process::is_descendant(pid);
        Some((String::from_utf8_lossy(&text[..if trusted { length } else { 0 }]).into_owned(), pid))
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// The service manager that started us.
pub struct Manager(SocketAddr);

impl Manager {
    pub fn from_environment() -> Option<Self> {
        let address = std::env::var_os("NOTIFY_SOCKET").filter(|address| !address.is_empty())?;
        match address.as_encoded_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name).ok().map(Self),
            None => SocketAddr::from_pathname(address).ok().map(Self),
        }
    }

    /// Never waits: a full queue must not hold up a stop.
    pub fn relay(&self, message: &str) {
        let relayed = |line: &&str| !NOT_RELAYED.iter().any(|start| line.starts_with(start));
        let message = message.lines().filter(relayed).collect::<Vec<_>>().join("\n");
        if !message.is_empty() {
            let _ = UnixDatagram::unbound().and_then(|socket| {
                socket.set_nonblocking(true)?;
                socket.send_to_addr(message.as_bytes(), &self.0)
            });
        }
    }
}
