//! The language bindings that have attached, and the calls that only they make.

use super::local::{self, LOCAL};
use super::{BELL, Locked, PROGRAM, inbox, lock, lock_started, workers};
use crate::abi::{EnterFn, binding, event, main_thread, outcome, wait};
use crate::error::{ErrorKind, Result};
use crate::hooks::{Hook, Task};
use crate::report::Outcome;
use crate::sequence::Cause;
use crate::sys::{self, library::Library};
use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::SeqCst;

/// Errors and stacks are cut to this, so that a runaway one cannot use up the deadline.
const MAX_NOTE_BYTES: usize = 64 << 10;
const ERRAND_PATIENCE: u64 = 250 * crate::rows::MILLISECOND;

#[derive(Clone, Copy)]
pub struct Binding {
    enter: EnterFn,
    is_halting: Option<extern "C" fn() -> bool>,
    flags: u32,
}

/// Something that gets a turn when grace ends the process itself.
#[derive(Clone, Copy)]
pub enum ExitTurn {
    Binding(u32),
    Flush,
    JvmHandler { signal: i32, handler: usize },
}

#[derive(Default)]
pub struct Bindings {
    /// By id less one. `None` once retired.
    attached: Vec<Option<Binding>>,
    /// The binding of each call that is under way, hooks and exit turns aside.
    errands: Vec<u32>,
    jvm: Option<ExitTurn>,
    /// Fixed when they begin, since a binding retires during its turn.
    turns: Option<Vec<ExitTurn>>,
}

impl Bindings {
    pub fn get(&self, id: u32) -> Option<Binding> {
        *self.attached.get((id as usize).checked_sub(1)?)?
    }

    pub fn any(&self) -> bool {
        !self.attached.is_empty()
    }

    pub fn live(&self) -> impl Iterator<Item = (u32, Binding)> {
        (1..).zip(&self.attached).filter_map(|(id, binding)| Some((id, (*binding)?)))
    }

    /// Whether a language is ending the process in a way that does not ask.
    pub fn is_halting(&self) -> bool {
        self.live().any(|(_, binding)| binding.is_halting.is_some_and(|is_halting| is_halting()))
    }

    pub fn note_jvm(&mut self, signal: i32, handler: usize) {
        if [libc::SIGTERM, libc::SIGINT, libc::SIGHUP].contains(&signal) {
            self.jvm.get_or_insert(ExitTurn::JvmHandler { signal, handler });
        }
    }

    /// Neither other threads nor a JVM survive a fork.
    pub fn forget_parent(&mut self) {
        self.errands.clear();
        (self.jvm, self.turns) = (None, None);
        for attached in &mut self.attached {
            attached.take_if(|attached| attached.flags & binding::ENDS_PROCESS != 0);
        }
    }

    pub fn exit_turns(&self) -> Vec<ExitTurn> {
        if let Some(fixed) = &self.turns {
            return fixed.clone();
        }
        let (last, first): (Vec<_>, Vec<_>) =
            self.live().partition(|(_, attached)| attached.flags & binding::ENDS_PROCESS != 0);
        let turn = |(id, _): &(u32, Binding)| ExitTurn::Binding(*id);
        let last = last.first().map(turn).or(self.jvm);
        first.iter().map(turn).chain([ExitTurn::Flush]).chain(last).collect()
    }
}

impl Locked {
    /// Calls into the binding, unlocked.
    pub(super) fn enter(mut self, id: u32, event: i32, token: u64) -> Self {
        let Some(binding) = self.facts.bindings.get(id) else { return self };
        let is_errand = event != event::RUN && event != event::END;
        self.facts.bindings.errands.extend(is_errand.then_some(id));
        drop(self);
        // SAFETY: the binding vouched for its callback until it retires.
        unsafe {
            sys::thread::grace_guard_binding(binding.enter, event, token, workers::abandoned)
        };
        self = lock();
        let errands = &mut self.facts.bindings.errands;
        if is_errand && let Some(position) = errands.iter().position(|errand| *errand == id) {
            errands.swap_remove(position);
            BELL.ring();
        }
        self
    }

    pub(super) fn take_exit_turn(mut self, turn: usize) -> Self {
        let turns = self.facts.bindings.exit_turns();
        let status = self.sequence.status().number();
        match self.facts.bindings.turns.insert(turns).get(turn).copied() {
            Some(ExitTurn::Binding(id)) => self = self.enter(id, event::END, status as u64),
            Some(ExitTurn::JvmHandler { signal, handler }) => {
                drop(self);
                if Library::holding(handler).is_some_and(|library| library.is_live_jvm()) {
                    let null = std::ptr::null_mut();
                    // SAFETY: HotSpot's handler only posts a semaphore, and reads no argument but
                    // the first.
                    unsafe { sys::signal::call_handler(handler, signal, null, null.cast()) };
                    sys::thread::park_for_good();
                }
                self = lock();
            }
            Some(ExitTurn::Flush) | None => {
                drop(self);
                sys::exit::flush_output();
                self = lock();
            }
        }
        self.sequence.exit_turn_over(turn);
        self
    }
}

/// Returns the binding's id. It does not start the runtime. `is_halting` is asked, locked, inside
/// C's `exit`: true means that this exit must run no hooks.
pub fn attach(enter: EnterFn, is_halting: Option<extern "C" fn() -> bool>, flags: u32) -> i32 {
    if let Some(library) = Library::holding(enter as usize) {
        library.pin();
    }
    let mut runtime = lock();
    runtime.facts.bindings.attached.push(Some(Binding { enter, is_halting, flags }));
    let id = runtime.facts.bindings.attached.len() as u32;
    if flags & binding::UNWINDS_MAIN != 0 {
        runtime.real_sequence().main.unwinder = Some(id);
    }
    id as i32
}

