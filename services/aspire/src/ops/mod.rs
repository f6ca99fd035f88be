//! Commands for looking after an installation.

mod archive;
mod backup;
mod dead_letters;
mod doctor;
mod restore;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use crate::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check the configuration, broker, topics, registry and targets, and change nothing
    Doctor,
    /// List the records that could not be read, or replay them
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
    /// Save baselines, notes and history in an archive named after the time in UTC
    Backup {
        /// Where to put the archive
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Fill a new installation from an archive, before its services first start
    Restore { archive: PathBuf },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn execute(self, config: Result<Config>) -> Result<ExitCode> {
        match self {
            Command::Doctor => return doctor::run(config),
            Command::DeadLetters(command) => command.run(&config?)?,
            Command::Backup { folder } => backup::run(&folder, &config?)?,
            Command::Restore { archive } => restore::run(&archive, &config?)?,
            Command::Completions { shell } => {
                // Written straight to a closed pipe, it would panic.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "aspire", &mut script);
                std::io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
