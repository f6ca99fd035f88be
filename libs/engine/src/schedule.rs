//! Lengths of time and cron schedules, as they are written in the configuration and on the command line.

use std::fmt;
use std::str::FromStr;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use events::{Time, words};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, SpanRelativeTo};
use serde::Deserialize;

/// `90s`, `26h`, `1h 30m`, `2d`, `1w`. A day is 24 hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Span(pub SignedDuration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span =
            text.trim().parse::<jiff::Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let span = span.ok().filter(|span| !span.is_negative());
        span.map(Span)
            .ok_or_else(|| format!("{text:?} is not a length of time, such as \"90s\", \"45m\", \"26h\" or \"2d\""))
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&words::duration(self.0.as_secs_f64()))
    }
}

/// A cron pattern of five fields, or six with seconds first.
///
/// When the clocks change, a fixed time that is skipped falls at the end of the gap, and one that repeats falls once.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Schedule(Box<Cron>);

impl Schedule {
    pub fn next_after(&self, time: Time, zone: &TimeZone) -> Option<Time> {
        let time = Time(time.0 - time.0.rem_euclid(1000)).timestamp().to_zoned_datetime(zone.clone());
        self.0.find_next_occurrence(&time, false).ok().map(|tick| tick.timestamp().into())
    }

    /// The last tick at or before `time`.
    pub fn last_by(&self, time: Time, zone: &TimeZone) -> Option<Time> {
        let time = Time(time.0 - time.0.rem_euclid(1000)).timestamp().to_zoned_datetime(zone.clone());
        self.0.find_previous_occurrence(&time, true).ok().map(|tick| tick.timestamp().into())
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let refuse = |why: &dyn fmt::Display| format!("{text:?} is not a cron schedule, such as \"0 10 * * *\": {why}");
        let schedule = Schedule(Box::new(parser.parse(text).map_err(|error| refuse(&error))?));
        schedule.next_after(Time(0), &TimeZone::UTC).map(|_| schedule).ok_or_else(|| refuse(&"no date fits it"))
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_of_time_are_read_in_any_usual_unit() {
        for (text, seconds) in [("90s", 90), ("1h 30m", 5400), ("26h", 93_600), ("2d", 172_800), ("1 week", 604_800)] {
            assert_eq!(text.parse::<Span>().unwrap().0.as_secs(), seconds);
        }
        for text in ["26", "-1h", "1 month", ""] {
            assert!(text.parse::<Span>().unwrap_err().contains("not a length of time"), "{text}");
        }
    }

    #[test]
    fn a_schedule_that_can_never_tick_is_refused() {
        assert!("0 10 30 2 *".parse::<Schedule>().unwrap_err().contains("no date fits"));
        assert!("10:00".parse::<Schedule>().unwrap_err().contains("not a cron schedule"));
    }
}
