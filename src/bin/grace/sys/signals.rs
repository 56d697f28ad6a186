//! Signals as events on a descriptor.

use libc::{SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH, sigset_t};
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use std::fs::File;
use std::io;
use std::mem::{size_of, zeroed};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::null_mut;

const FAULTS: [i32; 6] =
    [libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGBUS, libc::SIGTRAP, libc::SIGSYS];
const JOB_CONTROL: [i32; 4] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU, SIGCONT];
/// What `nohup` and a script's `&` leave ignored.
const INTERRUPTIONS: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

#[derive(Clone, Copy)]
pub struct Signal {
    pub number: i32,
    /// The terminal sent it, so the rest of our process group has it too.
    pub from_terminal: bool,
}

impl Signal {
    pub fn plain(number: i32) -> Self {
        Self { number, from_terminal: false }
    }

    /// SIGHUP often means "reload", and SIGQUIT asks a JVM for its threads.
    pub fn asks_to_stop(self) -> bool {
        matches!(self.number, SIGTERM | SIGINT)
    }
}

pub struct Signals {
    fd: OwnedFd,
    /// With a terminal the program shares our process group, so that job control needs no help.
    /// Without one it gets its own, so that a signal to our group reaches it only once.
    pub has_terminal: bool,
}

impl Signals {
    /// Everything that can be passed on to a program, and SIGCHLD.
    pub fn all() -> io::Result<Self> {
        let has_terminal = File::open("/dev/tty").is_ok();
        set_default(SIGCHLD);
        let wanted = (1..=libc::SIGRTMAX()).filter(|signal| {
            !(FAULTS.contains(signal)
                || *signal == libc::SIGPIPE
                || has_terminal && JOB_CONTROL.contains(signal))
        });
        Ok(Self { fd: open(wanted)?, has_terminal })
    }

    /// The signals with which a user gives up on a command.
    pub fn interruptions() -> io::Result<Self> {
        Ok(Self { fd: open(INTERRUPTIONS.into_iter())?, has_terminal: false })
    }

    pub fn next(&self) -> Option<Signal> {
        // SAFETY: zeroes are a valid record, and the read is no longer than the record.
        let info = unsafe {
            let mut info: libc::signalfd_siginfo = zeroed();
            let size = size_of::<libc::signalfd_siginfo>();
            (libc::read(self.fd.as_raw_fd(), (&raw mut info).cast(), size) > 0).then_some(info)?
        };
        let number = info.ssi_signo as i32;
        let typed = matches!(number, SIGINT | SIGQUIT | SIGWINCH);
        Some(Signal { number, from_terminal: typed && info.ssi_code == libc::SI_KERNEL })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.fd.as_fd()
    }
}

fn open(signals: impl Iterator<Item = i32>) -> io::Result<OwnedFd> {
    // Blocking an ignored signal would bring it back to life.
    let set = set_of(signals.filter(|s| !(INTERRUPTIONS.contains(s) && is_ignored(*s))));
    set_mask(&set);
    // SAFETY: the set is initialised, and a new descriptor has no other owner.
    unsafe {
        match libc::signalfd(-1, &set, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK) {
            -1 => Err(io::Error::last_os_error()),
            fd => Ok(OwnedFd::from_raw_fd(fd)),
        }
    }
}

fn set_of(signals: impl IntoIterator<Item = i32>) -> sigset_t {
    // SAFETY: zeroes are the empty set, and `sigaddset` refuses numbers that are no signal.
    unsafe {
        let mut set = zeroed();
        for signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn set_mask(set: &sigset_t) {
    // SAFETY: the set is initialised, and the old mask is not asked for.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, set, null_mut()) };
}

fn is_ignored(signal: i32) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, null_mut(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_default(signal: i32) {
    // SAFETY: the default action runs no code of ours.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

pub fn unblock_all() {
    set_mask(&set_of([]));
}

/// A daemon does not depend on how its starter was called.
pub fn forget_ignored() {
    INTERRUPTIONS.into_iter().chain(JOB_CONTROL).for_each(set_default);
}

/// Signals a child that has not been reaped, whose pid therefore cannot be anyone else's.
pub fn send_to_child(pid: i32, signal: i32) {
    assert!(pid > 0);
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, signal) };
}

/// Signals the process group that a child of ours founded.
pub fn send_to_group(group: i32, signal: i32) {
    assert!(group > 1);
    // SAFETY: `killpg` touches no memory.
    unsafe { libc::killpg(group, signal) };
}

/// Returns only in PID 1, which no signal of its own can end.
pub fn die_by(signal: i32) {
    // A core file of ours would overwrite the program's.
    let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    set_default(signal);
    set_mask(&set_of((1..=libc::SIGRTMAX()).filter(|&other| other != signal)));
    // SAFETY: `raise` touches no memory.
    unsafe { libc::raise(signal) };
}
