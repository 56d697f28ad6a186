//! The JNI library inside grace.jar. It passes Java's calls to the table, and the core's to Java.

/// Calls a table function.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let function = grace::internal::table().$name;
        // SAFETY: numbers are checked by the runtime, and pointers are to locals of the caller.
        unsafe { function($($argument),*) }
    }};
}

/// Calls a JNI function. The caller vouches for the references that it passes.
macro_rules! jni {
    ($env:expr, $name:ident($($argument:expr),*)) => {
        ((**$env.0).v1_2.$name)($env.0, $($argument),*)
    };
}

mod entry;
mod env;
mod natives;
mod report;

use jni_sys::{JNI_ERR, JNI_VERSION_1_8, JavaVM, jint};
use std::ffi::c_void;

/// Links every native method now, since a full heap would not allow it later.
///
/// # Safety
/// Only the JVM calls it.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn JNI_OnLoad(vm: *mut JavaVM, _: *mut c_void) -> jint {
    let vm = env::Vm(vm);
    let link = || {
        let env = vm.env()?;
        let class = env.class(c"grace/Native")?;
        natives::register(env, class)?;
        entry::prepare(vm, env, class)
    };
    link().map_or(JNI_ERR, |()| JNI_VERSION_1_8)
}
