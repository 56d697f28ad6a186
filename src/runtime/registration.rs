//! Adding and removing hooks.

use super::{BELL, exiting, local, lock, lock_started};
use crate::abi::{HookSpec, hook, moment, wait};
use crate::error::{ErrorKind, Result};
use crate::hooks::{Hook, HookId, MAX_NAME_BYTES, Task};
use crate::rows::{MILLISECOND, Rank};
use crate::sys::library::Library;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Registry {
    functions: BTreeSet<usize>,
    /// For each thread that waits for a hook to end: its own hook, if any, and that one.
    pub unregistering: Vec<(Option<HookId>, HookId)>,
    /// The thread that forked this process was watching.
    pub parent_watched: bool,
}

/// # Safety
/// `spec` is valid, and so is its name unless that is null.
pub unsafe fn register(spec: *const HookSpec) -> Result<i64> {
    // SAFETY: the caller vouches for it.
    let hook = unsafe { hook_from(&*spec) }?;
    let task = hook.task;
    let mut runtime = lock_started()?;
    let id = runtime.sequence.register(hook)?;
    if runtime.sequence.has_begun() {
        runtime.drive();
    }
    if let Task::Native { function, .. } = task
        && runtime.registry.functions.insert(function as usize)
    {
        // C++ statics that were built by now must outlive the hook, whichever thread exits.
        exiting::intercept_first();
        // The loader's lock comes before grace's, since constructors register hooks.
        drop(runtime);
        Library::holding(function as usize).map(|library| library.pin());
    }
    Ok(id.0 as i64)
}

unsafe fn hook_from(spec: &HookSpec) -> Result<Hook> {
    if spec.name.is_null() {
        return Err(ErrorKind::Invalid.because("the hook's name is NULL"));
    }
    if spec.name_len > MAX_NAME_BYTES {
        let message =
            format!("a hook's name has at most {MAX_NAME_BYTES} bytes, not {}", spec.name_len);
        return Err(ErrorKind::Limit.because(message));
    }
    // SAFETY: `register`'s caller vouches for it.
    let name = unsafe { std::slice::from_raw_parts(spec.name.cast(), spec.name_len) };
    let task = match (spec.binding, spec.function) {
        (0, None) => return Err(ErrorKind::Invalid.because("the hook's function is NULL")),
        (0, _) if spec.release.is_none() && spec.flags & !hook::CONCURRENT != 0 => {
            return Err(ErrorKind::Invalid.because(format!("unknown flags {:#x}", spec.flags)));
        }
        (0, Some(function)) => Task::Native { function, release: spec.release, data: spec.data },
        (binding, _) => Task::Binding { binding, token: spec.data },
    };
    let rank = match spec.flags & hook::AT_MOMENT {
        0 => Rank::of_phase(spec.phase)?,
        _ => Rank::of_moment(spec.phase)?,
    };
    let implied = if spec.phase == moment::IN_FLIGHT { hook::CONCURRENT } else { 0 };
    let mut hook =
        Hook::new(String::from_utf8_lossy(name).into(), rank, spec.flags | implied, task);
    hook.owner = local::id();
    if spec.timeout_ms != 0 {
        hook.timeout = spec.timeout_ms.saturating_mul(MILLISECOND);
    }
    Ok(hook)
}

/// Waits for the hook if it is running, unless `flags` has `wait::POLL`.
pub fn unregister(id: i64, flags: u32) -> Result<()> {
    let (mut runtime, id) = (lock(), HookId(id as u64));
    loop {
        let count = BELL.count();
        let Some(hook) = runtime.sequence.hooks.get(id) else {
            return Err(
                ErrorKind::UnknownHook.because(format!("no hook has the id {}", id.0 as i64))
            );
        };
        if !hook.has_started() {
            let removed = runtime.sequence.hooks.remove(id);
            drop(runtime);
            removed.into_iter().for_each(release);
            return Ok(());
        }
        if !hook.is_running() || !runtime.sequence.hooks.is_live(id) {
            return Ok(());
        }
        let (own, waits) = (runtime.own_step(), &runtime.registry.unregistering);
        let awaited_by = |step: &HookId| Some(waits.iter().find(|wait| wait.0 == Some(*step))?.1);
        let waits_for_us = std::iter::successors(Some(id), awaited_by)
            .any(|step| own == Some(step))
            || runtime.sequence.waiters.iter().any(|w| w.next == Some(id) && w.id == local::id());
        if waits_for_us || hook.run.outcome.is_some() || flags & wait::POLL != 0 {
            return Err(ErrorKind::Busy.because(format!("hook {:?} is running", hook.name)));
        }
        runtime.registry.unregistering.push((own, id));
        (runtime, _) = runtime.sleep(count);
        let waits = &mut runtime.registry.unregistering;
        waits.iter().position(|wait| *wait == (own, id)).map(|ours| waits.swap_remove(ours));
    }
}

/// Frees what a hook that never ran was holding. Call it unlocked.
pub(super) fn release(hook: Hook) {
    if let (Task::Native { release: Some(release), data, .. }, false) =
        (hook.task, hook.has_started())
    {
        // SAFETY: whoever registered the hook vouched for this function and its data.
        unsafe { release(data as *mut _) };
    }
}

/// How many hooks of a parent process this one has not adopted.
pub fn unadopted() -> i64 {
    let runtime = lock();
    if runtime.scope.is_some() { 0 } else { runtime.sequence.hooks.shelved() as i64 }
}
