//! What grace says during a stop: on stderr, and to a supervisor.

use super::Runtime;
use crate::abi::hook;
use crate::config::LogLevel;
use crate::hooks::{Hook, HookId, Task};
use crate::notify::Supervisor;
use crate::report::Outcome;
use crate::rows::{MILLISECOND, NEVER, Nanos, Row, SECOND};
use crate::sequence::Stage;
use crate::sys;
use crate::text::{printable, seconds};
use crate::work::GATE;

const PROGRESS_EVERY: Nanos = 3 * SECOND;
const STATUS_EVERY: Nanos = 500 * MILLISECOND;
/// A clean stop that takes more of its time than this percentage is worth a warning.
const CLOSE_CALL: u64 = 70;

pub struct Narrator {
    supervisor: Option<Supervisor>,
    /// Children inherit `NOTIFY_SOCKET`, and their end must not pass for the service's.
    pub is_the_service: bool,
    next_progress: Nanos,
    next_status: Nanos,
}

impl Narrator {
    pub fn new() -> Self {
        let main_pid = std::env::var("SYSTEMD_EXEC_PID").ok();
        Self {
            supervisor: Supervisor::from_environment(),
            is_the_service: main_pid.is_none_or(|pid| pid == sys::pid().to_string()),
            next_progress: NEVER,
            next_status: NEVER,
        }
    }

    pub fn become_the_service(&mut self) -> Option<Supervisor> {
        self.is_the_service = true;
        self.supervisor.clone()
    }
}

/// `hook "cache" (FLUSH+10)`, or what else the step is.
fn title(step: &Hook) -> String {
    let row = step.rank.row();
    let name = printable(&step.name);
    match (step.task, row, step.rank.phase() % 100) {
        (Task::AwaitWork, ..) => name.into(),
        (Task::AwaitMain | Task::AwaitExit, ..) => format!("the {name}"),
        (_, Row::Work | Row::Audit, _) => format!("\"{name}\""),
        (_, _, 0) => format!("hook \"{name}\" ({})", row.name()),
        (_, _, offset) => format!("hook \"{name}\" ({}+{offset})", row.name()),
    }
}

fn indented(text: &str) -> String {
    text.lines()
        .flat_map(|line| ["\n    ".into(), printable(&line.replace('\t', "  ")).into_owned()])
        .collect()
}

impl Runtime {
    fn log(&self, level: LogLevel, text: impl FnOnce() -> String) {
        if self.config.log >= level {
            sys::fd::write_stderr(format!("grace: {}\n", text()).as_bytes());
        }
    }

    pub(super) fn warn(&self, text: &str) {
        self.log(LogLevel::Warn, || printable(text).into());
    }

    pub(super) fn narrate_beginning(&mut self) {
        let (began, clock) = (self.sequence.began, self.sequence.clock);
        self.narrator.next_progress = clock.map_or(began, |clock| clock.delay_end) + PROGRESS_EVERY;
        self.log(LogLevel::Info, || {
            let sender = self.sender.map_or(String::new(), |pid| format!(" from pid {pid}"));
            let deadline = clock.map_or("no deadline".into(), |c| {
                format!("deadline {}", seconds(c.deadline - began))
            });
            format!("stopping on {}{sender}; {deadline}", self.cause_name())
        });
        self.narrator.next_status = NEVER;
        if self.scope.is_none() && self.narrator.supervisor.is_some() {
            self.tell_supervisor(began, "STOPPING=1\n");
            self.refresh_status_soon();
        }
        self.keeper.wake_by(self.narrator.next_progress);
    }

    /// What the supervisor was told is out of date. Quick steps are told as one.
    fn refresh_status_soon(&mut self) {
        if self.narrator.next_status != NEVER {
            let soon = sys::now() + STATUS_EVERY / 10;
            self.narrator.next_status = self.narrator.next_status.min(soon);
            self.keeper.wake_by(self.narrator.next_status);
        }
    }

    pub(super) fn narrate_step(&mut self, id: HookId) {
        self.refresh_status_soon();
        let step = &self.sequence.hooks[id];
        let took = || seconds(step.run.end.min(sys::now()).saturating_sub(step.run.start));
        let (verdict, error) = match step.run.outcome {
            Some(Outcome::Ok) | None if step.has(hook::QUIET) => return,
            Some(Outcome::Ok) | None => {
                return self.log(LogLevel::Info, || format!("{} took {}", title(step), took()));
            }
            Some(Outcome::Failed) => ("failed".into(), None),
            Some(Outcome::Skipped) => {
                ("was skipped".into(), Some("its language's runtime is gone".into()))
            }
            Some(Outcome::TimedOut) => {
                (format!("timed out after {}", took()), Some(self.lateness(step)))
            }
        };
        let title = title(step);
        let notes = self.sequence.hooks[id].notes();
        notes.error = notes.error.take().or(error);
        let error =
            notes.error.as_deref().map_or(String::new(), |error| format!(": {}", printable(error)));
        let stack = indented(notes.stack.as_deref().unwrap_or_default());
        self.log(LogLevel::Warn, || format!("{title} {verdict}{error}{stack}"));
    }

