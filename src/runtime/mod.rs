//! The one runtime of the process. It feeds the sequence and carries out its actions.
//!
//! 1. There is one lock. It is never held while a hook, a binding or a signal handler of the
//!    program's runs, nor during a call that is expected to block.
//! 2. Whichever thread changes something calls `drive`. The keeper does so when only time has
//!    passed, so a waiting thread runs its hooks without a hand-over to any other.
//! 3. The keeper and the waiters sleep on `BELL`.

pub mod admission;
pub mod bindings;
mod describe;
mod exiting;
mod fork;
mod forwarding;
mod inbox;
mod keeper;
pub mod listeners;
mod local;
mod narration;
mod record;
pub mod registration;
pub mod scope;
pub mod settings;
mod signals;
pub mod waiting;
mod workers;

use crate::abi::{state, wait};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::hooks::Hooks;
use crate::rows::{NEVER, Nanos};
use crate::sequence::{Action, Handler, Sequence, TIMED_OUT, World};
use crate::sys::{self, bell::Bell, latch::Latch, signal::Mask};
use crate::work::{GATE, Slot};
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicI32, Ordering::Release};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use workers::Job;

static RUNTIME: Mutex<Option<Runtime>> = Mutex::new(None);
static BELL: Bell = Bell::new();
/// The groups that sleep on it.
const KEEPER: u32 = 1;
const PROGRAM: u32 = 2;
/// Rings when STOP begins, for those who sleep until then.
static STOP_BELL: Bell = Bell::new();
/// Copies of the sequence's position and cause, for queries that take no lock.
static PHASE: AtomicI32 = AtomicI32::new(0);
static SIGNAL: AtomicI32 = AtomicI32::new(0);

struct Runtime {
    sequence: Sequence,
    /// Counts replacements of `sequence`, by a fork or a scope.
    epoch: u64,
    pid: i32,
    config: Config,
    facts: Facts,
    crew: workers::Crew,
    keeper: keeper::Keeper,
    claims: signals::Claims,
    narrator: narration::Narrator,
    registry: registration::Registry,
    scope: Option<scope::Scope>,
    sender: Option<i32>,
    stop_fd: Option<Latch>,
    vacant_slots: Vec<&'static Slot>,
    /// The status and the number of steps that the report on disk has.
    reported: Option<(i32, usize)>,
    subscribers: Vec<extern "C" fn()>,
    after_unlock: AfterUnlock,
}

/// The sequence's view of the world.
#[derive(Default)]
struct Facts {
    bindings: bindings::Bindings,
    listeners: listeners::Listeners,
    in_scope: bool,
}

impl World for Facts {
    fn open_work(&self) -> u64 {
        GATE.open()
    }

    fn work_begun(&self) -> u64 {
        GATE.begun()
    }

    fn has_backlog(&self) -> bool {
        self.listeners.has_backlog()
    }

    fn handler(&self) -> Handler {
        forwarding::state()
    }

    fn is_gone(&self, binding: u32) -> bool {
        self.bindings.get(binding).is_none()
    }

    fn exit_turns(&self) -> usize {
        if self.in_scope { 0 } else { self.bindings.exit_turns().len() }
    }
}

/// What may run the program's code, and so has to wait until the lock is free.
#[derive(Default)]
struct AfterUnlock {
    /// The signal is due for the program's handler.
    raise: bool,
    notify: Vec<extern "C" fn()>,
}

