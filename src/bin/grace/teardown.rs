//! Taking a process tree down in order: who is signalled when, and whose status counts.

use crate::ending::Ending;
use crate::sys::process::{Pipe, Process, pipe_at, stat};
use crate::sys::signals::Signal;
use crate::sys::{earliest, has_come, own_pid};
use crate::wrapper::{self, CommandLine, Frozen, Kind, has};
use libc::{SIGCONT, SIGPIPE, SIGTERM};
use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

/// How long a pipeline's reader may stay after its writers have ended.
const READER_LINGER: Duration = Duration::from_secs(2);
/// How often to look for what no event announces: new orphans, and pipes without a writer.
pub const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Its status is the result.
    Program,
    Leftover,
}

struct Member {
    process: Process,
    role: Role,
    kind: Kind,
    /// Set until a reader has been signalled.
    reads: Option<Pipe>,
    linger_ends: Option<Instant>,
}

/// How much an ending says about the whole, least first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Weight {
    OfWrapper,
    ReaderFinished,
    DiedAsAsked,
    Finished,
    Failed,
}

pub struct Teardown {
    signal: Signal,
    /// Whether the members become our children once their wrappers are dead. If they do not, the
    /// wrappers stay to the end, so that the pid that others know stands for the whole.
    adopts: bool,
    frozen: Frozen,
    members: BTreeMap<i32, Member>,
    /// How many members have been signalled and have not ended: programs, then leftovers.
    signalled: [usize; 2],
    result: Option<(Weight, Ending)>,
    wrapper_died: bool,
}

impl Teardown {
    pub fn new(signal: Signal, adopts: bool) -> Self {
        Self {
            signal,
            adopts,
            frozen: Frozen::default(),
            members: BTreeMap::new(),
            signalled: [0; 2],
            result: None,
            wrapper_died: false,
        }
    }

    /// Signals the programs among and behind `roots`. Readers are left for `tend`.
    pub fn add(&mut self, roots: Vec<Process>, outer: Option<Pipe>, role: Role) {
        let signal = if role == Role::Program { self.signal } else { Signal::plain(SIGTERM) };
        let found = wrapper::unwrap(roots, outer, signal.number, Some(&mut self.frozen));
        if self.adopts {
            self.frozen.release();
        }
        for process in found.programs {
            self.add_signalled(process, role, CommandLine::of(process.pid).kind());
            deliver(process, signal);
        }
        for (process, pipe) in found.readers {
            let reader =
                Member { process, role, kind: Kind::Other, reads: Some(pipe), linger_ends: None };
            self.members.insert(process.pid, reader);
        }
    }

    /// Takes on a process that has had its signal.
    pub fn add_signalled(&mut self, process: Process, role: Role, kind: Kind) {
        let member = Member { process, role, kind, reads: None, linger_ends: None };
        self.ended(process.pid, None, false);
        self.members.insert(process.pid, member);
        self.signalled[role as usize] += 1;
    }

    /// `was_shell` is for a shell that was dead before we could look at it.
    pub fn ended(&mut self, pid: i32, ending: Option<Ending>, was_shell: bool) {
        let Some(member) = self.members.remove(&pid) else { return };
        if member.reads.is_none() {
            self.signalled[member.role as usize] -= 1;
        }
        if let Some(ending) = ending.filter(|_| member.role == Role::Program) {
            self.count(
                ending,
                if was_shell { Kind::Shell } else { member.kind },
                member.reads.is_some(),
            );
        }
    }

    /// Lets a program's ending compete to be the result.
    pub fn count(&mut self, ending: Ending, kind: Kind, is_reader: bool) {
        let as_asked = ending.is_by_stop_signal() || ending.is_by(self.signal.number);
        let weight = match ending {
            Ending::Signal(_) if kind == Kind::Shell && as_asked => Weight::OfWrapper,
            // The parent of a daemon, caught in the act of handing over.
            Ending::SUCCESS if kind == Kind::Exiting => Weight::OfWrapper,
            Ending::SUCCESS if is_reader => Weight::ReaderFinished,
            Ending::SUCCESS => Weight::Finished,
            _ if as_asked || ending == Ending::Signal(SIGPIPE) => Weight::DiedAsAsked,
            _ => Weight::Failed,
        };
        self.wrapper_died |= weight == Weight::OfWrapper;
        if self.result.is_none_or(|(heaviest, _)| weight > heaviest) {
            self.result = Some((weight, ending));
        }
    }

    /// What the next orphans are: behind a shell that the signal killed, they are the program.
    pub fn role_of_orphans(&mut self) -> Role {
        if std::mem::take(&mut self.wrapper_died) { Role::Program } else { Role::Leftover }
    }

    /// Signals the readers that have outstayed their writers, and says when to call again.
    pub fn tend(&mut self) -> Option<Instant> {
        if self.members.len() == self.signalled.iter().sum::<usize>() {
            return None;
        }
        let now = Instant::now();
        let outputs = self.members.keys().flat_map(|&pid| [pipe_at(pid, 1), pipe_at(pid, 2)]);
        let mut written: HashSet<Pipe> = outputs.flatten().collect();
        if self.members.values().all(|member| member.reads.is_some_and(|p| written.contains(&p))) {
            // They feed each other in a ring.
            written.clear();
        }
        for member in self.members.values_mut() {
            let unfed = member.reads.is_some_and(|pipe| !written.contains(&pipe));
            member.linger_ends = unfed.then(|| member.linger_ends.unwrap_or(now + READER_LINGER));
        }
        let due = self.members.values().filter(|member| has_come(member.linger_ends));
        for (process, pipe, role) in due.map(|m| (m.process, m.reads, m.role)).collect::<Vec<_>>() {
            self.members.remove(&process.pid);
            self.add(vec![process], pipe, role);
        }
        earliest(self.members.values().map(|m| m.linger_ends).chain([Some(now + LOOK_AGAIN)]))
    }

    /// Whether any process in this role has been signalled and is still there.
    pub fn awaits(&self, role: Role) -> bool {
        self.signalled[role as usize] > 0
    }

    pub fn contains(&self, pid: i32) -> bool {
        self.members.contains_key(&pid)
    }

    pub fn members(&self) -> impl ExactSizeIterator<Item = Process> {
        self.members.values().map(|member| member.process)
    }

    /// The members that have been signalled, and so are to get any further signal.
    pub fn signalled(&self) -> impl Iterator<Item = Process> {
        self.members.values().filter(|member| member.reads.is_none()).map(|member| member.process)
    }

    pub fn result(&self) -> Option<Ending> {
        self.result.map(|(_, ending)| ending)
    }
}

/// Whether the terminal has given the process this signal already.
pub fn has_had(process: Process, signal: Signal) -> bool {
    let our_group = || stat(own_pid()).map(|stat| stat.pgrp);
    signal.from_terminal && process.stat().is_none_or(|stat| Some(stat.pgrp) == our_group())
}

fn deliver(process: Process, signal: Signal) {
    let stat = process.stat();
    // A script's background commands ignore SIGINT, and their script is gone.
    if stat.as_ref().is_some_and(|stat| has(stat.sigignore, signal.number)) {
        let _ = process.signal(SIGTERM);
    } else if !has_had(process, signal) {
        let _ = process.signal(signal.number);
    }
    if stat.is_some_and(|stat| stat.state == 'T') {
        let _ = process.signal(SIGCONT);
    }
}
