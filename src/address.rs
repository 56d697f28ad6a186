//! Addresses to listen on: `host:port`, `[::1]:port` and `unix:PATH`.

use socket2::{SockAddr, Socket, Type};
use std::io::{self, ErrorKind};
use std::net::ToSocketAddrs;
use std::os::unix::fs::FileTypeExt;
use std::{fmt, fs, str::FromStr};

/// An address as the user typed it, and what it resolves to.
#[derive(Clone, Debug)]
pub struct Address {
    text: String,
    candidates: Vec<SockAddr>,
}

impl FromStr for Address {
    type Err = io::Error;

    fn from_str(text: &str) -> io::Result<Self> {
        let text = text.trim();
        let candidates = resolve(text).map_err(|cause| {
            let forms = "host:port, [::1]:port or unix:PATH";
            io::Error::new(
                ErrorKind::InvalidInput,
                format!("bad address {text:?}: {cause}; use {forms}"),
            )
        })?;
        Ok(Self { text: text.to_owned(), candidates })
    }
}

fn resolve(text: &str) -> io::Result<Vec<SockAddr>> {
    match text.split_once(':') {
        Some((scheme, path)) if scheme.eq_ignore_ascii_case("unix") => match path.trim() {
            "" => Err(io::Error::other("the path is empty")),
            path => Ok(vec![SockAddr::unix(path)?]),
        },
        Some(("", port)) if !port.contains(':') => resolve(&format!("0.0.0.0:{port}")),
        _ => {
            let mut found: Vec<_> = text.to_socket_addrs()?.collect();
            // Clients of "localhost" mostly try IPv4, and not all of them go on to IPv6.
            found.sort_by_key(|address| address.is_ipv6());
            Ok(found.into_iter().map(SockAddr::from).collect())
        }
    }
}

impl Address {
    /// Everything that the address resolves to, IPv4 first.
    pub fn candidates(&self) -> &[SockAddr] {
        &self.candidates
    }

    /// Whether a socket bound to `local` has this address.
    pub fn matches(&self, local: &SockAddr) -> bool {
        self.candidates.iter().any(|wanted| match (wanted.as_socket(), local.as_socket()) {
            // `ListenStream=8080` in systemd is a dual-stack socket, which serves 0.0.0.0 too.
            (Some(a), Some(b)) => {
                a.port() == b.port()
                    && (a.ip() == b.ip() || a.ip().is_unspecified() && b.ip().is_unspecified())
            }
            _ => wanted.as_pathname().zip(local.as_pathname()).is_some_and(|(a, b)| {
                a == b
                    || fs::canonicalize(a).is_ok_and(|a| fs::canonicalize(b).is_ok_and(|b| a == b))
            }),
        })
    }

    /// A new listener: blocking, close-on-exec, with the longest backlog the kernel allows.
    pub fn bind(&self) -> io::Result<Socket> {
        self.bind_or_cause().map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot listen on {:?}: {cause}", self.text))
        })
    }

    pub(crate) fn bind_or_cause(&self) -> io::Result<Socket> {
        let mut failure = io::Error::from(ErrorKind::AddrNotAvailable);
        for candidate in &self.candidates {
            match bind(candidate) {
                Ok(listener) => return Ok(listener),
                Err(error) => failure = error,
            }
            if failure.kind() == ErrorKind::AddrInUse {
                break;
            }
        }
        Err(failure)
    }
}

fn bind(address: &SockAddr) -> io::Result<Socket> {
    let listener = Socket::new(address.domain(), Type::STREAM, None)?;
    if address.is_unix() {
        remove_if_stale(address)?;
    } else {
        listener.set_reuse_address(true)?;
        // Connections inherit it, and not every server sets it on a socket it was handed.
        listener.set_tcp_nodelay(true)?;
    }
    listener.bind(address)?;
    listener.listen(i32::MAX)?;
    Ok(listener)
}

/// Removes a socket file that nobody listens on. Any other file is left for `bind` to refuse.
fn remove_if_stale(address: &SockAddr) -> io::Result<()> {
    let Some(path) = address.as_pathname() else { return Ok(()) };
    if !fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
        return Ok(());
    }
    let probe = Socket::new(address.domain(), Type::STREAM.nonblocking(), None)?;
    match probe.connect(address) {
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        _ => Ok(()),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