    /// Why a step is late, and what to do about it.
    fn lateness(&self, step: &Hook) -> String {
        let deadline = self.sequence.clock.map_or(0, |clock| clock.deadline - clock.start);
        let raise = format!("GRACE_DEADLINE raises the deadline of {}", seconds(deadline));
        match step.task {
            Task::AwaitWork => format!("{} unfinished; {raise}", self.sequence.unfinished_work),
            Task::AwaitMain => format!(
                "it watches for the stop but never came to wait; end its loop, then call grace_wait \
                 (grace.wait, Grace.await) or exit; if it is only slow, {raise}"
            ),
            Task::AwaitExit => format!("the process was still there at the deadline; {raise}"),
            _ if step.is_running() && !step.run.overdue => {
                format!("its own timeout is {}", seconds(step.timeout))
            }
            _ => format!("its share of the time is used up; {raise}"),
        }
    }

    pub(super) fn narrate_description(&self, id: HookId, text: &str) {
        self.log(LogLevel::Warn, || {
            format!("{} is at:{}", title(&self.sequence.hooks[id]), indented(text))
        });
    }

    pub(super) fn narrate_end(&mut self) {
        (self.narrator.next_progress, self.narrator.next_status) = (NEVER, NEVER);
        let now = sys::now();
        let took = || seconds(now - self.sequence.began);
        if let Some(clock) = self.sequence.clock
            && self.sequence.is_clean()
            && now.saturating_sub(clock.delay_end)
                > (clock.deadline - clock.delay_end) / 100 * CLOSE_CALL
        {
            let deadline = seconds(clock.deadline - self.sequence.began);
            self.warn(&format!(
                "the stop was clean, but took {} of its deadline of {deadline}; GRACE_DEADLINE raises it",
                took()
            ));
        }
        let status = self.sequence.status().number();
        self.log(LogLevel::Info, || format!("stopped after {} with status {status}", took()));
    }

    /// Says what a slow stop is waiting for, if that is due. Returns when it is next due.
    pub(super) fn narrate_progress(&mut self) -> Nanos {
        if !self.sequence.has_begun() {
            return NEVER;
        }
        let now = sys::now();
        if now >= self.narrator.next_progress {
            self.narrator.next_progress = now + PROGRESS_EVERY;
            self.log(LogLevel::Warn, || self.progress(now));
        }
        if now >= self.narrator.next_status {
            self.tell_supervisor(now, "");
        }
        self.narrator.next_progress.min(self.narrator.next_status)
    }

    fn tell_supervisor(&mut self, now: Nanos, news: &str) {
        self.narrator.next_status = now + STATUS_EVERY;
        let mut message = format!("STATUS={}\n", self.progress(now));
        if self.narrator.is_the_service {
            let left =
                self.sequence.clock.map_or(PROGRESS_EVERY, |c| c.deadline.saturating_sub(now));
            message = format!("{news}{message}EXTEND_TIMEOUT_USEC={}\n", (left + SECOND) / 1000);
        }
        self.narrator.supervisor.iter().for_each(|supervisor| supervisor.tell(&message));
    }

    fn progress(&self, now: Nanos) -> String {
        let sequence = &self.sequence;
        let steps = sequence.steps.iter().map(|id| &sequence.hooks[*id]);
        let mut awaited = steps.filter(|step| match sequence.stage {
            Stage::Linger => step.is_running(),
            _ => step.run.outcome.is_none(),
        });
        let what = match awaited.next() {
            Some(step) if matches!(step.task, Task::AwaitWork) => {
                format!("waiting for {} ({} open)", title(step), GATE.open())
            }
            Some(step) => {
                format!("waiting for {}", title(step).chars().take(200).collect::<String>())
            }
            None if sequence.clock.is_some_and(|clock| now < clock.delay_end) => {
                "serving out the delay".into()
            }
            None => "stopping".into(),
        };
        let others = match awaited.count() {
            0 => String::new(),
            others => format!(" and {others} more"),
        };
        match sequence.clock {
            Some(clock) => {
                format!("{what}{others}; {} left", seconds(clock.deadline.saturating_sub(now)))
            }
            None => format!("{what}{others}; no deadline"),
        }
    }
}
