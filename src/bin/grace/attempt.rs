//! Following a launch until the program is ready, for `start`, `restart` and `drill`.

use crate::control::{Client, Notice, Request, State};
use crate::ending::Ending;
use crate::failure::{FAILED, Failure, TIMED_OUT};
use crate::progress::Progress;
use crate::ready::{Check, Probe};
use crate::sys::{earliest, has_come};
use crate::words::{shown, some_of, span, warn};
use grace::internal::printable;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::time::{Duration, Instant};

/// A program that says nothing is ready once it has stayed up this long.
const STAYS_UP: Duration = Duration::from_secs(1);
const BETWEEN_PROBES: Duration = Duration::from_millis(25);
/// How long to watch a program that was never ready stop, before leaving it to that.
const LEAVES_WITHIN: Duration = Duration::from_secs(10);
const TAIL_LINES: usize = 20;
const TAIL_BYTES: u64 = 8192;

/// Why a launch came to nothing.
pub enum Setback {
    Ended(Ending),
    /// What it did not do in time.
    NeverReady(String),
    /// It is on its way out.
    Stopping,
    Other(Failure),
}

/// A start or a restart in progress.
pub struct Attempt {
    pub client: Client,
    pub progress: Progress,
    pub old_ending: Option<Ending>,
    pub leftovers: Vec<String>,
    /// Somebody else was first.
    pub taken: bool,
    log_offset: Option<u64>,
    said_ready: bool,
}

pub type Step<T = ()> = Result<T, Setback>;

impl Attempt {
    pub fn new(client: Client, progress: Progress) -> Self {
        let leftovers = Vec::new();
        Self {
            client,
            progress,
            old_ending: None,
            leftovers,
            taken: false,
            log_offset: None,
            said_ready: false,
        }
    }

    /// Takes in one notice. False if none came in time.
    fn hear(&mut self, time: Option<Instant>) -> Step<bool> {
        match self.client.next(time) {
            Some(Notice::Launched { log_offset }) => self.log_offset = Some(log_offset),
            Some(Notice::Taken) => self.taken = true,
            Some(Notice::SaidReady) => self.said_ready = true,
            Some(Notice::Leftovers(names)) => self.leftovers.extend(names),
            Some(Notice::OldEnded(ending)) => self.old_ending = Some(ending),
            Some(Notice::NewEnded(ending) | Notice::Finished(ending)) => {
                return Err(Setback::Ended(ending));
            }
            Some(Notice::Refused(failure)) => return Err(Setback::Other(failure)),
            Some(Notice::State(_) | Notice::Extend(_)) => {}
            None if self.client.is_open() => return Ok(false),
            None => {
                let message = "the supervisor is gone; `grace status` says what is left";
                return Err(Setback::Other(Failure::failed(message)));
            }
        }
        Ok(true)
    }

    fn show(&mut self, goal: &str) -> Option<Instant> {
        self.progress.show(|| waiting_on(&self.client.state, goal))
    }

    pub fn await_launch(&mut self) -> Step {
        while !self.taken && (self.log_offset.is_none() || self.client.state.programs.is_empty()) {
            let redraw = self.show("end");
            self.hear(redraw)?;
        }
        Ok(())
    }

    pub fn await_old_ending(&mut self) -> Step {
        while self.old_ending.is_none() {
            let redraw = self.show("end");
            self.hear(redraw)?;
        }
        Ok(())
    }

