//! `due`: a job must have completed since the tick before.

use events::{Day, Id, Level, Phase, Run, Time, words};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::config::Settings;
use super::job::Summary;
use super::{Step, say};

const DAY_MS: i64 = 86_400_000;
/// Ticks closer than this can be for one business date.
const WITHIN_A_DAY: SignedDuration = SignedDuration::from_hours(20);

/// The newest business date that has been loaded, and how many days after it that was.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Loaded {
    date: Day,
    lag: i64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Period {
    from: Time,
    due: Time,
    /// As it stood when the period began.
    loaded: Option<Loaded>,
    /// The period before had its load, so any newer date is the next one, however far behind the calendar.
    follows_load: bool,
}

impl Period {
    /// Whether a run is this period's load, and not a backfill or a rerun of the one before.
    fn is_for(&self, date: Option<Day>, end: Time) -> bool {
        let Some(date) = date else { return true };
        let length = self.due - self.from;
        let is_new =
            self.loaded.is_none_or(|loaded| date > loaded.date || (date == loaded.date && length < WITHIN_A_DAY));
        let oldest = (self.from - length.max(SignedDuration::from_hours(24))).0.div_euclid(DAY_MS);
        let usual_lag = self.loaded.is_some_and(|loaded| self.follows_load || lag(date, end) <= loaded.lag);
        is_new && (i64::from(date.0) >= oldest || usual_lag)
    }
}

