//! How the core enters Java, from any thread and with any heap.

use crate::env::{Env, Vm};
use grace::internal::{binding, event, outcome};
use jni_sys::{jclass, jmethodID, jvalue};
use std::ffi::{CStr, c_int};
use std::sync::{Once, OnceLock};
use std::time::Duration;

/// The standby thread has this many milliseconds, plus the collections, to free the reserve.
const ATTACH_ATTEMPTS: usize = 10;

struct Door {
    vm: Vm,
    class: jclass,
    enter: jmethodID,
}

// SAFETY: a JavaVM, a global reference and a method id are valid on every thread.
unsafe impl Send for Door {}
// SAFETY: as above.
unsafe impl Sync for Door {}

static DOOR: OnceLock<Door> = OnceLock::new();
static DISMISSAL: Once = Once::new();

pub fn prepare(vm: Vm, env: Env, class: jclass) -> Option<()> {
    let enter = env.static_method(class, c"enter", c"(IJ)V")?;
    // SAFETY: the class is a live local reference.
    let class = unsafe { jni!(env, NewGlobalRef(class)) };
    DOOR.set(Door { vm, class, enter }).ok()
}

pub fn attach() -> i32 {
    call!(attach(enter, Some(is_halting), binding::ENDS_PROCESS))
}

pub fn stand_by() {
    DISMISSAL.wait();
}

pub fn dismiss_standby() {
    DISMISSAL.call_once(|| {});
}

/// HotSpot calls C's `exit` on this thread, once Java can no longer run. Native code that calls
/// `exit` does so on another.
extern "C" fn is_halting() -> bool {
    let mut name = [0u8; 16];
    // SAFETY: the kernel writes at most 16 bytes.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name) == Ok(c"VM Thread")
}

extern "C" fn enter(event: c_int, token: u64) {
    let Some(door) = DOOR.get() else { return };
    if let Some(env) = door.vm.env() {
        door.call(env, event, token);
    } else if let Some(env) = door.attach() {
        door.call(env, event, token);
        // An attached thread that idles in native code adds 300 ms to the JVM's exit.
        door.vm.detach();
    } else if event == event::RUN {
        call!(explain(c"the JVM could not take another thread".as_ptr(), std::ptr::null()));
        while call!(next(outcome::SKIPPED)) != 0 {}
    }
}

impl Door {
    fn attach(&self) -> Option<Env> {
        (0..ATTACH_ATTEMPTS).find_map(|_| {
            self.vm.attach(c"grace-worker").or_else(|| {
                dismiss_standby();
                std::thread::sleep(Duration::from_millis(1));
                None
            })
        })
    }

    fn call(&self, env: Env, event: c_int, token: u64) {
        let arguments = [jvalue { i: event }, jvalue { j: token as i64 }];
        // SAFETY: the arguments are those of the method's signature.
        unsafe { jni!(env, CallStaticVoidMethodA(self.class, self.enter, arguments.as_ptr())) };
        // Only a lack of memory or stack gets this far, and the core then fails the hook.
        env.catch();
    }
}
