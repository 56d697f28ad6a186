//! `grace drill`: it plays the service manager for one start and one stop.

use super::report;
use crate::args::{Drill, LONGEST, duration};
use crate::attempt::{Attempt, Setback, waiting_on};
use crate::control::{Client, Notice, Request};
use crate::ending::Ending;
use crate::failure::{Context, FAILED, Failure, Result, TIMED_OUT};
use crate::progress::Progress;
use crate::ready::Check;
use crate::supervise::launch::Launch;
use crate::supervise::supervisor::{Setup, Supervisor};
use crate::sys::channel::Channel;
use crate::sys::signals::{self, Signals};
use crate::sys::{self, earliest, has_come};
use crate::words::{count, say, shown, some_of, span};
use crate::{timeline, wrapper};
use grace::internal::signal_name;
use grace::report::{FORMAT, Outcome, Report, Step};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

/// What Docker allows.
const USUAL_LIMIT: Duration = Duration::from_secs(10);
/// Left after a program's own deadline, for it to act on that.
const MARGIN: Duration = Duration::from_secs(1);
/// Of a program with many processes, the worst reports are drawn.
const MOST_TIMELINES: usize = 3;

struct Observed {
    ending: Ending,
    duration: Duration,
    limit: Duration,
}

pub fn drill(args: Drill) -> Result {
    Launch::here(args.program.command.clone()).executable()?;
    args.ready.ready.iter().try_for_each(Check::refuse_if_answered)?;
    let folder = tempfile::Builder::new()
        .prefix("grace-drill")
        .tempdir()
        .cannot("make a temporary folder")?;
    let mut attempt = Attempt::new(launch(&args, folder.path())?, Progress::plain());
    attempt
        .await_launch()
        .and_then(|()| attempt.await_ready(args.ready.ready.as_ref(), args.ready.ready_timeout))
        .map_err(|setback| abandon(&mut attempt, setback))?;
    attempt.await_staying_up(args.after).map_err(|setback| match setback {
        Setback::Ended(ending) => Failure::failed(format_args!(
            "the program {ending} before it was signalled; use a shorter --after"
        )),
        other => abandon(&mut attempt, other),
    })?;

    let programs = wrapper::behind(&attempt.client.state.programs).programs;
    let pid = programs.first().map_or(0, |program| program.pid);
    let name = sys::process::stat(pid).map_or("the program".into(), |stat| stat.comm);
    let earlier = fs::read_dir(&folder).into_iter().flatten().flatten();
    // Those are of helpers that ended while the program ran.
    earlier.for_each(|entry| drop(fs::remove_file(entry.path())));
    let observed = stop(&mut attempt, &args)?;
    let mut reports = read_reports(folder.path());
    let problems = judge(&observed, &reports, &attempt.leftovers, args.signal);
    hand_over(&reports);
    if reports.is_empty() {
        reports.push(seen_from_outside(&observed, args.signal, name, pid));
    }
    for report in reports.iter().take(MOST_TIMELINES) {
        say("");
        timeline::print(report, false);
    }
    if reports.len() > MOST_TIMELINES {
        say(format_args!("\n{} not drawn", count(reports.len() - MOST_TIMELINES, "more report")));
    }
    say("");
    let Some(code) = problems.iter().map(|problem| problem.code).max() else {
        say(format_args!(
            "drill passed: a clean stop in {}, and nothing left behind",
            span(observed.duration)
        ));
        return Ok(());
    };
    let lines: Vec<_> =
        problems.iter().map(|problem| format!("drill failed: {}", problem.message)).collect();
    Err(Failure::new(code, lines.join("\ngrace: ")))
}

fn launch(args: &Drill, reports: &Path) -> Result<Client> {
    let (near, far) = Channel::pair().cannot("open a socket pair")?;
    if sys::fork().cannot("start a process")?.is_some() {
        return Ok(Client::new(near));
    }
    drop(near);
    // A CI job is often a script's background command, which ignores SIGINT.
    signals::forget_ignored();
    let Ok(signals) = Signals::all() else { std::process::exit(1) };
    let report = ("GRACE_REPORT".into(), reports.join("%p.json").into());
    let environment = Some(env::vars_os().chain([report]).collect());
    let launch = Launch { environment, ..Launch::inheriting(args.program.command.clone()) };
    Supervisor::run(
        Setup { driver: Some(far), is_drill: true, ..Setup::default() },
        signals,
        launch,
    )
    .repeat()
}

fn abandon(attempt: &mut Attempt, setback: Setback) -> Failure {
    if matches!(setback, Setback::NeverReady(_)) {
        attempt
            .client
            .send(&Request::Stop { signal: libc::SIGTERM, timeout: Some(USUAL_LIMIT - MARGIN) });
    }
    attempt.give_up(setback, "")
}

