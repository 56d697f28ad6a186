//! Shells that only stand between a signal and the program.

use crate::sys::process::{Pipe, Process, is_dead, pipe_at, proc_is_ours};
use crate::sys::watch::Watch;
use crate::words::some_of;
use libc::{SIGCONT, SIGINT, SIGSTOP, SIGTERM};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

const SHELLS: [&str; 10] =
    ["sh", "ash", "bash", "dash", "fish", "ksh", "ksh93", "mksh", "yash", "zsh"];
/// The longest wait for a shell to obey the kernel. It takes longer only on a dead disk.
const OBEYS_WITHIN: Duration = Duration::from_secs(1);

pub fn is_shell_name(path: &[u8]) -> bool {
    // A login shell calls itself `-bash`.
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    SHELLS.iter().any(|shell| shell.as_bytes() == name.strip_prefix(b"-").unwrap_or(name))
}

/// A process's arguments. The open file follows it through every `exec`.
pub struct CommandLine(Option<File>);

impl CommandLine {
    pub fn of(pid: i32) -> Self {
        Self(proc_is_ours().then(|| File::open(format!("/proc/{pid}/cmdline")).ok()).flatten())
    }

    /// A script's first argument is its interpreter, whereas its `comm` is the script's name.
    pub fn kind(&self) -> Kind {
        let mut start = [0; 256];
        match self.0.as_ref().map(|file| file.read_at(&mut start, 0)) {
            Some(Ok(0)) => Kind::Exiting,
            _ if start.split(|&byte| byte == 0).next().is_some_and(is_shell_name) => Kind::Shell,
            _ => Kind::Other,
        }
    }

    pub fn is_shell(&self) -> bool {
        self.kind() == Kind::Shell
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Shell,
    /// It has let go of its memory, so no signal can change how it ends.
    Exiting,
    Other,
}

pub fn has(mask: u64, signal: i32) -> bool {
    mask >> (signal - 1) & 1 == 1
}

/// Whether this is a shell with no trap for the signal.
fn is_wrapper(process: Process, signal: i32) -> bool {
    let Some(stat) = CommandLine::of(process.pid).is_shell().then(|| process.stat()).flatten()
    else {
        return false;
    };
    let minds_sigterm = has(stat.sigcatch | stat.sigignore, SIGTERM);
    match signal {
        SIGTERM => !minds_sigterm,
        // Shells catch SIGINT by themselves, and sit on it while a foreground command runs.
        // Background commands ignore it, so with only those the shell is the one to tell.
        SIGINT if has(stat.sigcatch, SIGINT) => {
            let heeds = |child: &Process| child.stat().is_some_and(|s| !has(s.sigignore, SIGINT));
            !minds_sigterm && process.children().iter().any(heeds)
        }
        _ => !minds_sigterm && !has(stat.sigcatch, signal),
    }
}

/// What a signal is really meant for.
#[derive(Default)]
pub struct Unwrapped {
    pub programs: Vec<Process>,
    /// Later stages of a pipeline, with the pipe that each reads.
    pub readers: Vec<(Process, Pipe)>,
}

/// What SIGTERM would be meant for. Nothing is signalled.
pub fn behind(roots: &[Process]) -> Unwrapped {
    unwrap(roots.to_vec(), roots.first().and_then(|first| pipe_at(first.pid, 0)), SIGTERM, None)
}

/// Names these processes, and first the programs that they are wrappers of.
pub fn describe(roots: &[Process]) -> String {
    let mut programs = behind(roots).programs;
    programs.retain(|program| !roots.contains(program));
    match some_of(roots.iter()) {
        names if programs.is_empty() => names,
        names => format!("{} behind {names}", some_of(programs.iter())),
    }
}

/// Looks through wrappers. `outer` is a pipe that comes from outside, and makes nobody a reader.
///
/// With `frozen`, each wrapper is stopped first, so it cannot start anything unseen.
pub fn unwrap(
    roots: Vec<Process>,
    outer: Option<Pipe>,
    signal: i32,
    mut frozen: Option<&mut Frozen>,
) -> Unwrapped {
    let mut found = Unwrapped::default();
    let mut pending = roots;
    while let Some(process) = pending.pop() {
        if let Some(pipe) = pipe_at(process.pid, 0).filter(|&pipe| Some(pipe) != outer) {
            found.readers.push((process, pipe));
            continue;
        }
        let behind = match &mut frozen {
            _ if !is_wrapper(process, signal) => Vec::new(),
            Some(frozen) => frozen.add(process, signal),
            None => process.children(),
        };
        if behind.is_empty() {
            found.programs.push(process);
        }
        pending.extend(behind);
    }
    found
}

/// Stopped wrappers with a SIGTERM pending. Dropping this lets them die, so the rest of a script
/// never runs and a loop never respawns.
#[derive(Default)]
pub struct Frozen(Vec<Process>);

impl Frozen {
    /// Returns the shell's children. With none, it is the program itself and is left running.
    fn add(&mut self, shell: Process, signal: i32) -> Vec<Process> {
        let give_up = Instant::now() + OBEYS_WITHIN;
        let runs = || shell.stat().is_some_and(|s| !matches!(s.state, 'T' | 't') && !is_dead(&s));
        if shell.signal(SIGSTOP).is_ok() {
            while runs() && Instant::now() < give_up {
                sleep(Duration::from_micros(50));
            }
        }
        // It may have set a trap or become the program since we looked.
        let children = if is_wrapper(shell, signal) { shell.children() } else { Vec::new() };
        if children.is_empty() {
            let _ = shell.signal(SIGCONT);
        } else {
            let _ = shell.signal(SIGTERM);
            self.0.push(shell);
        }
        children
    }

    /// Returns when the wrappers are dead, and their children have a new parent.
    pub fn release(&mut self) {
        for shell in self.0.drain(..).rev() {
            let _ = shell.signal(SIGCONT);
            Watch::new(shell).ends_within(OBEYS_WITHIN);
        }
    }
}

impl Drop for Frozen {
    fn drop(&mut self) {
        self.release();
    }
}
