//! Pairs events that have no run id, by time: an end closes the open run, and a new start aborts it.

use std::mem::take;

use events::{Phase, Time};
use jiff::SignedDuration;

use super::entry::{Closure, JOB_LANE, Place};
use super::filing::{Draft, HORIZON};
use super::report::{self, Report};
use super::shelf::{EARLIEST, LATEST, Number, Shelf, Stand};
use super::{Context, Notes};

/// How much later than a Started an end's `started_at` may be, and still mean that start.
const SAME_START: SignedDuration = SignedDuration::from_secs(60);

impl<N: Notes> Shelf<N> {
    /// Pairs the event afresh with the runs around it, so that a late one can fall between a start and an end.
    pub fn pair(&mut self, place: Place, report: Report, context: &mut Context<N>) -> bool {
        if self.has_print(&place, &report) {
            return true;
        }
        if place.lane != JOB_LANE {
            self.trim_lane(&place);
            if !self.make_room_for_part(&place, context) {
                return false;
            }
        }
        let (near, next_start) = self.around(&place, report.time);
        let heard = report.order();
        let mut drafts: Vec<Draft<N>> = near.into_iter().map(|number| self.open(number, context)).collect();
        let mut reports: Vec<Report> = drafts.iter_mut().flat_map(|draft| take(&mut draft.entry.reports)).collect();
        reports.sort_by_key(Report::order);
        let known = reports.len();
        report::insert(&mut reports, report);
        let is_news = reports.len() > known;

        let runs = split_into_runs(reports);
        let owners = assign(&runs, drafts, |spare| self.remove(spare));
        let starts = runs.iter().skip(1).map(|run| Some(run[0].start().unwrap_or(run[0].time)));
        let next_starts: Vec<Option<Time>> = starts.chain([next_start]).collect();
        let mut drafts = Vec::with_capacity(runs.len());
        for ((mut reports, owner), next_start) in runs.into_iter().zip(owners).zip(next_starts) {
            // The new event is in no other run's key, so a key that is made from it is new.
            let key = || place.id(context.name, context.historical).and_number(heard.0.0).and_number(heard.1);
            let key = || key().and_number(heard.3.unwrap_or(heard.0).0).and_number(reports[0].time.0);
            let mut draft = owner.unwrap_or_else(|| self.draft(place.clone(), key()));
            draft.entry.closed.take_if(|(closure, _)| *closure == Closure::Superseded);
            if is_news && reports.last().is_some_and(|report| report.order() == heard) {
                draft.hear();
            }
            if let Some(time) = next_start.filter(|_| draft.entry.closed.is_none()) {
                draft.entry.closed = Some((Closure::Superseded, time.max(reports[0].time)));
            }
            report::squeeze(&mut reports, false);
            draft.entry.reports = reports;
            drafts.push(draft);
        }
        self.conclude_all(drafts, context);
        true
    }

    /// Concluding one run can read its neighbours, so the others wait on the shelf.
    fn conclude_all(&mut self, drafts: Vec<Draft<N>>, context: &mut Context<N>) {
        let mut drafts = drafts.into_iter();
        let Some(first) = drafts.next() else { return };
        let mut waiting = Vec::new();
        for Draft { number, entry, before, .. } in drafts {
            let attempt = entry.attempt();
            self.put(number, entry, attempt.as_ref());
            waiting.push((number, before));
        }
        self.conclude(first, context);
        for (number, before) in waiting {
            let entry = self.take(number);
            self.conclude(Draft { number, entry, before, woken: false }, context);
        }
    }

    /// The runs that an event at this time can change, and the start of the first one after them.
    fn around(&self, place: &Place, time: Time) -> (Vec<Number>, Option<Time>) {
        let lane = |from, to| self.lane(place.family, place.lane, from, to);
        match lane(EARLIEST, LATEST).next_back().map(|number| (number, self.spine(number))) {
            None => return (Vec::new(), None),
            Some((_, last)) if time > last.last && last.stand == Stand::Ended => return (Vec::new(), None),
            Some((number, last)) if time > last.last => return (vec![number], None),
            Some(_) => {}
        }
        let mut near: Vec<Number> = lane(EARLIEST, time).rev().take(2).collect();
        let mut later = lane(time, LATEST).filter(|number| self.spine(*number).first > time);
        // A start and an end at one instant can be pulled apart, and that reaches the run after them.
        for number in later.by_ref().take(HORIZON) {
            near.push(number);
            if self.spine(number).first != self.spine(number).last {
                break;
            }
        }
        (near, later.next().map(|number| self.spine(number).first))
    }

