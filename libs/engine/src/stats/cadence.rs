//! Notices that a job with no `due` has stopped, if it has been running regularly.
//!
//! Gaps between runs are measured in working time: local time, less holidays and the days of the week that the job
//! takes off. So a weekday job has the same gap over a weekend as over any night.

use events::{Day, Level, Run, Time, words};
use limits::Calendar;
use serde::{Deserialize, Serialize};

use super::config::Settings;
use super::job::Summary;
use super::{Step, say};

const DAY: i64 = 86_400;
const GAPS: usize = 12;
const FEWEST_GAPS: usize = 8;
/// Runs closer than this are one batch.
const SHORTEST_GAP: i64 = 60;
/// A job must be seen through a night before its silence means anything.
const SHORTEST_HISTORY: i64 = 20 * 3600;
const SHORTEST_GRACE: i64 = 600;
const WEEK: i64 = 7;
const EVERY_DAY: u8 = 0x7f;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Cadence {
    /// Local seconds of the first and the newest run.
    span: Option<(i64, i64)>,
    /// Bit n is set if the job ran n days before its newest run.
    days: u16,
    /// The newest first; zero where there is none yet.
    gaps: [u32; GAPS],
    /// The longest gap of this stretch and of the one before, which remembers nights that the last few gaps do not.
    longest: [u32; 2],
    /// When this stretch began, and how many gaps it has.
    stretch: (i64, u32),
    /// When the next run should have begun, and when that is to be said.
    expected: Option<(Time, Time)>,
    overdue: bool,
}

impl Cadence {
    pub fn wake_at(&self) -> Option<Time> {
        self.expected.filter(|_| !self.overdue).map(|(_, say_at)| say_at)
    }

    pub fn is_overdue(&self) -> bool {
        self.overdue
    }

    /// Stops waiting. Returns when the run was expected, if it had been called overdue.
    pub fn stand_down(&mut self) -> Option<Time> {
        let expected = self.expected.take();
        expected.filter(|_| std::mem::take(&mut self.overdue)).map(|(time, _)| time)
    }

    fn record(&mut self, local: i64, calendar: &Calendar) {
        let (first, previous) = self.span.unwrap_or((local, local));
        let days_on = u32::try_from(local.div_euclid(DAY) - previous.div_euclid(DAY)).unwrap_or(u32::MAX);
        self.days = self.days.checked_shl(days_on).unwrap_or(0) | 1;
        self.span = Some((first, local));
        let gap = if local - previous > (WEEK + 1) * DAY {
            local - previous
        } else {
            self.working_time(previous, local, calendar)
        };
        if gap < SHORTEST_GAP {
            return;
        }
        let gap = gap.try_into().unwrap_or(u32::MAX);
        self.gaps.rotate_right(1);
        self.gaps[0] = gap;
        if local - self.stretch.0 > (WEEK + 1) * DAY && self.stretch.1 >= GAPS as u32 || self.stretch.0 == 0 {
            (self.stretch, self.longest) = ((local, 0), [0, self.longest[0]]);
        }
        self.stretch.1 = self.stretch.1.saturating_add(1);
        self.longest[0] = self.longest[0].max(gap);
    }

    /// Bit n is set if the job works on the day of the week that was n days before its newest run. It does if it ran
    /// on that day in both of the last two weeks. Of days not yet seen, weekends are taken to be off.
    fn working_days(&self) -> u8 {
        let Some((first, newest)) = self.span else { return EVERY_DAY };
        let today = newest.div_euclid(DAY);
        let seen = (1u32 << (today - first.div_euclid(DAY) + 1).min(2 * WEEK)) - 1;
        let (this_week, last_week) = (self.days as u8 & EVERY_DAY, (self.days >> WEEK) as u8 & EVERY_DAY);
        let (seen_once, seen_twice) = (seen as u8 & EVERY_DAY, (seen >> WEEK) as u8);
        // Day 0 was a Thursday, so days 2 and 3 were a weekend.
        let weekend = 1 << (today - 2).rem_euclid(WEEK) | 1 << (today - 3).rem_euclid(WEEK);
        let working = (this_week & (last_week | !seen_twice) | !seen_once & !weekend) & EVERY_DAY;
        let is_weekly = ((this_week ^ last_week) & seen_twice).count_ones() <= 1;
        if is_weekly && working != 0 { working } else { EVERY_DAY }
    }

