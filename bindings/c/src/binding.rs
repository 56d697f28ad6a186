//! The table's entries that a binding in another language needs. Not for users: they are in no
//! header, and may change in any release. `grace::internal` has the constants.

use grace::internal::{EnterFn, HookSpec};
use std::ffi::c_char;
use std::sync::atomic::AtomicU32;

macro_rules! export {
    ($($symbol:ident = $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {$(
        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $symbol($($argument: $type),*) $(-> $result)? {
            call!($name($($argument),*))
        }
    )*};
}

export! {
    grace_binding_attach = attach(enter: EnterFn, is_halting: Option<extern "C" fn() -> bool>, flags: u32) -> i32;
    grace_binding_retire = retire(binding: u32, run_hooks: bool);
    grace_binding_unregister = unregister(id: i64, flags: u32) -> i32;
    grace_binding_unadopted = unadopted() -> i64;
    grace_binding_next = next(outcome: i32) -> i64;
    grace_binding_explain = explain(error: *const c_char, stack: *const c_char);
    grace_binding_warn = warn(text: *const c_char);
    grace_binding_wait = wait(flags: u32, status: i32, id: u64, fd: i32) -> i32;
    grace_binding_leave = leave(id: u64);
    grace_binding_exit_now = exit_now(status: i32) -> i32;
    grace_binding_main_thread = main_thread(news: i32) -> i32;
    grace_binding_assign_role = assign_role(signal: i32, role: i32) -> i32;
    grace_binding_own_threads = own_threads() -> i32;
    grace_binding_state = state() -> *const AtomicU32;
    grace_binding_sleep = sleep(nanos: u64, flags: u32) -> i32;
    grace_binding_stop_fd = stop_fd() -> i32;
    grace_binding_work_refused = work_refused() -> bool;
    grace_binding_consumer_open = consumer_open() -> i64;
    grace_binding_consumer_idle = consumer_idle(id: i64, flags: u32) -> i64;
    grace_binding_consumer_close = consumer_close(id: i64);
    grace_binding_accept = accept(listener: i32, flags: u32) -> i32;
    grace_binding_stop_listening = stop_listening(listener: i32) -> bool;
    grace_binding_readable = readable(fd: i32, flags: u32) -> i32;
    grace_binding_idle_ms = idle_ms() -> i64;
    grace_binding_scope_open = scope_open() -> i32;
    grace_binding_scope_stop = scope_stop(signal: i32, flags: u32) -> i32;
    grace_binding_scope_report = scope_report() -> *const c_char;
    grace_binding_scope_close = scope_close();
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn grace_binding_register(
    binding: u32,
    token: u64,
    name: *const c_char,
    name_len: usize,
    phase: i32,
    flags: u32,
    timeout_ms: u64,
) -> i64 {
    let spec = HookSpec {
        name,
        name_len,
        phase,
        flags,
        timeout_ms,
        binding,
        function: None,
        release: None,
        data: token,
    };
    call!(register(&spec))
}
