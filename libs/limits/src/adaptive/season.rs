//! One way to forecast: a level, plus an offset for each slot of a cycle, such as the days of the week.

use serde::{Deserialize, Serialize};

use super::cycle::Cycle;
use super::slot::Slot;
use crate::calendar::Moment;

// A gain is the share of a miss that an estimate takes on.
const LEVEL_GAIN: f32 = 0.025;
const SLOT_GAIN: f32 = 0.06;
const RECENT_GAIN: f32 = 0.35;
const ERROR_GAIN: f32 = 0.01;
/// The level's gains over one cycle add up to no more than this, or it would take the pattern away from the slots.
const CYCLE_GAIN: f32 = 2.0;
/// A miss is wide from this many mean errors, and teaches as if it were no wider.
const WIDE: f32 = 2.1;
/// A wide miss confirms the last one if it is on the same side, and at most this many times as wide.
const CONFIRMS: f32 = 1.2;
/// The share of `recent` that is put down to the times, and so kept out of a slot.
const PASSING: f32 = 0.35;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Season {
    pub cycle: Cycle,
    pub level: f32,
    /// The mean size of its misses, which decides how much it is believed.
    pub error: f32,
    /// Its latest misses, smoothed: a busy hour tends to be followed by another.
    pub recent: f32,
    /// The sum of its misses over the current streak of odd values.
    pub missed: f32,
    /// The sum of its shifts since the series left its earlier level.
    pub departure: f32,
    /// The part of the level that came by shifts less than a cycle ago. The slots learn as if it were not there: what
    /// looks like a shift each morning and another each evening is a pattern for them to take over.
    pub lift: f32,
    lifted_seconds: f32,
    tested: u8,
    /// The current visit, and how many its slot had before.
    visit: i32,
    visits_before: u8,
    slots: Box<[Slot]>,
}

#[derive(Clone, Copy, Default)]
pub struct Guess {
    pub position: f32,
    /// Earlier visits to the slot. With none, the guess is worth nothing.
    pub visits: u8,
    /// How far off the guess may be, as it rests on one visit.
    pub doubt: f32,
    /// It only echoes an earlier run of this very visit.
    pub echo: bool,
}

/// What all seasons learn from one run.
#[derive(Clone, Copy)]
pub struct Lesson {
    pub moment: Moment,
    pub position: f32,
    pub expected: f32,
    /// Beyond what the forecast and the spread allow.
    pub odd: bool,
    /// The smallest of the seasons' misses.
    pub least_miss: f32,
    /// The share of `recent` that carries over to the next run.
    pub carry: f32,
    /// The usual seconds between runs.
    pub pace: f32,
    /// Since the first of the odd values in a row.
    pub streak_seconds: f32,
    /// One over the runs since the level was last set.
    pub youth: f32,
}

impl Season {
    pub fn new(cycle: Cycle, level: f32, error: f32) -> Self {
        let slots = vec![Slot::default(); cycle.shape().1].into();
        Season { cycle, level, error, visit: i32::MIN, slots, ..Season::default() }
    }

    pub fn guess(&self, moment: Moment) -> Guess {
        let (visit, slot) = self.cycle.locate(moment);
        match self.slots.get(slot) {
            None => Guess { position: self.level, visits: u8::MAX, ..Guess::default() },
            Some(slot) => Guess {
                position: slot.offset().map_or(0.0, |offset| self.level + offset),
                visits: if visit == self.visit { self.visits_before } else { slot.visits },
                doubt: if slot.visits == 1 { slot.other() } else { 0.0 },
                echo: slot.visits == 1 && visit == self.visit,
            },
        }
    }

    pub fn knows_this_slot(&self) -> bool {
        self.slots.is_empty() || self.visits_before > 0
    }

    pub fn shift(&mut self, by: f32) {
        if by * self.lift <= 0.0 {
            self.lifted_seconds = 0.0;
        }
        self.departure += by;
        (self.level, self.lift, self.recent, self.missed) = (self.level + by, self.lift + by, 0.0, 0.0);
    }

