//! The parent of one process tree. It reaps, forwards signals, and lives until the tree is gone.

use super::launch::Launch;
use crate::ending::Ending;
use crate::sys::channel::Channel;
use crate::sys::process::{self, Pipe, Process, children_of, pipe_at};
use crate::sys::signals::{Signal, Signals, send_to_child, send_to_group};
use crate::sys::{self, Reaped, earliest, has_come, own_pid};
use crate::teardown::{LOOK_AGAIN, Role, Teardown, has_had};
use crate::words::{some_of, warn};
use crate::wrapper::{self, CommandLine, Kind, has, is_shell_name};
use libc::{SIGCHLD, SIGCONT, SIGKILL, SIGTERM};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// With more programs than this, one more ending is not worth a new look at all of them.
const FEW: usize = 16;
/// In a drill, a helper that follows its program out within this time was not left behind.
const DRILL_PATIENCE: Duration = Duration::from_millis(500);

/// From the supervisor.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The keeper is on record, so the program cannot be lost from sight.
    Begin { is_drill: bool },
    /// Changes nothing but the timeout if a stop is under way.
    Stop { signal: i32, timeout: Option<Duration> },
}

/// To the supervisor.
#[derive(Serialize, Deserialize)]
pub enum News {
    /// The processes that stand for the program now.
    Programs(Vec<Process>),
    /// The program has ended, and these were still there.
    Leftovers(Vec<String>),
    Stopping,
    Ended(Ending),
}

pub struct Keeper<'a> {
    signals: &'a Signals,
    launch: &'a Launch,
    supervisor: Option<Channel<News, Order>>,
    timeout: Option<Duration>,
    stdin: Option<Pipe>,
    /// The program as it was started, held open so that a signal is passed on without a search.
    first: Option<(i32, CommandLine)>,
    /// Until a stop: that program or, after its exit 0, what it left running.
    programs: BTreeMap<i32, Process>,
    first_failure: Option<Ending>,
    teardown: Option<Teardown>,
    next_look: Option<Instant>,
    kill_at: Option<Instant>,
    timed_out: bool,
    is_drill: bool,
    leftovers_due: Option<Instant>,
    /// Without `/proc`, the program's process group is all that we know of its tree.
    blind_group: Option<i32>,
}

impl<'a> Keeper<'a> {
    pub fn new(
        signals: &'a Signals,
        launch: &'a Launch,
        supervisor: Option<Channel<News, Order>>,
        timeout: Option<Duration>,
    ) -> Self {
        Self {
            signals,
            launch,
            supervisor,
            timeout,
            stdin: pipe_at(own_pid(), 0),
            first: None,
            programs: BTreeMap::new(),
            first_failure: None,
            teardown: None,
            next_look: None,
            kill_at: None,
            timed_out: false,
            is_drill: false,
            leftovers_due: None,
            blind_group: None,
        }
    }

    pub fn for_drill(self, is_drill: bool) -> Self {
        Self { is_drill, ..self }
    }

    /// Stays with the child `pid` and all that comes from it.
    pub fn keep(mut self, pid: i32) -> Ending {
        self.first = Some((pid, CommandLine::of(pid)));
        self.programs.insert(pid, Process::child(pid));
        self.blind_group = (!self.signals.has_terminal && !process::proc_is_ours()).then_some(pid);
        self.announce_programs();
        sys::shed_start_up_code();
        // A dry run, so that the first real signal does not wait for page faults.
        self.hear(Signal::plain(0));
        self.serve()
    }

    /// Stops whatever children this process has.
    pub fn clear_up(mut self) -> Ending {
        self.stop(Signal::plain(SIGTERM), false);
        self.serve()
    }

    fn serve(mut self) -> Ending {
        loop {
            while let Some(signal) = self.signals.next() {
                self.hear(signal);
            }
            while let Some(order) = self.supervisor.as_mut().and_then(Channel::receive) {
                self.obey(order);
            }
            if !self.reap() {
                break;
            }
            self.advance();
            let orders = self.supervisor.as_ref().and_then(Channel::fd);
            let fds = orders.into_iter().chain([self.signals.as_fd()]);
            sys::sleep_until(fds, earliest([self.next_look, self.kill_at]));
        }
        let of_stop = self.teardown.as_ref().and_then(Teardown::result);
        let ending = match self.timed_out {
            true => Ending::TimedOut,
            false => self.first_failure.or(of_stop).unwrap_or(Ending::SUCCESS),
        };
        self.tell(|| News::Ended(ending));
        ending
    }

