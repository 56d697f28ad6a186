//! The few JNI calls that are shared. `None` means that a Java exception is pending.

use jni_sys::{JNI_OK, JNI_VERSION_1_8, JNIEnv, JavaVM, JavaVMAttachArgs};
use jni_sys::{jclass, jmethodID, jobject, jstring};
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

/// A JVM that has not been destroyed.
#[derive(Clone, Copy)]
pub struct Vm(pub *mut JavaVM);

/// The calling thread's JNI environment.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(pub *mut JNIEnv);

/// A live reference to a `String`, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(pub jstring);

fn present<T>(pointer: *mut T) -> Option<*mut T> {
    (!pointer.is_null()).then_some(pointer)
}

impl Vm {
    /// `None` if the calling thread is not attached.
    pub fn env(self) -> Option<Env> {
        let mut env = null_mut();
        // SAFETY: the JVM is live, and there is room for the result.
        let code = unsafe { ((**self.0).v1_4.GetEnv)(self.0, &mut env, JNI_VERSION_1_8) };
        (code == JNI_OK).then_some(Env(env.cast()))
    }

    /// It allocates a `Thread`, so it fails when the heap is full.
    pub fn attach(self, name: &CStr) -> Option<Env> {
        let name = name.as_ptr().cast_mut();
        let mut how = JavaVMAttachArgs { version: JNI_VERSION_1_8, name, group: null_mut() };
        let (mut env, how) = (null_mut(), (&raw mut how).cast());
        // SAFETY: the JVM is live, and only reads the name.
        let code = unsafe { ((**self.0).v1_4.AttachCurrentThreadAsDaemon)(self.0, &mut env, how) };
        (code == JNI_OK).then_some(Env(env.cast()))
    }

    pub fn detach(self) {
        // SAFETY: the JVM is live, and refuses if the thread has Java frames.
        unsafe { ((**self.0).v1_4.DetachCurrentThread)(self.0) };
    }
}

impl Env {
    pub fn class(self, name: &CStr) -> Option<jclass> {
        // SAFETY: the name is a C string.
        present(unsafe { jni!(self, FindClass(name.as_ptr())) })
    }

    pub fn static_method(self, class: jclass, name: &CStr, types: &CStr) -> Option<jmethodID> {
        // SAFETY: classes come from `class`, and the names are C strings.
        present(unsafe { jni!(self, GetStaticMethodID(class, name.as_ptr(), types.as_ptr())) })
    }

    pub fn static_field(self, class: &CStr, name: &CStr, kind: &CStr) -> Option<jobject> {
        let class = self.class(class)?;
        // SAFETY: the field is looked up in that very class, and `kind` is a reference type.
        unsafe {
            let field = present(jni!(self, GetStaticFieldID(class, name.as_ptr(), kind.as_ptr())))?;
            Some(jni!(self, GetStaticObjectField(class, field)))
        }
    }

    /// Discards the pending exception. True if there was one.
    pub fn catch(self) -> bool {
        // SAFETY: neither call takes an argument.
        unsafe {
            let is_pending = jni!(self, ExceptionCheck());
            jni!(self, ExceptionClear());
            is_pending
        }
    }

    /// Goes through UTF-16, because JNI's UTF-8 is not the real one.
    pub fn read(self, text: Text) -> Option<String> {
        let text = present(text.0)?;
        // SAFETY: it is a live string, and the buffer has room for all of it.
        unsafe {
            let length = jni!(self, GetStringLength(text));
            let mut units = vec![0; length as usize];
            jni!(self, GetStringRegion(text, 0, length, units.as_mut_ptr()));
            Some(String::from_utf16_lossy(&units))
        }
    }

    pub fn read_for_c(self, text: Text) -> Option<CString> {
        CString::new(self.read(text)?.replace('\0', "\u{fffd}")).ok()
    }

    pub fn string(self, text: &str) -> Option<jstring> {
        let units: Vec<u16> = text.encode_utf16().collect();
        // SAFETY: the length is that of the buffer.
        present(unsafe { jni!(self, NewString(units.as_ptr(), units.len() as i32)) })
    }
}