    pub fn await_ready(&mut self, check: Option<&Check>, timeout: Duration) -> Step {
        if check.is_some_and(|check| check.is_answered_by_grace(&self.client.state.listen)) {
            self.progress.clear();
            warn("a --listen address always accepts connections, so the default --ready applies");
            return self.await_ready(None, timeout);
        }
        let began = Instant::now();
        let (goal, ready_at) = match check {
            None => ("stay up".into(), Some(began + STAYS_UP.min(timeout))),
            Some(Check::After(time)) => return self.await_staying_up(*time),
            Some(Check::Notify) => ("send READY=1".into(), None),
            Some(Check::Tcp(address)) => {
                (format!("accept connections on {}", shown(address.to_string())), None)
            }
            Some(Check::Exec(command, _)) => (format!("pass `{}`", shown(command)), None),
        };
        let mut probe = Probe::default();
        let mut probe_at = ready_at.is_none().then_some(began);
        loop {
            let ready = match check {
                None | Some(Check::Notify) => {
                    probe_at = None;
                    self.said_ready || has_come(ready_at)
                }
                Some(check) if has_come(probe_at) => {
                    let passed = probe.passes(check);
                    probe_at = Some(Instant::now() + BETWEEN_PROBES);
                    passed
                }
                Some(_) => false,
            };
            if ready {
                return self.await_staying_up(Duration::ZERO);
            }
            if began.elapsed() >= timeout {
                return Err(Setback::NeverReady(format!(
                    "did not {goal} within {}",
                    span(timeout)
                )));
            }
            let redraw = self.show(&goal);
            self.hear(earliest([redraw, ready_at, probe_at, Some(began + timeout)]))?;
        }
    }

    pub fn await_staying_up(&mut self, time: Duration) -> Step {
        let until = Some(Instant::now() + time);
        let goal = format!("stay up for {}", span(time));
        loop {
            let redraw = self.show(&goal);
            if !self.hear(earliest([redraw, until]))? && has_come(until) {
                return if self.client.state.is_stopping { Err(Setback::Stopping) } else { Ok(()) };
            }
        }
    }

    /// Stops a program that is not ready, and explains. `consequence` says what runs now.
    pub fn give_up(&mut self, setback: Setback, consequence: &str) -> Failure {
        let (code, mut message) = match setback {
            Setback::Other(failure) => return failure,
            Setback::Ended(ending) => {
                let hint = if ending == Ending::SUCCESS { "; it has to keep running" } else { "" };
                (FAILED, format!("the program {ending} before it was ready{hint}"))
            }
            Setback::Stopping => match self.dismiss() {
                Some(ending) => return self.give_up(ending, consequence),
                None => (FAILED, "the program began to stop before it was ready".into()),
            },
            Setback::NeverReady(what) => {
                let fate = if self.dismiss().is_some() {
                    "was stopped"
                } else {
                    "has yet to obey SIGTERM"
                };
                (TIMED_OUT, format!("the program {what} (--ready-timeout), and {fate}"))
            }
        };
        if !consequence.is_empty() {
            message += &format!("\ngrace: {consequence}");
        }
        self.progress.clear();
        Failure::new(code, message + &self.last_output().unwrap_or_default())
    }

    /// Returns how the program ended, if it did so soon enough.
    fn dismiss(&mut self) -> Option<Setback> {
        self.client.send(&Request::Reject);
        let until = Some(Instant::now() + LEAVES_WITHIN);
        while !has_come(until) {
            let redraw = self.show("end");
            if let Err(ending) = self.hear(earliest([redraw, until])) {
                return Some(ending);
            }
        }
        None
    }

    fn last_output(&self) -> Option<String> {
        let path =
            self.client.state.log.as_ref().filter(|path| std::path::Path::new(path).is_file())?;
        let mut log = File::open(path).ok()?;
        let start = self.log_offset?.max(log.metadata().ok()?.len().saturating_sub(TAIL_BYTES));
        log.seek(SeekFrom::Start(start)).ok()?;
        let mut bytes = Vec::new();
        log.take(TAIL_BYTES).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes).replace('\t', "    ");
        let lines: Vec<_> = text.lines().map(|line| format!("\n  | {}", printable(line))).collect();
        Some(match &lines[lines.len().saturating_sub(TAIL_LINES)..] {
            [] => format!("\ngrace: it wrote nothing to {}", shown(path)),
            last => format!("\ngrace: its last output, from {}:{}", shown(path), last.concat()),
        })
    }
}

/// A line of progress. A program that is stopping says best what the wait is for.
pub fn waiting_on(state: &State, goal: &str) -> String {
    let alive: Vec<_> = state.programs.iter().filter(|program| program.is_alive()).collect();
    let who = if alive.is_empty() { "the program".into() } else { some_of(alive.iter()) };
    match &state.progress {
        Some(said) if state.is_stopping => format!("{who}: {said}"),
        Some(said) => format!("waiting for {who} to {goal}: {said}"),
        None => format!("waiting for {who} to {goal}"),
    }
}