    /// Not inlined, so that the dry run maps the very code that a real signal runs.
    #[inline(never)]
    fn hear(&mut self, signal: Signal) {
        if signal.number == SIGCHLD {
            return;
        }
        let sent = self.send_directly(signal);
        if signal.asks_to_stop() && self.teardown.is_none() {
            self.stop(signal, sent);
        } else if !sent && signal.number != 0 {
            self.forward(signal);
        }
    }

    fn obey(&mut self, order: Order) {
        if let Order::Stop { signal, timeout } = order {
            if self.teardown.is_none() {
                let signal = Signal::plain(signal);
                self.stop(signal, self.send_directly(signal));
            }
            self.kill_at = earliest([self.kill_at, timeout.map(|time| Instant::now() + time)]);
        }
    }

    /// Passes the signal on at once, if the first program is there and is no shell.
    fn send_directly(&self, signal: Signal) -> bool {
        let Some((pid, command_line)) = &self.first else { return false };
        if signal.from_terminal || command_line.kind() != Kind::Other {
            return false;
        }
        send_to_child(*pid, signal.number);
        // If the program was woken on this core, it goes before our bookkeeping.
        std::thread::yield_now();
        true
    }

    /// `sent` says that the first program has the signal already.
    fn stop(&mut self, signal: Signal, sent: bool) {
        let mut teardown = Teardown::new(signal, true);
        if sent && let Some(&program) = self.programs.values().next() {
            let kind = if self.blind_group.is_some() { Kind::Shell } else { Kind::Other };
            teardown.add_signalled(program, Role::Program, kind);
            if program.stat().is_some_and(|stat| stat.state == 'T') {
                send_to_child(program.pid, SIGCONT);
            }
        } else {
            if self.first.is_none() {
                self.adopt();
            }
            teardown.add(
                self.programs.values().copied().collect(),
                self.outer_pipe(),
                Role::Program,
            );
        }
        self.begin(teardown);
    }

    fn begin(&mut self, teardown: Teardown) {
        self.programs = teardown.members().take(FEW).map(|member| (member.pid, member)).collect();
        self.announce_programs();
        self.tell(|| News::Stopping);
        self.programs.clear();
        self.first = None;
        self.teardown = Some(teardown);
        self.next_look = Some(Instant::now() + LOOK_AGAIN);
        self.kill_at = self.timeout.map(|timeout| Instant::now() + timeout);
    }

    /// The first program is nobody's reader, whatever it has made of its input.
    fn outer_pipe(&self) -> Option<Pipe> {
        self.first.as_ref().map_or(self.stdin, |(pid, _)| pipe_at(*pid, 0))
    }

    fn forward(&self, signal: Signal) {
        let targets: Vec<_> = if let Some(teardown) = &self.teardown {
            teardown.signalled().collect()
        } else {
            let roots = self.programs.values().copied().collect();
            let found = wrapper::unwrap(roots, self.outer_pipe(), signal.number, None);
            let wants = |p: &Process| p.stat().is_some_and(|s| has(s.sigcatch, signal.number));
            let readers = found.readers.into_iter().map(|(reader, _)| reader).filter(wants);
            found.programs.into_iter().chain(readers).collect()
        };
        for target in targets.into_iter().filter(|&target| !has_had(target, signal)) {
            let _ = target.signal(signal.number);
        }
    }

    /// Returns whether any child is left.
    fn reap(&mut self) -> bool {
        let mut program_ended = false;
        loop {
            let name = sys::next_to_reap().and_then(|pid| self.name_if_killed(pid));
            let (pid, ending) = match sys::reap() {
                Reaped::Child(pid, ending) => (pid, ending),
                Reaped::NoneLeft => return false,
                Reaped::NoneEnded => break,
            };
            let was_shell = name.is_some_and(|(named, name)| named == pid && self.is_shell(&name));
            if let Some(teardown) = &mut self.teardown {
                if !teardown.contains(pid) && !process::proc_is_ours() {
                    teardown.count(ending, Kind::Other, false);
                }
                teardown.ended(pid, Some(ending), was_shell);
            } else if self.programs.remove(&pid).is_some() {
                self.first = None;
                program_ended = true;
                if was_shell && ending.is_by_stop_signal() && self.programs.is_empty() {
                    let mut teardown = Teardown::new(Signal::plain(SIGTERM), true);
                    teardown.count(ending, Kind::Shell, false);
                    self.begin(teardown);
                } else if ending != Ending::SUCCESS {
                    self.first_failure.get_or_insert(ending);
                }
            }
        }
        if program_ended && self.teardown.is_none() && self.programs.len() <= FEW {
            if self.programs.is_empty() && self.first_failure.is_some() {
                self.begin(Teardown::new(Signal::plain(SIGTERM), true));
            } else {
                self.adopt();
                self.announce_programs();
            }
        }
        true
    }

