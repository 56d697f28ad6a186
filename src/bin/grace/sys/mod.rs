//! Processes, signals and descriptors.

pub mod channel;
pub mod process;
pub mod signals;
pub mod watch;

use crate::ending::Ending;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use rustix::process::{WaitOptions, getpid};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Instant;
use std::{fs, io};

pub fn own_pid() -> i32 {
    getpid().as_raw_pid()
}

pub fn own_uid() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The child's pid in the parent, and `None` in the child.
pub fn fork() -> io::Result<Option<i32>> {
    // SAFETY: the command never starts a thread, so the child inherits no held lock.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child)),
    }
}

/// Makes orphaned descendants our children. PID 1 gets them even where this is refused.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
}

pub enum Reaped {
    Child(i32, Ending),
    NoneEnded,
    NoneLeft,
}

pub fn reap() -> Reaped {
    match rustix::process::wait(WaitOptions::NOHANG) {
        Ok(Some((pid, status))) => {
            Reaped::Child(pid.as_raw_pid(), Ending::from_wait_status(status.as_raw()))
        }
        Err(Errno::CHILD) => Reaped::NoneLeft,
        _ => Reaped::NoneEnded,
    }
}

/// A child that has ended, left unreaped so that `/proc` still describes it.
pub fn next_to_reap() -> Option<i32> {
    // SAFETY: zeroes are a valid `siginfo_t`, which `waitid` fills in or leaves with pid 0.
    let pid = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        info.si_pid()
    };
    (pid > 0).then_some(pid)
}

/// Sleeps until a descriptor is readable or closed, or until the time has come.
pub fn sleep_until<'a>(fds: impl IntoIterator<Item = BorrowedFd<'a>>, time: Option<Instant>) {
    let mut fds: Vec<_> =
        fds.into_iter().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let left = time.map(|time| time.saturating_duration_since(Instant::now()));
    let _ = rustix::event::poll(&mut fds, left.and_then(|d| Timespec::try_from(d).ok()).as_ref());
}

pub fn earliest(times: impl IntoIterator<Item = Option<Instant>>) -> Option<Instant> {
    times.into_iter().flatten().min()
}

pub fn has_come(time: Option<Instant>) -> bool {
    time.is_some_and(|time| time <= Instant::now())
}

/// Takes over a descriptor that this process was started with. Call it once for each number.
pub fn inherited(number: RawFd) -> Option<OwnedFd> {
    // SAFETY: everything that the command opens is close-on-exec, and an inherited descriptor is
    // not. So one that is open without the flag has no owner here.
    unsafe { (libc::fcntl(number, libc::F_GETFD) == 0).then(|| OwnedFd::from_raw_fd(number)) }
}

/// Closes what the caller left open, so that a daemon does not hold its pipes and locks.
pub fn close_inherited() {
    let entries = fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let numbers: Vec<RawFd> =
        entries.filter_map(|e| e.file_name().to_str()?.parse().ok()).collect();
    numbers.into_iter().filter(|&number| number > 2).for_each(|number| drop(inherited(number)));
}

/// Puts a descriptor at a fixed number for the program. Only for a child that is about to exec.
pub fn place(fd: BorrowedFd<'_>, number: RawFd) -> io::Result<()> {
    // SAFETY: whatever had the number is not used again before the exec or `_exit` that follows.
    match unsafe { libc::dup2(fd.as_raw_fd(), number) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

/// Who is at the other end of a Unix socket. The pid is 0 if it is outside our pid namespace.
pub fn peer(socket: BorrowedFd<'_>) -> Option<libc::ucred> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    let (fd, value) = (socket.as_raw_fd(), (&raw mut peer).cast());
    // SAFETY: `value` points to `size` writable bytes.
    let result =
        unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &mut size) };
    (result == 0).then_some(peer)
}

/// Unmaps the code that has run so far, most of which parsed arguments and will not run again.
/// What is needed comes back from the page cache; the rest is the kernel's to reclaim first.
pub fn shed_start_up_code() {
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    let (start, end) = (&raw const __executable_start, &raw const etext);
    let length = (end.addr() - start.addr()) & !(rustix::param::page_size() - 1);
    // SAFETY: the linker puts only read-only parts of the file between these symbols, so every
    // page reads the same when it is mapped again.
    unsafe { libc::madvise(start.cast_mut().cast(), length, libc::MADV_DONTNEED) };
}
