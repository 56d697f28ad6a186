//! `grace status`.

use crate::args::Status;
use crate::control::{Client, Phase, State};
use crate::failure::{BAD_INPUT, FAILED, Failure, NOT_RUNNING, Result};
use crate::sys::process::Process;
use crate::target::Found;
use crate::words::{say, shown, span};
use crate::wrapper;
use serde::Serialize;

/// What `--json` prints. Every key is always there.
#[derive(Default, Serialize)]
struct Summary {
    state: &'static str,
    running: bool,
    pid: Option<i32>,
    supervised: bool,
    program_pids: Vec<i32>,
    uptime_ms: Option<u128>,
    command: Option<String>,
    folder: Option<String>,
    listen: Vec<String>,
    log: Option<String>,
    progress: Option<String>,
    last_status: Option<i32>,
}

pub fn status(args: Status) -> Result {
    let idle = |state| Summary { state, ..Summary::default() };
    let (code, headline, summary) = match args.target.find()? {
        Found::Running(process) => match Client::connect(process) {
            Some(client) => supervised(process, client.state),
            None => running("running", process.pid, &[process]),
        },
        Found::Orphaned(survivors) => {
            let (code, headline, summary) = running("running", survivors[0].pid, &survivors);
            (code, headline + "; its supervisor was killed", summary)
        }
        Found::Void(failure) if failure.code == BAD_INPUT => return Err(failure),
        Found::Void(failure) => {
            (FAILED, format!("not running: {}", failure.message), idle("stale"))
        }
        Found::Stale(pid) => {
            let headline = format!("not running: the pid file is stale, since pid {pid} has ended");
            (FAILED, headline, Summary { pid: Some(pid), ..idle("stale") })
        }
        Found::Absent(last) => {
            let history =
                last.map(|ending| format!("; the last program {ending}")).unwrap_or_default();
            let summary =
                Summary { last_status: last.map(|ending| ending.status()), ..idle("stopped") };
            (NOT_RUNNING, format!("not running{history}"), summary)
        }
    };
    if args.json {
        say(serde_json::to_string(&summary).map_err(Failure::failed)?);
    } else {
        say(headline);
        print_details(summary);
    }
    if code == 0 { Ok(()) } else { Err(Failure::new(code, "")) }
}

fn running(state: &'static str, pid: i32, programs: &[Process]) -> (u8, String, Summary) {
    let uptime = programs.first().map(|program| program.age());
    let headline = match uptime {
        Some(uptime) => format!("{state}: {}, up {}", wrapper::describe(programs), span(uptime)),
        None => state.into(),
    };
    let summary = Summary {
        state,
        running: true,
        pid: Some(pid),
        program_pids: programs.iter().map(|program| program.pid).collect(),
        uptime_ms: uptime.map(|uptime| uptime.as_millis()),
        ..Summary::default()
    };
    (0, headline, summary)
}

fn supervised(supervisor: Process, mut state: State) -> (u8, String, Summary) {
    let name = match state.phase {
        Phase::Starting => "starting",
        Phase::Running => "running",
        Phase::Restarting => "restarting",
        Phase::Stopping => "stopping",
    };
    state.programs.retain(|program| program.is_alive());
    let (code, headline, summary) = running(name, supervisor.pid, &state.programs);
    let State { command, folder, listen, log, progress, .. } = state;
    let (command, folder, log) = (Some(command), folder.map(shown), log.map(shown));
    (
        code,
        headline,
        Summary { supervised: true, command, folder, listen, log, progress, ..summary },
    )
}

fn print_details(summary: Summary) {
    let details = [
        ("progress", summary.progress),
        ("command", summary.command),
        ("folder", summary.folder),
        ("listening", (!summary.listen.is_empty()).then(|| shown(summary.listen.join(", ")))),
        ("log", summary.log),
        ("supervisor", summary.pid.filter(|_| summary.supervised).map(|pid| format!("pid {pid}"))),
    ];
    for (label, value) in details {
        value.inspect(|value| say(format_args!("  {label:<12}{value}")));
    }
}
