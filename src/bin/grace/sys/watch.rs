//! Waiting for a process that is not our child.

use super::process::Process;
use super::{earliest, has_come, sleep_until};
use crate::ending::Ending;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

/// How often to look where there is no pidfd to sleep on.
const POLL: Duration = Duration::from_millis(5);

pub struct Watch {
    pub process: Process,
    pidfd: Option<OwnedFd>,
}

impl Watch {
    pub fn new(process: Process) -> Self {
        Self { process, pidfd: process.pidfd() }
    }

    /// Sleeps until the process may have ended, `also` is readable, or the time has come.
    pub fn sleep(&self, also: Option<BorrowedFd<'_>>, time: Option<Instant>) {
        let next_look = self.pidfd.is_none().then(|| Instant::now() + POLL);
        sleep_until(self.pidfd.iter().map(AsFd::as_fd).chain(also), earliest([time, next_look]));
    }

    /// Whether the process ended within that time.
    pub fn ends_within(&self, patience: Duration) -> bool {
        let time = Some(Instant::now() + patience);
        while self.process.is_alive() {
            if has_come(time) {
                return false;
            }
            self.sleep(None, time);
        }
        true
    }

    /// How a process that has ended did so, where the kernel still knows.
    pub fn ending(&self) -> Option<Ending> {
        // A zombie shows its status, but shows 0 to those who may not trace it.
        let of_zombie = self.process.stat().and_then(|stat| stat.exit_code);
        of_zombie.or_else(|| self.status_of_reaped()).map(Ending::from_wait_status)
    }

    /// Needs Linux 6.15.
    fn status_of_reaped(&self) -> Option<i32> {
        let (fd, wanted) = (self.pidfd.as_ref()?.as_raw_fd(), u64::from(libc::PIDFD_INFO_EXIT));
        // SAFETY: zeroes are a valid `pidfd_info`, whose size is part of the request.
        unsafe {
            let mut info: libc::pidfd_info = std::mem::zeroed();
            info.mask = wanted;
            let answered = libc::ioctl(fd, libc::PIDFD_GET_INFO, &mut info) == 0;
            (answered && info.mask & wanted != 0).then_some(info.exit_code)
        }
    }
}
