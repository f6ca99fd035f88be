//! `aspire run`: runs a command and reports it.

mod child;
mod codes;
mod mask;

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::thread;

use anyhow::{Context, Error, Result, ensure};
use events::{EventType, Outcome, Phase, Status, Text, Time, format_text};

use self::child::Supervisor;
use self::codes::CodeRule;
use crate::Defaults;
use crate::fields::{Delivery, Fields, finished, metric, new_id, shortened};
use crate::sender::{deadline, deliver, warn};

#[derive(clap::Args)]
#[command(after_help = "The command can report metrics: echo rows=1200 >> \"$ASPIRE_METRICS\"")]
pub struct Run {
    /// The job or check
    name: Text,
    /// The command and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
    /// What return codes mean, such as 1-4=Completed or 8=Aborted. Pass, Warning or Fail makes the run a check
    #[arg(long = "code", value_name = "CODES=RESULT")]
    codes: Vec<CodeRule>,
    /// ETL or DQ
    #[arg(long, value_parser = formats::parse_type)]
    r#type: Option<EventType>,
    /// Record the program's name, but none of its arguments
    #[arg(long)]
    no_parameters: bool,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    delivery: Delivery,
}

impl Run {
    pub fn execute(self, defaults: &Defaults) -> Result<u8> {
        let start = self.start_event(defaults)?;
        let metrics_file = tempfile::Builder::new().prefix("aspire-metrics-").tempfile();
        let metrics_file = metrics_file.inspect_err(|error| warn(format_args!("metrics cannot be reported: {error}")));
        let metrics_path = metrics_file.as_ref().map_or(Path::new("/dev/null"), |file| file.path());
        let mut supervisor = Supervisor::new().context("cannot catch signals")?;
        let environment = environment(&start, metrics_path);

        let (code, delivered) = thread::scope(|scope| {
            // The command does not wait for its start to be delivered.
            let starting = thread::Builder::new().spawn_scoped(scope, || deliver(&start, deadline()));
            let ending = supervisor.run(&self.command, &environment);
            let (time, deadline) = (Time::now().max(start.time), deadline());
            let mut end = Status { time, event_id: new_id(), ..start.clone() };
            let is_check = end.r#type == EventType::DQ;
            (end.status, end.outcome) = match ending.stopped {
                true => (Phase::Aborted, is_check.then_some(Outcome::Fail)),
                false => codes::meaning(ending.code, &self.codes, is_check),
            };
            let account = format!("{} {}", self.command[0].display(), ending.description);
            if !ending.started {
                warn(&account);
            }
            if ending.code != 0 || ending.stopped {
                end.message = Some(shortened(&account));
            }
            end.started_at = Some(start.time);
            end.labels.insert("return_code", format_text!("{}", ending.code));
            ending.usage.iter().for_each(|(metric, value)| end.metrics.insert(*metric, *value));
            add_reported_metrics(&mut end, metrics_path, defaults);
            let _ = starting.map(|thread| thread.join());
            (ending.code, deliver(&end, deadline))
        });
        Ok(self.delivery.exit_code(code, delivered))
    }

    fn start_event(&self, defaults: &Defaults) -> Result<Status> {
        let has_outcomes = self.codes.iter().any(|rule| rule.outcome.is_some());
        let kind = self.r#type.unwrap_or(if has_outcomes { EventType::DQ } else { EventType::ETL });
        let mut start = Status { name: self.name.clone(), status: Phase::Started, r#type: kind, ..Status::default() };
        ensure!(start.r#type == EventType::DQ || !has_outcomes, "only a DQ check has an outcome; use CODE=Completed");
        let recorded = self.command.iter().take(if self.no_parameters { 1 } else { usize::MAX });
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let variables = std::env::vars_os().map(|(name, value)| (text(&name), text(&value)));
        start.labels.insert("command", shortened(&mask::masked(&recorded.map(text).collect::<Vec<_>>(), variables)));
        let mut start = self.fields.event(start, defaults)?;
        start.run_id.get_or_insert_with(new_id);
        Ok(start)
    }
}

/// Lets what the command publishes itself join this run.
fn environment(start: &Status, metrics: &Path) -> Vec<(&'static str, OsString)> {
    let inherited = [
        ("ASPIRE_RUN_NAME", Some(start.name.clone())),
        ("ASPIRE_RUN_ID", start.run_id.clone()),
        ("ASPIRE_ATTEMPT", Some(start.attempt.map_or_else(Text::default, |attempt| format_text!("{attempt}")))),
        ("ASPIRE_BUSINESS_DATE", start.business_date.map(|day| format_text!("{day}"))),
        ("ASPIRE_CYCLE_ID", start.cycle_id.clone()),
        ("ASPIRE_ENVIRONMENT", start.environment.clone()),
        ("ASPIRE_OWNER", start.owner.clone()),
    ];
    let inherited = inherited.into_iter().filter_map(|(name, value)| Some((name, value?.as_str().into())));
    inherited.chain([("ASPIRE_METRICS", metrics.into())]).collect()
}

/// Each line is judged alone, so that a bad one cannot cost the run its end.
fn add_reported_metrics(end: &mut Status, file: &Path, defaults: &Defaults) {
    let lines = File::open(file).into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(Result::ok));
    let mut add = |line: &str| -> Result<()> {
        let (name, value) = metric(line).map_err(Error::msg)?;
        if let Some(earlier) = end.metrics.get_mut(&name) {
            *earlier = value;
            return Ok(());
        }
        let mut more = end.clone();
        more.metrics.insert(name, value);
        *end = finished(more, defaults)?;
        Ok(())
    };
    let lines = lines.zip(1..).filter(|(line, _)| !line.trim_ascii().is_empty());
    let faults = lines.filter_map(|(line, number)| Some((number, add(&String::from_utf8_lossy(&line)).err()?)));
    for (earlier, (number, error)) in faults.enumerate() {
        if earlier < 5 {
            warn(format_args!("line {number} of ASPIRE_METRICS is left out: {error}"));
        }
    }
}