struct Locked(Option<MutexGuard<'static, Option<Runtime>>>);

fn lock() -> Locked {
    fork::prepare_once();
    let mut guard = match RUNTIME.try_lock() {
        Ok(guard) => guard,
        Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
        Err(TryLockError::WouldBlock) => match fork::take_held() {
            Some(held) => return held,
            None => RUNTIME.lock().unwrap_or_else(PoisonError::into_inner),
        },
    };
    if guard.is_none() {
        Runtime::create(&mut guard);
    }
    Locked(Some(guard))
}

/// The lock, with the keeper running and the signals claimed.
fn lock_started() -> Result<Locked> {
    exiting::intercept_main_first();
    let mut runtime = lock();
    runtime.start()?;
    Ok(runtime)
}

impl Deref for Locked {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        self.0.as_ref().and_then(|guard| guard.as_ref()).expect("`lock` created it")
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Runtime {
        self.0.as_mut().and_then(|guard| guard.as_mut()).expect("`lock` created it")
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        let later = std::mem::take(&mut self.after_unlock);
        self.0 = None;
        if later.raise {
            let (thread, signal) = inbox::posted_route();
            sys::signal::send_to_thread(thread, signal);
        }
        later.notify.into_iter().for_each(|notify| notify());
    }
}

impl Locked {
    /// Sleeps, unlocked, until `BELL` has rung since `count`. True if a signal cut it short.
    fn sleep(self, count: u32) -> (Self, bool) {
        drop(self);
        let interrupted = BELL.wait(count, NEVER, PROGRAM);
        (lock(), interrupted)
    }
}

impl Runtime {
    #[cold]
    fn create(place: &mut Option<Self>) {
        let (config, complaints) = Config::from_environment(|name| std::env::var_os(name));
        let runtime = place.insert(Self {
            sequence: Sequence::new(Hooks::default()),
            epoch: 1,
            pid: sys::pid(),
            config,
            facts: Facts::default(),
            crew: workers::Crew::new(Mask::empty()),
            keeper: Default::default(),
            claims: Default::default(),
            narrator: narration::Narrator::new(),
            registry: Default::default(),
            scope: None,
            sender: None,
            stop_fd: None,
            vacant_slots: Vec::new(),
            reported: None,
            subscribers: Vec::new(),
            after_unlock: Default::default(),
        });
        complaints.iter().for_each(|complaint| runtime.warn(complaint));
    }

    fn start(&mut self) -> Result<()> {
        local::identify();
        if !GATE.has(state::DORMANT) {
            return Ok(());
        }
        self.start_keeper().map_err(|cause| Error::system("start grace's thread", cause))?;
        if self.scope.is_none() {
            self.settings_changed();
            exiting::intercept_exits();
            inbox::open();
            self.claim_signals();
        }
        // A daemon closes every descriptor after its fork.
        self.stop_fd = self
            .stop_fd
            .take()
            .and_then(|latch| if latch.is_intact() { Some(latch) } else { latch.renewed() });
        GATE.clear(state::DORMANT);
        Ok(())
    }

    /// Puts another sequence in charge, with an open gate, and returns the one before.
    fn replace_sequence(&mut self, mut next: Sequence) -> Sequence {
        std::mem::swap(&mut next.hooks, &mut self.sequence.hooks);
        self.epoch += 1;
        self.crew.forget_jobs();
        (self.sender, self.reported) = (None, None);
        GATE.reset();
        PHASE.store(0, Release);
        SIGNAL.store(0, Release);
        std::mem::replace(&mut self.sequence, next)
    }

    fn drive(&mut self) {
        self.advance(0);
        self.dispatch();
    }

    /// `awake` is a waiter that is about to look for itself, and so needs no waking.
    fn advance(&mut self, awake: u64) {
        self.advance_at(sys::now(), awake);
    }

    fn advance_at(&mut self, mut now: Nanos, awake: u64) {
        if GATE.has(state::STIRRED) {
            self.read_inbox();
            now = sys::now();
        }
        loop {
            let again = self.sequence.advance(now, &self.facts);
            if self.sequence.has_begun() {
                PHASE.store(self.sequence.position.phase(), Release);
            }
            while let Some(action) = self.sequence.actions.pop_front() {
                self.carry_out(action, awake);
            }
            if !again {
                break;
            }
        }
        self.keeper.wake_by(self.sequence.due());
    }

    fn carry_out(&mut self, action: Action, awake: u64) {
        let is_real = self.scope.is_none();
        match action {
            Action::Arm(deadline) if is_real => sys::watchdog::arm(deadline),
            Action::Began => self.began(),
            Action::Stop => self.stop_began(),
            Action::Seal => GATE.close(state::SEALED),
            Action::MainWatches => self.main_watches(),
            Action::RunOnWorker(id) => self.crew.add(Job::Hook(id)),
            Action::Wake(waiter) if waiter != awake => self.wake(waiter),
            Action::Cancel(id) => self.crew.add(Job::Cancel(id)),
            Action::Settled(id) => self.settled(id),
            Action::Describe(id) => self.crew.add(Job::Describe(id)),
            Action::Unwind(binding) => self.crew.add(Job::Unwind(binding)),
            Action::Finish => self.finish(),
            Action::ExitTurn(turn) => self.crew.add(Job::ExitTurn(turn)),
            Action::Exit | Action::Expire if is_real => self.die(),
            Action::Arm(_) | Action::Wake(_) | Action::Exit | Action::Expire => {}
        }
    }

    fn began(&mut self) {
        if let crate::sequence::Cause::Signal(signal) = self.sequence.cause {
            SIGNAL.store(signal, Release);
        }
        if self.scope.is_none() {
            inbox::note_stopping();
        }
        self.narrate_beginning();
    }

    fn stop_began(&mut self) {
        self.facts.listeners.stop_all();
        GATE.close(state::STOPPED);
        STOP_BELL.ring();
        self.stop_fd.iter().for_each(Latch::trip);
        self.after_unlock.raise |= forwarding::release();
        self.after_unlock.notify.extend(&self.subscribers);
    }

    fn main_watches(&mut self) {
        self.sequence.main.watches = true;
        GATE.clear(state::UNWATCHED);
        if self.scope.is_none() {
            inbox::note_main_attends();
        }
    }

    fn wake(&mut self, waiter: u64) {
        match self.sequence.waiters.get(waiter) {
            Some(waiter) if waiter.has(wait::POLL) => sys::fd::post(waiter.fd, 1),
            _ => BELL.ring_for(i32::MAX, PROGRAM),
        }
    }

    fn settled(&mut self, id: crate::hooks::HookId) {
        self.narrate_step(id);
        if !self.registry.unregistering.is_empty() {
            BELL.ring();
        }
    }

    fn finish(&mut self) {
        self.narrate_end();
        if self.keeper.orphaned {
            self.keeper.wake_by(0);
        }
        self.publish_report();
        if self.scope.is_some() {
            self.sequence.clock = None;
        }
        let polling = self.sequence.waiters.iter().filter(|waiter| waiter.has(wait::POLL));
        polling.for_each(|waiter| sys::fd::post(waiter.fd, 1));
        self.after_unlock.notify.extend(&self.subscribers);
        if self.sequence.waiters.iter().any(|waiter| waiter.id != local::id()) {
            BELL.ring_for(i32::MAX, PROGRAM);
        }
    }

    fn die(&mut self) -> ! {
        self.publish_report();
        sys::exit::at_once(exiting::ending(self.sequence.status()))
    }

    fn start_keeper(&mut self) -> std::io::Result<()> {
        if self.keeper.is_running {
            return Ok(());
        }
        if sys::thread::count() == Some(1) {
            admission::drop_fences();
        }
        sys::watchdog::install(
            TIMED_OUT,
            self.config.log == crate::config::LogLevel::Off,
            keeper::wake,
        );
        // The keeper must never take a signal from a host that blocks it in order to `sigwait`.
        let own_mask = Mask::full().install();
        let spawned = sys::thread::spawn(keeper::keep);
        own_mask.install();
        // A library's thread may block everything for reasons of its own.
        let main_blocks = if local::is_main() { None } else { sys::thread::blocked_by(self.pid) };
        self.crew.mask = own_mask.within(main_blocks.unwrap_or(!0));
        self.keeper = keeper::Keeper { is_running: spawned.is_ok(), due: NEVER, orphaned: false };
        spawned
    }
}
