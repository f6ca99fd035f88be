//! The publisher's side: `aspire emit`, `aspire run` and `aspire verify`, and the outbox that they share.

mod address;
mod emit;
mod fields;
pub mod outbox;
mod run;
mod sender;
mod verify;

use std::process::ExitCode;

pub use address::Address;

/// What the commands take from the configuration.
pub struct Defaults {
    /// The zone of a time that names none.
    pub time_zone: jiff::tz::TimeZone,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send one event to the sidecar at ASPIRE_URL
    Emit(Box<emit::Emit>),
    /// Run a command, and report its start, end, CPU time and memory
    Run(Box<run::Run>),
    /// Check a delivered file against its control file, trailer or schema, and report a DQ event
    Verify(Box<verify::Verify>),
}

impl Command {
    pub fn execute(self, defaults: Defaults) -> ExitCode {
        let result = match self {
            Command::Emit(emit) => emit.execute(&defaults),
            Command::Run(run) => run.execute(&defaults),
            Command::Verify(verify) => verify.execute(&defaults),
        };
        // Only a malformed call is an error; it gets the code that clap gives one.
        ExitCode::from(result.unwrap_or_else(|error| {
            sender::warn(format_args!("{error:#}"));
            2
        }))
    }
}
