//! Worker threads, and running a job on any thread.
//!
//! Workers are made only during a stop, and only when every other one is taken: the worker that
//! ends a hook drives the sequence itself, and so finds the next hook in the queue.

use super::local::{self, Assignment, LOCAL};
use super::{BELL, Locked, Runtime, lock};
use crate::abi::event;
use crate::hooks::{Hook, HookId, Task};
use crate::report::Outcome;
use crate::rows::{NEVER, Nanos};
use crate::sys::{self, bell::Bell, bell::EVERYONE, signal::Mask};
use std::collections::VecDeque;

pub const MAX_WORKERS: usize = 16_384;

static JOBS: Bell = Bell::new();

#[derive(Clone, Copy)]
pub enum Job {
    Hook(HookId),
    Cancel(HookId),
    Describe(HookId),
    Unwind(u32),
    ExitTurn(usize),
    /// The program's last thread has ended.
    Exit,
}

pub struct Crew {
    queue: VecDeque<Job>,
    pub workers: usize,
    /// Workers that will look at the queue before they do anything else.
    available: usize,
    asleep: usize,
    /// The latest attempt to make a worker failed.
    is_short_handed: bool,
    /// The main thread's mask when grace last saw it, so that a hook's children inherit nothing from grace.
    pub mask: Mask,
}

impl Crew {
    pub fn new(mask: Mask) -> Self {
        Self {
            queue: VecDeque::with_capacity(4),
            workers: 0,
            available: 0,
            asleep: 0,
            is_short_handed: false,
            mask,
        }
    }

    pub fn add(&mut self, job: Job) {
        self.queue.push_back(job);
    }

    pub fn forget_jobs(&mut self) {
        self.queue.clear();
    }

    /// A job for which no worker could be had.
    pub fn take_stranded(&mut self) -> Option<Job> {
        (self.is_short_handed && self.available == 0).then(|| self.queue.pop_front())?
    }
}

fn work() {
    sys::thread::set_name(c"grace-worker");
    LOCAL.with(|local| local.is_worker.set(true));
    let mut runtime = lock();
    runtime.crew.mask.install();
    loop {
        let count = JOBS.count();
        if let Some(job) = runtime.crew.queue.pop_front() {
            runtime.crew.available -= 1;
            runtime.dispatch();
            let now;
            (runtime, now) = runtime.run(job);
            if !LOCAL.with(|local| local.is_worker.get()) {
                // The job forked, and this is the child.
                return;
            }
            runtime.crew.available += 1;
            runtime.advance_at(now, 0);
            runtime.dispatch();
        } else {
            runtime.crew.asleep += 1;
            drop(runtime);
            JOBS.wait(count, NEVER, EVERYONE);
            runtime = lock();
            runtime.crew.asleep -= 1;
        }
    }
}

/// The thread was told to end inside a hook. It must not unwind any further: see guard.c.
pub extern "C" fn abandoned(_: *mut libc::c_void) {
    let mut runtime = lock();
    if let Some(step) = runtime.own_step() {
        runtime.sequence.hooks[step].notes().error = Some("its thread was ended".into());
        runtime.end_own_step(Outcome::Failed, sys::now());
    }
    runtime.sequence.main.gone |= local::is_main();
    runtime.sequence.leave(local::id());
    runtime.drive();
    drop(runtime);
    sys::thread::park_for_good();
}

impl Runtime {
    /// Sees to it that a worker is on its way to the queue. Each one that takes a job calls the
    /// next, so the first of a thousand jobs does not wait for a thousand threads to be made.
    pub(super) fn dispatch(&mut self) {
        let crew = &mut self.crew;
        if crew.queue.is_empty() || crew.available > crew.asleep {
            return;
        }
        if crew.asleep > 0 {
            return JOBS.ring_for(1, EVERYONE);
        }
        crew.is_short_handed = crew.workers == MAX_WORKERS || sys::thread::spawn(work).is_err();
        if crew.is_short_handed {
            return self.make_do();
        }
        crew.workers += 1;
        crew.available += 1;
    }

