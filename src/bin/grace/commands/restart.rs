//! `grace restart`.

use super::start::{rehearse, try_start};
use super::stop;
use crate::args::{Program, Restart, RunOptions, Start, Target};
use crate::attempt::{Attempt, Setback, Step};
use crate::control::{self, Client, Request, State};
use crate::ending::Ending;
use crate::failure::{Failure, Result, busy};
use crate::pidfile;
use crate::progress::Progress;
use crate::ready::Check;
use crate::supervise::launch::Launch;
use crate::sys::{own_uid, process::Process};
use crate::target::{Found, warn_of_stale};
use crate::words::{say, shown, span, warn};
use crate::wrapper::describe;
use grace::internal::Address;

pub fn restart(args: Restart) -> Result {
    let found = pidfile::look(&args.pidfile)?;
    if let Found::Running(process) = found {
        stop::check_permission(process)?;
        if let Some(client) = Client::connect(process) {
            return replace(&args, process, client);
        }
    }
    let name = shown(&args.pidfile);
    if args.command.is_empty() {
        let state = if found.is_running() { "has no supervisor" } else { "is not running" };
        let message =
            format!("the program of {name} {state}, so its command is unknown; add -- COMMAND");
        return Err(Failure::failed(message));
    }
    if found.is_running() && args.overlap {
        let message =
            format!("the program of {name} has no supervisor; restart it once without --overlap");
        return Err(Failure::failed(message));
    }
    let Restart { pidfile, log, sockets, ready, command, timeout, .. } = args;
    let options = RunOptions { sockets, timeout: None };
    let start = Start { pidfile, log, options, ready, program: Program { command } };
    match &found {
        Found::Running(_) | Found::Orphaned(_) => {
            rehearse(&start).map_err(|failure| failure.and(OLD_ONE_RUNS))?;
            let target = Target { pidfile: Some(start.pidfile.clone()), pid: None };
            warn_if_unclean(stop::terminate(&target, timeout)?);
        }
        Found::Stale(pid) => warn_of_stale(*pid),
        Found::Void(cause) => warn(format_args!("nothing to stop: {}", cause.message)),
        Found::Absent(_) => {}
    }
    match try_start(&start) {
        Ok(true) => Ok(()),
        // Its command may not be this one, so that is no success.
        Ok(false) => Err(busy("another start or restart is under way")),
        Err(failure) if found.is_running() => Err(failure.and(NOTHING_RUNS)),
        Err(failure) => Err(failure),
    }
}

fn warn_if_unclean(old_ending: Option<Ending>) {
    if let Some(ending) = old_ending.filter(|ending| !ending.is_clean()) {
        warn(format_args!("the old program {ending}"));
    }
}

const NOTHING_RUNS: &str = "THE RESTART FAILED: the old program has ended, and nothing is serving";
const OLD_ONE_RUNS: &str = "the restart failed; the old program is still running";

fn replace(args: &Restart, supervisor: Process, client: Client) -> Result {
    check_sockets(&args.sockets.listen, &client.state)?;
    let is_ours = supervisor.owner() == Some(own_uid());
    let check = choose_check(args, &client.state, is_ours)?;
    let launch = (!args.command.is_empty()).then(|| Launch {
        // Root's environment is not for another user's program to see.
        environment: is_ours.then(|| std::env::vars_os().collect()),
        ..Launch::here(args.command.clone())
    });
    let environment = match launch.as_ref().is_some_and(|launch| launch.environment.is_some()) {
        true => "this command's environment",
        false => "the environment it had",
    };
    let (overlap, timeout) = (args.overlap, args.timeout);
    client.send(&Request::Restart(control::Restart { launch, overlap, timeout }));

    let mut attempt = Attempt::new(client, Progress::new());
    let outcome = follow(&mut attempt, args, check.as_ref());
    attempt.progress.clear();
    warn_if_unclean(attempt.old_ending);
    let consequence = if attempt.old_ending.is_some() { NOTHING_RUNS } else { OLD_ONE_RUNS };
    let State { programs, folder, .. } =
        outcome.map_err(|setback| attempt.give_up(setback, consequence))?;
    say(format_args!(
        "restarted as {} in {}",
        describe(&programs),
        span(attempt.progress.elapsed())
    ));
    say(format_args!(
        "it runs in {}, with {environment}",
        folder.map_or("the same folder".into(), shown)
    ));
    Ok(())
}

/// Returns the new program's state.
fn follow(attempt: &mut Attempt, args: &Restart, check: Option<&Check>) -> Step<State> {
    attempt.await_launch()?;
    attempt.await_ready(check, args.ready.ready_timeout)?;
    if args.overlap {
        attempt.await_staying_up(args.settle)?;
    }
    let state = attempt.client.state.clone();
    attempt.client.send(&Request::Accept);
    match attempt.await_old_ending() {
        Ok(()) => Ok(state),
        Err(Setback::Ended(ending)) => Err(Setback::Other(Failure::failed(format_args!(
            "THE RESTART FAILED: the new program {ending} just as it took over; see the log"
        )))),
        Err(setback) => Err(setback),
    }
}

fn check_sockets(wanted: &[Address], state: &State) -> Result {
    let held: Vec<Address> = state.listen.iter().filter_map(|text| text.parse().ok()).collect();
    let is_held =
        |address: &&Address| held.iter().flat_map(Address::candidates).any(|c| address.matches(c));
    match wanted.iter().find(|address| !is_held(address)) {
        Some(new) if state.phase != control::Phase::Stopping => {
            let message = format!(
                "a restart cannot add --listen {}; use grace stop, then grace start",
                shown(new.to_string())
            );
            Err(Failure::failed(message))
        }
        _ => Ok(()),
    }
}

/// The check given, or else the one that the program was started with.
fn choose_check(args: &Restart, state: &State, is_ours: bool) -> Result<Option<Check>> {
    let mut remembered = state.ready_check.as_ref().and_then(|text| text.parse().ok());
    if let (None, Some(Check::Exec(_, folder))) = (&args.ready.ready, &mut remembered) {
        if !is_ours {
            return Err(Failure::failed(
                "the program's exec: check is another user's command, and would run as you; \
                 give --ready, or run grace as that user",
            ));
        }
        // Its relative paths are meant from where the program runs.
        if let Some(theirs) = state.folder.as_ref().filter(|_| args.command.is_empty()) {
            folder.clone_from(theirs);
        }
    }
    let check = args.ready.ready.clone().or(remembered);
    let why = match &check {
        _ if !args.overlap => return Ok(check),
        None if state.said_ready => return Ok(Some(Check::Notify)),
        None => "the program does not send READY=1",
        Some(check) if check.is_answered_by_grace(&state.listen) => {
            "a --listen address accepts connections whatever the new program does"
        }
        Some(_) => return Ok(check),
    };
    Err(Failure::bad_input(format_args!(
        "--overlap needs a real readiness check, and {why}; use --ready notify, exec:COMMAND or a time"
    )))
}
