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

    /// `handler`, with this disposition's mask, stack and effect on interrupted system calls.
    pub fn replaced_by(self, handler: Handler) -> Self {
        let mut action = self.0;
        // Go aborts on a handler without SA_ONSTACK, but a program's may not fit on that stack.
        let optional = libc::SA_RESTART | libc::SA_ONSTACK;
        let kept = if self.handler().is_some() { action.sa_flags & optional } else { optional };
        action.sa_flags = libc::SA_SIGINFO | kept;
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

    pub fn current() -> Self {
        let mut mask = Self::empty();
        // SAFETY: this only reads, into a live set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, ptr::null(), &mut mask.0) };
        mask
    }

    pub fn has(&self, signal: c_int) -> bool {
        // SAFETY: the set is live.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    /// Keeps only the signals whose bit is set, counting from the lowest as the kernel does.
    pub fn within(mut self, bits: u64) -> Self {
        for signal in (1..=64).filter(|signal| bits >> (signal - 1) & 1 == 0) {
            // SAFETY: the set is live.
            unsafe { libc::sigdelset(&mut self.0, signal) };
        }
        self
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
    unsafe { libc::sigpending(&mut pending.0) == 0 && pending.has(signal) }
}

/// Sends it to one of this process's threads, or to any if that one has ended.
pub fn send_to_thread(tid: c_int, signal: c_int) {
    // SAFETY: both calls name this process itself.
    unsafe {
        if libc::syscall(libc::SYS_tgkill, super::pid(), tid, signal) != 0 {
            libc::kill(super::pid(), signal);
        }
    }
}

/// Where the thread was when the signal came, unless it was blocked in a system call.
///
/// # Safety
/// `context` is null, or what the kernel gave a signal handler.
pub unsafe fn interrupted_code(context: *const c_void) -> Option<usize> {
    // SAFETY: the caller vouches for it.
    let machine = unsafe { context.cast::<libc::ucontext_t>().as_ref() }?.uc_mcontext;
    #[cfg(target_arch = "x86_64")]
    {
        // `syscall` leaves its return address in RCX; a call that is to restart is two bytes back.
        let [counter, after_call, result] =
            [libc::REG_RIP, libc::REG_RCX, libc::REG_RAX].map(|name| machine.gregs[name as usize]);
        let was_blocked =
            after_call == counter + 2 || after_call == counter && result == -i64::from(libc::EINTR);
        (!was_blocked).then_some(counter as usize)
    }
    #[cfg(not(target_arch = "x86_64"))]
    {
        let _ = machine;
        None
    }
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

extern "C" fn ignore_pipe(_: c_int, _: *mut siginfo_t, _: *mut c_void) {}

/// Turns death by SIGPIPE into EPIPE. Unlike an ignored signal, a handler does not survive exec.
pub fn survive_broken_pipes() {
    let current = Disposition::of(libc::SIGPIPE);
    if current.is_default() {
        current.replaced_by(ignore_pipe).install(libc::SIGPIPE);
    }
}

pub fn die_of_broken_pipes_again() {
    if Disposition::of(libc::SIGPIPE).handler() == Some(ignore_pipe as Handler as usize) {
        Disposition::default_action().install(libc::SIGPIPE);
    }
}
