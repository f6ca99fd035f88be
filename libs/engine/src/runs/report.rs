//! One event as a run keeps it.

use std::mem::take;

use events::{Day, Edge, EventType, Map, Outcome, Phase, Status, Text, Time};
use serde::{Deserialize, Serialize};

use super::bounds;

/// The label that, as `true` on a Failed event, says that a retry is under way.
pub const WILL_RETRY: &str = "will_retry";

const MOST_REPORTS: usize = 16;
const MOST_FACT_BYTES: usize = 360_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Report {
    pub time: Time,
    pub phase: Phase,
    pub attempt: Option<i32>,
    pub started_at: Option<Time>,
    pub outcome: Option<Outcome>,
    pub will_retry: bool,
    pub metrics: Map<f64>,
    pub message: Option<Text>,
    pub facts: Facts,
}

/// What holds for a run across its attempts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Facts {
    pub is_check: bool,
    pub owner: Option<Text>,
    pub business_date: Option<Day>,
    pub cycle_id: Option<Text>,
    pub environment: Option<Text>,
    pub labels: Map<Text>,
    pub edges: Vec<Edge>,
    pub next_events: Vec<Text>,
}

impl From<Status> for Report {
    fn from(mut event: Status) -> Self {
        let will_retry = event.labels.get(WILL_RETRY).is_some_and(|value| value.eq_ignore_ascii_case("true"));
        if will_retry {
            event.labels.remove(WILL_RETRY);
        }
        bounds::metrics(&mut event.metrics);
        bounds::labels(&mut event.labels);
        bounds::list(&mut event.source_to_target);
        bounds::list(&mut event.next_events);
        Report {
            time: event.time,
            phase: event.status,
            attempt: event.attempt,
            started_at: event.started_at.filter(|start| *start <= event.time),
            outcome: event.outcome.filter(|outcome| event.status.is_end() && *outcome != Outcome::Unknown),
            will_retry,
            metrics: event.metrics,
            message: bounds::message(event.message),
            facts: Facts {
                is_check: match event.r#type {
                    EventType::Unknown => event.outcome.is_some(),
                    known => known == EventType::DQ,
                },
                owner: bounds::name(event.owner),
                business_date: event.business_date,
                cycle_id: bounds::name(event.cycle_id),
                environment: bounds::name(event.environment),
                labels: event.labels,
                edges: event.source_to_target,
                next_events: event.next_events,
            },
        }
    }
}

pub(super) fn worse(a: Option<Outcome>, b: Option<Outcome>) -> Option<Outcome> {
    let badness = |outcome| [Outcome::Pass, Outcome::Warning, Outcome::Fail].iter().position(|o| Some(*o) == outcome);
    if badness(b) > badness(a) { b } else { a }
}

impl Report {
    pub fn start(&self) -> Option<Time> {
        self.started_at.or((self.phase == Phase::Started).then_some(self.time))
    }

    /// Of two ends at one instant the worse comes last, and so wins: nothing may be refreshed on a doubt.
    pub fn order(&self) -> (Time, u8, Option<i32>, Option<Time>) {
        let rank = match self.phase {
            Phase::Started => 0,
            Phase::Running | Phase::Unknown => 1,
            Phase::Completed => 2,
            Phase::Aborted => 3,
            Phase::Failed => 4,
        };
        (self.time, rank, self.attempt, self.started_at)
    }

    /// Takes in another account of the same moment. Neither is later, so where they differ the greater value wins.
    fn absorb(&mut self, other: Report) {
        self.outcome = worse(self.outcome, other.outcome);
        self.will_retry |= other.will_retry;
        self.message = self.message.take().max(other.message);
        keep_greater(&mut self.metrics, other.metrics);
        bounds::metrics(&mut self.metrics);
        let (facts, other) = (&mut self.facts, other.facts);
        facts.is_check |= other.is_check;
        facts.owner = facts.owner.take().max(other.owner);
        facts.business_date = facts.business_date.max(other.business_date);
        facts.cycle_id = facts.cycle_id.take().max(other.cycle_id);
        facts.environment = facts.environment.take().max(other.environment);
        keep_greater(&mut facts.labels, other.labels);
        bounds::labels(&mut facts.labels);
        bounds::unite(&mut facts.edges, &other.edges);
        bounds::unite(&mut facts.next_events, &other.next_events);
    }

