//! The stats machine: from `status` and `commands` to `runs`, `outliers` and `sla`.

mod cadence;
mod clock;
mod commands;
mod config;
mod deadline;
mod health;
mod job;
mod judge;
mod lasting;
mod past;
mod say;
mod series;
mod thresholds;
mod tracks;
mod verdicts;

use std::sync::Arc;

use events::{Record, Text, Time};
use machine::{Changes, Keyed, Machine, Start, StateError};

pub use config::{Config, JobConfig};
pub use health::{Health, Overrun};
pub use judge::is_empty_load;
pub use lasting::lasting;
pub use past::History;
pub use say::was_superseded;

use crate::runs::is_usable;
use job::Job;

/// What has met a bound or could not be used, since the machine was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LeftOut {
    /// Events with no name or an unknown status, and those of a job with too many stages and tasks.
    pub events: u64,
    /// Values that got no baseline, because their job has too many series.
    pub values: u64,
}

/// What one step of the machine works with.
struct Step<'a> {
    name: &'a Text,
    now: Time,
    /// When the machine started. No deadline before it is set.
    wall: Time,
    config: &'a Config,
    out: &'a mut Vec<Record>,
    left_out: &'a mut LeftOut,
}

pub struct Stats {
    config: Arc<Config>,
    owns: Box<dyn Fn(&str) -> bool + Send>,
    jobs: Keyed<Job>,
    wall: Time,
    left_out: LeftOut,
}

impl Stats {
    /// `owns` says whether a job's events would come to this shard, which must await it even if it is never seen.
    pub fn new(config: Arc<Config>, owns: impl Fn(&str) -> bool + Send + 'static) -> Self {
        Stats { config, owns: Box::new(owns), jobs: Keyed::new(0), wall: Time::default(), left_out: LeftOut::default() }
    }

    /// How every job stands, in no fixed order. It is a function of stored state, so a restart does not change it.
    pub fn health(&self, now: Time) -> impl Iterator<Item = Health> {
        self.jobs.iter().filter_map(move |(name, job)| job.health(name, now))
    }

    /// Whether the job would be in this shard, and is not.
    pub fn lacks(&self, name: &str) -> bool {
        (self.owns)(name) && self.jobs.get(name).is_none()
    }

    pub fn left_out(&self) -> LeftOut {
        self.left_out
    }

    fn step(&mut self, name: &Text, now: Time, out: &mut Vec<Record>, work: impl FnOnce(&mut Job, &mut Step)) {
        let mut step = Step { name, now, wall: self.wall, config: &self.config, out, left_out: &mut self.left_out };
        self.jobs.update(name, |job| work(job, &mut step));
    }
}

impl Machine for Stats {
    fn restore(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        self.jobs.restore(key, value)
    }

    fn start(&mut self, Start { wall }: Start, out: &mut Vec<Record>) {
        self.wall = wall;
        let Stats { config, owns, jobs, left_out, .. } = self;
        let has_deadline = |name: &&str| owns(name) && config.settings(name).due.is_some();
        let mut awaited: Vec<Text> = config.named_jobs().filter(has_deadline).map(Text::from).collect();
        awaited.sort_unstable();
        awaited.iter().for_each(|name| jobs.update(name, |_| ()));
        jobs.update_all(|name, job| {
            let is_awaited = awaited.binary_search(name).is_ok();
            job.start(is_awaited, &mut Step { name, now: wall, wall, config, out, left_out });
        });
    }

    fn apply(&mut self, record: Record, now: Time, out: &mut Vec<Record>) {
        match record {
            Record::Status(event) if is_usable(&event) => {
                self.step(&event.name.clone(), now, out, |job, step| job.hear(event, step));
            }
            Record::Status(_) => self.left_out.events += 1,
            Record::Command(command) if !command.action.concerns_rule() => {
                self.step(&command.subject, now, out, |job, step| job.obey(&command, step));
            }
            _ => {}
        }
    }

    fn next_timer(&self) -> Option<Time> {
        self.jobs.next_timer()
    }

    fn fire(&mut self, now: Time, out: &mut Vec<Record>) {
        let Stats { config, jobs, left_out, wall, .. } = self;
        jobs.fire(now, |name, job, _| job.wake(&mut Step { name, now, wall: *wall, config, out, left_out }));
    }

    fn save(&mut self, changes: &mut Changes) {
        self.jobs.save(changes);
    }
}
