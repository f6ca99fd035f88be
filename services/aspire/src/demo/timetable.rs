//! When the warehouse's jobs run: by night, through the day, and while someone is watching.

use events::{Day, Status, Time, format_text};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ToSpan};

use super::simulation::{self, Batch};
use super::warehouse::{self, INTRADAY, Job, NIGHTLY, Trouble};

const NIGHT_STARTS: i8 = 1;
/// Between intraday batches while nobody watches.
const QUIET_PACE_MS: i64 = 4 * 3_600_000;

/// One run's events, in order of time.
pub type Run = Vec<Status>;

pub struct Timetable {
    pub zone: TimeZone,
    /// The day of the first start, from which past incidents and growth are reckoned.
    pub origin: Day,
}

impl Timetable {
    pub fn date(&self, time: Time) -> Date {
        self.zone.to_datetime(time.timestamp()).date()
    }

    /// The nightly runs that start after `from`, and by `to`.
    pub fn nightly(&self, from: Time, to: Time) -> Vec<Run> {
        let nights = self.date(from).series(1.day()).take_while(|&night| night <= self.date(to));
        let batches = nights.filter_map(|night| {
            let start = self.zone.to_timestamp(night.at(NIGHT_STARTS, 0, 0, 0)).ok()?.into();
            let (date, number) = (night.yesterday().ok()?, Day::from(night).0);
            Some(Batch {
                id: format_text!("night-{date}"),
                start,
                date,
                number: number.into(),
                age_days: number - self.origin.0,
            })
        });
        let mut runs = Vec::new();
        for batch in batches {
            let due = |job: &&Job| (from.0 + 1..=to.0).contains(&batch.start.plus_seconds(job.starts).0);
            let run = |job: &Job| simulation::events(job, &batch, warehouse::past_trouble(job.name, -batch.age_days));
            runs.extend(NIGHTLY.iter().filter(due).map(run));
        }
        runs
    }

    /// The intraday batches that start after `from`, and are over by `to`.
    pub fn quiet_days(&self, from: Time, to: Time) -> Vec<Run> {
        let numbers = from.0 / QUIET_PACE_MS + 1..=(to - SignedDuration::from_mins(1)).0 / QUIET_PACE_MS;
        numbers.flat_map(|number| self.intraday(Time(number * QUIET_PACE_MS), number, |_| Some(None))).collect()
    }

    /// One intraday batch. `plan` says of each job whether it runs, and then with what trouble.
    pub fn intraday(&self, start: Time, number: i64, plan: impl Fn(&str) -> Option<Option<Trouble>>) -> Vec<Run> {
        let id = format_text!("day-{}", self.zone.to_datetime(start.timestamp()).strftime("%Y-%m-%d-%H%M%S"));
        let date = self.date(start);
        let batch = Batch { id, start, date, number, age_days: Day::from(date).0 - self.origin.0 };
        INTRADAY.iter().filter_map(|job| Some(simulation::events(job, &batch, plan(job.name)?))).collect()
    }
}
