//! `grace start`.

use super::run::set_up;
use crate::args::Start;
use crate::attempt::{Attempt, waiting_on};
use crate::control::{Client, Notice, Phase, Request};
use crate::ending::Ending;
use crate::failure::{Context, Failure, Result, TIMED_OUT};
use crate::pidfile::{self, Claim};
use crate::progress::Progress;
use crate::ready::Check;
use crate::supervise::launch::Launch;
use crate::supervise::listeners::Listeners;
use crate::supervise::supervisor::{Setup, Supervisor};
use crate::sys::channel::Channel;
use crate::sys::signals::{self, Signals};
use crate::sys::{self, earliest, has_come};
use crate::target::Found;
use crate::trust;
use crate::words::{say, shown, span};
use crate::wrapper::describe;
use std::fs::{File, OpenOptions};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

pub fn start(args: Start) -> Result {
    while !try_start(&args)? && !join(&args)? {}
    Ok(())
}

/// Fails where a start is bound to, so that a restart can ask before it stops anything.
pub fn rehearse(args: &Start) -> Result {
    Launch::here(args.program.command.clone()).executable()?;
    Claim::rehearse(&args.pidfile)?;
    open_log(&log_path(args)?)?;
    Listeners::rehearse(&args.options.sockets.listen, args.options.sockets.listen_stdin)
}

/// False if somebody else is starting or running the program.
pub fn try_start(args: &Start) -> Result<bool> {
    let log = log_path(args)?;
    let (near, far) = Channel::pair().cannot("open a socket pair")?;
    let Some(supervisor) = sys::fork().cannot("start a process")? else {
        drop(near);
        become_supervisor(args, log, far)
    };
    drop(far);
    let mut attempt = Attempt::new(Client::new(near), Progress::new());
    attempt.await_launch().map_err(|setback| attempt.give_up(setback, ""))?;
    if attempt.taken {
        return Ok(false);
    }
    let ready = attempt.await_ready(args.ready.ready.as_ref(), args.ready.ready_timeout);
    ready.map_err(|setback| attempt.give_up(setback, ""))?;
    attempt.client.send(&Request::Accept);
    attempt.progress.clear();
    let (programs, time) =
        (describe(&attempt.client.state.programs), span(attempt.progress.elapsed()));
    say(format_args!("started {programs} in {time}, under supervisor {supervisor}"));
    say(format_args!("its output goes to {}", shown(log)));
    Ok(true)
}

fn log_path(args: &Start) -> Result<PathBuf> {
    let log = args.log.clone().unwrap_or_else(|| default_log(&args.pidfile));
    let log = std::path::absolute(log).map_err(Failure::bad_input)?;
    if std::path::absolute(&args.pidfile).is_ok_and(|pidfile| pidfile == log) {
        return Err(Failure::bad_input("--log and --pidfile name the same file"));
    }
    Ok(log)
}

fn default_log(pidfile: &Path) -> PathBuf {
    let mut name = match pidfile.extension() {
        Some(extension) if extension == "pid" => pidfile.with_extension("").into_os_string(),
        _ => pidfile.into(),
    };
    name.push(".log");
    name.into()
}

fn become_supervisor(args: &Start, log: PathBuf, driver: Channel<Notice, Request>) -> ! {
    let code = match detach(args, &log) {
        Ok(Some((setup, signals))) => {
            let ready_check = args.ready.ready.as_ref().map(Check::text);
            let setup = Setup { driver: Some(driver), log: Some(log.into()), ready_check, ..setup };
            Supervisor::run(setup, signals, Launch::here(args.program.command.clone())).repeat()
        }
        Ok(None) => {
            driver.send(&Notice::Taken);
            0
        }
        Err(failure) => {
            driver.send(&Notice::Refused(failure));
            1
        }
    };
    std::process::exit(code)
}

fn detach(args: &Start, log: &Path) -> Result<Option<(Setup, Signals)>> {
    rustix::process::setsid().cannot("start a session")?;
    signals::forget_ignored();
    let signals = Signals::all().cannot("receive signals")?;
    let Some(mut setup) = set_up(&args.pidfile, &args.options)? else { return Ok(None) };
    let held = setup.listeners.addresses();
    let check = args.ready.ready.as_ref().filter(|check| !check.is_answered_by_grace(&held));
    if let Err(failure) =
        check.map_or(Ok(()), Check::refuse_if_answered).and_then(|()| redirect(log))
    {
        setup.claim.take().into_iter().for_each(|claim| claim.give_up(Ending::Code(1)));
        return Err(failure);
    }
    sys::close_inherited();
    Ok(Some((setup, signals)))
}

fn open_log(log: &Path) -> Result<File> {
    let action = format!("write {}", shown(log));
    // Looked at first, so that a link planted after the check below is not followed.
    let no_follow = if log.is_symlink() { 0 } else { libc::O_NOFOLLOW };
    if let Some(why) = trust::planted_link(log, None) {
        return Err(why).cannot(action);
    }
    let mut options = OpenOptions::new();
    options.append(true).create(true).mode(0o640).custom_flags(no_follow | libc::O_NOCTTY);
    options.open(log).cannot(action)
}

fn redirect(log: &Path) -> Result {
    let (output, action) = (open_log(log)?, "redirect the program's input and output");
    rustix::stdio::dup2_stdin(File::open("/dev/null").cannot("open /dev/null")?).cannot(action)?;
    rustix::stdio::dup2_stdout(&output).and(rustix::stdio::dup2_stderr(&output)).cannot(action)
}

/// Waits for a program that somebody else started. False if it has to be started after all.
fn join(args: &Start) -> Result<bool> {
    let mut progress = Progress::new();
    let mut running = match pidfile::look(&args.pidfile)? {
        Found::Running(process) => vec![process],
        Found::Orphaned(survivors) => survivors,
        _ => return Ok(false),
    };
    if let Some(mut client) = Client::connect(running[0]) {
        let give_up = Some(Instant::now() + args.ready.ready_timeout);
        let was_stopping = client.state.phase == Phase::Stopping;
        while client.state.phase != Phase::Running {
            let goal = if client.state.phase == Phase::Stopping { "end" } else { "be ready" };
            if has_come(give_up) {
                let message =
                    format!("gave up (--ready-timeout): {}", waiting_on(&client.state, goal));
                return Err(Failure::new(TIMED_OUT, message));
            }
            let redraw = progress.show(|| waiting_on(&client.state, goal));
            client.next(earliest([redraw, give_up]));
            match client.is_open() {
                true => {}
                false if was_stopping => return Ok(false),
                false => {
                    return Err(Failure::failed(
                        "another start was under way, and its program ended; see the log",
                    ));
                }
            }
        }
        running = client.state.programs;
    }
    progress.clear();
    say(format_args!("already running: {}", describe(&running)));
    Ok(true)
}
