//! Time as a reader sees it.

use events::{Day, Run, Time, words};
use jiff::tz::TimeZone;

/// The time by which a run is listed and plotted.
pub(crate) fn run_time(run: &Run) -> Time {
    run.started_at.or(run.ended_at).unwrap_or(run.time)
}

pub(crate) fn day_in(zone: &TimeZone, time: Time) -> Day {
    zone.to_datetime(time.timestamp()).date().into()
}

pub(crate) fn start_of(zone: &TimeZone, day: Day) -> Time {
    let beyond_the_calendar = Time(if day.0 < 0 { i64::MIN } else { i64::MAX });
    zone.to_timestamp(day.date().into()).map_or(beyond_the_calendar, Time::from)
}

#[derive(Clone)]
pub(crate) struct Clock {
    pub now: Time,
    /// The configured zone, whose days are those of totals and periods.
    pub home: TimeZone,
    /// The reader's zone, in which times are shown.
    pub local: TimeZone,
}

impl Clock {
    pub fn today(&self) -> Day {
        day_in(&self.home, self.now)
    }

    pub fn format(&self, time: Time, pattern: &str) -> String {
        time.timestamp().to_zoned_datetime(self.local.clone()).strftime(pattern).to_string()
    }

    /// `today 05:15`, `Mon 3 Nov 05:15` within half a year, and with the year beyond.
    pub fn short(&self, time: Time) -> String {
        let pattern = match (day_in(&self.local, time).0 - day_in(&self.local, self.now).0).abs() {
            0 => "today %H:%M",
            1..180 => "%a %-d %b %H:%M",
            _ => "%-d %b %Y %H:%M",
        };
        self.format(time, pattern)
    }

    /// `12 min ago` or `in 2 h 5 min`.
    pub fn relative(&self, time: Time) -> String {
        let minutes = (self.now.seconds_since(time) / 60.0).trunc();
        match words::duration(minutes.abs() * 60.0) {
            _ if minutes == 0.0 && time <= self.now => "just now".into(),
            _ if minutes == 0.0 => "within a minute".into(),
            span if minutes > 0.0 => span + " ago",
            span => format!("in {span}"),
        }
    }
}

pub(crate) fn day_words(day: Day) -> String {
    day.date().strftime("%a %-d %b %Y").to_string()
}

pub(crate) fn zone_name(zone: &TimeZone) -> &str {
    zone.iana_name().unwrap_or("UTC")
}
