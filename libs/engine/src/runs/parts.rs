//! What a job and its stages and tasks mean for each other.

use std::collections::{BTreeMap, BTreeSet};

use events::{EventType, Phase, Run, Text, Time};
use jiff::SignedDuration;

use super::attempt::Attempt;
use super::bounds;
use super::entry::{Anchor, Closure, Entry, JOB_LANE, Place, Rollup};
use super::filing::{Draft, MOST_PARTS};
use super::report::worse;
use super::shelf::{EARLIEST, LATEST, Number, Shelf, Stand};
use super::{Context, Notes};

/// How long an ended job waits for more of its parts. It also turns any number of late parts into one sum.
pub const SETTLE: SignedDuration = SignedDuration::from_secs(2);

impl<N: Notes> Shelf<N> {
    /// When a job has ended, aborts its open parts and gathers what it inherits.
    pub fn roll_up(&mut self, job: &mut Entry<N>, attempt: &Attempt, context: &mut Context<N>) {
        let Some(end) = job.ended_at(attempt) else {
            (job.rollup, job.settle_at) = (None, None);
            return;
        };
        let numbers = self.parts_within(&job.place, attempt, end);
        if numbers.is_empty() {
            return;
        }
        let mut any_unfinished = false;
        let mut parts = Vec::with_capacity(numbers.len());
        for number in numbers {
            if self.spine(number).stand != Stand::Ended && closes_parts(job, attempt) {
                any_unfinished = true;
                let mut draft = self.open(number, context);
                close(&mut draft.entry, end);
                let attempt = draft.entry.attempt().expect("a part has reports");
                self.shelve(draft, &attempt, context);
            }
            parts.extend(self.read(number, |part| part.attempt().map(|attempt| part.view(context.name, &attempt))));
        }
        let (outcome, count) = (parts.iter().fold(None, |worst, part| worse(worst, part.outcome)), parts.len());
        // A load has not written the tables that it only checked, nor those of a part that it completed without.
        let all_checks =
            parts.iter().all(only_checks) && job.reports.iter().all(|report| report.facts.edges.is_empty());
        let is_check = all_checks || job.reports.iter().any(|report| report.facts.is_check);
        let gave_up = |part: &Run| matches!(part.status, Phase::Failed | Phase::Aborted) && job.is_completed(attempt);
        parts.retain(|part| is_check || (!only_checks(part) && !gave_up(part)));
        let mut edges = parts.iter().flat_map(|part| &part.source_to_target).cloned().collect();
        bounds::tidy(&mut edges);
        let rollup = Rollup {
            is_check,
            outcome,
            edges,
            // At the bound some parts were left out, and the sum would be short.
            rows: rows_written(&parts).filter(|rows| rows.is_finite() && count < MOST_PARTS),
        };
        let was_completed =
            |anchor: Anchor| anchor.phase == Phase::Completed && attempt.holds(anchor.time, anchor.attempt);
        let newly_completed = job.is_completed(attempt) && !job.anchor.is_some_and(was_completed);
        if newly_completed && !job.gives_rows(attempt) && (any_unfinished || rollup.rows.is_some()) {
            job.settle_at = Some(context.now + SETTLE);
        }
        job.rollup = Some(Box::new(rollup));
    }

    /// With no run id, a job's parts are those that began while it ran; if it has no start, since the run before it.
    fn parts_within(&self, job: &Place, attempt: &Attempt, end: Time) -> Vec<Number> {
        let parts = self.parts_of(job.family);
        if job.run_id.is_some() || self.parts == 0 {
            return parts.collect();
        }
        let earlier = self.lane(job.family, JOB_LANE, EARLIEST, attempt.first).map(|number| self.spine(number));
        let previous_end = earlier.filter(|spine| spine.first < attempt.first).map(|spine| spine.last).next_back();
        let within = |number: &Number| {
            let part = self.spine(*number);
            let began_after = attempt.start.map_or(Some(part.first) > previous_end, |start| part.first >= start);
            // At the instant where two runs meet, a start is of the later one and an end of the earlier.
            let of_earlier = part.stand == Stand::Ended && Some(part.last) == previous_end;
            began_after && !of_earlier && (part.first < end || (part.last == end && part.stand == Stand::Ended))
        };
        parts.filter(within).collect()
    }

