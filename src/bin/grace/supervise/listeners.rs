//! The sockets that are handed to the program.

use crate::failure::{Failure, Result};
use crate::sys;
use grace::internal::Address;
use socket2::Socket;
use std::env;
use std::io::ErrorKind;

/// Where the socket activation protocol puts the first one.
pub const FIRST_FD: i32 = 3;

#[derive(Default)]
pub struct Listeners {
    pub sockets: Vec<Socket>,
    /// `LISTEN_FDNAMES`, if we were given names.
    pub names: Option<String>,
    /// The first socket is also the program's standard input.
    pub on_stdin: bool,
}

impl Listeners {
    /// Takes those that a service manager passed to us, and binds the addresses not among them.
    pub fn open(addresses: &[Address], on_stdin: bool) -> Result<Self> {
        let number = |name| env::var(name).ok().and_then(|text| text.trim().parse::<u16>().ok());
        let for_us =
            env::var("LISTEN_PID").is_ok_and(|pid| pid.trim() == sys::own_pid().to_string());
        let passed = number("LISTEN_FDS").filter(|_| for_us).map_or(0, i32::from);
        let mut sockets: Vec<_> =
            (FIRST_FD..FIRST_FD + passed).map_while(sys::inherited).map(Socket::from).collect();
        let mut names = env::var("LISTEN_FDNAMES").ok().filter(|_| !sockets.is_empty());
        for address in addresses {
            if !sockets.iter().any(|s| s.local_addr().is_ok_and(|local| address.matches(&local))) {
                sockets.push(address.bind().map_err(Failure::failed)?);
                names = names.map(|names| names + ":unknown");
            }
        }
        if on_stdin && sockets.is_empty() {
            return Err(Failure::bad_input("--listen-stdin needs a socket; add --listen ADDR"));
        }
        Ok(Self { sockets, names, on_stdin })
    }

    /// Fails where `open` would, but for the addresses that the old program may still hold.
    pub fn rehearse(addresses: &[Address], on_stdin: bool) -> Result {
        if addresses.is_empty() {
            return Self::open(addresses, on_stdin).map(drop);
        }
        let mut errors = addresses.iter().filter_map(|address| address.bind().err());
        errors
            .find(|error| error.kind() != ErrorKind::AddrInUse)
            .map_or(Ok(()), |error| Err(Failure::failed(error)))
    }

    /// Undoes what the last program did to the sockets, which it shared with us.
    pub fn reset(&self) {
        for socket in &self.sockets {
            let _ = socket.set_nonblocking(false);
            let _ = socket.listen(i32::MAX);
        }
    }

    /// The addresses, in the form that `--listen` takes.
    pub fn addresses(&self) -> Vec<String> {
        let locals = self.sockets.iter().filter_map(|socket| socket.local_addr().ok());
        locals
            .filter_map(|local| match local.as_socket() {
                Some(address) => Some(address.to_string()),
                None => Some(format!(
                    "unix:{}",
                    std::path::absolute(local.as_pathname()?).ok()?.display()
                )),
            })
            .collect()
    }
}
