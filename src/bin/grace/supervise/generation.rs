//! One launch of the program, as the supervisor sees it.

use super::keeper::{Keeper, News, Order};
use super::launch::{Launch, Provisions};
use super::notify::Inbox;
use crate::ending::Ending;
use crate::sys::channel::Channel;
use crate::sys::process::Process;
use crate::sys::{self, signals::Signals};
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
        }
    }

    /// Asks the keeper to stop its tree.
    pub fn stop(&self, signal: i32, timeout: Option<Duration>) {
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
