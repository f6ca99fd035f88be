//! Blends the seasons' guesses, believing each as far as its record allows.

use serde::{Deserialize, Serialize};

use super::LEAST_ERROR;
use super::cycle::Cycle;
use super::season::{Guess, Lesson, Season};
use crate::calendar::{DAY, HOUR, Moment};

const MOST_SEASONS: usize = 4;
/// The limits take in the guess of any season that has at least this weight beside the best one's 1.
const CREDIBLE: f32 = 0.2;
/// A season has had little chance to show its worth while its slots are new.
const CREDIBLE_WHILE_NEW: f32 = 0.003;
/// A series counts as seasonal when a season's error is under this share of the plain level's.
const SEASONAL: f32 = 0.8;
const TREND_GAIN: f32 = 0.0002;
const TREND_FADE: f32 = 0.006;
const CARRY_GAIN: f32 = 0.01;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Forecaster {
    /// The first is the plain level.
    seasons: Vec<Season>,
    /// For a job that runs several times an hour: what the minute adds to any season's guess.
    minutes: Option<Box<Season>>,
    /// Growth per run.
    trend: f32,
    /// The means of miss times `recent`, and of `recent` squared. Their ratio is how much of a miss carries over.
    carry: [f32; 2],
    /// The usual seconds between runs.
    pace: f32,
    age_seconds: f32,
    streak_seconds: f32,
    runs: u16,
    runs_at_level: u16,
}

/// Positions on the series' scale.
pub struct Forecast {
    pub centre: f32,
    /// The centre without the latest runs' pull, which would hide a drift.
    pub settled: f32,
    /// The lowest and the highest credible guess.
    pub span: [f32; 2],
    pub cycle: Cycle,
    /// False while it rests on one visit to a slot.
    pub sure: bool,
    recent: f32,
    carry: f32,
    minute: Guess,
    by_minute: f32,
    guesses: [Guess; MOST_SEASONS],
}

impl Forecaster {
    pub fn new(level: f32, error: f32) -> Self {
        let seasons = [Cycle::Flat, Cycle::Weekday].map(|cycle| Season::new(cycle, level, error)).into();
        Forecaster { seasons, pace: DAY as f32, runs_at_level: 4, ..Forecaster::default() }
    }

    pub fn is_daily(&self) -> bool {
        self.pace > 18.0 * HOUR as f32
    }

    /// The seconds between runs, while a job that runs several times a day may yet meet its first weekends.
    pub fn early_pace(&self) -> Option<f32> {
        (!self.is_daily() && self.age_seconds < 15.0 * DAY as f32).then_some(self.pace)
    }

    fn is_seasonal(&self, season: &Season) -> bool {
        season.error + LEAST_ERROR < SEASONAL * (self.seasons[0].error + LEAST_ERROR)
    }

    pub fn forecast(&self, moment: Moment) -> Forecast {
        // Only a season that has proved itself may pass off a change as its slot's.
        self.blend(moment, |season| self.is_seasonal(season))
    }

    fn blend(&self, moment: Moment, may_echo: impl Fn(&Season) -> bool) -> Forecast {
        let minute = self.minutes.as_ref().map(|minutes| minutes.guess(moment));
        let minute_guess = minute.unwrap_or_default();
        let minute = minute.filter(|guess| guess.visits > 0 && !guess.echo).unwrap_or_default();
        let mut guesses = [Guess::default(); MOST_SEASONS];
        let mut best = 0;
        for (place, season) in self.seasons.iter().enumerate() {
            guesses[place] = season.guess(moment);
            if guesses[place].echo && !may_echo(season) {
                guesses[place].visits = 0;
            }
            if guesses[place].visits > 0 && season.error < self.seasons[best].error {
                best = place;
            }
        }
        let carry = (self.carry[0] / self.carry[1].max(1e-12)).clamp(0.0, 1.0);
        let least_error = self.seasons[best].error + LEAST_ERROR;
        let (mut weights, mut settled, mut recent, mut span) = (0.0, 0.0, 0.0, [f32::MAX, f32::MIN]);
        for (season, guess) in self.seasons.iter().zip(guesses).filter(|(_, guess)| guess.visits > 0) {
            let weight = (least_error / (season.error + LEAST_ERROR)).powi(8);
            weights += weight;
            settled += weight * guess.position;
            recent += weight * season.recent;
            if weight >= if guess.visits == 1 { CREDIBLE_WHILE_NEW } else { CREDIBLE } {
                let position = guess.position + minute.position + carry * season.recent;
                span = [span[0].min(position + guess.doubt.min(0.0)), span[1].max(position + guess.doubt.max(0.0))];
            }
        }
        let (settled, recent) = (settled / weights + minute.position, recent / weights);
        let centre = settled + carry * recent;
        let span = [span[0].min(centre) + minute.doubt.min(0.0), span[1].max(centre) + minute.doubt.max(0.0)];
        let named = if self.is_seasonal(&self.seasons[best]) { best } else { 0 };
        let (cycle, sure) = (self.seasons[named].cycle, guesses[named].visits > 1);
        Forecast {
            centre,
            settled,
            span,
            cycle,
            sure,
            recent,
            carry,
            minute: minute_guess,
            by_minute: minute.position,
            guesses,
        }
    }