fn stop(attempt: &mut Attempt, args: &Drill) -> Result<Observed> {
    let of_environment = env::var("GRACE_DEADLINE").ok().and_then(|text| duration(&text).ok());
    let mut limit =
        args.timeout.or(of_environment.map(|time| time + MARGIN)).unwrap_or(USUAL_LIMIT);
    let (client, mut progress, began) = (&mut attempt.client, Progress::plain(), Instant::now());
    client.send(&Request::Stop { signal: args.signal, timeout: None });
    let mut killed = false;
    while client.is_open() {
        let kill_at = (!killed).then_some(began + limit);
        if has_come(kill_at) {
            client.send(&Request::Stop { signal: args.signal, timeout: Some(Duration::ZERO) });
            killed = true;
        }
        let redraw = progress.show(|| waiting_on(&client.state, "end"));
        match client.next(earliest([redraw, kill_at])) {
            Some(Notice::Leftovers(names)) => attempt.leftovers.extend(names),
            Some(Notice::Extend(time)) if args.timeout.is_none() => {
                limit = limit.max(began.elapsed() + time.min(LONGEST) + MARGIN);
            }
            Some(Notice::Finished(ending)) => {
                return Ok(Observed { ending, duration: began.elapsed(), limit });
            }
            _ => {}
        }
    }
    Err(Failure::failed("the drill's supervisor was killed"))
}

fn trouble(report: &Report) -> usize {
    let bad_steps = report.steps.iter().filter(|step| step.outcome != Outcome::Ok).count();
    bad_steps + usize::from(report.unfinished_work > 0)
}

/// Worst first, and then slowest first.
fn read_reports(folder: &Path) -> Vec<Report> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut reports: Vec<_> = paths.filter_map(|path| report::read(&path).ok()).collect();
    reports
        .sort_by(|a, b| trouble(b).cmp(&trouble(a)).then(b.duration_ms.total_cmp(&a.duration_ms)));
    reports
}

/// Puts the reports where the caller's `GRACE_REPORT` says. Without a `%p` the worst one stays.
fn hand_over(reports: &[Report]) {
    // A stream may lead to a log, which is not ours to replace.
    let is_file = |path: &String| {
        !(path.is_empty() || path.starts_with("/dev/") || path.starts_with("/proc/"))
    };
    let Some(pattern) = env::var("GRACE_REPORT").ok().filter(is_file) else { return };
    for report in reports.iter().rev() {
        let path = pattern.replace("%p", &report.pid.to_string());
        let write = || fs::write(&path, serde_json::to_string(report)? + "\n");
        if let Err(failure) = write().cannot(format_args!("write {}", shown(&path))) {
            failure.print();
        }
    }
}

fn judge(
    observed: &Observed,
    reports: &[Report],
    leftovers: &[String],
    signal: i32,
) -> Vec<Failure> {
    let mut problems = Vec::new();
    let Observed { ending, limit, .. } = *observed;
    let name = signal_name(signal);
    if ending == Ending::TimedOut {
        let message = format!(
            "the stop was not over after {}; make the program end sooner on {name}, or raise --timeout",
            span(limit)
        );
        problems.push(Failure::new(TIMED_OUT, message));
    } else if ending != Ending::SUCCESS && !ending.is_by(signal) {
        let message = format!("the program {ending}; a clean stop ends with 0, or by {name}");
        problems.push(Failure::new(ending.failure_code(), message));
    }
    // A script or a master process may have swallowed the status that says so.
    for report in reports.iter().filter(|report| trouble(report) > 0).take(MOST_TIMELINES) {
        let late = report.steps.iter().any(|step| step.outcome == Outcome::TimedOut);
        let code = if late || report.unfinished_work > 0 { TIMED_OUT } else { FAILED };
        let message = format!("in pid {}, {}", report.pid, timeline::troubles(report).join(", "));
        problems.push(Failure::new(code, message));
    }
    if !leftovers.is_empty() {
        problems.push(Failure::failed(format_args!(
            "it left {} behind; have the program stop its children and wait for them",
            some_of(leftovers.iter())
        )));
    }
    problems
}

/// For a program without the library: one step, from the signal to the end.
fn seen_from_outside(observed: &Observed, signal: i32, name: String, pid: i32) -> Report {
    let duration_ms = observed.duration.as_secs_f64() * 1000.0;
    let outcome = match observed.ending {
        Ending::TimedOut => Outcome::TimedOut,
        ending if ending == Ending::SUCCESS || ending.is_by(signal) => Outcome::Ok,
        _ => Outcome::Failed,
    };
    let (phase, start_ms) = (timeline::EXIT_PHASE, 0.0);
    Report {
        format: FORMAT,
        cause: signal_name(signal).into(),
        sender_pid: None,
        pid: pid as u32,
        status: observed.ending.status(),
        deadline_ms: Some(observed.limit.as_millis() as u64),
        delay_ms: 0,
        duration_ms,
        unfinished_work: 0,
        rows: Vec::new(),
        omitted_steps: 0,
        steps: vec![Step { name, phase, start_ms, duration_ms, outcome, error: None, stack: None }],
    }
}
