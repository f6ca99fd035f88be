//! Finds a run's newest attempt among its reports.

use events::{Phase, Time};

use super::report::Report;

const EVER: Time = Time(i64::MIN);

#[derive(Clone, Copy)]
pub(super) struct Attempt {
    /// The highest number that the sender gave.
    given: Option<i32>,
    /// From this time on, a report with no number belongs to the highest.
    unnumbered_from: Time,
    /// The last end that a start came after. Whatever is not later than it belongs to an earlier attempt.
    after: Option<Time>,
    pub start: Option<Time>,
    /// The place of the winning end among the reports.
    pub end: Option<usize>,
    pub first: Time,
    pub last: Time,
}

impl Attempt {
    /// `reports` are in order. A run that is known only by its parts has none, and no attempt.
    pub fn newest(reports: &[Report]) -> Option<Attempt> {
        let given = reports.iter().map(|report| report.attempt).max()?;
        let unnumbered_from = unnumbered_from(reports, given);
        let mut attempt =
            Attempt { given, unnumbered_from, after: None, start: None, end: None, first: EVER, last: EVER };

        let last_start = attempt.own(reports).filter_map(Report::start).max();
        attempt.after = attempt.ends(reports).rfind(|end| Some(*end) < last_start);
        attempt.end = reports.iter().rposition(|report| report.phase.is_end() && attempt.has(report));
        attempt.start = attempt.end.and_then(|at| reports[at].started_at).or_else(|| attempt.first_start(reports));
        attempt.first = attempt.own(reports).next()?.time;
        attempt.last = attempt.own(reports).next_back()?.time;
        Some(attempt)
    }

    pub fn holds(&self, time: Time, number: Option<i32>) -> bool {
        Some(time) > self.after && if number.is_some() { number == self.given } else { time >= self.unnumbered_from }
    }

    pub fn has(&self, report: &Report) -> bool {
        self.holds(report.time, report.attempt)
    }

    pub fn own(self, reports: &[Report]) -> impl DoubleEndedIterator<Item = &Report> {
        reports.iter().filter(move |report| self.has(report))
    }

    /// The sender's number; failing that a count, from the second attempt on.
    pub fn number(&self, reports: &[Report]) -> Option<i32> {
        if self.given.is_some() || self.after.is_none() {
            return self.given;
        }
        let (mut number, mut ended) = (1, None);
        for report in reports {
            if ended.is_some() && report.start() > ended {
                (number, ended) = (number + 1, None);
            }
            if report.phase.is_end() {
                ended = ended.or(Some(report.time));
            }
        }
        Some(number)
    }

    fn ends(self, reports: &[Report]) -> impl DoubleEndedIterator<Item = Time> {
        self.own(reports).filter(|report| report.phase.is_end()).map(|report| report.time)
    }

    /// With times in whole minutes, a retry can start at the very instant of the failure before it.
    fn first_start(&self, reports: &[Report]) -> Option<Time> {
        let starts = || self.own(reports).filter_map(Report::start);
        let last_end = self.ends(reports).next_back();
        let retried = self.ends(reports).rfind(|end| Some(*end) < last_end && starts().any(|start| start == *end));
        retried.or_else(|| starts().min())
    }
}

/// An attempt begins with its Started. If that was sent with no number, it begins after the last word of the one before.
fn unnumbered_from(reports: &[Report], given: Option<i32>) -> Time {
    let Some(first) = reports.iter().position(|report| given.is_some() && report.attempt == given) else {
        return EVER;
    };
    if reports[first].phase == Phase::Started {
        return reports[first].time;
    }
    let is_earlier = |report: &&Report| report.attempt.is_some() || (given > Some(1) && report.phase.is_end());
    let earlier = reports[..first].iter().rfind(is_earlier);
    earlier.map_or(EVER, |report| Time(report.time.0.saturating_add(1)))
}