    /// The name of a zombie that matters and that a signal ended. Its arguments are gone.
    fn name_if_killed(&self, pid: i32) -> Option<(i32, String)> {
        let matters = self.programs.contains_key(&pid)
            || self.teardown.as_ref().is_some_and(|teardown| teardown.contains(pid));
        let stat = matters.then(|| process::stat(pid))??;
        (stat.exit_code != Some(0)).then_some((pid, stat.comm))
    }

    /// Whether a process of this name was a shell, or the shell script that we started.
    fn is_shell(&self, name: &str) -> bool {
        let is_script = || {
            let path = self.launch.executable().ok()?;
            path.file_name()?.as_encoded_bytes().starts_with(name.as_bytes()).then_some(())?;
            let mut start = [0; 128];
            let length = File::open(path).ok()?.read(&mut start).ok()?;
            let line = start[..length].strip_prefix(b"#!")?.split(|&byte| byte == b'\n').next()?;
            Some(line.split(u8::is_ascii_whitespace).any(is_shell_name))
        };
        is_shell_name(name.as_bytes()) || is_script() == Some(true)
    }

    /// A program that exits 0 and leaves others running has handed over to them: a daemon.
    fn adopt(&mut self) {
        for pid in children_of(own_pid()) {
            self.programs.entry(pid).or_insert_with(|| Process::child(pid));
        }
    }

    /// Does what is due in a stop.
    fn advance(&mut self) {
        if has_come(self.kill_at) {
            self.kill();
        }
        let Some(teardown) = &mut self.teardown else { return };
        let busy = teardown.awaits(Role::Program) || teardown.awaits(Role::Leftover);
        // Looking at every ending would take quadratic time in a large tree.
        if busy && !has_come(self.next_look) {
            return;
        }
        let mut leftovers = Vec::new();
        if !teardown.awaits(Role::Program) {
            if let Some(group) = self.blind_group.filter(|_| self.leftovers_due.is_none()) {
                self.leftovers_due = Some(Instant::now());
                send_to_group(group, SIGTERM);
            }
            let unseen = children_of(own_pid()).into_iter().filter(|&pid| !teardown.contains(pid));
            let mut orphans: Vec<_> = unseen.map(Process::child).collect();
            let role = teardown.role_of_orphans();
            if role == Role::Leftover && self.is_drill {
                let now = Instant::now();
                if now < *self.leftovers_due.get_or_insert(now + DRILL_PATIENCE) {
                    orphans.clear();
                }
            }
            if role == Role::Leftover && self.supervisor.is_some() {
                let stays = |orphan: &&Process| {
                    orphan.is_alive()
                        && pipe_at(orphan.pid, 0).is_none_or(|p| Some(p) == self.stdin)
                };
                leftovers = orphans.iter().filter(stays).map(Process::to_string).collect();
            }
            teardown.add(orphans, self.stdin, role);
        }
        self.next_look = earliest([teardown.tend(), Some(Instant::now() + LOOK_AGAIN)]);
        if !leftovers.is_empty() {
            self.tell(|| News::Leftovers(leftovers));
        }
    }

    fn kill(&mut self) {
        let mut victims = process::descendants([own_pid()]);
        if victims.is_empty() {
            victims.extend(self.teardown.iter().flat_map(Teardown::members));
        }
        self.blind_group.inspect(|&group| send_to_group(group, SIGKILL));
        let message = (!self.timed_out).then(|| some_of(victims.iter()));
        for victim in victims {
            let _ = victim.signal(SIGKILL);
        }
        if let Some(names) = message {
            warn(format_args!("the timeout has passed; killed {names}"));
        }
        self.timed_out = true;
        // Again, for whatever was forked meanwhile.
        self.kill_at = Some(Instant::now() + LOOK_AGAIN);
    }

    fn announce_programs(&self) {
        if !self.programs.is_empty() {
            self.tell(|| News::Programs(self.programs.values().copied().take(FEW).collect()));
        }
    }

    fn tell(&self, news: impl FnOnce() -> News) {
        if let Some(supervisor) = &self.supervisor {
            supervisor.send(&news());
        }
    }
}
