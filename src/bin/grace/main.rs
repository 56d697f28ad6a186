//! The `grace` command.
//!
//! - `commands`: what the user types, a file per subcommand.
//! - `supervise`: the processes that stay with a program. A *keeper* owns one process tree. Where
//!   a program can be restarted or speaks to a service manager, a *supervisor* holds the pid file
//!   and the listeners, and has a keeper for each generation of the program.
//! - `sys`: processes, signals and descriptors, and all the unsafe code.
//!
//! Every process here has one thread, so any code may run after a fork.

mod args;
mod attempt;
mod commands;
mod control;
mod ending;
mod failure;
mod pidfile;
mod progress;
mod ready;
mod supervise;
mod sys;
mod target;
mod teardown;
mod timeline;
mod trust;
mod words;
mod wrapper;

use args::{Cli, Subcommand};
use clap::Parser;
use std::process::ExitCode;

fn main() -> ExitCode {
    let result = match Cli::parse().subcommand {
        Subcommand::Run(args) => commands::run::run(args),
        Subcommand::Start(args) => commands::start::start(args),
        Subcommand::Restart(args) => commands::restart::restart(args),
        Subcommand::Stop(args) => commands::stop::stop(args),
        Subcommand::Wait(args) => commands::stop::wait(args),
        Subcommand::Status(args) => commands::status::status(args),
        Subcommand::Drill(args) => commands::drill::drill(args),
        Subcommand::Report(args) => commands::report::report(args),
        Subcommand::Generate { folder } => commands::generate::generate(&folder),
    };
    result.map_or_else(|failure| failure.print().into(), |()| ExitCode::SUCCESS)
}
