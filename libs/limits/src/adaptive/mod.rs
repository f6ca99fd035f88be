//! The default method: limits around a forecast that knows the series' seasons, trend and habits.
//!
//! Each part answers one question, about positions on the series' [`Scale`]. `outlook` draws limits from their answers,
//! and this file decides which parts a value may teach.

mod bursts;
mod cycle;
mod drift;
mod empties;
mod forecast;
mod outlook;
mod repeats;
mod scale;
mod season;
mod slot;
mod special_days;
mod spread;

use events::{OutlierKind, Time};
use serde::{Deserialize, Serialize};

use self::bursts::{Bursts, Reading};
use self::cycle::Cycle;
use self::drift::Drift;
use self::empties::Empties;
use self::forecast::Forecaster;
use self::outlook::Outlook;
use self::repeats::Repeats;
use self::scale::Scale;
use self::special_days::SpecialDays;
use self::spread::Spread;
use crate::{Calendar, Limits, SHIFT_RUNS, Sample, Settings, Verdict};

/// Keeps a constant series from dividing by zero, and lets its spread grow again.
const LEAST_ERROR: f32 = 0.002;
/// Where bursts are a habit, one must last this many runs to be a new level.
const LONGEST_BURST: usize = 20;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Below,
    Above,
}

impl Side {
    fn of(miss: f32) -> Side {
        if miss < 0.0 { Side::Below } else { Side::Above }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Adaptive {
    scale: Scale,
    forecaster: Forecaster,
    spread: Spread,
    drift: Drift,
    /// Below and above.
    bursts: [Bursts; 2],
    special_days: SpecialDays,
    repeats: Repeats,
    empties: Empties,
    zero_is_empty: bool,
    /// Odd values in a row, negative for those below.
    streak: i8,
    /// Values in a row that the scale is too coarse for. A series that has shrunk so far needs a new one.
    dwarfed: u8,
    samples: u32,
}

fn median(mut values: Vec<f32>) -> f32 {
    values.sort_by(f32::total_cmp);
    0.5 * (values[(values.len() - 1) / 2] + values[values.len() / 2])
}

impl Adaptive {
    /// Starts from medians, so that a cold first run or a weekend among the first values does no harm.
    pub fn fit(first: &[(Time, f64)], zero_is_empty: bool, calendar: &Calendar) -> Self {
        let values: Vec<f64> = first.iter().map(|&(_, value)| value).collect();
        let scale = Scale::fit(&values);
        let positions: Vec<f32> = values.iter().map(|&value| scale.position(value)).collect();
        let level = median(positions.clone());
        let error = median(positions.iter().map(|position| (position - level).abs()).collect());
        let mut model = Adaptive {
            scale,
            forecaster: Forecaster::new(level, 1.2 * error),
            spread: Spread::new(2.0 * error),
            drift: Drift::default(),
            bursts: Default::default(),
            special_days: SpecialDays::default(),
            repeats: Repeats::default(),
            empties: Empties::fit(&values),
            zero_is_empty,
            streak: 0,
            dwarfed: 0,
            samples: first.len() as u32,
        };
        let mut previous = None;
        for (&(at, value), position) in first.iter().zip(positions) {
            let gap = previous.replace(at).map(|previous| at.seconds_since(previous).max(0.0) as f32);
            gap.inspect(|&gap| model.forecaster.pass(gap));
            let outlook = model.outlook(calendar.moment(at));
            model.repeats.is_stuck_at(value);
            model.learn_bursts(&outlook, position, false, gap.unwrap_or(0.0));
            model.learn_forecast(&outlook, position);
        }
        model.forecaster.forget_streak();
        model
    }

    pub fn limits(&self, at: Time, settings: &Settings) -> Option<Limits> {
        (self.samples >= settings.min_runs).then(|| self.outlook(settings.calendar.moment(at)).limits)
    }

    /// `gap` is the seconds since the last value.
    pub fn observe(&mut self, sample: Sample, gap: f32, settings: &Settings) -> Option<Verdict> {
        let judged = self.samples >= settings.min_runs;
        let position = self.scale.position(sample.value);
        let mut outlook = self.outlook(settings.calendar.moment(sample.at));
        if !sample.is_empty_load() && outlook.limits.breach(sample.value).is_some() && self.go_back(&outlook, position)
        {
            outlook = self.outlook(outlook.moment);
        }
        let mut verdict = Verdict::of(sample.value, outlook.limits);
        let outlier = verdict.kind.is_some();
        let teaches = !sample.is_empty_load() || self.empties.may_teach();

        self.forecaster.pass(gap);
        self.samples = self.samples.saturating_add(1);
        self.zero_is_empty = sample.zero_is_empty;
        if !outlook.moment.holiday {
            self.empties.allow_for_weekends(self.forecaster.early_pace());
            self.empties.learn(sample.value == 0.0);
        }
        if self.repeats.is_stuck_at(sample.value) || sample.is_empty_load() && self.empties.is_silence() {
            verdict.kind = verdict.kind.or(Some(OutlierKind::Stuck));
        }
        if teaches && !self.learn_special_day(&outlook, position) {
            if !outlier {
                self.scale.note(sample.value);
            }
            self.learn_bursts(&outlook, position, outlier, gap);
            verdict.kind = self.learn_level(&outlook, sample, position, outlier).or(verdict.kind);
        }
        self.dwarfed = if self.scale.dwarfs(sample.value) { self.dwarfed + 1 } else { 0 };
        if self.dwarfed == u8::MAX || self.dwarfed > 0 && verdict.kind == Some(OutlierKind::Shift) {
            self.restart(sample.at, sample.value, &settings.calendar);
        }
        judged.then_some(verdict)
    }

    /// Returns the level to where it was a short while ago, if that is where this value lies. The end of an incident
    /// is no second incident.
    fn go_back(&mut self, outlook: &Outlook, position: f32) -> bool {
        let (miss, by) = (position - outlook.forecast.settled, -self.drift.departure());
        let back = (miss - by).abs() < (2.0 * self.spread.sigma() + 0.15 * by.abs()).min(0.7 * by.abs());
        if back {
            self.forecaster.go_home();
            self.drift.moved(by);
            self.streak = 0;
        }
        back
    }

    /// Returns whether the day explains the value, which then says nothing of other days.
    fn learn_special_day(&mut self, outlook: &Outlook, position: f32) -> bool {
        let miss = position - outlook.forecast.centre;
        self.special_days.learn(outlook.moment, miss, outlook.is_odd(position) && self.streak == 0 && position != 0.0);
        outlook.moment.holiday || outlook.effect.is_some_and(|effect| effect.is_expected() || effect.explains(miss))
    }

    fn learn_bursts(&mut self, outlook: &Outlook, position: f32, outlier: bool, gap_seconds: f32) {
        for (side, sign) in [(Side::Below, -1.0), (Side::Above, 1.0)] {
            let (position, centre) = (sign * position, sign * outlook.forecast.settled);
            let burst = position > sign * outlook.ordinary[side as usize];
            self.bursts[side as usize].learn(side, Reading { position, centre, burst, outlier, gap_seconds });
        }
    }

    fn learn_forecast(&mut self, outlook: &Outlook, position: f32) {
        let (forecast, odd) = (&outlook.forecast, outlook.is_odd(position));
        self.forecaster.learn(forecast, outlook.moment, position, odd, self.streak != 0, 3.0 * self.spread.sigma());
        let foreseen_empty = position == 0.0 && forecast.centre.abs() < 0.01;
        if self.streak == 0 && !foreseen_empty {
            self.spread.learn(position - forecast.centre, outlook.spread_slot);
        }
    }

    /// Returns the lasting change that this value completes, if any.
    fn learn_level(&mut self, outlook: &Outlook, sample: Sample, position: f32, outlier: bool) -> Option<OutlierKind> {
        let (miss, odd) = (position - outlook.forecast.centre, outlook.is_odd(position));
        let counts = odd && (!sample.is_empty_load() || self.empties.is_familiar());
        let step = if counts { miss.signum() as i8 } else { 0 };
        // An empty weekend neither ends a streak nor says anything of the level.
        let idle = position == 0.0 && !odd && outlook.forecast.cycle != Cycle::Flat;
        if !idle && self.streak != 0 && self.streak.signum() != step {
            self.streak = 0;
            self.forecaster.forget_streak();
        }
        self.learn_forecast(outlook, position);
        self.streak += step;
        if self.drift.departure() == 0.0 {
            self.forecaster.mark_home();
        }

        let (streak, bursty) = (self.streak.unsigned_abs(), self.bursts[Side::of(miss) as usize].is_habit());
        if usize::from(streak) >= if bursty { LONGEST_BURST } else { SHIFT_RUNS } {
            self.forecaster.adopt_streak(streak);
            if self.forecaster.is_daily() {
                self.special_days.forget_new(outlook.moment);
            }
            self.settle(sample.value, miss);
            return outlier.then_some(OutlierKind::Shift);
        }
        if odd && bursty || idle || !outlook.forecast.sure || odd && !counts {
            return None;
        }
        let moved = self.drift.learn(position - outlook.forecast.settled, self.spread.sigma(), streak > 0)?;
        self.forecaster.shift(moved.by);
        self.streak = 0;
        moved.kind.filter(|_| !self.bursts[Side::Above as usize].is_habit())
    }

    /// Starts life at a new level, to which the forecaster has just moved.
    fn settle(&mut self, value: f64, by: f32) {
        self.scale.note(value);
        self.spread.doubt();
        self.drift.moved(by);
        self.streak = 0;
    }

    /// Keeps the seasons and the spread if a change of level explains the value, and otherwise starts again from it.
    pub fn accept(&mut self, at: Time, value: f64, calendar: &Calendar) {
        let moment = calendar.moment(at);
        let by = self.forecaster.surprise(moment, self.scale.position(value));
        self.forecaster.shift_for_good(by);
        self.settle(value, by);
        self.drift.forget_departure();
        (self.bursts, self.special_days) = Default::default();
        if value == 0.0 || self.scale.dwarfs(value) || self.outlook(moment).limits.breach(value).is_some() {
            self.restart(at, value, calendar);
        }
    }

    /// Takes one value as all that is known, with limits that start wide.
    fn restart(&mut self, at: Time, value: f64, calendar: &Calendar) {
        let fresh = Adaptive::fit(&[(at, value); 2], self.zero_is_empty, calendar);
        *self = Adaptive { samples: self.samples, spread: Spread::new(0.05), ..fresh };
    }
}
