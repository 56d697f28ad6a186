//! Turns the sequence's state into a report.

use super::Runtime;
use crate::abi::hook;
use crate::report::{self, FORMAT, Outcome, Report};
use crate::rows::{MILLISECOND, NEVER, Nanos};
use crate::sequence::Cause;
use crate::text::signal_name;
use crate::{report_file, sys};
use std::borrow::Cow;

fn milliseconds(nanos: Nanos) -> f64 {
    (nanos / 1000) as f64 / 1000.0
}

impl Runtime {
    pub(super) fn cause_name(&self) -> Cow<'static, str> {
        match self.sequence.cause {
            Cause::Signal(signal) => signal_name(signal),
            Cause::Shutdown(_) => "shutdown".into(),
            Cause::Exit => "exit".into(),
        }
    }

    /// Writes the report, or writes it again if the exit has changed the status.
    pub(super) fn publish_report(&mut self) {
        self.publish(self.sequence.status().number());
    }

    pub(super) fn record_forced_end(&mut self) {
        self.warn("interrupted a second time: ending at once");
        self.publish(128 + libc::SIGINT);
    }

    fn publish(&mut self, status: i32) {
        let edition = (status, self.sequence.steps.len());
        if !self.sequence.has_begun() || self.reported.replace(edition) == Some(edition) {
            return;
        }
        if self.scope.is_some() {
            self.keep_scope_report(self.report(status));
        } else if let Some(path) = &self.config.report
            && let Err(error) = report_file::write(path, self.report(status))
        {
            self.warn(&format!("cannot write the report to {}: {error}", path.display()));
        }
    }

    fn report(&self, status: i32) -> Report {
        let (sequence, now) = (&self.sequence, sys::now());
        let since_cause = |time: Nanos| milliseconds(time.saturating_sub(sequence.began));
        let steps = sequence.steps.iter().map(|id| &sequence.hooks[*id]);
        let steps =
            steps.filter(|step| !step.has(hook::QUIET) || step.run.outcome != Some(Outcome::Ok));
        let steps = steps.map(|step| report::Step {
            name: step.name.to_string(),
            phase: step.rank.phase(),
            start_ms: since_cause(step.run.start),
            duration_ms: milliseconds(step.run.end.min(now).saturating_sub(step.run.start)),
            outcome: step.run.outcome.unwrap_or(Outcome::TimedOut),
            error: step.run.notes.as_ref().and_then(|notes| notes.error.clone()),
            stack: step.run.notes.as_ref().and_then(|notes| notes.stack.clone()),
        });
        let rows = sequence.rows.iter().map(|row| report::Row {
            name: row.row.name().into(),
            start_ms: since_cause(row.start),
            cutoff_ms: (row.cutoff != NEVER).then(|| since_cause(row.cutoff)),
        });
        let clock = sequence.clock.or(sequence.spent_clock);
        Report {
            format: FORMAT,
            cause: self.cause_name().into(),
            sender_pid: self.sender.map(|pid| pid as u32),
            pid: std::process::id(),
            status,
            deadline_ms: clock.map(|clock| (clock.deadline - sequence.began) / MILLISECOND),
            delay_ms: clock.map_or(0, |clock| (clock.delay_end - clock.start) / MILLISECOND),
            duration_ms: since_cause(now),
            unfinished_work: sequence.unfinished_work,
            rows: rows.collect(),
            omitted_steps: 0,
            steps: steps.collect(),
        }
    }
}
