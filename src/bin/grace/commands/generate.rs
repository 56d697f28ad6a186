//! `grace generate`, with which the build writes the man pages and the completions.

use crate::args::Cli;
use crate::failure::{Context, Result};
use crate::words::shown;
use clap::CommandFactory;
use clap_complete::Shell;
use std::path::Path;
use std::{fs, io};

pub fn generate(folder: &Path) -> Result {
    let write = || {
        fs::create_dir_all(folder)?;
        let cli = Cli::command();
        // Completions would offer hidden subcommands too.
        let public = cli.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()).cloned();
        let mut completed =
            clap::Command::new("grace").version(env!("CARGO_PKG_VERSION")).subcommands(public);
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut completed, "grace", folder)?;
        }
        clap_mangen::generate_to(cli.disable_help_subcommand(true), folder)?;
        io::Result::Ok(())
    };
    write().cannot(format_args!("write to {}", shown(folder)))
}
