//! Where a step that ran out of time is stuck.
//!
//! Native threads are read through /proc. A signal would give a full stack, but it would also cut
//! short the very `sleep` or `read` that the hook is in.

use super::local::LOCAL;
use super::{Locked, Runtime, lock};
use crate::abi::event;
use crate::hooks::{HookId, Task};
use crate::sys::{self, library::Library, thread::inspect};
use crate::work::GATE;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;

const MAX_THREADS_NAMED: usize = 20;

impl Locked {
    pub(super) fn describe(mut self, step: HookId) -> Self {
        let (hook, epoch) = (&self.sequence.hooks[step], self.epoch);
        let (task, tid) = (hook.task, hook.run.tid);
        let everyone: Vec<_> = self.facts.bindings.live().map(|(id, _)| id).collect();
        self.assign(step, true);
        drop(self);
        let (native, asked, event, token) = match task {
            Task::Native { function, .. } => {
                (format!("{}\n{}", place_of(function as usize), activity_of(tid)), vec![], 0, 0)
            }
            Task::Binding { binding, token } => {
                (String::new(), vec![binding], event::DESCRIBE_HOOK, token)
            }
            Task::AwaitWork => (busy_threads(), everyone, event::DESCRIBE_WORK, 0),
            _ if everyone.is_empty() => (activity_of(sys::pid()), everyone, 0, 0),
            _ => (String::new(), everyone, event::DESCRIBE_MAIN, 0),
        };
        self = lock();
        if self.epoch == epoch {
            self.add_description(step, &native);
        }
        for binding in asked {
            self = self.enter(binding, event, token);
        }
        LOCAL.with(|local| local.assignment.set(None));
        if self.epoch == epoch {
            self.sequence.described();
        }
        self
    }
}

impl Runtime {
    pub(super) fn add_description(&mut self, step: HookId, text: &str) {
        if !text.trim().is_empty() {
            let stack = self.sequence.hooks[step].notes().stack.get_or_insert_default();
            stack.extend([if stack.is_empty() { "" } else { "\n" }, text.trim_end()]);
            self.narrate_description(step, text);
        }
    }
}

fn busy_threads() -> String {
    let busy = GATE.slots().filter(|slot| slot.open() > 0).take(MAX_THREADS_NAMED);
    let lines = busy.map(|slot| {
        let (tid, open) = (slot.tid.load(Relaxed), slot.open());
        match inspect(tid, "comm") {
            Some(name) => {
                format!("{open} begun by thread {tid} ({name}), now {}", activity_of(tid))
            }
            None => format!("{open} begun by thread {tid}, which has ended"),
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn activity_of(tid: i32) -> String {
    // "running", or the call's number, its arguments, the stack pointer and the program counter.
    let state = inspect(tid, "syscall").unwrap_or_default();
    let number = state.split(' ').next().and_then(|number| number.parse::<i64>().ok());
    let counter = state.rsplit("0x").next().and_then(|hex| usize::from_str_radix(hex, 16).ok());
    match (number, counter) {
        (Some(number @ 0..), Some(counter)) => {
            format!("in system call {} from {}", system_call(number), place_of(counter))
        }
        _ if state.is_empty() => "in an unknown state".into(),
        _ => "running, in no system call".into(),
    }
}

fn system_call(number: i64) -> String {
    macro_rules! name_of {
        ($($name:ident)*) => {
            match number {
                $(libc::$name => stringify!($name)["SYS_".len()..].into(),)*
                _ => number.to_string(),
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    if let libc::SYS_pause | libc::SYS_poll | libc::SYS_select | libc::SYS_epoll_wait = number {
        return name_of!(SYS_pause SYS_poll SYS_select SYS_epoll_wait);
    }
    name_of!(SYS_read SYS_readv SYS_pread64 SYS_write SYS_writev SYS_pwrite64 SYS_openat SYS_close
        SYS_fsync SYS_fdatasync SYS_msync SYS_sync SYS_flock SYS_fcntl SYS_ioctl SYS_futex
        SYS_nanosleep SYS_clock_nanosleep SYS_ppoll SYS_pselect6 SYS_epoll_pwait SYS_accept
        SYS_accept4 SYS_connect SYS_recvfrom SYS_recvmsg SYS_sendto SYS_sendmsg SYS_wait4 SYS_waitid
        SYS_rt_sigsuspend SYS_rt_sigtimedwait SYS_semtimedop SYS_io_uring_enter SYS_restart_syscall)
}

/// `flush_cache (/usr/lib/libcache.so)`, or an offset that `addr2line` takes.
fn place_of(address: usize) -> String {
    let Some(library) = Library::holding(address) else { return format!("{address:#x}") };
    let path = match library.path.to_bytes() {
        b"" => std::env::current_exe().unwrap_or_default(),
        path => PathBuf::from(OsStr::from_bytes(path)),
    };
    let offset = address.wrapping_sub(library.base) as u64;
    let name = symbol_at(&path, offset).unwrap_or(format!("{offset:#x}"));
    format!("{name} ({})", path.display())
}

/// Reads the file, because `dladdr` does not know static functions.
fn symbol_at(path: &std::path::Path, offset: u64) -> Option<String> {
    let file = std::fs::File::open(path).ok()?;
    let mut elf = elf::ElfStream::<elf::endian::NativeEndian, _>::open_stream(file).ok()?;
    let find = |(symbols, names): (elf::symbol::SymbolTable<_>, elf::string_table::StringTable)| {
        let symbol = symbols.iter().find(|symbol| {
            symbol.st_symtype() == elf::abi::STT_FUNC
                && offset.wrapping_sub(symbol.st_value) < symbol.st_size
        })?;
        names
            .get(symbol.st_name as usize)
            .ok()
            .map(|name| format!("{:#}", rustc_demangle::demangle(name)))
    };
    let in_full_table = elf.symbol_table().ok()?.and_then(find);
    in_full_table.or_else(|| elf.dynamic_symbol_table().ok()?.and_then(find))
}