    /// No thread can be had: a waiter stands in if there is one, and otherwise the keeper.
    fn make_do(&mut self) {
        let before = self.crew.queue.len();
        self.crew.queue.retain(|job| !matches!(job, Job::Describe(_)));
        (self.crew.queue.len()..before).for_each(|_| self.sequence.described());
        if let Some(&Job::Hook(id)) = self.crew.queue.front()
            && let Some(waiter) = self.sequence.waiters.stand_in()
        {
            waiter.next = Some(id);
            self.crew.queue.pop_front();
        }
        BELL.ring();
    }

    /// Takes the hook that a waiter has been given, if it is a wanted one.
    pub(super) fn pick_up(&mut self, id: u64, wanted: impl Fn(&Hook) -> bool) -> Option<HookId> {
        let waiter = self.sequence.waiters.get(id)?;
        let step = waiter.next.take_if(|step| wanted(&self.sequence.hooks[*step]))?;
        waiter.busy = true;
        Some(step)
    }

    /// Ends the calling thread's hook, and takes its next one if that is a wanted one too.
    pub(super) fn next_hook(
        &mut self,
        outcome: Outcome,
        wanted: impl Fn(&Hook) -> bool,
    ) -> Option<HookId> {
        let (now, me) = (sys::now(), local::id());
        self.end_own_step(outcome, now);
        self.advance_at(now, me);
        let next = if LOCAL.with(|local| local.is_worker.get()) {
            let is_next =
                |job: &Job| matches!(job, Job::Hook(id) if wanted(&self.sequence.hooks[*id]));
            match self.crew.queue.front().is_some_and(is_next).then(|| self.crew.queue.pop_front())
            {
                Some(Some(Job::Hook(id))) => Some(id),
                _ => None,
            }
        } else {
            self.pick_up(me, wanted)
        };
        self.dispatch();
        next.inspect(|step| self.assign(*step, false))
    }

    pub(super) fn assign(&mut self, step: HookId, describes: bool) {
        local::identify();
        LOCAL.with(|local| {
            local.assignment.set(Some(Assignment { epoch: self.epoch, step, describes }));
            if !describes {
                self.sequence.hooks[step].run.tid = local.tid.get();
            }
        });
    }

    pub(super) fn end_own_step(&mut self, outcome: Outcome, now: Nanos) {
        if let Some(step) = self.own_step() {
            self.sequence.end_step(step, outcome, now);
            if let Some(waiter) = self.sequence.waiters.get(local::id()) {
                waiter.busy = false;
            }
        }
        LOCAL.with(|local| local.assignment.set(None));
    }
}

impl Locked {
    /// Runs the job, unlocked. Also returns the time when it ended.
    pub(super) fn run(mut self, job: Job) -> (Self, Nanos) {
        self = match job {
            Job::Hook(id) => return self.run_hook(id),
            Job::Cancel(id) => match self.sequence.hooks[id].task {
                Task::Binding { binding, token } => self.enter(binding, event::CANCEL, token),
                _ => self,
            },
            Job::Describe(id) => self.describe(id),
            Job::Unwind(binding) => self.enter(binding, event::UNWIND, 0),
            Job::ExitTurn(turn) => self.take_exit_turn(turn),
            Job::Exit => {
                drop(self);
                sys::exit::normally()
            }
        };
        (self, sys::now())
    }

    pub(super) fn run_hook(mut self, step: HookId) -> (Self, Nanos) {
        self.assign(step, false);
        let (outcome, error) = match self.sequence.hooks[step].task {
            Task::Native { function, data, .. } => {
                drop(self);
                // SAFETY: whoever registered the hook vouched for the function and its data.
                let result =
                    unsafe { sys::thread::grace_guard_hook(function, data as *mut _, abandoned) };
                self = lock();
                match result {
                    0 => (Outcome::Ok, None),
                    code => (Outcome::Failed, Some(format!("it returned {code}"))),
                }
            }
            Task::Binding { binding, token } => {
                self = self.enter(binding, event::RUN, token);
                // As a rule the binding has ended its hooks itself, through `next`.
                (Outcome::Failed, self.own_step().map(|_| "it was interrupted".to_owned()))
            }
            _ => unreachable!("a wait is not run"),
        };
        if let (Some(error), Some(step)) = (error, self.own_step()) {
            self.sequence.hooks[step].notes().error.get_or_insert(error);
        }
        let now = sys::now();
        self.end_own_step(outcome, now);
        (self, now)
    }
}
