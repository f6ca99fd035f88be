//! How a job stands now: what ops are paged on. Historical events have no say in it.

use events::{Day, Level, Outcome, Phase, Run, Text, Time};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::clock::Clock;
use super::job::Job;
use super::say;
use crate::runs::WILL_RETRY;

/// A finding about an ended run stands until the series' next run, or for this long: just past a daily job's next.
const ALARM_LASTS: SignedDuration = SignedDuration::from_hours(26);
/// A promised retry that has not begun by then is not coming.
const RETRY_WITHIN: SignedDuration = SignedDuration::from_hours(6);
const MOST_GROUPS: usize = 64;
const MOST_OVERRUNS: usize = 64;

/// A run that is going, and is past an SLA limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overrun {
    pub run_key: Text,
    /// The job, stage and task, as in a message.
    pub title: Text,
    pub level: Level,
    pub since: Time,
    pub pages: bool,
}

/// The newest job-level run of one group. Each group has its own, so that one customer's success hides no other's failure.
#[derive(Serialize, Deserialize)]
struct Latest {
    track: u64,
    run_key: Text,
    time: Time,
    business_date: Option<Day>,
    status: Phase,
    failed_from: Option<Time>,
    check_failed_from: Option<Time>,
}

impl Latest {
    fn is_bad(&self) -> bool {
        self.failed_from.or(self.check_failed_from).is_some()
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Standing {
    groups: Vec<Latest>,
    last_success: Option<Time>,
    overruns: Vec<Overrun>,
    /// When a value with no room for a series was last worth a page.
    unfiled_page: Option<Time>,
}

impl Standing {
    /// Takes a job-level run. One that another has superseded is no failure: that other is its retry.
    pub fn follow(&mut self, run: &Run, track: u64, superseded: bool, now: Time) {
        let time = run.ended_at.or(run.started_at).unwrap_or(run.time).min(now);
        let is_fail = run.outcome == Some(Outcome::Fail);
        if run.status == Phase::Completed && !is_fail {
            self.last_success = self.last_success.max(Some(time));
        }
        if run.historical {
            return;
        }
        let will_retry = run.labels.get(WILL_RETRY).is_some_and(|value| value == "true");
        let from = if will_retry { time + RETRY_WITHIN } else { time };
        let mut latest = Latest {
            track,
            run_key: run.run_key.clone(),
            time,
            business_date: run.business_date,
            status: run.status,
            failed_from: (matches!(run.status, Phase::Failed | Phase::Aborted) && !superseded).then_some(from),
            check_failed_from: is_fail.then_some(from),
        };
        // A start that lacked the group's labels was filed under no group.
        self.groups.retain(|known| known.track == track || known.run_key != latest.run_key);
        let Some(known) = self.groups.iter_mut().find(|known| known.track == track) else { return self.add(latest) };
        let is_backfill = latest.business_date.zip(known.business_date).is_some_and(|(date, known)| date < known);
        if known.run_key != latest.run_key && (time < known.time || (is_backfill && known.is_bad())) {
            return;
        }
        // Data stays suspect until a check has passed on it.
        if run.status != Phase::Completed {
            latest.check_failed_from = latest.check_failed_from.into_iter().chain(known.check_failed_from).min();
        }
        *known = latest;
    }

    fn add(&mut self, latest: Latest) {
        if self.groups.len() >= MOST_GROUPS {
            let least = (0..self.groups.len()).min_by_key(|at| (self.groups[*at].is_bad(), self.groups[*at].time));
            self.groups.remove(least.unwrap_or_default());
        }
        self.groups.reserve_exact(1);
        self.groups.push(latest);
    }

    pub fn follow_overrun(&mut self, run: &Run, clock: Option<&Clock>) {
        self.overruns.retain(|overrun| overrun.run_key != run.run_key);
        let Some((clock, since)) = clock.and_then(|clock| Some((clock, clock.reached(clock.level)?))) else { return };
        let title = say::title(&run.name, &run.stage, &run.task, &run.step_id).into();
        self.overruns.push(Overrun {
            run_key: run.run_key.clone(),
            title,
            level: clock.level,
            since,
            pages: clock.pages,
        });
        self.overruns.sort_by_key(|overrun| (!overrun.pages, overrun.level != Level::Alert, overrun.since));
        self.overruns.truncate(MOST_OVERRUNS);
    }

    pub fn raise_unfiled(&mut self, pages: bool, now: Time) {
        if pages {
            self.unfiled_page = Some(now);
        }
    }

    pub fn keep_only_last_success(&mut self) {
        *self = Standing { last_success: self.last_success, ..Standing::default() };
    }

    /// An operator has seen what ended badly, and wants no more pages for it.
    pub fn acknowledge(&mut self) {
        self.unfiled_page = None;
        for latest in &mut self.groups {
            (latest.failed_from, latest.check_failed_from) = (None, None);
        }
    }
}

/// How a job stands. The flags say what is so, whether or not the job is muted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Health {
    pub name: Text,
    pub owner: Option<Text>,
    /// When an event or command last came. Absent for a job that has a deadline and has never been seen.
    pub heard: Option<Time>,
    /// It has run just once, and has no deadline: its name may well have a date in it.
    pub is_one_off: bool,
    /// Of the newest live job-level run.
    pub status: Option<Phase>,
    pub last_success: Option<Time>,
    pub next_deadline: Option<Time>,
    /// The worst of its runs that are going and of each series' newest run.
    pub sla: Option<Level>,
    /// The worst first.
    pub overruns: Vec<Overrun>,
    pub muted: bool,
    pub failed: bool,
    pub check_failed: bool,
    pub deadline_missed: bool,
    pub sla_pages: bool,
    pub empty_load: bool,
    pub deadline_at_risk: bool,
    pub overdue: bool,
    pub outlier: bool,
}

impl Job {
    pub fn health(&self, name: &Text, now: Time) -> Option<Health> {
        let summary = &self.watch.summary;
        if summary.retired || (self.runs.is_empty() && summary.deadline.next().is_none()) {
            return None;
        }
        let Standing { groups, last_success, overruns, unfiled_page } = &summary.standing;
        let has_come = |time: Option<Time>| time.is_some_and(|time| time <= now + crate::runs::MOST_AHEAD);
        let mut health = Health {
            name: name.clone(),
            owner: summary.owner.clone(),
            heard: summary.heard,
            is_one_off: summary.is_one_off() && summary.deadline.next().is_none(),
            status: groups.iter().max_by_key(|latest| latest.time).map(|latest| latest.status),
            last_success: *last_success,
            next_deadline: summary.deadline.next(),
            sla: overruns.iter().map(|overrun| overrun.level).max(),
            overruns: overruns.clone(),
            muted: summary.is_muted(now),
            failed: groups.iter().any(|latest| has_come(latest.failed_from)),
            check_failed: groups.iter().any(|latest| has_come(latest.check_failed_from)),
            deadline_missed: summary.deadline.missed().is_some(),
            sla_pages: overruns.iter().any(|overrun| overrun.pages) || *unfiled_page > Some(now - ALARM_LASTS),
            deadline_at_risk: summary.deadline.is_at_risk(),
            overdue: summary.cadence.is_overdue(),
            ..Health::default()
        };
        let alarms = self.watch.tracks.iter().filter_map(|series| series.alarm);
        for alarm in alarms.filter(|alarm| alarm.raised_at > now - ALARM_LASTS) {
            health.sla = health.sla.max(Some(alarm.level).filter(|level| *level > Level::OK));
            health.sla_pages |= alarm.pages;
            health.empty_load |= alarm.empty_load;
            health.outlier |= alarm.outlier;
        }
        Some(health)
    }
}
