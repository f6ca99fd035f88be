//! Follows log files, and stores their events as if they had been posted.

mod file;
mod follower;
mod position;
mod source;
#[cfg(test)]
mod tests;

use std::thread::sleep;
use std::time::{Duration, Instant};

use events::{Status, Time};
use prometheus::{IntCounter, IntGauge};
use service::{Context, Task};
use tracing::warn;

use crate::intake::{Admitted, Intake};
use follower::{Follower, Round};
pub use source::Config;

const POLL_EVERY: Duration = Duration::from_millis(200);
const REMARKS_A_MINUTE: usize = 30;

pub fn start(sources: Vec<Config>, intake: Intake, context: &Context) -> anyhow::Result<Task> {
    if sources.is_empty() {
        return Ok(Box::pin(async { Ok(()) }));
    }
    let mut follower = Follower::open(&sources, &intake.options(), context.data_dir.join("follow.json"))?;
    let mut witness = Witness::new(&context.metrics)?;
    let (stop, pulse) = (context.stop.clone(), context.health.pulse("follow"));
    Ok(service::blocking_task(move || {
        while !stop.is_cancelled() {
            // A log that cannot be read is no reason to turn posted events away.
            pulse.beat(true);
            let round = follower.poll(Time::now(), |events| spool(events, &intake));
            let more_waits = round.as_ref().is_ok_and(|round| round.more_waits);
            witness.record(round);
            if !more_waits {
                sleep(POLL_EVERY);
            }
        }
        Ok(())
    }))
}

fn spool(events: Vec<Status>, intake: &Intake) -> anyhow::Result<()> {
    let mut admitted = Admitted::default();
    events.into_iter().try_for_each(|event| admitted.push(event))?;
    Ok(intake.spool_blocking(admitted.batch)?)
}

/// Makes each round visible in metrics and, within a budget, in the log.
struct Witness {
    events: IntCounter,
    bad_records: IntCounter,
    files: IntGauge,
    failing: IntGauge,
    failures: Vec<String>,
    minute: Instant,
    remarks: usize,
}

impl Witness {
    fn new(registry: &prometheus::Registry) -> prometheus::Result<Self> {
        let witness = Witness {
            events: IntCounter::new("aspire_sidecar_follow_events_total", "Events read from followed logs.")?,
            bad_records: IntCounter::new(
                "aspire_sidecar_follow_problems_total",
                "Faults in followed logs' skipped lines.",
            )?,
            files: IntGauge::new("aspire_sidecar_follow_files", "Files that are being followed.")?,
            failing: IntGauge::new("aspire_sidecar_follow_failing", "Followed files and folders that cannot be read.")?,
            failures: Vec::new(),
            minute: Instant::now(),
            remarks: 0,
        };
        registry.register(Box::new(witness.events.clone()))?;
        registry.register(Box::new(witness.bad_records.clone()))?;
        registry.register(Box::new(witness.files.clone()))?;
        registry.register(Box::new(witness.failing.clone()))?;
        Ok(witness)
    }

    fn record(&mut self, round: anyhow::Result<Round>) {
        let round = round.unwrap_or_else(|error| Round {
            failures: vec![format!("{error:#}")],
            files: self.files.get() as usize,
            ..Round::default()
        });
        self.events.inc_by(round.events as u64);
        self.bad_records.inc_by(round.bad_records as u64);
        self.files.set(round.files as i64);
        self.failing.set(round.failures.len() as i64);

        if self.minute.elapsed() >= Duration::from_secs(60) {
            (self.minute, self.remarks) = (Instant::now(), 0);
        }
        let new_failures = round.failures.iter().filter(|failure| !self.failures.contains(failure));
        let remarks = (new_failures.map(|failure| ("cannot follow, and will try again", failure)))
            .chain(round.problems.iter().map(|problem| ("skipped", problem)))
            .chain(round.warnings.iter().map(|warning| ("read", warning)));
        for (what, remark) in remarks {
            self.remarks += 1;
            match self.remarks {
                ..=REMARKS_A_MINUTE => warn!("{what}: {remark}"),
                count if count == REMARKS_A_MINUTE + 1 => {
                    warn!("followed logs: further remarks are left out for a minute")
                }
                _ => {}
            }
        }
        self.failures = round.failures;
    }
}