/// The language is going away, and is not entered again. With `run_hooks`, its hooks that have
/// not started run first: in a stop, at their turn, and otherwise at once, on the calling thread.
/// Without it they will be skipped.
pub fn retire(id: u32, run_hooks: bool) {
    let mut runtime = lock();
    runtime.drive();
    if run_hooks && runtime.sequence.has_begun() {
        if runtime.own_step().is_none() {
            runtime = runtime.exit(wait::EXITING, 0);
        }
    } else if run_hooks {
        let hooks = &runtime.sequence.hooks;
        let own: Vec<_> = hooks.in_order().filter(|step| belongs_to(&hooks[*step], id)).collect();
        for step in own {
            if runtime.sequence.hooks.get(step).is_some_and(|hook| !hook.has_started()) {
                runtime.sequence.start_early(step, sys::now());
                (runtime, _) = runtime.run_hook(step);
            }
        }
    }
    if let Some(attached) = runtime.facts.bindings.attached.get_mut((id as usize).wrapping_sub(1)) {
        *attached = None;
    }
    runtime.real_sequence().main.unwinder.take_if(|unwinder| *unwinder == id);
    runtime.drive();
    // A worker that is on its way in would find the language gone.
    let give_up = sys::now() + ERRAND_PATIENCE;
    while runtime.facts.bindings.errands.contains(&id) && sys::now() < give_up {
        let count = BELL.count();
        drop(runtime);
        BELL.wait(count, give_up, PROGRAM);
        runtime = lock();
    }
}

fn belongs_to(hook: &Hook, id: u32) -> bool {
    matches!(hook.task, Task::Binding { binding, .. } if binding == id)
}

/// Ends the hook that the calling thread runs. Returns the token of the one to run next, or 0.
/// It never blocks.
pub fn next(reported: i32) -> i64 {
    let mut runtime = lock();
    let task = runtime.own_step().map(|step| runtime.sequence.hooks[step].task);
    let Some(Task::Binding { binding, .. }) = task else { return 0 };
    let outcome = match reported {
        outcome::OK => Outcome::Ok,
        outcome::TIMED_OUT => Outcome::TimedOut,
        outcome::SKIPPED => Outcome::Skipped,
        _ => Outcome::Failed,
    };
    let next = runtime.next_hook(outcome, |hook| belongs_to(hook, binding));
    match next.map(|step| runtime.sequence.hooks[step].task) {
        Some(Task::Binding { token, .. }) => token as i64,
        _ => 0,
    }
}

/// Gives the error and stack of the hook that the calling thread runs, or the stack that it was
/// asked to describe.
///
/// # Safety
/// Each is null or a C string.
pub unsafe fn explain(error: *const c_char, stack: *const c_char) {
    // SAFETY: the caller vouches for both.
    let (error, stack) = unsafe { (note_from(error), note_from(stack)) };
    let mut runtime = lock();
    let Some(assignment) = runtime.assignment() else { return };
    if assignment.describes {
        return runtime.add_description(assignment.step, &stack.unwrap_or_default());
    }
    let step = &mut runtime.sequence.hooks[assignment.step];
    if step.run.outcome.is_none() {
        let notes = step.notes();
        (notes.error, notes.stack) = (error, stack);
    }
}

unsafe fn note_from(text: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    let bytes = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })?.to_bytes();
    Some(String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_NOTE_BYTES)]).trim_end().to_owned())
}

/// Prints a warning as grace's own.
///
/// # Safety
/// `text` is null or a C string.
pub unsafe fn warn(text: *const c_char) {
    // SAFETY: the caller vouches for it.
    if let Some(text) = unsafe { note_from(text) } {
        lock().warn(&text);
    }
}

/// Takes one of `abi::main_thread`.
pub fn main_thread(news: i32) -> Result<()> {
    let mut runtime = lock();
    match news {
        main_thread::THIS => {
            local::identify();
            LOCAL.with(|local| local.is_main.set(true));
            local::expect_farewell();
        }
        main_thread::GONE => runtime.real_sequence().main.gone = true,
        main_thread::UNWINDING => runtime.main_watches(),
        main_thread::INTERRUPTED if inbox::is_owner() => {
            let now = sys::now();
            runtime.abandon_scope();
            runtime.drive();
            inbox::FIRST_INTERRUPT.fetch_min(now, SeqCst);
            let timing = runtime.config.timing();
            runtime.sequence.begin(Cause::Signal(libc::SIGINT), false, timing, now);
            // It is on its way to `wait`, and must not be made to unwind a second time.
            runtime.main_watches();
        }
        main_thread::INTERRUPTED => {}
        _ => return Err(ErrorKind::Invalid.into()),
    }
    runtime.drive();
    Ok(())
}

/// Says whose handler is on the signal (an `abi::role`), and takes the signal back if grace has
/// claimed it. It does not start the runtime.
pub fn assign_role(signal: i32, role: i32) -> Result<()> {
    if !(1..=64).contains(&signal) {
        return Err(ErrorKind::Signal.into());
    }
    lock().assign_role(signal, role);
    Ok(())
}

/// Ends the process now, with the status that the sequence has decided. It is for a language that
/// would otherwise end without passing through C's `exit`.
pub fn exit_now(status: i32) -> Result<()> {
    let mut runtime = lock_started()?.exit(wait::EXITING | wait::EXACT, status);
    runtime.publish_report();
    let ending = super::exiting::ending(runtime.sequence.status());
    drop(runtime);
    sys::exit::flush_output();
    sys::exit::at_once(ending)
}

/// How many of the process's threads are grace's.
pub fn own_threads() -> i32 {
    lock().own_threads() as i32
}
