//! After the last phase: waiting for stragglers, and who ends the process.

use super::{Action, Sequence, Stage, World, clock, status};
use crate::hooks::{Hook, Task};
use crate::report::Outcome;
use crate::rows::{NEVER, Nanos, Rank};

impl Sequence {
    pub(super) fn linger(&mut self, now: Nanos, world: &impl World) {
        self.follow_main(now, world);
        let exit_begins = self.clock.map_or(NEVER, |clock| clock.exit_begins());
        if (self.overdue > 0 || self.main_holds()) && self.hold_until(exit_begins, now) {
            return;
        }
        self.give_up_on_main(now, world);
        if self.descriptions.0 > 0 && self.hold_until(self.descriptions.1, now) {
            return;
        }
        self.actions.push_back(Action::Finish);
        if !self.waiters.will_exit() {
            return self.give_exit_turn(0, now, world);
        }
        self.stage = Stage::Released;
        if self.at_leisure && self.clock.is_some() {
            self.spent_clock = self.clock.take();
            self.actions.push_back(Action::Arm(NEVER));
        }
    }

    pub(super) fn give_exit_turn(&mut self, turn: usize, now: Nanos, world: &impl World) {
        if turn >= world.exit_turns() {
            self.stage = Stage::Dead;
            return self.actions.push_back(Action::Exit);
        }
        let is_last = turn + 1 == world.exit_turns();
        let expiry = self.clock.filter(|_| !is_last).map_or(NEVER, |clock| clock.expiry());
        self.stage = Stage::Ending(turn, clock::four_fifths(now, expiry).max(now + 1));
        self.actions.push_back(Action::ExitTurn(turn));
    }

    pub fn exit_turn_over(&mut self, turn: usize) {
        if matches!(self.stage, Stage::Ending(current, _) if current == turn) {
            self.stage = Stage::Ending(turn, 0);
        }
    }

    pub(super) fn expire(&mut self, now: Nanos) {
        let mut exit = Hook::new("exit".into(), Rank::END, 0, Task::AwaitExit);
        let ends = self.steps.iter().map(|id| self.hooks[*id].run.end).filter(|end| *end != NEVER);
        exit.run.start = ends.max().unwrap_or(self.began).min(now);
        exit.run.outcome = Some(Outcome::TimedOut);
        let id = self.hooks.store(exit);
        self.steps.push(id);
        self.verdict = status::Verdict { timed_out: true, ..Default::default() };
        (self.stage, self.next_limit, self.next_look) = (Stage::Dead, NEVER, NEVER);
        self.actions.extend([Action::Settled(id), Action::Expire]);
    }
}
