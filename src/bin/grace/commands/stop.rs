//! `grace stop` and `grace wait`.

use crate::args::{Stop, Target, Wait};
use crate::attempt::waiting_on;
use crate::control::{Client, Notice, Request};
use crate::ending::Ending;
use crate::failure::{Context, Failure, Result, TIMED_OUT};
use crate::progress::Progress;
use crate::sys::process::{Process, descendants, pipe_at};
use crate::sys::signals::{Signal, Signals};
use crate::sys::watch::Watch;
use crate::sys::{earliest, has_come};
use crate::target::{Found, not_ours, warn_of_stale};
use crate::teardown::{Role, Teardown};
use crate::words::{say, some_of, span, warn};
use crate::wrapper::{self, CommandLine, Kind, has};
use libc::{SIGCONT, SIGKILL, SIGTERM};
use rustix::process::{Pid, test_kill_process};
use std::collections::HashMap;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

/// How long a supervisor may take to exit after its last word.
const EXITS_WITHIN: Duration = Duration::from_secs(5);

pub fn stop(args: Stop) -> Result {
    verdict(terminate(&args.target, args.timeout)?)
}

pub fn wait(args: Wait) -> Result {
    verdict(Errand::new(false, args.timeout).carry_out(&args.target)?)
}

/// Returns once nothing of the target runs, with how it ended if that is known.
pub fn terminate(target: &Target, timeout: Option<Duration>) -> Result<Option<Ending>> {
    Errand::new(true, timeout).carry_out(target)
}

fn verdict(ending: Option<Ending>) -> Result {
    match ending.filter(|ending| !ending.is_clean()) {
        Some(ending) => {
            Err(Failure::new(ending.failure_code(), format_args!("the program {ending}")))
        }
        None => Ok(()),
    }
}

pub fn check_permission(process: Process) -> Result {
    match Pid::from_raw(process.pid).map(test_kill_process) {
        Some(Err(rustix::io::Errno::PERM)) => Err(not_ours(process)),
        _ => Ok(()),
    }
}

/// A status can only be had through a pidfd that was opened in time. Descriptors are limited, so
/// the later processes of a large tree go without.
fn watch_early(processes: &[Process]) -> HashMap<i32, Watch> {
    processes.iter().take(64).map(|&process| (process.pid, Watch::new(process))).collect()
}

struct Errand {
    /// False for `wait`, which never signals.
    stops: bool,
    time_up: Option<Instant>,
    progress: Progress,
    /// A supervisor has said that nothing is left.
    has_finished: bool,
}

impl Errand {
    fn new(stops: bool, timeout: Option<Duration>) -> Self {
        let time_up = timeout.map(|timeout| Instant::now() + timeout);
        Self { stops, time_up, progress: Progress::new(), has_finished: false }
    }

    fn carry_out(mut self, target: &Target) -> Result<Option<Ending>> {
        let mut processes = match target.find()? {
            Found::Running(process) => vec![process],
            Found::Orphaned(survivors) => survivors,
            Found::Void(refusal) => return Err(refusal.and("check the path, or remove the file")),
            found @ (Found::Stale(_) | Found::Absent(_)) => {
                if let Found::Stale(pid) = found {
                    warn_of_stale(pid);
                }
                say("not running");
                return Ok(None);
            }
        };
        let ending = loop {
            let is_grace = processes.iter().any(|&process| Client::could_serve(process));
            let ending = self.see_out(processes, is_grace)?;
            // A supervisor or a keeper that was killed has not taken the program with it.
            match (is_grace && !self.has_finished).then(|| target.find()) {
                Some(Ok(Found::Orphaned(survivors))) => processes = survivors,
                _ => break ending,
            }
        };
        self.progress.clear();
        let verb = if self.stops { "stopped in" } else { "ended after" };
        say(format_args!("{verb} {}", span(self.progress.elapsed())));
        Ok(ending)
    }

    fn see_out(&mut self, processes: Vec<Process>, is_grace: bool) -> Result<Option<Ending>> {
        if self.stops {
            processes.iter().try_for_each(|&process| check_permission(process))?;
        }
        if let [process] = processes[..]
            && is_grace
        {
            let watch = Watch::new(process);
            if self.stops && process.stat().is_some_and(|stat| stat.state == 'T') {
                let _ = process.signal(SIGCONT);
            }
            match Client::connect(process) {
                Some(client) => return self.follow_supervisor(client, &watch),
                None if !process.is_alive() => return Ok(watch.ending()),
                None => {}
            }
        }
        if self.stops { self.stop_any(processes) } else { self.wait_for_any(processes) }
    }

