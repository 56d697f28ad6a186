//! The function table through which every copy of grace in a process reaches the one runtime.
//!
//! The copy that was loaded first lends its table to the others. Entries are only ever added at
//! the end, so a copy can use any table of its version that is at least as long as its own.
//!
//! Each entry catches panics, and turns an error into a negative code whose message `strerror` has.

use crate::abi::{self, EnterFn, HookSpec};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{admission, bindings, listeners, registration, scope, settings, waiting};
use crate::sys::{self, discovery, library::Library};
use once_cell::race::OnceRef;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU32;

const MESSAGE_BYTES: usize = 384;

thread_local! {
    /// The thread's latest error.
    static FAILURE: Cell<(i32, [u8; MESSAGE_BYTES])> = const { Cell::new((0, [0; _])) };
}

fn remember(error: Error) -> i32 {
    let (text, mut bytes) = (error.to_string(), [0; MESSAGE_BYTES]);
    let kept = text.char_indices().take_while(|(at, c)| at + c.len_utf8() < MESSAGE_BYTES);
    let length = kept.last().map_or(0, |(at, c)| at + c.len_utf8());
    bytes[..length].copy_from_slice(&text.as_bytes()[..length]);
    FAILURE.set((error.kind() as i32, bytes));
    drop(text);
    error.errno.inspect(|errno| sys::set_errno(*errno));
    error.kind() as i32
}

/// The message for a code: the full one if it is that of the thread's latest error.
fn strerror(code: i32) -> *const c_char {
    match ErrorKind::from_code(code.into()) {
        Some(_) if FAILURE.get().0 == code => {
            // SAFETY: the cell is this thread's, and lives as long as the thread does.
            FAILURE.with(|cell| unsafe { (*cell.as_ptr()).1.as_ptr().cast() })
        }
        Some(kind) => kind.message().as_ptr(),
        None if code >= 0 => c"success".as_ptr(),
        None => c"unknown error".as_ptr(),
    }
}

/// How a runtime function's result crosses the table.
trait Crossing {
    type Raw;
    fn raw(self) -> Self::Raw;
    fn failure(kind: ErrorKind) -> Self::Raw;
}

macro_rules! crossings {
    ($($from:ty => $raw:ty: |$value:ident| $convert:expr, |$kind:pat_param| $failure:expr;)*) => {$(
        impl Crossing for $from {
            type Raw = $raw;
            fn raw(self) -> $raw {
                let $value = self;
                $convert
            }
            fn failure($kind: ErrorKind) -> $raw {
                $failure
            }
        }
    )*};
}

crossings! {
    () => (): |unit| unit, |_| ();
    // Whatever is wrong with grace, the program keeps running and its work is admitted.
    bool => bool: |answer| answer, |_| true;
    i32 => i32: |number| number, |kind| kind as i32;
    i64 => i64: |number| number, |kind| kind as i64;
    Result<()> => i32: |result| result.map_or_else(remember, |()| 0), |kind| kind as i32;
    Result<i32> => i32: |result| result.unwrap_or_else(remember), |kind| kind as i32;
    Result<i64> => i64: |result| result.unwrap_or_else(|e| remember(e).into()), |kind| kind as i64;
    *const c_char => *const c_char: |text| text, |kind| kind.message().as_ptr();
    *const AtomicU32 => *const AtomicU32: |word| word, |_| admission::state();
}

