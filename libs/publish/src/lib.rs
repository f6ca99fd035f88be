//! The publisher's side: `aspire emit`, `aspire run` and `aspire verify`.

use std::process::ExitCode;

/// What the commands take from the configuration.
pub struct Defaults {
    /// The zone of a time that names none.
    pub time_zone: jiff::tz::TimeZone,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send one event
    Emit,
    /// Run a command and report it
    Run,
    /// Check a delivered file and report the result
    Verify,
}

impl Command {
    pub fn execute(self, _defaults: Defaults) -> ExitCode {
        ExitCode::FAILURE
    }
}