    pub fn conclude_part(&mut self, mut draft: Draft<N>, attempt: &Attempt, context: &mut Context<N>) {
        let Some(number) = self.job_of(&draft.entry) else {
            self.shelve(draft, attempt, context);
            return;
        };
        let spine = self.spine(number);
        if spine.stand == Stand::Open && spine.last != EARLIEST {
            self.shelve(draft, attempt, context);
            return;
        }
        let mut job = self.take(number);
        let Some(job_attempt) = job.attempt() else {
            let (part, was_open) = (draft.number, self.is_open(draft.number));
            self.shelve(draft, attempt, context);
            job.open_parts = (job.open_parts + u32::from(self.is_open(part))).saturating_sub(was_open.into());
            job.turn = None;
            return self.put(number, job, None);
        };
        if let Some(end) = job.ended_at(&job_attempt).filter(|_| closes_parts(&job, &job_attempt)) {
            close(&mut draft.entry, end);
        }
        let inherited = job.rollup.as_ref().and_then(|rollup| rollup.outcome);
        let worsens = attempt.own(&draft.entry.reports).any(|report| worse(inherited, report.outcome) != inherited);
        let revised = self.shelve(draft, attempt, context);
        if revised {
            job.settle_at = Some(context.now + SETTLE);
        }
        self.put(number, job, Some(&job_attempt));
        // A failed check cannot wait for the rest to settle: a refresh may be about to fire.
        if revised && worsens {
            let job = self.open(number, context);
            self.conclude(job, context);
        }
    }

    fn job_of(&self, part: &Entry<N>) -> Option<Number> {
        let family = part.place.family;
        if part.place.run_id.is_some() {
            return self.find(family, JOB_LANE);
        }
        let time = part.reports.first()?.time;
        let begun = self.lane(family, JOB_LANE, EARLIEST, time).next_back();
        let running = begun.filter(|job| self.spine(*job).stand != Stand::Ended || time <= self.spine(*job).last);
        // A job that reports only its end stands at that end, after its parts.
        let reported_later = || {
            let next = self.lane(family, JOB_LANE, time, LATEST).next()?;
            self.read(next, |job| job.attempt()?.start.is_none_or(|start| start <= time).then_some(next))
        };
        running.or_else(reported_later)
    }

    /// Past the bound, ended runs leave early. A job that fills it with one run has its further parts left out.
    pub fn make_room_for_part(&mut self, place: &Place, context: &mut Context<N>) -> bool {
        while self.parts >= MOST_PARTS {
            let mut ended = self.ended_jobs.iter().map(|(_, number)| *number);
            let other_job = ended.find(|job| place.run_id.is_none() || self.spine(*job).family != place.family);
            let paired_part = || self.parts_of(place.family).take(64).find(|part| !self.is_open(*part));
            if let Some(job) = other_job {
                self.retire_job(job, context);
            } else if let Some(part) = place.run_id.is_none().then(paired_part).flatten() {
                self.retire_paired_part(part);
            } else {
                return false;
            }
        }
        true
    }
}

fn only_checks(part: &Run) -> bool {
    part.r#type == EventType::DQ && part.source_to_target.iter().all(|edge| edge.source.is_none())
}

/// A job that has merely gone silent says nothing about parts that are still heard from.
fn closes_parts<N: Notes>(job: &Entry<N>, attempt: &Attempt) -> bool {
    !matches!(job.closure(attempt), Some((Closure::Abandoned, _)))
}

fn close<N: Notes>(part: &mut Entry<N>, job_end: Time) {
    let began = part.attempt().map(|attempt| attempt.start.unwrap_or(attempt.first));
    if began <= Some(job_end) && matches!(part.closed, None | Some((Closure::JobEnded, _))) {
        part.closed = Some((Closure::JobEnded, job_end));
    }
}

/// The sum over the lowest level: tasks, and the stages that have no task with rows.
///
/// Parts of different names that give the same count for the same targets describe one write, as Spark's
/// create-as-select and its insert do. Parallel copies of one part each wrote their own.
fn rows_written(parts: &[Run]) -> Option<f64> {
    let with_rows = || {
        let completed = parts.iter().filter(|part| part.status == Phase::Completed);
        completed.filter_map(|part| Some((part, part.metrics.get("rows")?.value)))
    };
    let split_stages: BTreeSet<_> =
        with_rows().filter(|(part, _)| part.task.is_some()).map(|(part, _)| &part.stage).collect();
    let mut copies = BTreeMap::<_, BTreeMap<_, u32>>::new();
    for (part, rows) in with_rows().filter(|(part, _)| part.task.is_some() || !split_stages.contains(&part.stage)) {
        let name = (&part.stage, &part.task);
        let targets: BTreeSet<&Text> = part.source_to_target.iter().filter_map(|edge| edge.target.as_ref()).collect();
        let write = (rows.to_bits(), targets.is_empty().then_some(name), targets);
        *copies.entry(write).or_default().entry(name).or_default() += 1;
    }
    let writes = copies
        .iter()
        .map(|((rows, ..), names)| f64::from_bits(*rows) * f64::from(names.values().copied().max().unwrap_or(0)));
    writes.reduce(|sum, rows| sum + rows)
}
