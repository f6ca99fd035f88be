//! A stats machine on a hand-moved clock, and short ways to write its events.

use std::collections::BTreeMap;
use std::sync::Arc;

use engine::stats::{Config, Health, JobConfig, Stats};
use events::{Action, Command, Edge, Outlier, Phase, Record, Run, Sla, Status, Time};
use jiff::tz::TimeZone;
use machine::Replay;
use serde::Deserialize;

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
pub const THREE_SIGMA: &str = "[[job]]\nmatch = '*'\nmethod = 'three_sigma'\n";

/// Day 0 is Monday 4 January 2027.
pub fn at(day: i64, hour: i64, minute: i64) -> Time {
    Time("2027-01-04T00:00:00Z".parse::<Time>().unwrap().0 + day * DAY + hour * HOUR + minute * MINUTE)
}

pub fn config(text: &str) -> Result<Arc<Config>, toml::de::Error> {
    #[derive(Deserialize)]
    struct File {
        #[serde(default)]
        job: Vec<JobConfig>,
    }
    Ok(Arc::new(Config::new(&toml::from_str::<File>(text)?.job, TimeZone::UTC)))
}

pub fn event(status: Phase, time: Time) -> Status {
    Status { name: "load".into(), status, time, ..Status::default() }
}

/// A whole run of twenty minutes in one event.
pub fn load(day: i64, rows: f64) -> Status {
    event(Phase::Completed, at(day, 5, 20)).since(at(day, 5, 0)).id(&format!("day{day}")).metric("rows", rows)
}

pub fn command(action: Action) -> Command {
    Command { action, subject: "load".into(), ..Command::default() }
}

pub trait With: Sized {
    fn with(self, change: impl FnOnce(&mut Status)) -> Status;

    fn id(self, run_id: &str) -> Status {
        self.with(|event| event.run_id = Some(run_id.into()))
    }
    fn attempt(self, number: i32) -> Status {
        self.with(|event| event.attempt = Some(number))
    }
    fn since(self, start: Time) -> Status {
        self.with(|event| event.started_at = Some(start))
    }
    fn task(self, task: &str) -> Status {
        self.with(|event| event.task = Some(task.into()))
    }
    fn metric(self, metric: &str, value: f64) -> Status {
        self.with(|event| event.metrics.insert(metric, value))
    }
    fn label(self, label: &str, value: &str) -> Status {
        self.with(|event| event.labels.insert(label, value.into()))
    }
    fn edge(self, source: &str, target: &str) -> Status {
        self.with(|event| {
            event.source_to_target.push(Edge { source: Some(source.into()), target: Some(target.into()) })
        })
    }
    fn dated(self, day: i64) -> Status {
        self.with(|event| event.business_date = Some(events::Day((at(day, 0, 0).0 / DAY) as i32)))
    }
    fn historical(self) -> Status {
        self.with(|event| event.historical = true)
    }
}

impl With for Status {
    fn with(mut self, change: impl FnOnce(&mut Status)) -> Status {
        change(&mut self);
        self
    }
}

pub struct Bench {
    pub replay: Replay<Stats>,
    config: Arc<Config>,
}

impl Bench {
    pub fn new(config: &str) -> Self {
        Bench::starting(config, at(0, 0, 0))
    }

    pub fn starting(text: &str, now: Time) -> Self {
        let config = config(text).unwrap();
        Bench { replay: Replay::new(Stats::new(config.clone(), |_| true), now), config }
    }

    /// Each event arrives at its own time, or at once if that has passed.
    pub fn send(&mut self, events: impl IntoIterator<Item = Status>) -> &mut Self {
        for event in events {
            let time = event.time;
            self.replay.send(event, time);
        }
        self
    }

    /// The events arrive now, whatever their times.
    pub fn deliver(&mut self, records: impl IntoIterator<Item = impl Into<Record>>) -> &mut Self {
        records.into_iter().for_each(|record| self.replay.send(record, self.replay.now()));
        self
    }

