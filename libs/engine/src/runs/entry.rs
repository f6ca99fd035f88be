//! All that is kept of one run, and the merged view of it.

use events::{Edge, EventType, Id, Map, Measure, Outcome, Phase, Run, Status, Text, Time};
use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::prints::Print;
use super::report::{Facts, Report, WILL_RETRY, overlay, worse};
use super::{MOST_AHEAD, bounds};

/// The lane of a job itself, as against those of its stages and tasks.
pub(super) const JOB_LANE: u64 = 0;

/// Where in its job an event belongs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Place {
    /// Shared by a job and its parts: a hash of the run id, or else of the `group_by` values.
    pub family: u64,
    /// A hash of stage, task and step. With a run id a lane holds one run; with none, one after another.
    pub lane: u64,
    pub run_id: Option<Text>,
    stage: Option<Text>,
    task: Option<Text>,
    step_id: Option<Text>,
}

impl Place {
    pub fn take_from(event: &mut Status, now: Time, group_by: &[Text]) -> Place {
        let [run_id, stage, task, step_id] = [&mut event.run_id, &mut event.stage, &mut event.task, &mut event.step_id]
            .map(|name| bounds::name(name.take()));
        let family = match &run_id {
            Some(run_id) => Id::of(&**run_id),
            None => {
                // An event from the future would otherwise close, or abort, every run until its time came.
                let ahead = event.time > event.received_at.unwrap_or(now) + MOST_AHEAD;
                let seed = Id::of([0xff, u8::from(ahead)]);
                group_by.iter().fold(seed, |id, label| id.and_maybe(event.labels.get(label).map(Text::as_str)))
            }
        };
        let mut place = Place { family: family.short(), lane: JOB_LANE, run_id, stage, task, step_id };
        if !place.is_job_level() || place.step_id.is_some() {
            let names = [&place.stage, &place.task, &place.step_id];
            place.lane = names.iter().fold(Id::default(), |id, name| id.and_maybe(name.as_deref())).short().max(1);
        }
        // Parallel copies of a whole job are runs in their own right, not parts of one.
        if place.is_job_level() && place.step_id.is_some() {
            (place.family, place.lane) = (place.family ^ place.lane, JOB_LANE);
        }
        place
    }

    pub fn is_job_level(&self) -> bool {
        self.stage.is_none() && self.task.is_none()
    }

    pub fn of_job(&self) -> Place {
        Place { family: self.family, lane: JOB_LANE, run_id: self.run_id.clone(), ..Place::default() }
    }

    /// What a run's key is made from.
    pub fn id(&self, name: &str, historical: bool) -> Id {
        let mut bytes = [u8::from(historical); 17];
        bytes[..8].copy_from_slice(&self.family.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.lane.to_le_bytes());
        Id::of(name).and(bytes)
    }
}

/// Why a run that sent no end is Aborted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Closure {
    /// It has no run id, and another has started.
    Superseded,
    /// It is a stage or task whose job has ended.
    JobEnded,
    /// Nothing has been heard of it for too long.
    Abandoned,
}

/// A report of the attempt that the notes are about: once that report is of an earlier attempt, so are they.
/// It moves only to the attempt's first end, and from there to its first Completed.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Anchor {
    pub time: Time,
    pub attempt: Option<i32>,
    pub phase: Phase,
}

/// What an ended job inherits from its stages and tasks.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rollup {
    /// A job that is made of nothing but checks is one itself.
    pub is_check: bool,
    pub outcome: Option<Outcome>,
    pub edges: Vec<Edge>,
    pub rows: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Entry<N> {
    pub place: Place,
    pub key: Text,
    pub revision: i32,
    /// Empty for a job that is known only by its parts.
    pub reports: Vec<Report>,
    pub closed: Option<(Closure, Time)>,
    pub anchor: Option<Anchor>,
    pub abandon_at: Option<Time>,
    /// A job's turn in the queue to leave the horizon.
    pub turn: Option<u64>,
    pub rollup: Option<Box<Rollup>>,
    pub settle_at: Option<Time>,
    /// Counted only while a job has no reports of its own.
    pub open_parts: u32,
    /// What was known of the run when it last left the horizon.
    pub earlier: Option<Print>,
    pub notes: N,
}

impl<N: Default> Entry<N> {
    pub fn new(place: Place, key: Id) -> Box<Self> {
        Box::new(Entry { place, key: key.text(), reports: Vec::with_capacity(2), ..Entry::default() })
    }

    pub fn attempt(&self) -> Option<Attempt> {
        Attempt::newest(&self.reports)
    }

    /// A closure gives way to the run's own end, and to an attempt that began after it.
    pub fn closure(&self, attempt: &Attempt) -> Option<(Closure, Time)> {
        self.closed.filter(|(_, time)| attempt.end.is_none() && attempt.start.unwrap_or(attempt.first) <= *time)
    }

    pub fn ended_at(&self, attempt: &Attempt) -> Option<Time> {
        attempt.end.map(|at| self.reports[at].time).or_else(|| self.closure(attempt).map(|(_, time)| time))
    }

