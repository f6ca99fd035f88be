//! Splits the bytes into a delivery, a control file and a schema, at form feeds: `aspire verify` may not panic or hang.

#![no_main]

use std::sync::LazyLock;

use clap::Parser;
use publish::{Command, Defaults};
use tempfile::TempDir;

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((flags, files)) = bytes.split_first() else { return };
    let mut arguments = ["aspire", "verify", "--dry-run"].map(String::from).to_vec();
    let names = [("", "sales.csv"), ("--control=", "sales.ctl"), ("--schema=", "schema.json")];
    for ((flag, name), contents) in names.into_iter().zip(files.split(|byte| *byte == b'\x0c')) {
        let path = FOLDER.path().join(name);
        std::fs::write(&path, contents).unwrap();
        arguments.push(format!("{flag}{}", path.display()));
    }
    let options = ["--trailer", "--no-header", "--count-all", "--lines"].into_iter().enumerate();
    arguments.extend(options.filter(|(bit, _)| flags >> bit & 1 == 1).map(|(_, option)| option.into()));
    if let Ok(Cli { command }) = Cli::try_parse_from(arguments) {
        command.execute(Defaults { time_zone: jiff::tz::TimeZone::UTC });
    }
});