    /// Drops what `later` says again.
    fn yield_to(&mut self, later: &Report) {
        fn clear_if<T: Default>(field: &mut T, repeated: bool) {
            if repeated {
                take(field);
            }
        }
        self.metrics.retain(|key, _| later.metrics.get(key).is_none());
        clear_if(&mut self.message, later.message.is_some());
        let (facts, later) = (&mut self.facts, &later.facts);
        facts.is_check &= !later.is_check;
        clear_if(&mut facts.owner, later.owner.is_some());
        clear_if(&mut facts.business_date, later.business_date.is_some());
        clear_if(&mut facts.cycle_id, later.cycle_id.is_some());
        clear_if(&mut facts.environment, later.environment.is_some());
        facts.labels.retain(|key, _| later.labels.get(key).is_none());
        let (same_edges, same_next) = (facts.edges == later.edges, facts.next_events == later.next_events);
        clear_if(&mut facts.edges, same_edges);
        clear_if(&mut facts.next_events, same_next);
    }

    fn says_nothing(&self) -> bool {
        self.metrics.is_empty() && self.message.is_none() && self.facts == Facts::default()
    }
}

fn keep_greater<V: PartialOrd>(map: &mut Map<V>, other: Map<V>) {
    for (key, value) in other {
        if map.get(&key).is_none_or(|known| value > *known) {
            map.insert(key, value);
        }
    }
}

pub(super) fn overlay<V: Clone>(map: &mut Map<V>, later: &Map<V>) {
    if map.is_empty() {
        map.clone_from(later);
    } else {
        later.iter().for_each(|(key, value)| map.insert(key.clone(), value.clone()));
    }
}

impl Facts {
    /// A later event that lacks a field erases nothing.
    pub fn overlay(&mut self, later: &Facts) {
        self.is_check |= later.is_check;
        self.business_date = later.business_date.or(self.business_date);
        for (field, later) in [
            (&mut self.owner, &later.owner),
            (&mut self.cycle_id, &later.cycle_id),
            (&mut self.environment, &later.environment),
        ] {
            if later.is_some() {
                field.clone_from(later);
            }
        }
        overlay(&mut self.labels, &later.labels);
        bounds::labels(&mut self.labels);
        bounds::unite(&mut self.edges, &later.edges);
        bounds::unite(&mut self.next_events, &later.next_events);
    }

    fn bytes(&self) -> usize {
        let labels: usize = self.labels.iter().map(|(key, value)| key.len() + value.len()).sum();
        labels + bounds::bytes_of(&self.edges) + bounds::bytes_of(&self.next_events)
    }
}

pub(super) fn insert(reports: &mut Vec<Report>, report: Report) {
    match reports.binary_search_by_key(&report.order(), Report::order) {
        Ok(at) => reports[at].absorb(report),
        Err(at) => reports.insert(at, report),
    }
}

/// Shrinks a run's reports without changing what they say, and then, if need be, to their bounds.
/// With no run id, a start or end may yet move to another run, and so must stay whole.
pub(super) fn squeeze(reports: &mut Vec<Report>, has_run_id: bool) {
    for at in (0..reports.len().saturating_sub(1)).rev() {
        let (report, later) = reports[at..].split_first_mut().expect("a report at every index");
        let mut replaced = false;
        for later in later.iter() {
            let heartbeats = report.phase == Phase::Running && later.phase == Phase::Running;
            if later.attempt == report.attempt && (has_run_id || heartbeats) {
                report.yield_to(later);
                replaced |= heartbeats && report.started_at == later.started_at;
            }
        }
        // The first report dates the run, for its lane and for its job.
        if replaced && at > 0 && report.says_nothing() {
            reports.remove(at);
        }
    }
    while reports.len() > MOST_REPORTS {
        // The first is spared because it may hold the start.
        let at = (1..reports.len() - 1).find(|at| reports[*at].phase == Phase::Running).unwrap_or(1);
        let mut dropped = reports.remove(at);
        let next = &mut reports[at];
        dropped.facts.overlay(&next.facts);
        next.facts = dropped.facts;
        if !dropped.phase.is_end() && dropped.attempt == next.attempt {
            overlay(&mut dropped.metrics, &next.metrics);
            bounds::metrics(&mut dropped.metrics);
            next.metrics = dropped.metrics;
        }
    }
    if reports.iter().map(|report| report.facts.bytes()).sum::<usize>() > MOST_FACT_BYTES {
        let mut all = Facts::default();
        reports.iter_mut().for_each(|report| all.overlay(&take(&mut report.facts)));
        reports.last_mut().expect("they hold facts").facts = all;
    }
}
