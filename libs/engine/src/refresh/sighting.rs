//! The little that rules need to know of a run.

use events::words::metric_value;
use events::{Day, EventType, Id, Outcome, OutlierKind, Phase, Run, Text, Time, format_text};
use serde::{Deserialize, Serialize};

use super::input::{Selector, Source, name_key, table_key};
use crate::runs::{Change, MOST_AHEAD, WILL_RETRY};

const MOST_KEYS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sighting {
    pub run_key: Text,
    pub run_id: Option<Text>,
    pub attempt: Option<i32>,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub date: Option<Day>,
    pub is_check: bool,
    /// Started until it ends: a heartbeat, or a failure that will be retried, changes nothing for a rule.
    pub phase: Phase,
    pub outcome: Option<Outcome>,
    /// It sent no end, and was aborted on its behalf.
    pub closed: bool,
    pub started_at: Option<Time>,
    /// The attempt's first Completed, so that a second one does not make a check look stale.
    pub ended_at: Option<Time>,
    /// Its first and last end as the sender gave them, for finding what stats said of it.
    pub stated_ends: Option<(Time, Time)>,
    /// Sorted keys of the tables that it writes or checks, and of its `next_events`.
    pub tables: Vec<u64>,
    pub next: Vec<u64>,
    /// Identifies the attempt and how it ended.
    pub token: u64,
    /// When the event that gave it this token reached the bus, and when it was read.
    pub appended_at: Time,
    pub applied_at: Time,
}

pub(super) fn table_keys(run: &Run) -> Vec<u64> {
    keys(run.source_to_target.iter().filter_map(|edge| edge.target.as_deref()).map(table_key))
}

fn keys(keys: impl Iterator<Item = u64>) -> Vec<u64> {
    let mut keys: Vec<u64> = keys.take(MOST_KEYS).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

impl Sighting {
    /// `before` is what was known of the same run.
    pub fn of(change: &Change<()>, before: Option<&Sighting>, appended_at: Time, applied_at: Time) -> Sighting {
        let run = &change.run;
        let is_retrying = run.status == Phase::Failed && run.labels.get(WILL_RETRY).is_some();
        let phase = if run.status == Phase::Running || is_retrying { Phase::Started } else { run.status };
        let end = run.ended_at.filter(|_| !is_retrying);
        let unfinished = || Id::of(&*run.run_key).and_number(run.attempt.unwrap_or(0)).and([u8::from(phase.is_end())]);
        let token = change.completion().unwrap_or_else(unfinished).short();
        let same = before.filter(|before| before.token == token);
        // A time from a wrong clock or zone would make its run the newest for as long as the error is great.
        let sane = |time: Time, known: Option<Time>| match time > appended_at + MOST_AHEAD {
            true => known.unwrap_or(appended_at),
            false => time,
        };
        let start = run.started_at.or_else(|| (!phase.is_end() || change.closure.is_some()).then_some(run.time));
        let known_start = before.filter(|before| before.attempt == run.attempt).and_then(|before| before.started_at);
        let known_end = same.filter(|_| phase == Phase::Completed);
        Sighting {
            run_key: run.run_key.clone(),
            run_id: run.run_id.clone(),
            attempt: run.attempt,
            stage: run.stage.clone(),
            task: run.task.clone(),
            date: run.business_date,
            is_check: run.r#type == EventType::DQ,
            phase,
            outcome: run.outcome,
            closed: change.closure.is_some(),
            started_at: start.map(|start| sane(run.started_at.or(known_start).unwrap_or(start), known_start)),
            ended_at: known_end.and_then(|known| known.ended_at).or(end.map(|end| sane(end, None))),
            stated_ends: run
                .ended_at
                .map(|end| (known_end.and_then(|k| k.stated_ends).map_or(end, |ends| ends.0), end)),
            tables: table_keys(run),
            next: keys(run.next_events.iter().map(|name| name_key(name))),
            token,
            appended_at: same.map_or(appended_at, |same| same.appended_at),
            applied_at: same.map_or(applied_at, |same| same.applied_at),
        }
    }

    pub fn is_job_level(&self) -> bool {
        self.stage.is_none() && self.task.is_none()
    }

    /// Whether any selector that means one of the two means the other.
    pub fn is_like(&self, other: &Sighting) -> bool {
        (&self.stage, &self.task, self.is_check) == (&other.stage, &other.task, other.is_check)
            && (&self.tables, &self.next) == (&other.tables, &other.next)
    }

    pub fn began(&self) -> Time {
        self.started_at.or(self.ended_at).unwrap_or_default()
    }

    pub fn latest(&self) -> Time {
        self.ended_at.filter(|_| !self.closed).unwrap_or_else(|| self.began())
    }

    pub fn has_table(&self, key: u64) -> bool {
        self.tables.binary_search(&key).is_ok()
    }

    pub fn is_good(&self) -> bool {
        self.phase == Phase::Completed && self.outcome != Some(Outcome::Fail)
    }

    /// How it ended badly, if it did.
    pub fn trouble(&self) -> Option<&'static str> {
        match (self.phase, self.outcome) {
            (Phase::Failed, _) => Some("failed"),
            (Phase::Aborted, _) if self.closed => Some("never ended"),
            (Phase::Aborted, _) => Some("was aborted"),
            (Phase::Completed, Some(Outcome::Fail)) => Some("reported Fail"),
            _ => None,
        }
    }

    /// Whether the selector means this run, given that it means its job.
    pub fn is_meant_by(&self, selector: &Selector, check: bool) -> bool {
        selector.is_at(&self.stage, &self.task)
            && match selector.source {
                Source::Table(key) => self.is_check == check && self.has_table(key),
                Source::Naming(key) => self.next.binary_search(&key).is_ok(),
                Source::Job(_) | Source::Glob(_) => true,
            }
    }
}

