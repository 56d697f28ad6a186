//! The process that outlives a program's generations: it holds the pid file and the listeners,
//! answers the other subcommands, and relays to a service manager.
//!
//! Each generation has a keeper of its own, so that while two overlap every orphan still belongs
//! to the right one. Readiness is judged by the client that asked for the launch, the *driver*.

use super::generation::{self, Generation, Standing};
use super::keeper::{Keeper, News, Order};
use super::launch::{Launch, Provisions};
use super::listeners::Listeners;
use super::notify::{Inbox, Manager};
use crate::control::{Notice, Phase, Request, Restart, Server, State};
use crate::ending::Ending;
use crate::failure::{Context, Failure, Result, busy};
use crate::pidfile::Claim;
use crate::sys::channel::Channel;
use crate::sys::signals::{Signal, Signals, send_to_child};
use crate::sys::{self, Reaped};
use crate::words::{some_of, warn};
use grace::internal::printable;
use libc::{SIGCHLD, SIGTERM};
use std::ffi::OsString;
use std::mem::take;
use std::os::fd::AsFd;
use std::time::Duration;

type Connection = Channel<Notice, Request>;

/// What a supervisor is started with.
#[derive(Default)]
pub struct Setup {
    pub listeners: Listeners,
    pub timeout: Option<Duration>,
    pub claim: Option<Claim>,
    pub server: Option<Server>,
    pub manager: Option<Manager>,
    pub driver: Option<Connection>,
    /// Where our standard output, which the program shares, goes.
    pub log: Option<OsString>,
    pub ready_check: Option<String>,
    /// The program is not to outlive the driver.
    pub is_drill: bool,
}

pub struct Supervisor {
    setup: Setup,
    signals: Signals,
    clients: Vec<Connection>,
    generations: Vec<Generation>,
    /// A restart that has yet to launch, or to stop the old program.
    restart: Option<Restart>,
    phase: Phase,
    published: State,
    ending: Ending,
    /// The driver's launch is, or was, beside the current one.
    had_trial: bool,
    lost_a_keeper: bool,
}

impl Supervisor {
    pub fn run(setup: Setup, signals: Signals, launch: Launch) -> Ending {
        sys::adopt_orphans();
        let mut supervisor = Self {
            phase: if setup.driver.is_some() { Phase::Starting } else { Phase::Running },
            setup,
            signals,
            clients: Vec::new(),
            generations: Vec::new(),
            restart: None,
            published: State::default(),
            ending: Ending::Code(1),
            had_trial: false,
            lost_a_keeper: false,
        };
        supervisor.launch(launch.clone(), Standing::Current);
        while !supervisor.generations.is_empty() {
            supervisor.publish();
            supervisor.sleep();
            supervisor.hear_signals();
            supervisor.hear_clients();
            supervisor.hear_generations();
            supervisor.reap();
        }
        supervisor.finish(&launch)
    }

    fn finish(mut self, launch: &Launch) -> Ending {
        self.setup.listeners = Listeners::default();
        if self.lost_a_keeper {
            self.ending = Keeper::new(&self.signals, launch, None, self.setup.timeout).clear_up();
        }
        if let Some(claim) = self.setup.claim.take() {
            claim.give_up(self.ending);
        }
        self.tell_all(&Notice::Finished(self.ending));
        self.ending
    }

    fn sleep(&self) {
        let connections = self.clients.iter().chain(&self.setup.driver).filter_map(Channel::fd);
        let generations = self.generations.iter();
        let fds = connections
            .chain(generations.flat_map(|g| g.channel.fd().into_iter().chain([g.inbox.as_fd()])))
            .chain(self.setup.server.as_ref().map(AsFd::as_fd));
        sys::sleep_until(fds.chain([self.signals.as_fd()]), None);
    }

