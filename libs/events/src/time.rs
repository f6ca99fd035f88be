//! Instants and business dates: numbers in Avro and in state, text in JSON.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;

use jiff::civil::{Date, date};
use jiff::{SignedDuration, Timestamp};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Text;
use crate::avro::wants_text;

/// Milliseconds since 1970. Adding and subtracting take and give a [`SignedDuration`], and saturate.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

impl Time {
    pub fn now() -> Self {
        Timestamp::now().into()
    }

    pub fn timestamp(self) -> Timestamp {
        Timestamp::from_millisecond(self.0).unwrap_or(if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX })
    }

    pub fn seconds_since(self, earlier: Time) -> f64 {
        self.0.saturating_sub(earlier.0) as f64 / 1000.0
    }

    pub fn plus_seconds(self, seconds: f64) -> Self {
        Time(self.0.saturating_add((seconds * 1000.0).round() as i64))
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Time(timestamp.as_millisecond())
    }
}

impl Add<SignedDuration> for Time {
    type Output = Time;
    fn add(self, span: SignedDuration) -> Time {
        let millis = span.as_secs().saturating_mul(1000).saturating_add(span.subsec_millis().into());
        Time(self.0.saturating_add(millis))
    }
}

impl Sub<SignedDuration> for Time {
    type Output = Time;
    fn sub(self, span: SignedDuration) -> Time {
        self + span.saturating_mul(-1)
    }
}

impl Sub for Time {
    type Output = SignedDuration;
    fn sub(self, earlier: Time) -> SignedDuration {
        SignedDuration::from_millis(self.0.saturating_sub(earlier.0))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

impl FromStr for Time {
    type Err = jiff::Error;
    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse::<Timestamp>().map(Time::from)
    }
}

/// Days since 1970.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Day(pub i32);

const FIRST_DAY: Date = date(1970, 1, 1);

impl Day {
    pub fn date(self) -> Date {
        FIRST_DAY.saturating_add(SignedDuration::from_hours(24 * i64::from(self.0)))
    }
}

impl From<Date> for Day {
    fn from(date: Date) -> Self {
        Day((date.duration_since(FIRST_DAY).as_hours() / 24) as i32)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.date().fmt(f)
    }
}

impl FromStr for Day {
    type Err = jiff::Error;
    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse::<Date>().map(Day::from)
    }
}

macro_rules! number_or_text {
    ($type:ident) => {
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                if wants_text(to.is_human_readable()) { to.collect_str(self) } else { self.0.serialize(to) }
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                if wants_text(from.is_human_readable()) {
                    Text::deserialize(from)?.parse().map_err(D::Error::custom)
                } else {
                    Deserialize::deserialize(from).map($type)
                }
            }
        }

        impl fmt::Debug for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }
    };
}

number_or_text!(Time);
number_or_text!(Day);