/// The run that decides how a job stands. The newest by start must be good, and so must its parallel copies, and so
/// must an older run that ended after it, as that one wrote last. Of two at one instant, the worse counts.
pub(super) fn decisive<'a>(runs: impl Iterator<Item = &'a Sighting> + Clone) -> Option<&'a Sighting> {
    let newest = runs.clone().max_by_key(|run| (run.began(), !run.closed, !run.is_good(), run.token))?;
    let is_copy = |run: &&Sighting| match run.run_id {
        Some(_) => run.run_id == newest.run_id,
        None => !run.is_job_level() && !run.phase.is_end(),
    };
    let bad = [newest].into_iter().chain(runs.clone().filter(is_copy)).find(|run| !run.is_good());
    let ended = runs.filter(|run| run.phase.is_end() && !run.closed);
    bad.or_else(|| ended.max_by_key(|run| (run.ended_at, run.began(), !run.is_good(), run.token)))
}

/// What stats said of one Completed attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Verdict {
    run_id: Option<Text>,
    stage: Option<Text>,
    task: Option<Text>,
    pub run_key: Text,
    attempt: Option<i32>,
    pub ended_at: Time,
    /// By metric.
    objections: Vec<(Text, Text)>,
}

impl Verdict {
    pub fn of(run: &Run, is_wanted: impl Fn(&Text) -> bool) -> Option<Verdict> {
        let ended_at = run.ended_at.filter(|_| run.status == Phase::Completed)?;
        let outliers = run.metrics.iter().filter(|(metric, _)| is_wanted(metric)).filter_map(|(metric, measure)| {
            let [value, lower, upper] =
                [Some(measure.value), measure.lower, measure.upper].map(|value| value.map(|v| metric_value(metric, v)));
            let is_inside = measure.lower <= Some(measure.value) && Some(measure.value) <= measure.upper;
            let reason = match (measure.outlier?, lower.zip(upper)) {
                (OutlierKind::Stuck, _) => format_text!("has {metric} stuck at {}", value?),
                (OutlierKind::Shift | OutlierKind::Drift, _) if is_inside => return None,
                (_, Some((lower, upper))) => format_text!("has {metric} of {}; {lower} to {upper} expected", value?),
                (_, None) => format_text!("has {metric} of {}, an outlier", value?),
            };
            Some((metric.clone(), reason))
        });
        let missing = (run.missing_metrics.iter().filter(|metric| is_wanted(metric)))
            .map(|metric| (metric.clone(), format_text!("did not report {metric}, as it usually does")));
        Some(Verdict {
            run_id: run.run_id.clone(),
            stage: run.stage.clone(),
            task: run.task.clone(),
            run_key: run.run_key.clone(),
            attempt: run.attempt,
            ended_at,
            objections: outliers.chain(missing).collect(),
        })
    }

    /// With no run id, the keys differ if stats heard a start that came before any rule wanted the job.
    pub fn is_near(&self, run: &Sighting) -> bool {
        self.run_key == run.run_key
            || (self.run_id.is_none()
                && (&self.run_id, &self.stage, &self.task) == (&run.run_id, &run.stage, &run.task))
    }

    pub fn is_of(&self, run: &Sighting) -> bool {
        let is_same_attempt = self.attempt.zip(run.attempt).is_none_or(|(judged, seen)| judged >= seen);
        let is_same_end = run.stated_ends.is_some_and(|(first, last)| (first..=last).contains(&self.ended_at));
        self.is_near(run) && is_same_attempt && is_same_end
    }

    pub fn objection(&self, metric: &Text) -> Option<&Text> {
        self.objections.iter().find(|(other, _)| other == metric).map(|(_, reason)| reason)
    }
}
