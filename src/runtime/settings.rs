//! The calls that set the runtime up, and the one that asks it to stop.

use super::{Runtime, inbox, lock, lock_started, scope};
use crate::abi::state;
use crate::error::{ErrorKind, Result};
use crate::sequence::Cause;
use crate::sys;
use crate::work::GATE;
use std::sync::atomic::Ordering::SeqCst;

pub fn init() -> Result<()> {
    lock_started()?.reclaim_signals();
    Ok(())
}

pub fn set_deadline(ms: u64) -> Result<()> {
    change(|runtime| runtime.config.set_deadline(ms))
}

pub fn set_delay(ms: u64) -> Result<()> {
    change(|runtime| runtime.config.set_delay(ms))
}

/// # Safety
/// `signals` is null or points to `count` integers.
pub unsafe fn set_signals(signals: *const i32, count: usize) -> Result<()> {
    let signals = match count {
        0 => &[],
        _ if signals.is_null() => return Err(ErrorKind::Invalid.because("the signals are NULL")),
        // SAFETY: the caller vouches for it.
        _ => unsafe { std::slice::from_raw_parts(signals, count) },
    };
    change(|runtime| {
        if runtime.scope.is_none() {
            runtime.choose_signals(signals)?;
            runtime.reclaim_signals();
        }
        Ok(())
    })
}

fn change(edit: impl FnOnce(&mut Runtime) -> Result<()>) -> Result<()> {
    let mut runtime = lock();
    // A signal during start-up must not make the rest of it fail. The stop keeps its settings.
    if runtime.sequence.has_begun() {
        return Ok(());
    }
    edit(&mut runtime)?;
    if inbox::is_owner() && runtime.scope.is_none() {
        runtime.settings_changed();
    }
    Ok(())
}

/// Async-signal-safe once the runtime has been started.
pub fn shutdown(status: i32) {
    // Only the low byte survives, and a failure must not turn into 0.
    let status = (status as u8).max(u8::from(status != 0));
    if GATE.has(state::DORMANT) || scope::is_open() {
        let mut runtime = lock();
        if runtime.scope.is_some() {
            let timing = runtime.config.timing();
            runtime.sequence.begin(Cause::Shutdown(status.into()), false, timing, sys::now());
            return runtime.drive();
        }
        if let Err(error) = runtime.start() {
            runtime.warn(&error.to_string());
            sys::exit::at_once(status.max(1).into());
        }
    }
    if inbox::is_owner() {
        inbox::post_shutdown(status);
    }
}

pub fn adopt() -> Result<()> {
    let mut runtime = lock_started()?;
    if runtime.sequence.has_begun() {
        return Err(ErrorKind::Stopped.because("cannot adopt hooks once a stop has begun"));
    }
    if runtime.scope.is_none() && runtime.sequence.hooks.shelved() > 0 {
        runtime.sequence.hooks.adopt();
    }
    if std::mem::take(&mut runtime.registry.parent_watched) {
        runtime.main_watches();
    }
    Ok(())
}

pub fn ready() -> Result<()> {
    let mut runtime = lock_started()?;
    if runtime.scope.is_some() {
        return Ok(());
    }
    let supervisor = runtime.narrator.become_the_service();
    drop(runtime);
    supervisor.map_or(Ok(()), |supervisor| supervisor.ready())
}

impl Runtime {
    pub(super) fn reclaim_signals(&mut self) {
        if inbox::is_owner() && self.scope.is_none() {
            self.claim_signals();
        }
    }

    pub(super) fn settings_changed(&mut self) {
        inbox::DEADLINE.store(self.config.timing().deadline, SeqCst);
        if let Some(conflict) = self.config.conflict() {
            self.warn(&conflict);
        }
    }
}
