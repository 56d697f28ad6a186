//! The program's threads that are waiting in grace, and which of them runs a hook.

use crate::abi::{hook, wait};
use crate::hooks::{Hook, HookId};

#[derive(Clone, Debug)]
pub struct Waiter {
    /// The thread's id, or a future's.
    pub id: u64,
    pub is_main: bool,
    /// `abi::wait` flags.
    pub flags: u32,
    /// What to write to when it polls.
    pub fd: i32,
    /// A hook that it has been given and has not picked up.
    pub next: Option<HookId>,
    pub busy: bool,
}

impl Waiter {
    pub fn has(&self, flags: u32) -> bool {
        self.flags & flags != 0
    }

    fn is_free(&self) -> bool {
        !self.busy && self.next.is_none()
    }
}

#[derive(Default)]
pub struct Waiters(Vec<Waiter>);

impl Waiters {
    pub fn iter(&self) -> impl Iterator<Item = &Waiter> {
        self.0.iter()
    }

    pub fn get(&mut self, id: u64) -> Option<&mut Waiter> {
        self.0.iter_mut().find(|waiter| waiter.id == id)
    }

    pub(super) fn add(&mut self, waiter: Waiter) {
        self.0.push(waiter);
    }

    pub(super) fn remove(&mut self, id: u64) -> Option<Waiter> {
        let position = self.0.iter().position(|waiter| waiter.id == id)?;
        Some(self.0.swap_remove(position))
    }

    pub(super) fn main(&self) -> Option<&Waiter> {
        self.0.iter().find(|waiter| waiter.is_main)
    }

    /// The thread that registered the hook, if it is waiting and free to run it.
    pub(super) fn home_of(&mut self, hook: &Hook) -> Option<&mut Waiter> {
        self.get(hook.owner).filter(|waiter| {
            let would_block_its_loop = hook.has(hook::AWAITS) && waiter.has(wait::POLL);
            let lacks_locals = hook.has(hook::USES_THREAD_LOCALS) && waiter.has(wait::EXITING);
            waiter.is_free()
                && !lacks_locals
                && !waiter.has(wait::NO_HOOKS)
                && !hook.has(hook::CONCURRENT | hook::ON_WORKER)
                && !would_block_its_loop
        })
    }

    /// A thread that can stand in when no worker can be had.
    pub fn stand_in(&mut self) -> Option<&mut Waiter> {
        self.0.iter_mut().find(|w| w.is_free() && !w.has(wait::NO_HOOKS | wait::POLL))
    }

    /// Whether one of them will end the process once it has been given the status.
    pub(super) fn will_exit(&self) -> bool {
        let key_thread_is_stuck = |w: &Waiter| !w.is_free() && (w.is_main || w.has(wait::EXITING));
        self.0.iter().any(Waiter::is_free) && !self.0.iter().any(key_thread_is_stuck)
    }
}
