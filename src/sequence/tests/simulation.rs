//! Runs the sequence against a fake clock, playing the runtime's part.

use super::super::*;
use crate::abi::consumer;
use crate::rows::MILLISECOND;
use std::collections::{BTreeMap, BTreeSet};

pub const MAIN: u64 = 1;

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub phase: i32,
    pub flags: u32,
    pub takes: Nanos,
    pub timeout: Nanos,
    pub fails: bool,
}

pub fn plan(phase: i32, ms: u64) -> Plan {
    Plan { phase, flags: 0, takes: ms.saturating_mul(MILLISECOND), timeout: NEVER, fails: false }
}

#[derive(Default)]
struct FakeWorld {
    now: Nanos,
    work_until: Nanos,
}

impl World for FakeWorld {
    fn open_work(&self) -> u64 {
        (self.now < self.work_until).into()
    }

    fn work_begun(&self) -> u64 {
        (self.work_until > 0).into()
    }

    fn has_backlog(&self) -> bool {
        false
    }

    fn handler(&self) -> Handler {
        Handler::None
    }

    fn is_gone(&self, _: u32) -> bool {
        false
    }

    fn exit_turns(&self) -> usize {
        1
    }
}

/// A consumer with an empty queue, beside a pool.
pub struct IdleConsumer {
    flags: u32,
    pool_busy_until: Nanos,
    asks: Nanos,
    pub finished: Nanos,
}

pub struct Simulation {
    pub consumers: Vec<IdleConsumer>,
    pub sequence: Sequence,
    world: FakeWorld,
    pub plans: Vec<(HookId, Plan)>,
    /// When the main thread comes to wait.
    pub main_comes: Nanos,
    endings: BTreeSet<(Nanos, usize, bool)>,
    /// Indexes into `plans`, with the time and whether it ran on the main thread.
    pub starts: Vec<(usize, Nanos, bool)>,
    pub cancels: BTreeMap<usize, Nanos>,
    pub stop_began: Nanos,
    pub unwound: Nanos,
    pub finished: Nanos,
}

impl Simulation {
    pub fn new(plans: &[Plan], work_until: Nanos) -> Self {
        let mut sequence = Sequence::new(Hooks::default());
        let register = |(index, plan): (usize, &Plan)| {
            let task = Task::Binding { binding: 1, token: index as u64 };
            let mut hook =
                Hook::new("".into(), Rank::of_phase(plan.phase).unwrap(), plan.flags, task);
            (hook.timeout, hook.owner) = (plan.timeout, MAIN);
            (sequence.register(hook).unwrap(), *plan)
        };
        Self {
            consumers: Vec::new(),
            plans: plans.iter().enumerate().map(register).collect(),
            sequence,
            world: FakeWorld { now: 0, work_until },
            main_comes: NEVER,
            endings: BTreeSet::new(),
            starts: Vec::new(),
            cancels: BTreeMap::new(),
            stop_began: NEVER,
            unwound: NEVER,
            finished: NEVER,
        }
    }

    pub fn add_consumer(&mut self, flags: u32, pool_busy_until: Nanos) {
        self.sequence.consumers.open(self.consumers.len() as u64);
        self.consumers.push(IdleConsumer { flags, pool_busy_until, asks: 0, finished: NEVER });
    }

    pub fn run(mut self, cause: Cause, deadline_ms: u64, delay_ms: u64) -> Self {
        let (deadline, delay) = (deadline_ms * MILLISECOND, delay_ms * MILLISECOND);
        self.sequence.begin(cause, false, Timing { deadline, chosen: true, delay }, 0);
        while !self.sequence.is_decided() {
            self.tick();
            self.let_consumers_ask();
            let now = self.world.now;
            let ending = self.endings.first().map_or(NEVER, |ending| ending.0);
            let asks = self.consumers.iter().map(|consumer| consumer.asks);
            let others =
                asks.chain([self.world.work_until, self.main_comes]).filter(|time| *time > now);
            assert!(self.sequence.due() > now, "the keeper would spin");
            self.world.now = others.fold(ending.min(self.sequence.due()), Nanos::min);
        }
        self
    }

    fn let_consumers_ask(&mut self) {
        let now = self.world.now;
        while let Some(id) = self.consumers.iter().position(|consumer| consumer.asks <= now) {
            let asker = &mut self.consumers[id];
            let pool = if now < asker.pool_busy_until { consumer::POOL_IS_BUSY } else { 0 };
            match self.sequence.consumer_idle(id as u64, asker.flags | pool, now, &self.world) {
                Some(pause) => asker.asks = now + pause,
                None => (asker.asks, asker.finished) = (NEVER, now),
            }
            self.tick();
        }
    }

    fn tick(&mut self) {
        let now = self.world.now;
        if now == self.main_comes && self.sequence.waiters.get(MAIN).is_none() {
            self.sequence.enter(Waiter {
                id: MAIN,
                is_main: true,
                flags: 0,
                fd: -1,
                next: None,
                busy: false,
            });
        }
        while let Some(&(_, index, on_main)) = self.endings.first().filter(|ending| ending.0 <= now)
        {
            self.endings.pop_first();
            let (id, plan) = self.plans[index];
            self.sequence.end_step(id, if plan.fails { Outcome::Failed } else { Outcome::Ok }, now);
            if on_main {
                self.sequence.waiters.get(MAIN).unwrap().busy = false;
            }
        }
        let mut again = true;
        while again {
            again = self.sequence.advance(now, &self.world);
            while let Some(action) = self.sequence.actions.pop_front() {
                again |= self.carry_out(action, now);
            }
        }
    }

    fn carry_out(&mut self, action: Action, now: Nanos) -> bool {
        match action {
            Action::RunOnWorker(id) => self.start(id, false),
            Action::Wake(waiter) => {
                let waiter = self.sequence.waiters.get(waiter).unwrap();
                assert!(!std::mem::replace(&mut waiter.busy, true));
                let id = waiter.next.take().unwrap();
                self.start(id, true);
            }
            Action::Cancel(id) => assert!(self.cancels.insert(self.index_of(id), now).is_none()),
            Action::Describe(_) => self.sequence.described(),
            Action::Stop => self.stop_began = now,
            Action::Unwind(_) => self.unwound = now,
            Action::Finish => self.finished = now,
            Action::Expire => panic!("the sequence ran into the deadline"),
            _ => {}
        }
        matches!(action, Action::Describe(_))
    }

    fn index_of(&self, id: HookId) -> usize {
        self.plans.iter().position(|entry| entry.0 == id).unwrap()
    }

    fn start(&mut self, id: HookId, on_main: bool) {
        let (index, now) = (self.index_of(id), self.world.now);
        self.starts.push((index, now, on_main));
        self.endings.insert((now.saturating_add(self.plans[index].1.takes), index, on_main));
    }

    pub fn start_ms(&self) -> Vec<u64> {
        self.starts.iter().map(|start| start.1 / MILLISECOND).collect()
    }

    pub fn outcome(&self, index: usize) -> Outcome {
        self.sequence.hooks[self.plans[index].0].run.outcome.unwrap()
    }
}
