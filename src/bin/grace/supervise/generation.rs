//! One launch of the program, as the supervisor sees it.

use super::keeper::{Keeper, News, Order};
use super::launch::{Launch, Provisions};
use super::notify::Inbox;
use crate::ending::Ending;
use crate::sys::channel::Channel;
use crate::sys::process::Process;
use crate::sys::{self, signals::Signals};
use crate::wrapper;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Current,
    /// Started beside the current one, which it may replace.
    OnTrial,
    /// Replaced, and asked to stop.
    Retiring,
    /// It failed its trial, and was asked to stop.
    Rejected,
}

pub struct Generation {
    pub standing: Standing,
    pub launch: Launch,
    pub keeper: Process,
    pub channel: Channel<Order, News>,
    pub inbox: Inbox,
    pub programs: Vec<Process>,
    pub said_ready: bool,
    pub is_stopping: bool,
    pub progress: Option<String>,
    /// As the keeper told it. A keeper that is gone without a word was killed.
    pub ending: Option<Ending>,
    /// Workers and helpers that have announced a stop of their own.
    leaving_alone: Vec<Process>,
}

impl Generation {
    pub fn new(
        standing: Standing,
        launch: Launch,
        keeper: i32,
        channel: Channel<Order, News>,
        inbox: Inbox,
    ) -> Self {
        Self {
            standing,
            launch,
            keeper: Process::child(keeper),
            channel,
            inbox,
            programs: Vec::new(),
            said_ready: false,
            is_stopping: false,
            progress: None,
            ending: None,
            leaving_alone: Vec::new(),
        }
    }

    /// Every process of the tree has the socket, and a worker that is being replaced must not be
    /// taken for the whole service stopping.
    pub fn speaks_for_itself_only(&mut self, sender: i32, message: &str) -> bool {
        if self.is_stopping {
            return false;
        }
        self.leaving_alone.retain(|process| process.is_alive());
        if message.lines().any(|line| line == "STOPPING=1") && !self.is_program(sender) {
            self.leaving_alone.extend(Process::find(sender));
            return true;
        }
        self.leaving_alone.iter().any(|process| process.pid == sender)
    }

    fn is_program(&self, pid: i32) -> bool {
        let found = wrapper::behind(&self.programs);
        found
            .programs
            .iter()
            .chain(found.readers.iter().map(|(reader, _)| reader))
            .any(|p| p.pid == pid)
    }

    /// Asks the keeper to stop its tree.
    pub fn stop(&mut self, signal: i32, timeout: Option<Duration>) {
        self.is_stopping = true;
        self.channel.send(&Order::Stop { signal, timeout });
    }
}

/// The life of a keeper that a supervisor has forked.
pub fn keep(
    signals: &Signals,
    launch: &Launch,
    provisions: Provisions,
    mut supervisor: Channel<News, Order>,
) -> ! {
    if provisions.own_group {
        let _ = rustix::process::setpgid(None, None);
    }
    sys::adopt_orphans();
    let is_drill = loop {
        if let Some(Order::Begin { is_drill }) = supervisor.receive() {
            break is_drill;
        }
        let Some(fd) = supervisor.fd() else { std::process::exit(1) };
        sys::sleep_until([fd], None);
    };
    let timeout = provisions.timeout;
    match launch.spawn(provisions) {
        Ok(pid) => Keeper::new(signals, launch, Some(supervisor), timeout)
            .for_drill(is_drill)
            .keep(pid)
            .repeat(),
        Err(failure) => {
            let ending = Ending::Code(failure.print().into());
            supervisor.send(&News::Ended(ending));
            ending.repeat()
        }
    }
}
