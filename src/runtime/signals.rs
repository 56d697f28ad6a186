//! Claiming the signals, and living with the handlers that were there before.
//!
//! The handler is installed with `sigaction` itself. A shared registry would call the earlier
//! handler at once rather than at STOP, and would hide whether tokio has a stream for the signal.

use super::inbox::{self, ROUTES};
use super::{Runtime, exiting, forwarding, lock};
use crate::abi::role;
use crate::error::{ErrorKind, Result};
use crate::sys::{library::Library, signal, signal::Disposition};
use crate::text::signal_name;
use libc::{SIGHUP, SIGINT, SIGTERM};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::SeqCst;

/// Signals that cannot be caught, that report a fault, or that stop a job without ending it.
const UNFIT: [i32; 14] = {
    use libc::*;
    [
        SIGKILL, SIGSTOP, SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS, SIGPIPE,
        SIGTSTP, SIGTTIN, SIGTTOU, SIGCHLD,
    ]
};

#[derive(Clone, Copy)]
struct Claim {
    /// What grace's handler replaced most recently.
    displaced: Disposition,
    /// The program's own handling, which a forked child gets back.
    program: Disposition,
}

#[derive(Default)]
pub struct Claims {
    /// `None` for the default set, in which SIGHUP yields to anybody else.
    chosen: Option<Vec<i32>>,
    held: BTreeMap<i32, Claim>,
    /// What bindings have said about handlers. It outlasts a fork.
    roles: BTreeMap<i32, (usize, i32)>,
}

impl Claims {
    fn wanted(&self) -> Vec<i32> {
        self.chosen.clone().unwrap_or(vec![SIGTERM, SIGINT, SIGHUP])
    }

    fn release(&mut self, signal: i32) {
        if let Some(claim) = self.held.remove(&signal)
            && inbox::is_ours(&Disposition::of(signal))
        {
            claim.program.install(signal);
        }
    }

    pub fn release_all(&mut self) {
        self.wanted().into_iter().for_each(|signal| self.release(signal));
        signal::die_of_broken_pipes_again();
    }
}

impl Runtime {
    /// Claims the signals, or takes them back from whoever has replaced the handler since.
    pub(super) fn claim_signals(&mut self) {
        for signal in self.claims.wanted() {
            self.claim(signal, role::UNKNOWN);
        }
    }

    pub(super) fn choose_signals(&mut self, signals: &[i32]) -> Result<()> {
        let exists =
            |s: &i32| (1..32).contains(s) || (libc::SIGRTMIN()..=libc::SIGRTMAX()).contains(s);
        if let Some(bad) = signals.iter().find(|signal| !exists(signal) || UNFIT.contains(signal)) {
            let name = if exists(bad) { signal_name(*bad) } else { format!("signal {bad}").into() };
            return Err(ErrorKind::Signal.because(format!("{name} cannot be a cause of a stop")));
        }
        for dropped in self.claims.wanted().into_iter().filter(|old| !signals.contains(old)) {
            self.claims.release(dropped);
        }
        self.claims.chosen = Some(signals.into());
        Ok(())
    }

    /// Notes the role of the handler that a binding has just seen installed.
    pub(super) fn assign_role(&mut self, signal: i32, role: i32) {
        let current = Disposition::of(signal);
        let held = self.claims.held.get(&signal).filter(|_| inbox::is_ours(&current));
        let handler = held.map_or(current, |claim| claim.displaced).handler();
        self.claims.roles.insert(signal, (handler.unwrap_or(0), role));
        if inbox::is_owner() && self.claims.wanted().contains(&signal) {
            self.claim(signal, role);
        }
    }

    fn claim(&mut self, signal: i32, told: i32) {
        let (current, held) = (Disposition::of(signal), self.claims.held.get(&signal).copied());
        let route = &ROUTES[signal as usize];
        let yields = signal == SIGHUP && self.claims.chosen.is_none();
        route.yields.store(yields, SeqCst);
        let found = match held {
            Some(claim) if inbox::is_ours(&current) && told != role::UNKNOWN => claim.displaced,
            _ if inbox::is_ours(&current) || current.is_ignored() => return,
            _ => current,
        };
        let role = self.role_of(signal, found);
        let program = match role {
            Some(_) => found,
            None => held.map_or(Disposition::default_action(), |claim| claim.program),
        };
        if yields && program.handler().is_some() {
            return found.install(signal);
        }
        if program.handler().is_some() {
            forwarding::note_delicate_code();
        }
        route.program.store(program.handler().unwrap_or(0), SeqCst);
        if let Some(role) = role {
            route.interrupts.store(role == role::INTERRUPT && program.handler().is_some(), SeqCst);
        }
        self.claims.held.insert(signal, Claim { displaced: found, program });
        program.replaced_by(inbox::on_signal).install(signal);
    }

    /// `None` for a JVM's own handler, which is kept for the very end.
    fn role_of(&mut self, signal: i32, found: Disposition) -> Option<i32> {
        let Some(handler) = found.handler() else { return Some(role::PROGRAM) };
        if let Some((known, role)) = self.claims.roles.get(&signal)
            && *known == handler
            && *role != role::UNKNOWN
        {
            return Some(*role);
        }
        match Library::holding(handler) {
            Some(library) if library.is_jvm() => {
                self.facts.bindings.note_jvm(signal, handler);
                None
            }
            _ => {
                self.claims.roles.insert(signal, (handler, role::PROGRAM));
                if signal == SIGINT {
                    self.after_unlock.notify.push(look_for_python);
                }
                Some(role::PROGRAM)
            }
        }
    }
}

/// A plug-in must not take KeyboardInterrupt from a Python that knows nothing of grace. Asking
/// takes the loader's lock, which comes before grace's.
extern "C" fn look_for_python() {
    let handler = ROUTES[SIGINT as usize].program.load(SeqCst);
    if Library::holding(handler).is_some_and(|file| file.at_python_exit(exiting::after_python)) {
        lock().assign_role(SIGINT, role::INTERRUPT);
    }
}