    /// Notes the seconds since the last run, and takes on the cycles that so frequent a job can show.
    pub fn pass(&mut self, gap: f32) {
        self.runs = self.runs.saturating_add(1);
        self.pace += (gap.clamp(1.0, DAY as f32) - self.pace) * (1.0 / f32::from(self.runs)).max(0.05);
        self.age_seconds += gap;
        self.streak_seconds += gap;
        if self.is_daily() || self.age_seconds < HOUR as f32 {
            return;
        }
        let Season { level, error, .. } = self.seasons[0];
        if self.pace < 40.0 * 60.0 && self.minutes.is_none() {
            self.minutes = Some(Box::new(Season::new(Cycle::Minute, 0.0, error)));
        }
        for (place, cycle, age) in [(2, Cycle::Hour, HOUR), (3, Cycle::WeekdayHour, DAY)] {
            if self.seasons.len() == place && self.age_seconds >= age as f32 {
                self.seasons.push(Season::new(cycle, level, error));
            }
        }
    }

    /// `bound` is the widest miss that the trend and the carry may learn from.
    pub fn learn(
        &mut self,
        forecast: &Forecast,
        moment: Moment,
        position: f32,
        odd: bool,
        in_streak: bool,
        bound: f32,
    ) {
        let Forecast { carry, guesses, minute, by_minute, .. } = *forecast;
        if !odd {
            self.learn_persistence(
                (position - forecast.settled).clamp(-bound, bound),
                forecast.recent.clamp(-bound, bound),
            );
        }
        self.runs_at_level = self.runs_at_level.saturating_add(1);
        if !(odd && in_streak) {
            self.streak_seconds = 0.0;
        }
        let (youth, streak_seconds) = (1.0 / f32::from(self.runs_at_level), self.streak_seconds);
        let (position, expected) = (position - by_minute, forecast.centre - by_minute);
        let spoken = self.seasons.iter().zip(guesses).filter(|(_, guess)| guess.visits > 0);
        let misses = spoken.map(|(season, guess)| (position - guess.position - carry * season.recent).abs());
        let least_miss = misses.fold(f32::MAX, f32::min);
        let lesson =
            Lesson { moment, position, expected, odd, least_miss, carry, pace: self.pace, streak_seconds, youth };
        // A miss that the hour or the level is about to take over is not the minute's.
        let mut explained = odd && in_streak;
        for (season, guess) in self.seasons.iter_mut().zip(guesses) {
            explained |= season.learn(guess, &lesson) && season.cycle == forecast.cycle;
            if guess.visits > 0 {
                season.level += self.trend;
            }
        }
        if let Some(minutes) = self.minutes.as_mut().filter(|_| !explained) {
            let left = position - expected + by_minute;
            minutes
                .learn(minute, &Lesson { position: left, expected: 0.0, carry: 0.0, least_miss: left.abs(), ..lesson });
            minutes.level = 0.0;
        }
    }

    fn learn_persistence(&mut self, miss: f32, recent: f32) {
        let youth = 1.0 / (f32::from(self.runs) + 10.0);
        self.trend *= 1.0 - TREND_FADE;
        // Where there are hours to learn, a rise from run to run is the morning, not growth.
        if self.seasons.len() == 2 && self.runs >= 10 {
            self.trend += (2.0 * youth * youth).max(TREND_GAIN) * miss;
        }
        let gain = (2.0 * youth).max(CARRY_GAIN);
        self.carry[0] += gain * (miss * recent - self.carry[0]);
        self.carry[1] += gain * (recent * recent - self.carry[1]);
    }

    pub fn forget_streak(&mut self) {
        self.seasons.iter_mut().for_each(|season| season.missed = 0.0);
    }

    /// Moves each season by what it missed over a streak of odd values. One that foresaw them stays where it is.
    pub fn adopt_streak(&mut self, runs: u8) {
        self.seasons.iter_mut().for_each(|season| season.shift(season.missed / f32::from(runs)));
        self.runs_at_level = runs.into();
        if self.age_seconds < 4.0 * HOUR as f32 {
            // So new a slot will have taken the first of the streak for its own.
            self.minutes = None;
        }
    }

    /// How far a position lies from what was believed of its moment before the last run.
    pub fn surprise(&self, moment: Moment, position: f32) -> f32 {
        position - self.blend(moment, |_| false).settled
    }

    /// A shift that is known to be no part of a pattern.
    pub fn shift_for_good(&mut self, by: f32) {
        for season in &mut self.seasons {
            season.shift(by);
            season.lift = 0.0;
        }
        self.runs_at_level = 5;
    }

    pub fn mark_home(&mut self) {
        self.seasons.iter_mut().for_each(|season| season.departure = 0.0);
    }

    /// Undoes the shifts since [`Self::mark_home`].
    pub fn go_home(&mut self) {
        self.seasons.iter_mut().for_each(|season| season.shift(-season.departure));
    }

    pub fn shift(&mut self, by: f32) {
        self.seasons.iter_mut().filter(|season| season.knows_this_slot()).for_each(|season| season.shift(by));
        self.runs_at_level = 5;
    }
}
