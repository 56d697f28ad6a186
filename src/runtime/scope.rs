//! Test scopes: the real sequence, over private hooks, with no signals and no exit.
//!
//! A scope is process-wide, so that it covers the threads of the code under test. Scopes take turns.

use super::{BELL, Runtime, inbox, local, lock, registration};
use crate::abi::state;
use crate::config::Config;
use crate::error::{ErrorKind, Result};
use crate::hooks::{Hook, Hooks};
use crate::report::Report;
use crate::sequence::{Cause, Sequence};
use crate::sys::{self, latch::Latch};
use crate::work::GATE;
use std::ffi::{CString, c_char};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static OPEN: AtomicBool = AtomicBool::new(false);

pub struct Scope {
    owner: u64,
    real_sequence: Sequence,
    real_config: Config,
    report: Option<CString>,
}

pub(super) fn is_open() -> bool {
    OPEN.load(SeqCst)
}

/// Blocks while another thread has a scope open.
pub fn scope_open() -> Result<()> {
    let mut runtime = lock();
    while let Some(scope) = &runtime.scope {
        if scope.owner == local::id() {
            return Err(ErrorKind::Busy.because("this thread has a test scope open already"));
        }
        (runtime, _) = runtime.sleep(BELL.count());
    }
    if runtime.sequence.has_begun() {
        return Err(ErrorKind::Stopped.into());
    }
    runtime.sequence.hooks.shelve();
    let real_sequence = runtime.replace_sequence(Sequence::new(Hooks::default()));
    let mut config = Config::default();
    config.log = runtime.config.log;
    let real_config = std::mem::replace(&mut runtime.config, config);
    runtime.scope = Some(Scope { owner: local::id(), real_sequence, real_config, report: None });
    runtime.facts.in_scope = true;
    OPEN.store(true, SeqCst);
    let started = runtime.start();
    if started.is_err() {
        runtime.leave_scope();
    }
    started
}

/// Stops as if by the signal, unless a stop has begun, and waits with these `abi::wait` flags.
pub fn scope_stop(signal: i32, flags: u32) -> Result<i32> {
    let mut runtime = lock();
    if runtime.scope.is_none() {
        return Err(ErrorKind::Invalid.because("no test scope is open"));
    }
    let timing = runtime.config.timing();
    runtime.sequence.begin(Cause::Signal(signal), false, timing, sys::now());
    // Still locked, or the keeper could run the stop as if nobody were waiting.
    super::waiting::wait_locked(runtime, flags, 0, 0, -1)
}

/// The JSON report of the scope's stop, valid until the scope closes. Null before it is over.
pub fn scope_report() -> *const c_char {
    let runtime = lock();
    let report = runtime.scope.as_ref().and_then(|scope| scope.report.as_ref());
    report.map_or(std::ptr::null(), |report| report.as_ptr())
}

pub fn scope_close() {
    let discarded = lock().leave_scope();
    discarded.into_iter().for_each(registration::release);
}

impl Runtime {
    pub(super) fn real_sequence(&mut self) -> &mut Sequence {
        self.scope.as_mut().map_or(&mut self.sequence, |scope| &mut scope.real_sequence)
    }

    pub(super) fn keep_scope_report(&mut self, report: Report) {
        if let Some(scope) = &mut self.scope {
            scope.report = CString::new(crate::report_file::json(&report)).ok();
        }
    }

    /// A real cause outranks a test. The scope's hooks cannot be released under the lock.
    pub(super) fn abandon_scope(&mut self) {
        self.leave_scope();
    }

    /// In a forked child, which keeps the scope's hooks on a shelf like any others.
    pub(super) fn forget_scope(&mut self) {
        self.take_scope();
    }

    fn take_scope(&mut self) -> Option<Sequence> {
        let scope = self.scope.take()?;
        (self.config, self.facts.in_scope) = (scope.real_config, false);
        OPEN.store(false, SeqCst);
        Some(scope.real_sequence)
    }

    fn leave_scope(&mut self) -> Vec<Hook> {
        let Some(real_sequence) = self.take_scope() else { return Vec::new() };
        if GATE.has(state::STOPPED) {
            self.stop_fd = self.stop_fd.take().and_then(Latch::renewed);
        }
        let discarded = self.sequence.hooks.unshelve();
        let ended = self.replace_sequence(real_sequence);
        ended.waiters.iter().for_each(|waiter| sys::fd::post(waiter.fd, 1));
        if self.sequence.main.watches {
            self.main_watches();
        }
        if !inbox::is_owner() {
            GATE.set(state::DORMANT);
        }
        BELL.ring();
        discarded
    }
}