    fn launch(&mut self, launch: Launch, standing: Standing) {
        let log_offset = rustix::fs::fstat(std::io::stdout()).map_or(0, |log| log.st_size as u64);
        match self.fork_keeper(launch, standing) {
            Ok(generation) => {
                self.generations.push(generation);
                self.record();
                let begin = Order::Begin { is_drill: self.setup.is_drill };
                self.generations.last().inspect(|new| new.channel.send(&begin));
                self.publish();
                self.tell_driver(&Notice::Launched { log_offset });
            }
            Err(failure) => {
                self.ending = Ending::Code(failure.print().into());
                self.tell_driver(&Notice::Refused(failure));
            }
        }
    }

    fn fork_keeper(&mut self, launch: Launch, standing: Standing) -> Result<Generation> {
        let inbox = Inbox::new().cannot("open a notify socket")?;
        let (near, far) = Channel::pair().cannot("open a socket pair")?;
        if let Some(keeper) = sys::fork().cannot("start a process")? {
            return Ok(Generation::new(standing, launch, keeper, near, inbox));
        }
        let provisions = Provisions {
            listeners: take(&mut self.setup.listeners),
            notify_socket: Some(inbox.address.clone()),
            timeout: self.setup.timeout,
            own_group: !self.signals.has_terminal,
        };
        // The keeper must not hold the lock, or keep our connections open.
        drop((near, inbox, take(&mut self.setup), take(&mut self.clients)));
        self.generations.clear();
        generation::keep(&self.signals, &launch, provisions, far)
    }

    fn record(&mut self) {
        let trees = self.generations.iter().map(|g| (g.keeper, g.programs.clone()));
        if let Some(Err(failure)) = self.setup.claim.as_mut().map(|c| c.record(trees.collect())) {
            failure.print();
        }
    }

    fn hear_signals(&mut self) {
        while let Some(signal) = self.signals.next() {
            match signal {
                Signal { number: SIGCHLD, .. } => {}
                // The keepers have it too.
                Signal { from_terminal: true, .. } if signal.asks_to_stop() => self.wind_up(),
                Signal { from_terminal: true, .. } => {}
                _ if signal.asks_to_stop() && self.phase != Phase::Stopping => {
                    self.stop(signal.number, None);
                }
                _ => {
                    self.generations.iter().for_each(|g| send_to_child(g.keeper.pid, signal.number))
                }
            }
        }
    }

    fn stop(&mut self, signal: i32, timeout: Option<Duration>) {
        self.generations.iter_mut().for_each(|generation| generation.stop(signal, timeout));
        self.wind_up();
    }

    /// Nothing more will be launched, so connections need not queue for it.
    fn wind_up(&mut self) {
        if self.phase == Phase::Restarting {
            let refusal = Failure::failed("the restart was called off by a stop");
            self.tell_driver(&Notice::Refused(refusal));
        }
        self.phase = Phase::Stopping;
        self.restart = None;
        self.setup.listeners = Listeners::default();
    }