fn lag(date: Day, end: Time) -> i64 {
    end.0.div_euclid(DAY_MS) - i64::from(date.0)
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Deadline {
    /// A hash of the schedule and its zone, to notice a change of configuration.
    schedule: u64,
    period: Option<Period>,
    /// The last period, if it ended with no load and none has come since.
    missed: Option<Period>,
    miss_foreseen: bool,
    /// The end of the newest run that counted.
    met_at: Option<Time>,
    loaded: Option<Loaded>,
}

impl Deadline {
    pub fn next(&self) -> Option<Time> {
        self.period.map(|period| period.due)
    }

    /// A run that ends on the very tick is in time.
    pub fn wake_at(&self) -> Option<Time> {
        self.next().map(|due| Time(due.0 + 1))
    }

    pub fn missed(&self) -> Option<Time> {
        self.missed.map(|period| period.due)
    }

    pub fn is_at_risk(&self) -> bool {
        self.miss_foreseen
    }

    /// The next start takes the schedule up afresh, from the tick after it.
    pub fn drop_schedule(&mut self) {
        *self = Deadline { met_at: self.met_at, loaded: self.loaded, ..Deadline::default() };
    }

    fn is_met(&self, period: &Period) -> bool {
        self.met_at > Some(period.from)
    }

    fn period_at(&self, time: Time, settings: &Settings) -> Option<Period> {
        let schedule = settings.due.as_ref()?;
        let from = schedule.last_by(time, settings.zone()).unwrap_or_default();
        // With no record of how things stood at `from`, a load since then must not make its own date look stale.
        let loaded = self.loaded.filter(|_| self.met_at <= Some(from));
        Some(Period { from, due: schedule.next_after(time, settings.zone())?, loaded, follows_load: false })
    }
}

impl Summary {
    /// Takes up, changes or drops the deadline as configured. Returns whether anything changed.
    pub fn follow_schedule(&mut self, settings: &Settings, step: &mut Step) -> bool {
        let zone = settings.zone().iana_name().unwrap_or_default();
        let schedule = settings.due.as_ref().map_or(0, |due| Id::of(due.as_str()).and(zone).short());
        if schedule == self.deadline.schedule {
            return false;
        }
        self.excuse("has a new schedule", step);
        self.deadline.schedule = schedule;
        self.deadline.period = self.deadline.period_at(step.now.max(step.wall), settings);
        true
    }

    /// Ends any Warning or Alert about lateness, other than by a run.
    pub fn excuse(&mut self, because: &str, step: &mut Step) {
        let foreseen = self.deadline.next().filter(|_| std::mem::take(&mut self.deadline.miss_foreseen));
        let missed = self.deadline.missed.take().map(|period| period.due);
        if let Some(due) = missed.or(foreseen).or(self.cadence.stand_down()) {
            let message = format!("{} {because}", step.name);
            step.out.push(say::lateness(step, &self.owner, None, Level::OK, due, message).into());
        }
    }

    /// Judges the ticks before `time`.
    pub fn check_deadline(&mut self, time: Time, settings: &Settings, step: &mut Step) {
        let Some(mut ended) = self.deadline.period.filter(|period| period.due < time) else { return };
        let next = self.deadline.period_at(Time(time.0 - 1), settings);
        // After a long sleep only the latest tick matters.
        if let Some(next) = next.filter(|next| next.from > ended.due) {
            ended = self.deadline.period_at(Time(next.from.0 - 1), settings).unwrap_or(ended);
        }
        let is_met = self.deadline.is_met(&ended);
        self.deadline.period = next.map(|next| Period { follows_load: is_met, ..next });
        self.deadline.miss_foreseen = false;
        if is_met {
            return;
        }
        self.deadline.missed = Some(ended);
        let when = |time| say::local_time(time, settings.zone());
        let last = match self.deadline.met_at {
            Some(time) => format!("it last completed at {}", when(time)),
            None => "it has never been seen to complete".to_owned(),
        };
        let message = format!("{} was due by {} and has not completed; {last}", step.name, when(ended.due));
        let mut record = say::lateness(step, &self.owner, None, Level::Alert, ended.due, message);
        record.pages = !self.is_muted(step.now);
        step.out.push(record.into());
    }

    /// Takes a job-level run.
    pub fn meet_deadline(&mut self, run: &Run, settings: &Settings, step: &mut Step) {
        let Some(end) = run.ended_at.filter(|_| run.status == Phase::Completed).map(|end| end.min(step.now)) else {
            return;
        };
        // Timers are held after an outage, so this run can come before the timer of a tick that it was too late for.
        self.check_deadline(end, settings, step);
        let deadline = &mut self.deadline;
        let open = deadline.missed.filter(|missed| end <= missed.due).or(deadline.period);
        let counts = |period: Period| end <= period.from || period.is_for(run.business_date, end);
        let date = run.business_date.filter(|date| lag(*date, end) >= -2);
        let is_backfill = date.zip(deadline.loaded).is_some_and(|(date, loaded)| date < loaded.date);
        let makes_up = deadline.missed.filter(|missed| end > missed.from && missed.is_for(run.business_date, end));
        if !is_backfill && open.is_none_or(counts) {
            deadline.met_at = deadline.met_at.max(Some(end));
        }
        if let Some(date) = date.filter(|date| deadline.loaded.is_none_or(|loaded| *date > loaded.date)) {
            deadline.loaded = Some(Loaded { date, lag: lag(date, end) });
            if let Some(period) = deadline.period.as_mut().filter(|period| end <= period.from) {
                period.loaded = deadline.loaded;
            }
        }
        let in_time = deadline.period.filter(|period| deadline.miss_foreseen && deadline.is_met(period));
        deadline.miss_foreseen &= in_time.is_none();
        deadline.missed = deadline.missed.filter(|_| makes_up.is_none());
        if let Some(Period { due, .. }) = makes_up.or(in_time).filter(|_| deadline.missed.is_none()) {
            let (margin, deadline) = (end.seconds_since(due), say::local_time(due, settings.zone()));
            let side = if margin > 0.0 { "after" } else { "before" };
            let message =
                format!("{} completed {} {side} its deadline of {deadline}", step.name, words::duration(margin.abs()));
            let mut record = say::lateness(step, &self.owner, Some(run), Level::OK, due, message);
            record.value = margin;
            step.out.push(record.into());
        }
    }

    /// Whether a run that is going is expected to end past a deadline that depends on it, and that is yet to be said.
    pub fn will_miss(&self, run: &Run) -> bool {
        let deadline = &self.deadline;
        deadline.period.zip(run.expected_end).is_some_and(|(period, end)| {
            let unsaid = !deadline.miss_foreseen && deadline.missed.is_none();
            let awaited = !deadline.is_met(&period) && period.is_for(run.business_date, end);
            run.is_job_level() && run.started_at <= Some(period.due) && end > period.due && awaited && unsaid
        })
    }

    pub fn foresee_miss(&mut self, run: &Run, settings: &Settings, step: &mut Step) {
        let Some((due, end)) = self.deadline.next().zip(run.expected_end) else { return };
        self.deadline.miss_foreseen = true;
        let [due_at, end_at] = [due, end].map(|time| say::local_time(time, settings.zone()));
        let message = format!("{} is due by {due_at}, and is not expected to finish until {end_at}", step.name);
        let mut record = say::lateness(step, &self.owner, Some(run), Level::Warning, due, message);
        (record.value, record.running) = (end.seconds_since(due), true);
        step.out.push(record.into());
    }
}