    fn has_print(&self, place: &Place, report: &Report) -> bool {
        let prints = if place.lane == JOB_LANE { &self.job_prints } else { &self.part_prints };
        prints.covers(place.family ^ place.lane, report)
    }

    pub fn has_paired(&self, place: &Place, report: &Report) -> bool {
        let mut runs = self.lane(place.family, place.lane, EARLIEST, report.time);
        runs.next_back().is_some_and(|number| report.time <= self.spine(number).last) || self.has_print(place, report)
    }

    /// Parts leave with their job. Those whose job says nothing leave by a horizon of their own.
    fn trim_lane(&mut self, place: &Place) {
        let runs = || self.lane(place.family, place.lane, EARLIEST, LATEST);
        let Some(oldest) = runs().nth(HORIZON).and_then(|_| runs().next()) else { return };
        let spine = self.spine(oldest);
        let job = self.lane(place.family, JOB_LANE, EARLIEST, spine.first).next_back().map(|job| self.spine(job));
        if spine.stand != Stand::Open && job.is_none_or(|job| job.stand != Stand::Open && job.last < spine.first) {
            self.retire_paired_part(oldest);
        }
    }
}

fn has_ended(run: &[Report]) -> bool {
    run.last().is_some_and(|report| report.phase.is_end())
}

fn continues(run: &[Report], report: &Report) -> bool {
    let last = run.last().expect("a run has a report");
    let start = run.iter().find_map(Report::start);
    if last.phase.is_end() {
        let same_start =
            report.started_at.is_none() || last.started_at.is_none() || report.started_at == last.started_at;
        report.phase.is_end() && report.time == last.time && same_start
    } else if report.phase == Phase::Started {
        report.time == run[0].time
    } else {
        report.started_at.zip(start).is_none_or(|(claimed, start)| claimed <= start + SAME_START)
    }
}

fn split_into_runs(mut reports: Vec<Report>) -> Vec<Vec<Report>> {
    let mut runs: Vec<Vec<Report>> = Vec::new();
    reports.reverse();
    while let Some(time) = reports.last().map(|report| report.time) {
        let mut at_once = reports.split_off(reports.partition_point(|report| report.time > time));
        at_once.reverse();
        // Runs that follow back to back: the end is of the open run, and the start is of the next.
        if runs.last().is_some_and(|run| !has_ended(run)) && has_ended(&at_once) {
            at_once.sort_by_key(|report| report.phase == Phase::Started);
        }
        for report in at_once {
            match runs.last_mut() {
                Some(run) if continues(run, &report) => run.push(report),
                _ => runs.push(vec![report]),
            }
        }
    }
    runs
}

/// Each known run keeps its key, and stays with the report that it is anchored to, so that an end is judged once.
fn assign<N: Notes>(
    runs: &[Vec<Report>],
    drafts: Vec<Draft<N>>,
    mut discard: impl FnMut(Number),
) -> Vec<Option<Draft<N>>> {
    let mut owners: Vec<Option<Draft<N>>> = runs.iter().map(|_| None).collect();
    let mut displaced = Vec::new();
    for draft in drafts {
        let holds_anchor = |run: &Vec<Report>| {
            draft.entry.anchor.is_some_and(|anchor| match anchor.phase {
                Phase::Running => run[0].time <= anchor.time && run.iter().any(|report| report.time >= anchor.time),
                phase => run.iter().any(|report| (report.time, report.phase) == (anchor.time, phase)),
            })
        };
        match runs.iter().zip(&mut owners).find(|(run, owner)| owner.is_none() && holds_anchor(run)) {
            Some((_, owner)) => *owner = Some(draft),
            None => displaced.push(draft),
        }
    }
    for mut draft in displaced {
        (draft.entry.anchor, draft.entry.closed, draft.entry.notes) = (None, None, N::default());
        match owners.iter_mut().find(|owner| owner.is_none()) {
            Some(owner) => *owner = Some(draft),
            None => discard(draft.number),
        }
    }
    owners
}
