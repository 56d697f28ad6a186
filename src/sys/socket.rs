//! Sockets that belong to the program.

use socket2::{SockFilter, SockRef, Socket};
use std::io;
use std::os::fd::{BorrowedFd, RawFd};

/// Lends the descriptor as a socket, without taking it over.
pub fn with<T>(fd: RawFd, body: impl FnOnce(&Socket) -> io::Result<T>) -> io::Result<T> {
    if fd < 0 {
        return Err(io::Error::from_raw_os_error(libc::EBADF));
    }
    // SAFETY: it is only passed to system calls, which refuse a descriptor that is not open.
    body(&SockRef::from(&unsafe { BorrowedFd::borrow_raw(fd) }))
}

/// Tells a socket from a later one that has the same descriptor.
pub fn identity(fd: RawFd) -> io::Result<u64> {
    let mut status = std::mem::MaybeUninit::<libc::stat>::uninit();
    // SAFETY: fstat fills the struct when it succeeds.
    unsafe {
        super::check(libc::fstat(fd, status.as_mut_ptr())).map(|_| status.assume_init().st_ino)
    }
}

/// Makes a TCP listener drop SYNs, while the handshakes that are under way go on.
pub fn drop_new_connections(listener: &Socket) -> io::Result<()> {
    const FLAGS_OFFSET: u32 = 13;
    const SYN: u32 = 2;
    listener.attach_filter(&[
        SockFilter::new((libc::BPF_LD | libc::BPF_B | libc::BPF_ABS) as u16, 0, 0, FLAGS_OFFSET),
        SockFilter::new((libc::BPF_JMP | libc::BPF_JSET) as u16, 0, 1, SYN),
        SockFilter::new(libc::BPF_RET as u16, 0, 0, 0),
        SockFilter::new(libc::BPF_RET as u16, 0, 0, u32::MAX),
    ])
}