    pub fn until(&mut self, time: Time) -> &mut Self {
        self.replay.advance(time);
        self
    }

    pub fn settle(&mut self) -> &mut Self {
        self.until(self.replay.now().plus_seconds(10.0))
    }

    pub fn restart(&mut self) -> &mut Self {
        self.restart_at(self.replay.now())
    }

    pub fn restart_at(&mut self, wall: Time) -> &mut Self {
        self.replay.restart(Stats::new(self.config.clone(), |_| true), wall).unwrap();
        self
    }

    pub fn reconfigure(&mut self, text: &str) -> &mut Self {
        self.config = config(text).unwrap();
        self.restart()
    }

    pub fn forget_outputs(&mut self) -> &mut Self {
        self.replay.outputs.clear();
        self
    }

    pub fn revisions(&self) -> Vec<&Run> {
        self.replay
            .outputs
            .iter()
            .filter_map(|record| if let Record::Run(run) = record { Some(run) } else { None })
            .collect()
    }

    /// The newest revision of each run, in order of time. Revisions must rise.
    pub fn runs(&self) -> Vec<Run> {
        let mut newest = BTreeMap::new();
        for run in self.revisions() {
            let earlier = newest.insert(&run.run_key, run);
            assert!(earlier.is_none_or(|earlier| earlier.revision < run.revision), "{earlier:?} then {run:?}");
        }
        let mut runs: Vec<Run> = newest.into_values().cloned().collect();
        runs.sort_by_key(|run| (run.time, run.is_job_level(), run.started_at, run.task.clone(), run.run_id.clone()));
        runs
    }

    pub fn last_run(&self) -> Run {
        (*self.revisions().last().unwrap()).clone()
    }

    pub fn outliers(&self, metric: &str) -> Vec<&Outlier> {
        let outliers = self.replay.outputs.iter();
        outliers
            .filter_map(|record| if let Record::Outlier(outlier) = record { Some(outlier) } else { None })
            .filter(|outlier| outlier.metric == metric)
            .collect()
    }

    pub fn sla(&self, metric: &str) -> Vec<&Sla> {
        let records = self.replay.outputs.iter();
        records
            .filter_map(|record| if let Record::Sla(sla) = record { Some(sla) } else { None })
            .filter(|sla| sla.metric == metric)
            .collect()
    }

    pub fn health(&self) -> Health {
        self.replay.machine.health(self.replay.now()).find(|health| health.name == "load").unwrap_or_default()
    }

    /// How many values of `rows` the baseline holds, as an absurd load reveals.
    pub fn samples(&mut self) -> i32 {
        let probe = event(Phase::Completed, self.replay.now()).id(&format!("probe{}", self.replay.outputs.len()));
        self.deliver([probe.metric("rows", 1e15)]).outliers("rows").last().unwrap().samples
    }
}

pub fn value(run: &Run, metric: &str) -> Option<f64> {
    run.metrics.get(metric).map(|measure| measure.value)
}

/// Near `level`, and never twice running the same.
pub fn near(level: f64, day: i64) -> f64 {
    (level * (1.0 + ((day * 7).rem_euclid(11) - 5) as f64 / 250.0)).round()
}

pub fn orders<T: Clone>(items: &[T]) -> Vec<Vec<T>> {
    if items.len() <= 1 {
        return vec![items.to_vec()];
    }
    let beginning_with = |first: usize| {
        let rest = [&items[..first], &items[first + 1..]].concat();
        orders(&rest).into_iter().map(move |rest| [&items[first..=first], &rest].concat())
    };
    (0..items.len()).flat_map(beginning_with).collect()
}

/// Calls `check` on the runs that the events make in each order of arrival.
pub fn in_every_order(config: &str, events: &[Status], check: impl Fn(&[Run])) {
    for order in orders(events) {
        let last = events.iter().map(|event| event.time).max().unwrap();
        println!("{:?}", order.iter().map(|event| (event.status, event.time, &event.task)).collect::<Vec<_>>());
        check(&Bench::starting(config, last).deliver(order).settle().runs());
    }
}