    fn hear_clients(&mut self) {
        if let Some(client) = self.setup.server.as_ref().and_then(Server::accept) {
            client.send(&Notice::State(self.published.clone()));
            self.clients.push(client);
        }
        self.hear_driver();
        'clients: for mut client in take(&mut self.clients) {
            while let Some(request) = client.receive() {
                match request {
                    Request::Stop { signal, timeout } => self.stop(signal, timeout),
                    Request::Restart(restart) => match self.admit(restart) {
                        Ok(()) => {
                            self.setup.driver = Some(client);
                            continue 'clients;
                        }
                        Err(refusal) => client.send(&Notice::Refused(refusal)),
                    },
                    Request::Accept | Request::Reject => {}
                }
            }
            if client.is_open() {
                self.clients.push(client);
            }
        }
        self.advance_restart();
    }

    fn hear_driver(&mut self) {
        while let Some(request) = self.setup.driver.as_mut().and_then(Channel::receive) {
            match request {
                Request::Stop { signal, timeout } => self.stop(signal, timeout),
                Request::Accept => self.accept(),
                Request::Reject if self.had_trial => self.reject_trial(),
                Request::Reject => {
                    self.phase = Phase::Stopping;
                    self.stop(SIGTERM, None);
                }
                Request::Restart(_) => {}
            }
        }
        if self.setup.driver.take_if(|driver| !driver.is_open()).is_some() {
            // With nobody to judge it, a trial has failed. Any other launch stands.
            self.reject_trial();
            if self.setup.is_drill {
                self.stop(SIGTERM, None);
            }
        }
    }

    fn admit(&mut self, mut restart: Restart) -> Result {
        self.settle();
        let current = match (self.phase, self.find(Standing::Current)) {
            (Phase::Running, Some(current)) => current,
            (Phase::Starting, _) => return Err(busy("the program is still starting")),
            (Phase::Restarting, _) => return Err(busy("another restart is under way")),
            _ => return Err(busy("the program is stopping")),
        };
        let launch = restart.launch.get_or_insert_with(|| current.launch.clone());
        launch.executable().map_err(|failure| failure.and("the old program is still running"))?;
        if !restart.overlap {
            self.retire(restart.timeout);
        }
        self.phase = Phase::Restarting;
        self.had_trial = restart.overlap;
        self.restart = Some(restart);
        Ok(())
    }

    fn advance_restart(&mut self) {
        let Some(restart) = &mut self.restart else { return };
        if restart.overlap {
            if let Some(launch) = restart.launch.take() {
                self.launch(launch, Standing::OnTrial);
            }
        } else if self.generations.is_empty()
            && let Some(launch) = self.restart.take().and_then(|restart| restart.launch)
        {
            self.setup.listeners.reset();
            self.launch(launch, Standing::Current);
        }
    }

    fn accept(&mut self) {
        if self.phase == Phase::Restarting && self.find(Standing::OnTrial).is_some() {
            let timeout = self.restart.take().and_then(|restart| restart.timeout);
            self.retire(timeout);
            self.move_on(Standing::OnTrial, Standing::Current);
        } else if self.phase == Phase::Starting {
            self.phase = Phase::Running;
        }
    }

    fn retire(&mut self, timeout: Option<Duration>) {
        if let Some(old) = self.move_on(Standing::Current, Standing::Retiring) {
            old.stop(SIGTERM, timeout);
        }
    }

    fn reject_trial(&mut self) {
        let timeout = self.restart.take_if(|restart| restart.overlap).and_then(|r| r.timeout);
        if let Some(new) = self.move_on(Standing::OnTrial, Standing::Rejected) {
            new.stop(SIGTERM, timeout);
        }
    }

    fn find(&self, standing: Standing) -> Option<&Generation> {
        self.generations.iter().find(|generation| generation.standing == standing)
    }

    fn move_on(&mut self, from: Standing, to: Standing) -> Option<&mut Generation> {
        let generation = self.generations.iter_mut().find(|g| g.standing == from)?;
        generation.standing = to;
        Some(generation)
    }

    /// A start or restart is over when its driver has left and one generation remains.
    fn settle(&mut self) {
        let alone = matches!(&self.generations[..], [only] if only.standing == Standing::Current);
        if alone && self.setup.driver.is_none() && self.phase != Phase::Stopping {
            self.phase = Phase::Running;
        }
    }

    fn hear_generations(&mut self) {
        for index in 0..self.generations.len() {
            // A bounded number, so that a flood cannot keep a signal waiting.
            for _ in 0..64 {
                let generation = &mut self.generations[index];
                let Some((message, sender)) = generation.inbox.receive() else { break };
                if !generation.speaks_for_itself_only(sender, &message) {
                    self.hear_program(index, &message);
                }
            }
            while let Some(news) = self.generations[index].channel.receive() {
                match news {
                    News::Programs(programs) if programs == self.generations[index].programs => {}
                    News::Programs(programs) => {
                        self.generations[index].programs = programs;
                        self.record();
                    }
                    News::Leftovers(names) => {
                        let list = some_of(names.iter());
                        self.generations[index].progress = Some(format!("it left {list} behind"));
                        self.tell_driver(&Notice::Leftovers(names));
                    }
                    News::Stopping => self.generations[index].is_stopping = true,
                    News::Ended(ending) => self.generations[index].ending = Some(ending),
                }
            }
        }
    }

    fn hear_program(&mut self, index: usize, message: &str) {
        let is_newest = index + 1 == self.generations.len();
        let generation = &mut self.generations[index];
        let mut notices = Vec::new();
        for (key, value) in message.lines().filter_map(|line| line.split_once('=')) {
            match (key, value) {
                ("READY", "1") => {
                    generation.said_ready = true;
                    let is_new = is_newest && generation.standing != Standing::Retiring;
                    notices.extend(is_new.then_some(Notice::SaidReady));
                }
                ("STOPPING", "1") => generation.is_stopping = true,
                ("STATUS", text) => {
                    generation.progress = (!text.is_empty()).then(|| printable(text).into_owned());
                }
                ("EXTEND_TIMEOUT_USEC", time) => {
                    notices.extend(time.parse().map(Duration::from_micros).map(Notice::Extend));
                }
                _ => {}
            }
        }
        // The service is not stopping just because a generation that was replaced is.
        if generation.standing == Standing::Current || self.phase == Phase::Stopping {
            self.setup.manager.iter().for_each(|manager| manager.relay(message));
        }
        notices.iter().for_each(|notice| self.tell_driver(notice));
    }

    fn reap(&mut self) {
        while let Reaped::Child(pid, of_keeper) = sys::reap() {
            let Some(index) = self.generations.iter().position(|g| g.keeper.pid == pid) else {
                continue;
            };
            self.hear_generations();
            let generation = self.generations.remove(index);
            if generation.ending.is_none() {
                warn(format_args!("the program's keeper {of_keeper}; stopping the program"));
                self.lost_a_keeper = true;
                self.stop(SIGTERM, None);
            }
            let ending = generation.ending.unwrap_or(of_keeper);
            let is_old = generation.standing == Standing::Retiring
                || generation.standing == Standing::Current && index < self.generations.len();
            let was_replaced = generation.standing == Standing::Retiring && self.had_trial;
            if generation.standing != Standing::Rejected && !was_replaced {
                self.ending = ending;
            }
            if generation.standing == Standing::OnTrial {
                self.restart = None;
            }
            self.tell_driver(&if is_old {
                Notice::OldEnded(ending)
            } else {
                Notice::NewEnded(ending)
            });
            self.advance_restart();
        }
    }

    /// Tells the clients, if anything has changed.
    fn publish(&mut self) {
        self.settle();
        let leaving = self.find(Standing::Retiring).or(self.find(Standing::Rejected));
        let Some(subject) = leaving.or(self.generations.last()) else { return };
        let stops_itself = self.phase == Phase::Running && subject.is_stopping;
        let state = State {
            phase: if stops_itself { Phase::Stopping } else { self.phase },
            programs: subject.programs.clone(),
            command: subject.launch.command_line(),
            folder: subject.launch.folder.clone(),
            listen: self.setup.listeners.addresses(),
            log: self.setup.log.clone(),
            ready_check: self.setup.ready_check.clone(),
            said_ready: subject.said_ready,
            is_stopping: subject.is_stopping,
            progress: subject.progress.clone(),
        };
        if state != self.published {
            self.tell_all(&Notice::State(state.clone()));
            self.published = state;
        }
    }

    fn tell_driver(&self, notice: &Notice) {
        self.setup.driver.iter().for_each(|driver| driver.send(notice));
    }

    fn tell_all(&self, notice: &Notice) {
        self.clients.iter().chain(&self.setup.driver).for_each(|client| client.send(notice));
    }
}
