//! Threads: making them, entering foreign code on them, and looking at them from outside.

use libc::{c_int, c_void};
use std::os::unix::fs::MetadataExt;
use std::{ffi::CStr, fs, io, mem::MaybeUninit, ptr};

/// What code that was written for a main thread expects.
const STACK_BYTES: usize = 8 << 20;

/// Called in place of returning when guarded code calls `pthread_exit`. It must not return.
pub type Abandoned = extern "C" fn(*mut c_void);

unsafe extern "C" {
    pub fn grace_guard_hook(
        hook: unsafe extern "C" fn(*mut c_void) -> c_int,
        data: *mut c_void,
        abandoned: Abandoned,
    ) -> c_int;
    pub fn grace_guard_binding(
        enter: unsafe extern "C" fn(c_int, u64),
        event: c_int,
        token: u64,
        abandoned: Abandoned,
    );
}

/// Starts a detached thread. Unlike `std::thread`, it allocates nothing on that thread.
pub fn spawn(body: fn()) -> io::Result<()> {
    extern "C" fn start(body: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` passed a `fn()`.
        let body = unsafe { std::mem::transmute::<*mut c_void, fn()>(body) };
        let _ = std::panic::catch_unwind(body);
        ptr::null_mut()
    }
    let (mut attributes, mut thread) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialised before their use and destroyed after it.
    let error = unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setstacksize(attributes, STACK_BYTES);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        let error =
            libc::pthread_create(thread.as_mut_ptr(), attributes, start, body as *mut c_void);
        libc::pthread_attr_destroy(attributes);
        error
    };
    if error == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(error)) }
}

pub fn set_name(name: &CStr) {
    // SAFETY: the name is a live C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

pub fn tid() -> i32 {
    // SAFETY: it takes no argument.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// Tells live threads apart, at the price of one load.
#[inline]
pub fn pointer() -> usize {
    let pointer: usize;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the ABI keeps the thread pointer in the first word of the segment.
    unsafe {
        std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly, preserves_flags, pure));
    }
    #[cfg(not(target_arch = "x86_64"))]
    // SAFETY: it takes no argument.
    unsafe {
        pointer = libc::pthread_self() as usize;
    }
    pointer
}

pub fn park_for_good() -> ! {
    loop {
        // SAFETY: it takes no argument.
        unsafe { libc::pause() };
    }
}

/// Calls a function as a thread ends. Unlike a thread-local's destructor, it does not run in `exit`.
#[derive(Clone, Copy)]
pub struct Farewell(libc::pthread_key_t);

impl Farewell {
    pub fn new(function: unsafe extern "C" fn(*mut c_void)) -> Option<Self> {
        let mut key = 0;
        // SAFETY: the key is live, and the library is pinned.
        (unsafe { libc::pthread_key_create(&mut key, Some(function)) } == 0).then_some(Self(key))
    }

    pub fn expect_from_this_thread(self) {
        // SAFETY: the key exists, and the value is never dereferenced.
        unsafe { libc::pthread_setspecific(self.0, ptr::dangling::<c_void>()) };
    }
}

/// How many threads the process has, a main thread that has ended included.
pub fn count() -> Option<usize> {
    Some(fs::metadata("/proc/self/task").ok()?.nlink().saturating_sub(2) as usize)
}

/// One of the thread's files in /proc. Reading it does not disturb the thread.
pub fn inspect(tid: i32, file: &str) -> Option<String> {
    let bytes = fs::read(format!("/proc/self/task/{tid}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// The thread's blocked signals, as bits.
pub fn blocked_by(tid: i32) -> Option<u64> {
    let status = inspect(tid, "status")?;
    u64::from_str_radix(status.lines().find_map(|line| line.strip_prefix("SigBlk:"))?.trim(), 16)
        .ok()
}

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it takes no pointer.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Takes microseconds while the process has one thread, and milliseconds afterwards.
pub fn enable_fence_every_thread() -> bool {
    membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)
}

pub fn fence_every_thread() {
    membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED);
}