    fn follow_supervisor(
        &mut self,
        mut client: Client,
        supervisor: &Watch,
    ) -> Result<Option<Ending>> {
        if self.stops {
            // The keeper does the killing, so the timeout holds if this command is interrupted.
            let timeout =
                self.time_up.take().map(|time| time.saturating_duration_since(Instant::now()));
            client.send(&Request::Stop { signal: SIGTERM, timeout });
        }
        let mut ending = None;
        while ending.is_none() && client.is_open() {
            let redraw = self.pass_time(|| waiting_on(&client.state, "end"))?;
            if let Some(Notice::Finished(last)) = client.next(redraw) {
                (ending, self.has_finished) = (Some(last), true);
            }
        }
        if !supervisor.ends_within(EXITS_WITHIN) {
            return self.wait_for_any(vec![supervisor.process]);
        }
        Ok(ending)
    }

    /// Shows progress, and says when to wake. It fails once the time is up.
    fn pass_time(&mut self, what: impl Fn() -> String) -> Result<Option<Instant>> {
        if has_come(self.time_up) {
            return Err(Failure::new(TIMED_OUT, format_args!("gave up (--timeout): {}", what())));
        }
        Ok(earliest([self.progress.show(what), self.time_up]))
    }

    fn wait_for_any(&mut self, mut processes: Vec<Process>) -> Result<Option<Ending>> {
        // Killing a wrapper does not end the program behind it.
        let roots = processes.len();
        processes.extend(wrapper::behind(&processes).programs);
        let mut endings = Vec::new();
        let mut watches = watch_early(&processes);
        for process in processes {
            let watch = watches.remove(&process.pid).unwrap_or_else(|| Watch::new(process));
            while watch.process.is_alive() {
                watch.sleep(
                    None,
                    self.pass_time(|| format!("waiting for {} to end", watch.process))?,
                );
            }
            endings.push(watch.ending());
        }
        // A script that ran to its end has dealt with its commands' statuses itself.
        let was_killed =
            endings[..roots].iter().any(|ending| matches!(ending, Some(Ending::Signal(_))));
        let counted = endings[..if was_killed { endings.len() } else { roots }].iter().flatten();
        Ok(counted.copied().max_by_key(|ending| !ending.is_clean()))
    }

    fn stop_any(&mut self, processes: Vec<Process>) -> Result<Option<Ending>> {
        let interruptions = Signals::interruptions().cannot("receive signals")?;
        let ending = self.tear_down(processes, &interruptions);
        crate::sys::signals::unblock_all();
        ending
    }

    fn tear_down(
        &mut self,
        processes: Vec<Process>,
        interruptions: &Signals,
    ) -> Result<Option<Ending>> {
        let outer = pipe_at(processes[0].pid, 0);
        let seen = wrapper::behind(&processes).programs;
        seen.iter().try_for_each(|&program| check_permission(program))?;
        let mut watches = watch_early(&seen);
        // A shell with a trap may die and leave its commands running, where we cannot adopt them.
        // So may `flock` or `time`; but what those leave is not for us to signal.
        let (mut commands, mut abandoned) = (Vec::new(), Vec::new());
        for program in seen {
            let children = program.children();
            let handles = || program.stat().is_some_and(|stat| has(stat.sigcatch, SIGTERM));
            match children.is_empty() {
                false if CommandLine::of(program.pid).is_shell() => commands.extend(children),
                false if !handles() => abandoned.extend(children),
                _ => {}
            }
        }

        let mut teardown = Teardown::new(Signal::plain(SIGTERM), false);
        teardown.add(processes, outer, Role::Program);
        let mut killed = false;
        loop {
            if !teardown.awaits(Role::Program) {
                let role = teardown.role_of_orphans();
                teardown.add(commands.drain(..).filter(|c| c.is_alive()).collect(), outer, role);
            }
            let look_again = teardown.tend();
            let Some(awaited) = teardown.signalled().next().or(teardown.members().next()) else {
                break;
            };
            let watch = watches.entry(awaited.pid).or_insert_with(|| Watch::new(awaited));
            if !awaited.is_alive() {
                teardown.ended(awaited.pid, watch.ending(), false);
                watches.remove(&awaited.pid);
                continue;
            }
            if self.time_up.take_if(|time| has_come(Some(*time))).is_some() {
                let members: Vec<_> = teardown.members().chain(commands.drain(..)).collect();
                for victim in descendants(members.iter().map(|m| m.pid)).into_iter().chain(members)
                {
                    teardown.add_signalled(victim, Role::Leftover, Kind::Other);
                    victim.signal(SIGKILL).map_err(|_| not_ours(victim))?;
                }
                killed = true;
                continue;
            }
            let redraw = self
                .progress
                .show(|| format!("waiting for {} to end", some_of(teardown.members())));
            watch.sleep(Some(interruptions.as_fd()), earliest([redraw, look_again, self.time_up]));
            if let Some(signal) = interruptions.next() {
                // The wrappers must not stay frozen.
                drop(teardown);
                self.progress.clear();
                Ending::Signal(signal.number).repeat();
            }
        }
        abandoned.retain(|child| child.is_alive());
        if !abandoned.is_empty() {
            self.progress.clear();
            let names = some_of(abandoned.iter());
            warn(format_args!(
                "the program left {names} running; if that is not meant, stop it with --pid"
            ));
        }
        Ok(if killed { Some(Ending::TimedOut) } else { teardown.result() })
    }
}
