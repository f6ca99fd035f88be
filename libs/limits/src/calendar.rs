//! Local time, holidays, and the words for them.

use std::fmt;
use std::sync::Arc;

use events::{Day, Time};
use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;

/// Clones without allocating.
#[derive(Clone, Debug)]
pub struct Calendar {
    pub time_zone: TimeZone,
    holidays: Arc<[Day]>,
}

impl Default for Calendar {
    fn default() -> Self {
        Calendar::new(TimeZone::UTC, [])
    }
}

impl Calendar {
    pub fn new(time_zone: TimeZone, holidays: impl IntoIterator<Item = Date>) -> Self {
        let mut holidays: Vec<Day> = holidays.into_iter().map(Day::from).collect();
        holidays.sort_unstable();
        Calendar { time_zone, holidays: holidays.into() }
    }

    pub fn is_holiday(&self, date: Date) -> bool {
        self.holidays.binary_search(&date.into()).is_ok()
    }

    pub(crate) fn moment(&self, at: Time) -> Moment {
        let timestamp = at.timestamp();
        let seconds = timestamp.as_second() + i64::from(self.time_zone.to_offset(timestamp).seconds());
        let day = Day(seconds.div_euclid(DAY) as i32);
        Moment { seconds, day, holiday: self.holidays.binary_search(&day).is_ok() }
    }
}

pub const HOUR: i64 = 3600;
pub const DAY: i64 = 24 * HOUR;

/// An instant on the local clock.
#[derive(Clone, Copy)]
pub struct Moment {
    /// Since local midnight at the start of 1970.
    pub seconds: i64,
    pub day: Day,
    pub holiday: bool,
}

impl Moment {
    pub fn weekday(self) -> Weekday {
        Weekday::Thursday.wrapping_add(self.day.0)
    }

    pub fn hour(self) -> i8 {
        (self.seconds.rem_euclid(DAY) / HOUR) as i8
    }
}

/// The place in the calendar that limits were drawn for. Prints as the end of a sentence: "on a Monday".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Weekday(Weekday),
    Hour(i8),
    WeekdayHour(Weekday, i8),
    MonthEnd,
    MonthStart,
    DayOfMonth(i8),
    Holiday,
}

impl fmt::Display for Occasion {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Occasion::Weekday(day) => write!(f, "on a {day:?}"),
            Occasion::Hour(hour) => write!(f, "around {hour:02}:00"),
            Occasion::WeekdayHour(day, hour) => write!(f, "on a {day:?} around {hour:02}:00"),
            Occasion::MonthEnd => f.write_str("at month end"),
            Occasion::MonthStart => f.write_str("at the start of a month"),
            Occasion::DayOfMonth(day) => write!(f, "on day {day} of a month"),
            Occasion::Holiday => f.write_str("on a holiday"),
        }
    }
}
