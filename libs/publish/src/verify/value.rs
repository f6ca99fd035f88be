//! The types of a Table Schema.

use std::borrow::Cow;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// Booleans, dates and times are whole numbers too.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Value {
    Text,
    Whole(i128),
    Real(f64),
}

/// Dates and times carry their `strptime` format, unless it is the default.
pub enum Kind {
    Text,
    Number { whole: bool, decimal: Option<String>, group: Option<String>, bare: bool },
    Boolean([Vec<String>; 2]),
    Date(Option<String>),
    Time(Option<String>),
    DateTime(Option<String>),
}

impl Kind {
    pub fn standard(&self) -> Kind {
        match *self {
            Kind::Text => Kind::Text,
            Kind::Number { whole, .. } => Kind::Number { whole, decimal: None, group: None, bare: true },
            Kind::Boolean(_) => Kind::Boolean([vec!["false".to_owned()], vec!["true".to_owned()]]),
            Kind::Date(_) => Kind::Date(None),
            Kind::Time(_) => Kind::Time(None),
            Kind::DateTime(_) => Kind::DateTime(None),
        }
    }

    pub fn read(&self, cell: &str) -> Option<Value> {
        let day = |date: Date| i128::from(date.year()) * 512 + i128::from(date.month()) * 32 + i128::from(date.day());
        let of_day = |time: Time| time.duration_since(Time::MIN).as_nanos();
        let instant = |at: DateTime, offset: Option<Offset>| {
            Some(offset.unwrap_or(Offset::UTC).to_timestamp(at).ok()?.as_nanosecond())
        };
        Some(Value::Whole(match self {
            Kind::Text => return Some(Value::Text),
            Kind::Number { whole, decimal, group, bare } => {
                let mut text = Cow::Borrowed(cell);
                if !bare {
                    let part = |c: char| c.is_ascii_digit() || "+-.,".contains(c);
                    let sign = if text.starts_with('-') && !text[1..].starts_with(part) { "-" } else { "" };
                    text = format!("{sign}{}", text[sign.len()..].trim_matches(|c| !part(c))).into();
                }
                if let Some(group) = group {
                    text = text.replace(group, "").into();
                }
                if let Some(decimal) = decimal {
                    text = Some(&text).filter(|text| !text.contains('.'))?.replace(decimal, ".").into();
                }
                if !whole {
                    return text.parse().ok().map(Value::Real);
                }
                text.parse().ok()?
            }
            Kind::Boolean(words) => words.iter().position(|words| words.iter().any(|word| word == cell))? as i128,
            // ISO 8601 has more forms than the schema's default allows.
            Kind::Date(None) => day(Some(cell).filter(|cell| cell.len() == 10)?.parse().ok()?),
            Kind::Time(None) => of_day(Some(cell).filter(|cell| cell.get(2..3) == Some(":"))?.parse().ok()?),
            Kind::DateTime(None) => {
                let pieces = Pieces::parse(cell).ok()?;
                instant(pieces.date().to_datetime(pieces.time()?), pieces.to_numeric_offset())?
            }
            Kind::Date(Some(format)) => day(Date::strptime(format, cell).ok()?),
            Kind::Time(Some(format)) => of_day(Time::strptime(format, cell).ok()?),
            Kind::DateTime(Some(format)) => {
                let parts = strtime::parse(format, cell).ok()?;
                instant(parts.to_datetime().ok()?, parts.offset())?
            }
        }))
    }
}