    /// Returns whether its slot, which had been visited before, started again from this value.
    pub fn learn(&mut self, guess: Guess, lesson: &Lesson) -> bool {
        let miss = lesson.position - guess.position;
        let wide = WIDE * self.error.max(super::LEAST_ERROR);
        let (slot_seconds, cycle_seconds) = (self.cycle.shape().0, self.cycle.seconds());
        let (runs_per_visit, runs_per_cycle) =
            ((slot_seconds as f32 / lesson.pace).max(1.0), cycle_seconds / lesson.pace);
        self.lifted_seconds += lesson.pace;
        // A cycle of a few runs has no room for a shift and its return.
        if self.lifted_seconds > cycle_seconds || runs_per_cycle < 10.0 {
            self.lift = 0.0;
        }
        let restarted = self.learn_slot(guess, wide, runs_per_visit, lesson);
        if guess.visits == 0 {
            return false;
        }
        // A fault that no season foresaw costs each of them little. Missing what another foresaw costs in full.
        let charge = (miss - lesson.carry * self.recent).abs() - (lesson.least_miss - wide).max(0.0);
        self.tested = self.tested.saturating_add(1);
        let gain = (2.0 / (f32::from(self.tested) + 4.0)).max(ERROR_GAIN / runs_per_visit.min(4.0));
        self.error += gain * (charge - self.error);

        let idle = guess.position == 0.0 && miss == 0.0;
        if restarted || idle {
            return restarted;
        }
        if lesson.odd {
            self.missed += miss;
        } else {
            let gain = LEVEL_GAIN.max(lesson.youth).min(CYCLE_GAIN / runs_per_cycle.max(1.0));
            let step = gain * miss.clamp(-wide, wide);
            self.level += step;
            self.lift += if self.lift == 0.0 { 0.0 } else { step };
            self.recent += RECENT_GAIN * (miss - self.recent).clamp(-2.0 * wide, 2.0 * wide);
        }
        false
    }

    /// Returns whether the slot started again from this value.
    fn learn_slot(&mut self, guess: Guess, wide: f32, runs_per_visit: f32, lesson: &Lesson) -> bool {
        let (visit, slot) = self.cycle.locate(lesson.moment);
        let Some(slot) = self.slots.get_mut(slot) else { return false };
        let miss = lesson.position - guess.position + self.lift;
        let passing = PASSING * self.recent;
        if std::mem::replace(&mut self.visit, visit) != visit {
            self.visits_before = guess.visits;
            let is_wide = miss.abs().min((miss - self.recent).abs()) > wide;
            let confirms = miss * slot.other() > 0.0 && miss.abs() < CONFIRMS * slot.other().abs();
            // A streak that has gone round the whole cycle is about the level.
            let everywhere = lesson.streak_seconds > 0.9 * self.cycle.seconds();
            if guess.visits == 0 || is_wide && (guess.visits == 1 || confirms) && !everywhere {
                // The slot now explains what the shift did.
                (self.level, self.departure, self.lift) = (self.level - self.lift, self.departure - self.lift, 0.0);
                let offset = (lesson.position != 0.0).then_some(lesson.position - self.level - passing);
                *slot = Slot::new(offset, if guess.visits == 0 { lesson.expected - lesson.position } else { -miss });
                return true;
            }
            slot.visits = slot.visits.saturating_add(1);
            slot.set_other(if is_wide { miss } else { 0.0 });
        }
        match slot.offset() {
            None if miss != 0.0 && miss.abs() < wide => slot.set_offset(self.lift - self.level),
            None => {}
            Some(offset) if guess.visits == 0 => slot.set_offset(offset + miss / runs_per_visit.min(4.0)),
            Some(offset) => {
                let gain = (1.0 / f32::from(slot.visits)).max(SLOT_GAIN) / runs_per_visit;
                slot.set_offset(offset + gain * (miss - lesson.carry * passing).clamp(-wide, wide));
            }
        }
        false
    }
}
