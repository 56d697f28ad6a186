//! Messages to a supervisor, in systemd's notify protocol.

use crate::error::{Error, Result};
use std::io;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::Duration;

/// Unlike progress, readiness must not be lost to a full queue.
const READY_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Supervisor(SocketAddr);

impl Supervisor {
    pub fn from_environment() -> Option<Self> {
        let name = std::env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty())?;
        let address = match name.as_bytes() {
            [b'@', name @ ..] => SocketAddr::from_abstract_name(name),
            _ => SocketAddr::from_pathname(name),
        };
        address.ok().map(Self)
    }

    pub fn ready(&self) -> Result<()> {
        self.send("READY=1\n", |socket| socket.set_write_timeout(Some(READY_PATIENCE)))
            .map_err(|cause| Error::system("tell NOTIFY_SOCKET that the program is ready", cause))
    }

    /// Never blocks: the message is dropped if the supervisor is behind, or gone.
    pub fn tell(&self, message: &str) {
        let _ = self.send(message, |socket| socket.set_nonblocking(true));
    }

    fn send(
        &self,
        message: &str,
        set_up: impl Fn(&UnixDatagram) -> io::Result<()>,
    ) -> io::Result<()> {
        let socket = UnixDatagram::unbound()?;
        set_up(&socket)?;
        socket.send_to_addr(message.as_bytes(), &self.0).map(drop)
    }
}