macro_rules! table {
    ($($($path:ident)::+ as $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// See the functions of the same names in `runtime`.
        #[repr(C)]
        #[allow(missing_docs, private_interfaces)]
        pub struct Table {
            version: u32,
            size: u32,
            $(pub $name: unsafe extern "C" fn($($type),*) -> raw!($result),)*
        }

        static OWN: Table = Table {
            version: abi::VERSION,
            size: size_of::<Table>() as u32,
            $($name: {
                unsafe extern "C" fn entry($($argument: $type),*) -> raw!($result) {
                    #[allow(unused_unsafe)]
                    // SAFETY: the table's caller vouches for what the function requires.
                    let call = || -> $result { unsafe { $($path)::+($($argument),*) } };
                    std::panic::catch_unwind(|| call().raw())
                        .unwrap_or_else(|_| <$result>::failure(ErrorKind::Internal))
                }
                entry
            },)*
        };

        /// What a copy uses when the first one is of another version.
        static INCOMPATIBLE: Table = Table {
            version: abi::VERSION,
            size: size_of::<Table>() as u32,
            $($name: {
                extern "C" fn refuse($(_: $type),*) -> raw!($result) {
                    <$result>::failure(ErrorKind::Incompatible)
                }
                refuse
            },)*
        };
    };
}

macro_rules! raw {
    ($result:ty) => {
        <$result as Crossing>::Raw
    };
}

table! {
    strerror as strerror(code: i32) -> *const c_char;
    settings::init as init() -> Result<()>;
    settings::set_deadline as set_deadline(ms: u64) -> Result<()>;
    settings::set_delay as set_delay(ms: u64) -> Result<()>;
    settings::set_signals as set_signals(signals: *const i32, count: usize) -> Result<()>;
    settings::shutdown as shutdown(status: i32) -> ();
    settings::adopt as adopt() -> Result<()>;
    settings::ready as ready() -> Result<()>;
    registration::register as register(spec: *const HookSpec) -> Result<i64>;
    registration::unregister as unregister(id: i64, flags: u32) -> Result<()>;
    registration::unadopted as unadopted() -> i64;
    waiting::wait as wait(flags: u32, status: i32, id: u64, fd: i32) -> Result<i32>;
    waiting::leave as leave(id: u64) -> ();
    waiting::unique_id as unique_id() -> i64;
    waiting::subscribe as subscribe(notify: extern "C" fn()) -> ();
    admission::watch as watch() -> Result<()>;
    admission::keep_running as keep_running() -> bool;
    admission::sleep as sleep(nanos: u64, flags: u32) -> Result<()>;
    admission::stop_fd as stop_fd() -> Result<i32>;
    admission::phase as phase() -> i32;
    admission::signal as signal() -> i32;
    admission::remaining_ms as remaining_ms() -> i64;
    admission::state as state() -> *const AtomicU32;
    admission::work_begin as work_begin() -> bool;
    admission::work_continue as work_continue() -> bool;
    admission::work_refused as work_refused() -> bool;
    admission::work_end as work_end() -> ();
    admission::work_count as work_count() -> i64;
    admission::consumer_open as consumer_open() -> Result<i64>;
    admission::consumer_idle as consumer_idle(id: i64, flags: u32) -> Result<i64>;
    admission::consumer_close as consumer_close(id: i64) -> ();
    listeners::listen as listen(address: *const c_char) -> Result<i32>;
    listeners::accept as accept(listener: i32, flags: u32) -> Result<i32>;
    listeners::own_listener as own_listener(listener: i32) -> ();
    listeners::stop_listening as stop_listening(listener: i32) -> bool;
    listeners::readable as readable(fd: i32, flags: u32) -> Result<i32>;
    listeners::idle_ms as idle_ms() -> i64;
    bindings::attach as attach(enter: EnterFn, is_halting: Option<extern "C" fn() -> bool>, flags: u32) -> i32;
    bindings::retire as retire(binding: u32, run_hooks: bool) -> ();
    bindings::next as next(outcome: i32) -> i64;
    bindings::explain as explain(error: *const c_char, stack: *const c_char) -> ();
    bindings::warn as warn(text: *const c_char) -> ();
    bindings::main_thread as main_thread(news: i32) -> Result<()>;
    bindings::assign_role as assign_role(signal: i32, role: i32) -> Result<()>;
    bindings::exit_now as exit_now(status: i32) -> Result<()>;
    bindings::own_threads as own_threads() -> i32;
    scope::scope_open as scope_open() -> Result<()>;
    scope::scope_stop as scope_stop(signal: i32, flags: u32) -> Result<i32>;
    scope::scope_report as scope_report() -> *const c_char;
    scope::scope_close as scope_close() -> ();
}

discovery::advertise!(OWN);

static ELECTED: OnceRef<Table> = OnceRef::new();

/// The table of the process's one runtime. Async-signal-safe after its first call.
#[inline]
pub fn table() -> &'static Table {
    ELECTED.get().unwrap_or_else(elect)
}

#[cold]
fn elect() -> &'static Table {
    // Naming `OWN` here also makes a linker keep the object file that holds the note.
    let first = discovery::first_table().unwrap_or(&raw const OWN as usize);
    if let Some(library) = Library::holding(first) {
        library.pin();
    }
    // SAFETY: every version's table starts with these two numbers, and its library is pinned.
    let [version, size] = unsafe { *(first as *const [u32; 2]) };
    if version == OWN.version && size >= OWN.size {
        // SAFETY: it has all of this version's entries.
        return ELECTED.get_or_init(|| unsafe { &*(first as *const Table) });
    }
    let path = Library::holding(first).map(|library| library.path).filter(|path| !path.is_empty());
    let place = path.map_or("the executable".into(), |path| path.to_string_lossy().into_owned());
    let message = format!(
        "grace: the copy of grace in {place} is incompatible with a later one; use one version throughout\n"
    );
    sys::fd::write_stderr(message.as_bytes());
    ELECTED.get_or_init(|| &INCOMPATIBLE)
}

/// Turns a table function's code back into an error.
pub fn check(code: impl Into<i64>) -> Result<i64> {
    let (code, errno) = (code.into(), sys::errno());
    if code >= 0 {
        return Ok(code);
    }
    let kind = ErrorKind::from_code(code).unwrap_or(ErrorKind::Internal);
    // SAFETY: strerror gives a C string that lasts until this thread's next failure.
    let message = unsafe { CStr::from_ptr((table().strerror)(code as i32)) };
    let mut error = kind.because(message.to_string_lossy().into_owned());
    error.errno = (kind == ErrorKind::System).then_some(errno);
    Err(error)
}

/// The hot calls, which skip the table when this copy is the one in use.
pub mod fast {
    use super::{admission, table};

    #[inline]
    #[allow(missing_docs)]
    pub fn keep_running() -> bool {
        // SAFETY: it takes no argument.
        admission::surely_keeps_running() || unsafe { (table().keep_running)() }
    }

    #[inline]
    #[allow(missing_docs)]
    pub fn work_begin() -> bool {
        // SAFETY: it takes no argument.
        admission::try_work_begin().unwrap_or_else(|| unsafe { (table().work_begin)() })
    }

    #[inline]
    #[allow(missing_docs)]
    pub fn work_end() {
        // SAFETY: it takes no argument.
        admission::try_work_end().unwrap_or_else(|| unsafe { (table().work_end)() })
    }
}
