//! The native methods of `grace.Native`, which documents them.

use crate::env::{Env, Text};
use crate::{entry, report};
use grace::internal::{HookSpec, fast, wait};
use jni_sys::{JNI_OK, JNINativeMethod, jclass, jobject};
use std::ffi::{CStr, CString, c_char, c_int};
use std::ptr::{null, null_mut};

macro_rules! natives {
    ($($name:literal $types:literal
        |$env:pat_param $(, $argument:ident: $type:ty)*| -> $result:ty $body:block)*) => {
        pub fn register(env: Env, class: jclass) -> Option<()> {
            let methods = [$({
                extern "system" fn native($env: Env, _: jclass $(, $argument: $type)*) -> $result {
                    $body
                }
                JNINativeMethod {
                    name: $name.as_ptr().cast_mut(),
                    signature: $types.as_ptr().cast_mut(),
                    fnPtr: native as *mut _,
                }
            },)*];
            link(env, class, &methods)
        }
    };
}

natives! {
    c"strerror" c"(I)Ljava/lang/String;" |env, code: i32| -> jobject { strerror(env, code) }
    c"attach" c"()I" |_| -> i32 { entry::attach() }
    c"retire" c"(IZ)V" |_, id: u32, run_hooks: bool| -> () { call!(retire(id, run_hooks)) }
    c"init" c"()I" |_| -> i32 { call!(init()) }
    c"setDeadline" c"(J)I" |_, ms: u64| -> i32 { call!(set_deadline(ms)) }
    c"setDelay" c"(J)I" |_, ms: u64| -> i32 { call!(set_delay(ms)) }
    c"shutdown" c"(I)V" |_, status: i32| -> () { call!(shutdown(status)) }
    c"ready" c"()I" |_| -> i32 { call!(ready()) }
    c"register" c"(IJLjava/lang/String;IIJ)J"
    |env, binding: u32, data: u64, name: Text, phase: i32, flags: u32, timeout_ms: u64| -> i64 {
        let text = env.read(name).unwrap_or_default();
        let (name, name_len, function, release) = (text.as_ptr().cast(), text.len(), None, None);
        let spec =
            HookSpec { name, name_len, phase, flags, timeout_ms, binding, function, release, data };
        call!(register(&spec))
    }
    c"unregister" c"(JI)I" |_, id: i64, flags: u32| -> i32 { call!(unregister(id, flags)) }
    c"next" c"(I)J" |_, outcome: i32| -> i64 { call!(next(outcome)) }
    c"explain" c"(Ljava/lang/String;Ljava/lang/String;)V" |env, error: Text, stack: Text| -> () {
        let (error, stack) = (env.read_for_c(error), env.read_for_c(stack));
        call!(explain(pointer(&error), pointer(&stack)))
    }
    c"await" c"(II)I" |_, flags: u32, status: i32| -> i32 { call!(wait(flags, status, 0, -1)) }
    c"awaitOutside" c"(Ljava/lang/Object;II)I"
    |env, monitor: jobject, flags: u32, status: i32| -> i32 {
        wait_outside(env, monitor, flags, status)
    }
    c"mainThread" c"(I)V" |_, news: i32| -> () { call!(main_thread(news)); }
    c"assignRole" c"(II)V" |_, signal: i32, role: i32| -> () { call!(assign_role(signal, role)); }
    c"state" c"()Ljava/nio/ByteBuffer;" |env| -> jobject { state(env) }
    c"watch" c"()I" |_| -> i32 { call!(watch()) }
    c"keepRunning" c"()Z" |_| -> bool { fast::keep_running() }
    c"phase" c"()I" |_| -> i32 { call!(phase()) }
    c"remainingMs" c"()J" |_| -> i64 { call!(remaining_ms()) }
    c"workBegin" c"()Z" |_| -> bool { fast::work_begin() }
    c"workContinue" c"()Z" |_| -> bool { call!(work_continue()) }
    c"workRefused" c"()Z" |_| -> bool { call!(work_refused()) }
    c"workEnd" c"()V" |_| -> () { fast::work_end() }
    c"consumerOpen" c"()J" |_| -> i64 { call!(consumer_open()) }
    c"consumerIdle" c"(JI)J" |_, id: i64, flags: u32| -> i64 { call!(consumer_idle(id, flags)) }
    c"consumerClose" c"(J)V" |_, id: i64| -> () { call!(consumer_close(id)) }
    c"listen" c"(Ljava/lang/String;)I" |env, address: Text| -> i32 {
        call!(listen(pointer(&env.read_for_c(address))))
    }
    c"accept" c"(II)I" |_, fd: i32, flags: u32| -> i32 { call!(accept(fd, flags)) }
    c"ownListener" c"(I)V" |_, fd: i32| -> () { call!(own_listener(fd)) }
    c"stopListening" c"(I)Z" |_, fd: i32| -> bool { call!(stop_listening(fd)) }
    c"readable" c"(I)I" |_, fd: i32| -> i32 { call!(readable(fd, wait::INTERRUPTIBLE)) }
    c"idleMs" c"()J" |_| -> i64 { call!(idle_ms()) }
    c"hasInput" c"(I)Z" |_, fd: i32| -> bool { has_input(fd) }
    c"ipVersion" c"(I)I" |_, fd: i32| -> i32 { ip_version(fd) }
    c"scopeOpen" c"()I" |_| -> i32 { call!(scope_open()) }
    c"scopeStop" c"()I" |_| -> i32 { call!(scope_stop(libc::SIGTERM, wait::NO_HOOKS)) }
    c"scopeReport" c"()[Ljava/lang/String;" |env| -> jobject {
        report::of_scope(env).unwrap_or(null_mut())
    }
    c"scopeClose" c"()V" |_| -> () { call!(scope_close()) }
    c"standBy" c"()V" |_| -> () { entry::stand_by() }
    c"dismissStandby" c"()V" |_| -> () { entry::dismiss_standby() }
    c"staticField" c"(Ljava/lang/String;Ljava/lang/String;Ljava/lang/String;)Ljava/lang/Object;"
    |env, class: Text, name: Text, kind: Text| -> jobject {
        let text = |text| env.read_for_c(text).unwrap_or_default();
        env.static_field(&text(class), &text(name), &text(kind)).unwrap_or(null_mut())
    }
    c"unlock" c"(Ljava/lang/reflect/AccessibleObject;)V" |env, member: jobject| -> () {
        unlock(env, member);
    }
    c"runJvmHooks" c"()V" |env| -> () { run_jvm_hooks(env); }
}

