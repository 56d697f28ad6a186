//! The executable and the shared libraries of the process.

use libc::{c_int, c_void, dl_phdr_info};
use std::ffi::{CStr, CString};
use std::ops::{ControlFlow, Range};

/// One loaded file.
pub struct Library {
    /// Empty for the executable.
    pub path: CString,
    /// What was added to the file's addresses.
    pub base: usize,
    pub segment: Range<usize>,
}

/// Shows each file's program headers, in load order, until the visitor breaks.
pub(super) fn visit<T, F>(visitor: F) -> Option<T>
where
    F: FnMut(&CStr, usize, &[libc::Elf64_Phdr]) -> ControlFlow<T>,
{
    unsafe extern "C" fn each<T, F>(info: *mut dl_phdr_info, _: usize, state: *mut c_void) -> c_int
    where
        F: FnMut(&CStr, usize, &[libc::Elf64_Phdr]) -> ControlFlow<T>,
    {
        // SAFETY: `state` is the pair below, and the loader keeps `info` valid during the call.
        unsafe {
            let ((visitor, found), info) = (&mut *state.cast::<(F, Option<T>)>(), &*info);
            let headers = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let path = CStr::from_ptr(info.dlpi_name);
            *found = visitor(path, info.dlpi_addr as usize, headers).break_value();
            found.is_some().into()
        }
    }
    let mut state = (visitor, None);
    // SAFETY: `each` is instantiated for exactly this state.
    unsafe { libc::dl_iterate_phdr(Some(each::<T, F>), (&raw mut state).cast()) };
    state.1
}

impl Library {
    pub fn holding(address: usize) -> Option<Self> {
        visit(|path, base, headers| {
            let loaded = headers.iter().filter(|header| header.p_type == libc::PT_LOAD);
            let mut segments = loaded.map(|header| {
                let start = base.wrapping_add(header.p_vaddr as usize);
                start..start + header.p_memsz as usize
            });
            match segments.find(|segment| segment.contains(&address)) {
                Some(segment) => ControlFlow::Break(Self { path: path.into(), base, segment }),
                None => ControlFlow::Continue(()),
            }
        })
    }

    /// Keeps it loaded whatever `dlclose` says, because grace is going to call into it.
    pub fn pin(&self) -> *mut c_void {
        let path = if self.path.is_empty() { std::ptr::null() } else { self.path.as_ptr() };
        // SAFETY: with RTLD_NOLOAD nothing is loaded, so no constructor runs.
        unsafe { libc::dlopen(path, libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE) }
    }

    /// The address of a symbol that this very file defines.
    fn symbol(&self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open, or null for the global scope, and the name is a C string.
        let address = unsafe { libc::dlsym(self.pin(), name.as_ptr()) } as usize;
        self.segment.contains(&address).then_some(address)
    }

    pub fn is_jvm(&self) -> bool {
        self.path.to_bytes().ends_with(b"/libjvm.so")
    }

    /// Whether this is a JVM that has not been destroyed.
    pub fn is_live_jvm(&self) -> bool {
        type Created = unsafe extern "C" fn(*mut *mut c_void, i32, *mut i32) -> i32;
        let Some(address) = self.symbol(c"JNI_GetCreatedJavaVMs") else { return false };
        let (mut vm, mut count) = (std::ptr::null_mut(), 0);
        // SAFETY: JNI fixes that signature, and there is room for one result.
        unsafe { std::mem::transmute::<usize, Created>(address)(&mut vm, 1, &mut count) };
        count > 0
    }

    /// If this is CPython, has it call the function once it has finalized.
    pub fn at_python_exit(&self, function: extern "C" fn()) -> bool {
        type AtExit = unsafe extern "C" fn(extern "C" fn()) -> c_int;
        let Some(address) = self.symbol(c"Py_AtExit") else { return false };
        // SAFETY: CPython's stable ABI fixes that signature, and the call touches no object.
        unsafe { std::mem::transmute::<usize, AtExit>(address)(function) };
        true
    }
}
