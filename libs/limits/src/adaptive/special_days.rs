//! Days of the month, and holidays, on which a series has been far from its forecast before.

use events::Day;
use jiff::civil::Weekday;
use serde::{Deserialize, Serialize};

use crate::Occasion;
use crate::calendar::Moment;

const MOST_EFFECTS: usize = 8;
/// An effect seen on this many of its days running is expected. Until then it is only allowed.
const EXPECTED_AFTER: u8 = 7;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Rule {
    Holiday,
    LastDay,
    LastWeekday,
    FirstWeekday,
    DayOfMonth(i8),
}

impl Rule {
    fn all_for(moment: Moment) -> [Option<Rule>; 4] {
        let (date, weekday) = (moment.day.date(), moment.weekday());
        let (day, days_left) = (date.day(), date.days_in_month() - date.day());
        let working = !matches!(weekday, Weekday::Saturday | Weekday::Sunday);
        let last_weekday = working && (days_left == 0 || weekday == Weekday::Friday && days_left <= 2);
        let first_weekday = working && (day == 1 || weekday == Weekday::Monday && day <= 3);
        [
            moment.holiday.then_some(Rule::Holiday),
            Some(if days_left == 0 { Rule::LastDay } else { Rule::DayOfMonth(day) }),
            last_weekday.then_some(Rule::LastWeekday),
            first_weekday.then_some(Rule::FirstWeekday),
        ]
    }

    /// One sighting is enough on the days when loads commonly differ. On any other it is more likely a fault.
    fn sightings_needed(self) -> u8 {
        if matches!(self, Rule::DayOfMonth(2..)) { 2 } else { 1 }
    }

    fn days_remembered(self) -> i32 {
        if self == Rule::Holiday { 400 } else { 70 }
    }

    fn occasion(self) -> Occasion {
        match self {
            Rule::Holiday => Occasion::Holiday,
            Rule::LastDay | Rule::LastWeekday => Occasion::MonthEnd,
            Rule::FirstWeekday | Rule::DayOfMonth(1) => Occasion::MonthStart,
            Rule::DayOfMonth(day) => Occasion::DayOfMonth(day),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effect {
    rule: Rule,
    /// From the forecast, on the series' scale.
    pub size: f32,
    sightings: u8,
    running: u8,
    seen: Day,
}

impl Effect {
    pub fn is_expected(&self) -> bool {
        self.running >= EXPECTED_AFTER
    }

    pub fn occasion(&self) -> Occasion {
        self.rule.occasion()
    }

    pub fn explains(&self, miss: f32) -> bool {
        (miss - self.size).abs() < 0.5 * self.size.abs()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SpecialDays(Vec<Effect>);

impl SpecialDays {
    pub fn effect(&self, moment: Moment) -> Option<Effect> {
        let known = |effect: &&Effect| {
            effect.sightings - u8::from(effect.seen == moment.day) >= effect.rule.sightings_needed()
                && moment.day.0 - effect.seen.0 <= effect.rule.days_remembered()
        };
        let mut known = self.0.iter().filter(known).peekable();
        known.peek()?;
        let rules = Rule::all_for(moment);
        known.filter(|effect| rules.contains(&Some(effect.rule))).max_by_key(|effect| effect.running).copied()
    }

    /// `odd` says that the miss is beyond what an ordinary day allows.
    pub fn learn(&mut self, moment: Moment, miss: f32, odd: bool) {
        self.0.retain(|effect| moment.day.0 - effect.seen.0 <= effect.rule.days_remembered());
        if self.0.is_empty() && !odd {
            return;
        }
        for rule in Rule::all_for(moment).into_iter().flatten() {
            let new = Effect { rule, size: miss, sightings: 1, running: 1, seen: moment.day };
            match self.0.iter_mut().find(|effect| effect.rule == rule) {
                Some(effect) if effect.explains(miss) => {
                    let another_day = u8::from(std::mem::replace(&mut effect.seen, moment.day) != moment.day);
                    effect.sightings = effect.sightings.saturating_add(another_day);
                    effect.running = effect.running.saturating_add(another_day);
                    effect.size += 0.3 * (miss - effect.size);
                }
                Some(effect) if odd && effect.sightings < 3 => *effect = new,
                Some(effect) => effect.running = 0,
                None if odd => self.add(new),
                None => {}
            }
        }
    }

    /// The first day of a lasting change was nothing special.
    pub fn forget_new(&mut self, moment: Moment) {
        self.0.retain(|effect| effect.sightings > 1 || moment.day.0 - effect.seen.0 > 7);
    }

    fn add(&mut self, effect: Effect) {
        if self.0.len() == MOST_EFFECTS {
            self.0.sort_by_key(|effect| std::cmp::Reverse((effect.sightings, effect.seen)));
            self.0.pop();
        }
        self.0.push(effect);
    }
}
