//! Makes up the events of a run. The same job and batch always give the same events.

use events::{Day, Edge, EventType, Map, Outcome, Phase, Status, Text, Time, format_text};
use jiff::civil::Date;

use super::warehouse::{Job, Shape, Trouble};

pub const HUNG_SECONDS: f64 = 480.0;

/// A stage, a task within it, and the shares of the job's time at which it starts and ends.
const PARTS: [(&str, Option<&str>, f64, f64); 5] = [
    ("extract", None, 0.01, 0.25),
    ("transform", None, 0.26, 0.75),
    ("transform", Some("cleanse"), 0.27, 0.45),
    ("transform", Some("conform"), 0.46, 0.74),
    ("load", None, 0.76, 0.99),
];

/// Jobs that start together, for one business date.
pub struct Batch {
    pub id: Text,
    pub start: Time,
    pub date: Date,
    /// Goes up by one from a batch to the next of its kind.
    pub number: i64,
    /// Since the demo was first started; negative in its history.
    pub age_days: i32,
}

/// Draws a run's values. They scatter evenly from run to run, so that chance raises nothing that was not staged.
struct Scatter {
    number: i64,
    of_job: fastrand::Rng,
    of_run: fastrand::Rng,
}

impl Scatter {
    fn new(job: &Job, batch: &Batch) -> Self {
        let seed = job.name.bytes().fold(0u64, |seed, byte| seed.wrapping_mul(31).wrapping_add(byte.into()));
        let (of_job, of_run) = (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(seed ^ batch.number as u64));
        Scatter { number: batch.number, of_job, of_run }
    }

    /// Within `share` of `usual`.
    fn around(&mut self, usual: f64, share: f64) -> f64 {
        const GOLDEN: f64 = 0.618_033_988_749_895;
        let even = (self.of_job.f64() + self.number as f64 * GOLDEN).fract();
        usual * (1.0 + share * (2.0 * (0.7 * even + 0.3 * self.of_run.f64()) - 1.0))
    }
}

/// In order of time.
pub fn events(job: &Job, batch: &Batch, trouble: Option<Trouble>) -> Vec<Status> {
    let mut scatter = Scatter::new(job, batch);
    let slowness = if let Some(Trouble::Slow(times)) = trouble { times } else { 1.0 };
    let seconds = scatter.around(job.seconds, 0.04) * slowness;
    let (mut started, mut events) = (start_event(job, batch), Vec::new());
    if trouble == Some(Trouble::Retried) {
        let failed = end_of(&started, 0.2 * seconds, Phase::Failed, Some("Connection reset by the SFTP server"));
        let retry = Status { attempt: Some(2), time: failed.time.plus_seconds(300.0), ..started.clone() };
        events.extend([std::mem::replace(&mut started, retry), failed]);
    }
    let mut ended = match trouble {
        Some(Trouble::Hangs) => end_of(&started, HUNG_SECONDS, Phase::Aborted, Some("Killed by the scheduler")),
        Some(Trouble::CheckFails) => {
            end_of(&started, seconds, Phase::Completed, Some("212 rows name no known product"))
        }
        _ => end_of(&started, seconds, Phase::Completed, None),
    };
    if ended.status == Phase::Completed {
        ended.metrics = metrics(job, batch, trouble, &mut scatter);
    }
    if job.shape == Shape::Check {
        ended.outcome = Some(if trouble == Some(Trouble::CheckFails) { Outcome::Fail } else { Outcome::Pass });
    }
    for (stage, task, from, to) in PARTS.into_iter().filter(|_| job.staged) {
        let time = started.time.plus_seconds(from * seconds);
        let (stage, task) = (Some(stage.into()), task.map(Text::from));
        let part = Status { stage, task, time, source_to_target: Vec::new(), ..started.clone() };
        let part_ended = end_of(&part, (to - from) * seconds, Phase::Completed, None);
        events.extend([part, part_ended]);
    }
    events.extend([started, ended]);
    events.sort_by_key(|event| event.time);
    events
}

fn start_event(job: &Job, batch: &Batch) -> Status {
    let edge =
        |source: Option<&&str>| Edge { source: source.map(|&source| source.into()), target: Some(job.target.into()) };
    let mut source_to_target: Vec<Edge> = job.sources.iter().map(Some).map(edge).collect();
    if job.sources.is_empty() {
        source_to_target.push(edge(None));
    }
    let log_url = format_text!("https://airflow.example.com/dags/{}/runs/{}", job.name, batch.id);
    let server = format_text!("etl-{:02}", 1 + job.name.len() % 4);
    Status {
        name: job.name.into(),
        owner: Some(job.owner.into()),
        r#type: if job.shape == Shape::Check { EventType::DQ } else { EventType::ETL },
        status: Phase::Started,
        time: batch.start.plus_seconds(job.starts),
        source_to_target,
        run_id: Some(batch.id.clone()),
        attempt: Some(1),
        business_date: Some(Day::from(batch.date)),
        labels: [("log_url", log_url), ("server", server)].into_iter().collect(),
        cycle_id: Some(batch.id.clone()),
        ..Status::default()
    }
}

fn end_of(started: &Status, seconds: f64, status: Phase, message: Option<&str>) -> Status {
    let (time, started_at) = (started.time.plus_seconds(seconds), Some(started.time));
    Status { status, time, started_at, message: message.map(Text::from), ..started.clone() }
}

fn metrics(job: &Job, batch: &Batch, trouble: Option<Trouble>, scatter: &mut Scatter) -> Map<f64> {
    // The loads run after midnight, so the pattern is that of the business date.
    let weekend = batch.date.weekday().to_monday_one_offset() > 5;
    let usual = match job.shape {
        Shape::Check => return [("rows_read", scatter.around(job.rows, 0.05).round())].into_iter().collect(),
        Shape::Housekeeping => {
            let full = scatter.around(68.0 + 0.25 * f64::from(batch.age_days), 0.01).min(99.0);
            return [("disk_pct", (full * 100.0).round() / 100.0)].into_iter().collect();
        }
        Shape::Weekend(share) if weekend => job.rows * share,
        Shape::MonthEnd(times) if batch.date == batch.date.last_of_month() => job.rows * times,
        Shape::Growing(share) => job.rows * (1.0 + share).powi(batch.age_days),
        _ => job.rows,
    };
    let times = if let Some(Trouble::Rows(times)) = trouble { times } else { 1.0 };
    let rows = scatter.around(usual * times, if let Shape::Growing(_) = job.shape { 0.01 } else { 0.06 }).round();
    let rejected = scatter.around(rows * if trouble == Some(Trouble::Rejects) { 0.07 } else { 0.004 }, 0.2).round();
    let cpu = (scatter.around(job.seconds * 2.5, 0.04) * 1000.0).round() / 1000.0;
    let memory = scatter.around(4e8 + job.rows * 300.0, 0.04).round();
    let all = [
        ("rows", rows),
        ("rows_read", rows + rejected),
        ("rows_rejected", rejected),
        ("cpu_s", cpu),
        ("memory_bytes", memory),
    ];
    // The small batches report little, as most jobs do.
    all.into_iter().filter(|&(name, _)| job.seconds > 60.0 || !name.starts_with("rows_")).collect()
}
