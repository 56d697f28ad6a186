//! `grace run`.

use crate::args::{Run, RunOptions};
use crate::control::Server;
use crate::ending::Ending;
use crate::failure::{Context, Failure, Result};
use crate::pidfile::Claim;
use crate::supervise::keeper::Keeper;
use crate::supervise::launch::{Launch, Provisions};
use crate::supervise::listeners::Listeners;
use crate::supervise::notify::Manager;
use crate::supervise::supervisor::{Setup, Supervisor};
use crate::sys::{self, signals::Signals};
use crate::words::shown;
use std::path::Path;

pub fn run(args: Run) -> Result {
    let signals = Signals::all().cannot("receive signals")?;
    let manager = Manager::from_environment();
    let RunOptions { sockets, timeout } = &args.options;
    if let Some(pidfile) = &args.pidfile {
        let Some(setup) = set_up(pidfile, &args.options)? else {
            let message =
                format!("the program of {} is already running; stop it first", shown(pidfile));
            return Err(Failure::failed(message));
        };
        Supervisor::run(Setup { manager, ..setup }, signals, Launch::here(args.program.command))
            .repeat()
    }
    let listeners = Listeners::open(&sockets.listen, sockets.listen_stdin)?;
    let (launch, timeout) = (Launch::inheriting(args.program.command), *timeout);
    if manager.is_some() {
        Supervisor::run(Setup { listeners, timeout, manager, ..Setup::default() }, signals, launch)
            .repeat()
    }
    // With nobody to answer, a keeper is all it takes.
    sys::adopt_orphans();
    let own_group = !signals.has_terminal;
    let pid = launch.spawn(Provisions { listeners, notify_socket: None, timeout, own_group })?;
    Keeper::new(&signals, &launch, None, timeout).keep(pid).repeat()
}

/// Takes the pid file and then the addresses. `None` if the program is running already.
pub fn set_up(pidfile: &Path, options: &RunOptions) -> Result<Option<Setup>> {
    // First, so that whoever finds the pid file also finds the socket.
    let server = Some(Server::bind().cannot("open a control socket")?);
    let Some(claim) = Claim::take(pidfile)? else { return Ok(None) };
    match Listeners::open(&options.sockets.listen, options.sockets.listen_stdin) {
        Ok(listeners) => {
            let (claim, timeout) = (Some(claim), options.timeout);
            Ok(Some(Setup { listeners, timeout, claim, server, ..Setup::default() }))
        }
        Err(failure) => {
            claim.give_up(Ending::Code(failure.code.into()));
            Err(failure)
        }
    }
}
