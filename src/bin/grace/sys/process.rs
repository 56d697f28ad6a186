//! Other processes, as `/proc` shows them.

use super::own_pid;
use crate::words::shown;
use procfs_core::{FromRead, process::Stat};
use rustix::process::{Pid, PidfdFlags, Signal};
use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};
use std::collections::HashMap;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::LazyLock;
use std::time::Duration;
use std::{fmt, fs, io};

/// A process for as long as it lives: another that gets its pid later is not the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: i32,
    /// Clock ticks since boot.
    started: u64,
}

/// A pipe's device and inode.
pub type Pipe = (u64, u64);

/// False without `/proc`, and where it shows another pid namespace.
pub fn proc_is_ours() -> bool {
    static OURS: LazyLock<bool> = LazyLock::new(|| {
        fs::read_link("/proc/self").is_ok_and(|link| link.as_os_str() == &*own_pid().to_string())
    });
    *OURS
}

pub fn stat(pid: i32) -> Option<Stat> {
    // The kernel gives the whole line in one read.
    let mut line = [0; 2048];
    let file = proc_is_ours().then(|| fs::File::open(format!("/proc/{pid}/stat")))?;
    let length = file.ok()?.read(&mut line).ok()?;
    Stat::from_read(&line[..length]).ok()
}

/// A main thread that left by `pthread_exit` looks like a zombie while the others run on.
pub fn is_dead(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1
}

impl Process {
    pub fn find(pid: i32) -> Option<Self> {
        stat(pid).and_then(Self::of)
    }

    /// `None` for a thread.
    pub fn of(stat: Stat) -> Option<Self> {
        (stat.exit_signal != Some(-1)).then_some(Self { pid: stat.pid, started: stat.starttime })
    }

    /// A child that has not been reaped. It has a pid even where `/proc` cannot say more.
    pub fn child(pid: i32) -> Self {
        Self::find(pid).unwrap_or(Self { pid, started: 0 })
    }

    /// `None` once it has been reaped.
    pub fn stat(self) -> Option<Stat> {
        stat(self.pid).filter(|stat| stat.starttime == self.started)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some_and(|stat| !is_dead(&stat))
    }

    pub fn age(self) -> Duration {
        let now = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
        let ticks_per_second = rustix::param::clock_ticks_per_second();
        now.saturating_sub(Duration::from_millis(self.started * 1000 / ticks_per_second))
    }

    /// The real user id.
    pub fn owner(self) -> Option<u32> {
        let status = fs::read(format!("/proc/{}/status", self.pid)).ok()?;
        let status = String::from_utf8_lossy(&status);
        let ids = status.lines().find_map(|line| line.strip_prefix("Uid:"))?;
        ids.split_whitespace().next()?.parse().ok()
    }

    /// `None` if the process is gone, or if the kernel or a seccomp profile has no pidfds.
    pub fn pidfd(self) -> Option<OwnedFd> {
        let fd = rustix::process::pidfd_open(Pid::from_raw(self.pid)?, PidfdFlags::empty()).ok()?;
        self.stat().map(|_| fd)
    }

    /// Signalling a process that has ended is no error.
    pub fn signal(self, number: i32) -> io::Result<()> {
        // SAFETY: the numbers are standard signals, or were read from a set that libc built.
        let signal = unsafe { Signal::from_raw_unchecked(number) };
        if self.pidfd().is_some_and(|fd| rustix::process::pidfd_send_signal(fd, signal).is_ok()) {
            return Ok(());
        }
        let still_there = !proc_is_ours() || self.stat().is_some();
        let Some(pid) = Pid::from_raw(self.pid).filter(|_| still_there) else { return Ok(()) };
        match rustix::process::kill_process(pid, signal) {
            Err(rustix::io::Errno::SRCH) => Ok(()),
            result => Ok(result?),
        }
    }

    pub fn children(self) -> Vec<Self> {
        children_of(self.pid).into_iter().filter_map(Self::find).collect()
    }
}

impl fmt::Display for Process {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.stat() {
            Some(stat) => write!(formatter, "{} (pid {})", shown(stat.comm), self.pid),
            None => write!(formatter, "pid {}", self.pid),
        }
    }
}

/// The pipe that a process has as this descriptor.
pub fn pipe_at(pid: i32, fd: i32) -> Option<Pipe> {
    let file = fs::metadata(format!("/proc/{pid}/fd/{fd}")).ok()?;
    file.file_type().is_fifo().then(|| (file.dev(), file.ino()))
}

/// The children of a process that has one thread: a shell, or ourselves.
pub fn children_of(pid: i32) -> Vec<i32> {
    match fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")) {
        Ok(list) if proc_is_ours() => list.split(' ').filter_map(|pid| pid.parse().ok()).collect(),
        // The file is an option of the kernel's build.
        _ => everyone().filter(|stat| stat.ppid == pid).map(|stat| stat.pid).collect(),
    }
}

/// Everything below these processes, parents first.
pub fn descendants(roots: impl IntoIterator<Item = i32>) -> Vec<Process> {
    let mut families: HashMap<i32, Vec<Process>> = HashMap::new();
    for stat in everyone() {
        families.entry(stat.ppid).or_default().extend(Process::of(stat));
    }
    let mut found: Vec<_> =
        roots.into_iter().filter_map(|r| families.remove(&r)).flatten().collect();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(families.remove(&parent.pid).unwrap_or_default());
        next += 1;
    }
    found
}

pub fn is_descendant(pid: i32) -> bool {
    let parent = |pid: &i32| stat(*pid).map(|stat| stat.ppid);
    std::iter::successors(parent(&pid), parent).any(|ancestor| ancestor == own_pid())
}

fn everyone() -> impl Iterator<Item = Stat> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| stat(entry.file_name().to_str()?.parse().ok()?))
}
