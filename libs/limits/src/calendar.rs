//! Local time, holidays, and the words for them.

use std::fmt;
use std::sync::Arc;

use jiff::civil::{Date, Weekday};
use jiff::tz::TimeZone;

/// Clones without allocating.
#[derive(Clone, Debug)]
pub struct Calendar {
    pub time_zone: TimeZone,
    holidays: Arc<[Date]>,
}

impl Default for Calendar {
    fn default() -> Self {
        Calendar::new(TimeZone::UTC, [])
    }
}

impl Calendar {
    pub fn new(time_zone: TimeZone, holidays: impl IntoIterator<Item = Date>) -> Self {
        let mut holidays: Vec<Date> = holidays.into_iter().collect();
        holidays.sort_unstable();
        Calendar { time_zone, holidays: holidays.into() }
    }

    pub fn is_holiday(&self, date: Date) -> bool {
        self.holidays.binary_search(&date).is_ok()
    }
}

/// The place in the calendar that limits were drawn for. Prints as the end of a sentence: "on a Monday".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Weekday(Weekday),
    Hour(i8),
    WeekdayHour(Weekday, i8),
    /// Minutes past the hour.
    Minute(i8),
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
            Occasion::Minute(minute) => write!(f, "around {minute} minutes past the hour"),
            Occasion::MonthEnd => f.write_str("at month end"),
            Occasion::MonthStart => f.write_str("at the start of a month"),
            Occasion::DayOfMonth(day) => write!(f, "on day {day} of a month"),
            Occasion::Holiday => f.write_str("on a holiday"),
        }
    }
}
