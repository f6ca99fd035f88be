//! The one binary: the command line, the configuration, and the HTTP parts that all services share.

mod check;
mod config;
mod demo;
mod http;
mod import;
mod jobs;
mod ops;
mod refreshes;
mod serve;
mod tail;

use std::io::{ErrorKind, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use tracing_subscriber::EnvFilter;

use crate::config::Config;
use crate::serve::Service;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Know that a warehouse's loads are healthy, and act the moment they finish.
#[derive(Parser)]
#[command(name = "aspire", version, after_help = "New here? Run `aspire demo`, and open http://127.0.0.1:7400")]
struct Cli {
    /// The TOML configuration; every setting has a default
    #[arg(long, global = true, env = "ASPIRE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run every service, fed by a simulated warehouse
    Demo(demo::Args),
    /// Run every service in one process
    All,
    /// Take events over HTTP and forward them to the bus (port 7410)
    Sidecar,
    /// Keep limits, and emit runs, outliers and SLA events (port 7411)
    Stats,
    /// Fire refreshes when their data is ready (port 7412)
    Trigger,
    /// Serve the dashboard (port 7400)
    Dashboard,
    /// Copy runs, outliers and SLA events to Elasticsearch or OpenSearch (port 7413)
    Export,
    #[command(flatten)]
    Publish(publish::Command),
    /// Load history from run logs, so that limits are useful from the first day
    Import(import::Args),
    /// Replay events with no server, and print what stats and trigger would have said
    Check(check::Args),
    /// Print a topic, decoded
    Tail(tail::Args),
    /// Accept a new normal for a job, rebuild its baseline, mute it or retire it
    Job(jobs::Args),
    /// Show what each refresh rule waits for, or fire, retry, release, pause or resume one
    Refreshes(refreshes::Args),
    #[command(flatten)]
    Ops(ops::Command),
}

fn main() -> ExitCode {
    let Cli { config, command } = Cli::parse();
    let publishes = matches!(command, Command::Publish(_));
    let code = match execute(command, Config::load(config.as_deref())) {
        Ok(code) => code,
        // As in `aspire tail runs | head`.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("aspire: {error:#}");
            ExitCode::FAILURE
        }
    };
    if publishes {
        return code;
    }
    // Kafka clients may still be closing on their own threads, and OpenSSL's exit handler would free what they use.
    let _ = std::io::stdout().flush();
    signal_hook::low_level::exit((code != ExitCode::SUCCESS).into())
}

fn execute(command: Command, config: Result<Config>) -> Result<ExitCode> {
    if !matches!(command, Command::Publish(_)) {
        start_logging();
    }
    match command {
        Command::Publish(command) => return Ok(command.execute(publishers_defaults(config))),
        Command::Ops(command) => return command.execute(config),
        Command::Demo(args) => demo::run(args, config?),
        Command::All => serve::run_all(config?),
        Command::Sidecar => serve::run(config?, &[Service::Sidecar]),
        Command::Stats => serve::run(config?, &[Service::Stats]),
        Command::Trigger => serve::run(config?, &[Service::Trigger]),
        Command::Dashboard => serve::run(config?, &[Service::Dashboard]),
        Command::Export => serve::run(config?, &[Service::Export]),
        Command::Import(args) => import::run(args, config?),
        Command::Check(args) => check::run(args, config?),
        Command::Tail(args) => tail::run(args, config?),
        Command::Job(args) => jobs::run(args, config?),
        Command::Refreshes(args) => refreshes::run(args, config?),
    }
    .map(|()| ExitCode::SUCCESS)
}

/// A broken configuration must not break the job that publishes.
fn publishers_defaults(config: Result<Config>) -> publish::Defaults {
    let time_zone = config.map(|config| config.time_zone).unwrap_or_else(|error| {
        eprintln!("aspire: ignoring the configuration: {error:#}");
        jiff::tz::TimeZone::UTC
    });
    publish::Defaults { time_zone }
}

fn start_logging() {
    let filter = EnvFilter::try_from_env("ASPIRE_LOG").unwrap_or_else(|_| EnvFilter::new("info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).log_internal_errors(false);
    logs.with_ansi(std::io::stderr().is_terminal()).with_writer(std::io::stderr).init();
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let in_json = error.downcast_ref::<serde_json::Error>().and_then(serde_json::Error::io_error_kind);
    error.downcast_ref::<std::io::Error>().map(std::io::Error::kind).or(in_json) == Some(ErrorKind::BrokenPipe)
}
