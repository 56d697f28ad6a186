//! Dispositions and masks. All of it is safe in a signal handler.

use libc::{c_int, c_void, siginfo_t};
use std::{mem, ptr};

pub type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// What the process does with a signal.
#[derive(Clone, Copy)]
pub struct Disposition(libc::sigaction);

impl Disposition {
    pub fn default_action() -> Self {
        // SAFETY: all zeroes is SIG_DFL with no flags and an empty mask.
        Self(unsafe { mem::zeroed() })
    }

    pub fn of(signal: c_int) -> Self {
        let mut current = Self::default_action();
        // SAFETY: this only reads, into a live struct.
        unsafe { libc::sigaction(signal, ptr::null(), &mut current.0) };
        current
    }

    /// `handler`, with this disposition's mask and its effect on interrupted system calls.
    pub fn replaced_by(self, handler: Handler) -> Self {
        let mut action = self.0;
        let restart = if self.handler().is_some() { action.sa_flags } else { libc::SA_RESTART };
        // Go aborts on a handler without SA_ONSTACK.
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | restart & libc::SA_RESTART;
        action.sa_sigaction = handler as usize;
        Self(action)
    }

    pub fn install(&self, signal: c_int) {
        // SAFETY: the action came from the kernel, or holds a `Handler` or SIG_DFL.
        unsafe { libc::sigaction(signal, &self.0, ptr::null_mut()) };
    }

    pub fn is_default(&self) -> bool {
        self.0.sa_sigaction == libc::SIG_DFL
    }

    pub fn is_ignored(&self) -> bool {
        self.0.sa_sigaction == libc::SIG_IGN
    }

    pub fn gets_info(&self) -> bool {
        self.0.sa_flags & libc::SA_SIGINFO != 0
    }

    /// The handler's address.
    pub fn handler(&self) -> Option<usize> {
        (!self.is_default() && !self.is_ignored()).then_some(self.0.sa_sigaction)
    }
}

/// # Safety
/// `address` is that of a signal handler that is still loaded.
pub unsafe fn call_handler(
    address: usize,
    signal: c_int,
    info: *mut siginfo_t,
    context: *mut c_void,
) {
    // SAFETY: the kernel, too, passes three arguments to a handler that takes one.
    unsafe { mem::transmute::<usize, Handler>(address)(signal, info, context) }
}

/// A set of blocked signals.
#[derive(Clone, Copy)]
pub struct Mask(libc::sigset_t);

impl Mask {
    pub fn empty() -> Self {
        Self(Disposition::default_action().0.sa_mask)
    }

    pub fn full() -> Self {
        let mut mask = Self::empty();
        // SAFETY: the set is live.
        unsafe { libc::sigfillset(&mut mask.0) };
        mask
    }

    /// Makes this the calling thread's mask, and returns the one before.
    pub fn install(&self) -> Self {
        let mut before = Self::empty();
        // SAFETY: both sets are live.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, &mut before.0) };
        before
    }
}

pub fn unblock(signal: c_int) {
    let mut only = Mask::empty();
    // SAFETY: the set is live.
    unsafe {
        libc::sigaddset(&mut only.0, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only.0, ptr::null_mut());
    }
}

pub fn is_pending(signal: c_int) -> bool {
    let mut pending = Mask::empty();
    // SAFETY: the set is live.
    unsafe { libc::sigpending(&mut pending.0) == 0 && libc::sigismember(&pending.0, signal) == 1 }
}

pub fn send_to_self(signal: c_int) {
    // SAFETY: the pid is this process's own.
    unsafe { libc::kill(super::pid(), signal) };
}

/// The process that sent the signal, if one did and it is in this pid namespace.
///
/// # Safety
/// `info` is null, or what a signal handler was given.
pub unsafe fn sender(info: *const siginfo_t) -> Option<i32> {
    // SAFETY: codes up to 0 mean that a process sent it, and then the union holds a pid.
    let pid = unsafe { info.as_ref().filter(|info| info.si_code <= 0)?.si_pid() };
    (pid > 0).then_some(pid)
}

/// Turns death by SIGPIPE into EPIPE. Unlike an ignored signal, a handler does not survive exec.
pub fn survive_broken_pipes() -> bool {
    extern "C" fn nothing(_: c_int, _: *mut siginfo_t, _: *mut c_void) {}
    let current = Disposition::of(libc::SIGPIPE);
    if current.is_default() {
        current.replaced_by(nothing).install(libc::SIGPIPE);
    }
    current.is_default()
}