    fn works_on(&self, calendar: &Calendar) -> impl Fn(i64) -> bool {
        let (working, today) = (self.working_days(), self.span.map_or(0, |(_, newest)| newest.div_euclid(DAY)));
        move |day| working >> (today - day).rem_euclid(WEEK) & 1 == 1 && !calendar.is_holiday(Day(day as i32).date())
    }

    fn working_time(&self, from: i64, to: i64, calendar: &Calendar) -> i64 {
        let days = (from.div_euclid(DAY)..=to.div_euclid(DAY)).filter({
            let works_on = self.works_on(calendar);
            move |day| works_on(*day)
        });
        days.map(|day| to.min((day + 1) * DAY) - from.max(day * DAY)).sum()
    }

    /// The usual gap, if all but a sixth of the gaps are within a fifth of it.
    fn usual_gap(&self) -> Option<i64> {
        let (first, newest) = self.span?;
        let mut gaps = self.gaps;
        let gaps = &mut gaps[..self.gaps.iter().take_while(|gap| **gap > 0).count()];
        if gaps.len() < FEWEST_GAPS || newest - first < SHORTEST_HISTORY {
            return None;
        }
        let usual = *gaps.select_nth_unstable(gaps.len() / 2).1;
        (gaps.iter().filter(|gap| gap.abs_diff(usual) > usual / 5).count() <= gaps.len() / 6).then_some(usual.into())
    }

    /// Seconds from the newest run until the next should have begun, and until it is overdue.
    fn patience(&self, calendar: &Calendar) -> Option<(i64, i64)> {
        let (usual, (_, newest)) = (self.usual_gap()?, self.span?);
        let longest = i64::from(self.longest[0].max(self.longest[1]));
        let mut expected = newest + longest;
        if longest <= (WEEK + 1) * DAY {
            let works_on = self.works_on(calendar);
            let mut day = newest.div_euclid(DAY);
            while day * DAY <= expected {
                expected += if works_on(day) { 0 } else { (day + 1) * DAY - newest.max(day * DAY) };
                day += 1;
            }
        }
        let grace = (usual / 2).max(longest / 4).clamp(SHORTEST_GRACE, 4 * DAY);
        Some((expected - newest, expected - newest + grace))
    }
}

impl Summary {
    /// Takes the first word of a job-level attempt.
    pub fn beat(&mut self, run: &Run, settings: &Settings, step: &mut Step) {
        let time = run.started_at.unwrap_or(run.time).min(step.now);
        let local = time.0.div_euclid(1000) + i64::from(settings.zone().to_offset(time.timestamp()).seconds());
        if self.cadence.span.is_some_and(|(_, newest)| local < newest + SHORTEST_GAP) {
            return;
        }
        if let Some(expected) = self.cadence.stand_down() {
            let message = format!("{} is running again", step.name);
            step.out.push(say::lateness(step, &self.owner, Some(run), Level::OK, expected, message).into());
        }
        let calendar = &settings.limits.calendar;
        self.cadence.record(local, calendar);
        // History raises nothing: its job may be long gone, or not yet sending live.
        let patience = (settings.due.is_none() && !run.historical).then(|| self.cadence.patience(calendar)).flatten();
        let times =
            patience.map(|(expected, overdue)| (time.plus_seconds(expected as f64), time.plus_seconds(overdue as f64)));
        self.cadence.expected = times;
    }

    pub fn check_cadence(&mut self, step: &mut Step) {
        let cadence = &mut self.cadence;
        let Some((expected, _)) = cadence.expected.filter(|_| cadence.wake_at().is_some_and(|time| time <= step.now))
        else {
            return;
        };
        cadence.overdue = true;
        let late = words::duration(step.now.seconds_since(expected));
        let message = format!("{} has been running regularly, and its next run is {late} overdue", step.name);
        step.out.push(say::lateness(step, &self.owner, None, Level::Warning, expected, message).into());
    }
}