    pub fn is_completed(&self, attempt: &Attempt) -> bool {
        attempt.end.is_some_and(|at| self.reports[at].phase == Phase::Completed)
    }

    pub fn gives_rows(&self, attempt: &Attempt) -> bool {
        attempt.own(&self.reports).any(|report| report.metrics.get("rows").is_some())
    }

    /// Moves the anchor if it should, and starts the notes afresh if the attempt is a new one.
    pub fn follow(&mut self, attempt: &Attempt) -> Anchor {
        let progress = |phase: Phase| u8::from(phase.is_end()) + u8::from(phase == Phase::Completed);
        if self.anchor.take_if(|anchor| !attempt.holds(anchor.time, anchor.attempt)).is_some() {
            self.notes = N::default();
        }
        let report = attempt.end.map(|at| &self.reports[at]).or_else(|| attempt.own(&self.reports).next());
        let report = report.expect("an attempt has a report");
        self.anchor.take_if(|anchor| progress(anchor.phase) < progress(report.phase));
        *self.anchor.get_or_insert(Anchor { time: report.time, attempt: report.attempt, phase: report.phase })
    }

    /// The run as now known, less its `event_id`, `run_key`, `revision` and `historical`.
    pub fn view(&self, name: &Text, attempt: &Attempt) -> Run {
        let mut facts = Facts::default();
        for earlier in self.reports.iter().filter(|report| !attempt.has(report)) {
            facts.overlay(&earlier.facts);
            facts.labels.remove("error");
        }
        let (mut metrics, mut detail, mut outcome, mut running) = (Map::default(), None, None, false);
        for report in attempt.own(&self.reports) {
            facts.overlay(&report.facts);
            overlay(&mut metrics, &report.metrics);
            detail = report.message.as_ref().or(detail);
            outcome = report.outcome.or(outcome);
            running = report.phase == Phase::Running;
        }
        bounds::metrics(&mut metrics);
        let end = attempt.end.map(|at| &self.reports[at]);
        if end.is_some_and(|end| end.will_retry) {
            facts.labels.insert(WILL_RETRY, "true".into());
        }
        let ended_at = self.ended_at(attempt);
        if let Some(rollup) = self.rollup.as_deref().filter(|_| ended_at.is_some()) {
            facts.is_check |= rollup.is_check;
            outcome = worse(outcome, rollup.outcome);
            bounds::unite(&mut facts.edges, &rollup.edges);
            if let (None, Some(rows)) = (metrics.get("rows"), rollup.rows) {
                metrics.insert("rows", rows);
            }
        }
        let status = match end {
            Some(end) => end.phase,
            None if ended_at.is_some() => Phase::Aborted,
            None if running => Phase::Running,
            None => Phase::Started,
        };
        let seconds = end.zip(attempt.start).map(|(end, start)| end.time.seconds_since(start));
        Run {
            time: ended_at.map_or(attempt.last, |end| end.max(attempt.last)),
            name: name.clone(),
            owner: facts.owner,
            stage: self.place.stage.clone(),
            task: self.place.task.clone(),
            step_id: self.place.step_id.clone(),
            run_id: self.place.run_id.clone(),
            labels: facts.labels,
            r#type: if facts.is_check { EventType::DQ } else { EventType::ETL },
            status,
            outcome,
            source_to_target: facts.edges,
            next_events: facts.next_events,
            attempt: attempt.number(&self.reports),
            business_date: facts.business_date,
            started_at: attempt.start,
            ended_at,
            metrics: with_derived(metrics, seconds),
            detail: detail.cloned(),
            cycle_id: facts.cycle_id,
            environment: facts.environment,
            ..Run::default()
        }
    }
}

/// A value that the sender gave stands in place of the derived one.
fn with_derived(given: Map<f64>, seconds: Option<f64>) -> Map<Measure> {
    if given.is_empty() && seconds.is_none() {
        return Map::default();
    }
    let get = |metric| given.get(metric).copied();
    let share = |part: Option<f64>, whole, scale: f64| Some(part? * scale / get(whole).filter(|whole| *whole > 0.0)?);
    let (seconds, rejected) = (get("duration_s").or(seconds), get("rows_rejected"));
    let derived = [
        ("duration_s", seconds),
        ("reject_pct", share(rejected, "rows_read", 100.0)),
        ("reject_total_pct", share(rejected, "rows_total", 100.0)),
        ("seconds_per_million_rows", share(seconds, "rows", 1e6)),
    ];
    let measure = |value| Measure { value, ..Measure::default() };
    let mut measures = Vec::with_capacity(given.len() + derived.iter().filter(|(_, value)| value.is_some()).count());
    measures.extend(given.iter().map(|(metric, value)| (metric.clone(), measure(*value))));
    let mut measures = Map::from(measures);
    for (metric, value) in derived {
        if let Some(value) = value.filter(|value| value.is_finite() && given.get(metric).is_none()) {
            measures.insert(Text::new_static(metric), measure(value));
        }
    }
    measures
}