fn link(env: Env, class: jclass, methods: &[JNINativeMethod]) -> Option<()> {
    // SAFETY: each function has the signature that stands beside it above.
    let code = unsafe { jni!(env, RegisterNatives(class, methods.as_ptr(), methods.len() as i32)) };
    (code == JNI_OK).then_some(())
}

fn pointer(text: &Option<CString>) -> *const c_char {
    text.as_deref().map_or(null(), CStr::as_ptr)
}

fn strerror(env: Env, code: i32) -> jobject {
    let message = call!(strerror(code));
    // SAFETY: it is a C string that lasts until this thread's next failure.
    env.string(&unsafe { CStr::from_ptr(message) }.to_string_lossy()).unwrap_or(null_mut())
}

fn state(env: Env) -> jobject {
    let word = call!(state()).cast_mut().cast();
    // SAFETY: the word is a static of a pinned library, and Java only reads it.
    unsafe { ((**env.0).v1_4.NewDirectByteBuffer)(env.0, word, size_of::<u32>() as i64) }
}

/// JNI promises this only for monitors that it entered itself. HotSpot makes no such difference,
/// and a JVM that refuses just waits inside the monitor.
fn wait_outside(env: Env, monitor: jobject, flags: u32, status: i32) -> i32 {
    // SAFETY: the reference is live.
    let has_left = unsafe { jni!(env, MonitorExit(monitor)) } == JNI_OK;
    env.catch();
    let status = call!(wait(flags, status, 0, -1));
    if has_left {
        // SAFETY: the reference is still live.
        unsafe { jni!(env, MonitorEnter(monitor)) };
    }
    status
}

fn has_input(fd: c_int) -> bool {
    let mut request = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: it is one live request.
    unsafe { libc::poll(&mut request, 1, 0) > 0 }
}

fn ip_version(fd: c_int) -> i32 {
    let (mut domain, mut size): (c_int, _) = (0, size_of::<c_int>() as libc::socklen_t);
    let place = (&raw mut domain).cast();
    // SAFETY: the size is that of the place.
    unsafe { libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_DOMAIN, place, &mut size) };
    match domain {
        libc::AF_INET => 4,
        libc::AF_INET6 => 6,
        _ => 0,
    }
}

fn unlock(env: Env, member: jobject) -> Option<()> {
    let class = env.class(c"java/lang/reflect/AccessibleObject")?;
    // SAFETY: the field is checked, and the member is of that class by the method's signature.
    unsafe {
        let field = jni!(env, GetFieldID(class, c"override".as_ptr(), c"Z".as_ptr()));
        (!field.is_null()).then(|| jni!(env, SetBooleanField(member, field, true)))
    }
}

fn run_jvm_hooks(env: Env) -> Option<()> {
    let class = env.class(c"java/lang/Shutdown")?;
    let method = env.static_method(class, c"shutdown", c"()V")?;
    // SAFETY: the method takes no argument.
    unsafe { jni!(env, CallStaticVoidMethodA(class, method, null())) };
    Some(())
}
