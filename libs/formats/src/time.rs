//! Dates and times as people and databases write them.

use events::{Day, Time};
use jiff::civil::{self, Date};
use jiff::tz::{Offset, TimeZone};

use crate::options::{DateOrder, Options};
use crate::report::quoted;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Reads RFC 3339, ASPIRE's `03/11/2021:05:15`, what databases export, or a count since 1970.
pub fn parse_time(text: &str, options: &Options) -> Result<Time, String> {
    read_time(text, options.date_order.unwrap_or(DateOrder::DayFirst), &options.time_zone).map(|[first, _]| first)
}

/// Reads a date. Of a date and time, it takes the date as written.
pub fn parse_day(text: &str, options: &Options) -> Result<Day, String> {
    read_day(text, options.date_order.unwrap_or(DateOrder::DayFirst))
}

/// The earlier and the later reading, which differ in the hour that is repeated when clocks go back.
pub(crate) fn read_time(text: &str, order: DateOrder, zone: &TimeZone) -> Result<[Time; 2], String> {
    let Some(written) = Written::parse(text) else {
        return text.trim().parse().ok().and_then(since_1970).map(|time| [time; 2]).ok_or_else(|| {
            format!(
                "{} is not a time; write 2021-11-03T05:15:00Z, 03/11/2021:05:15 or milliseconds since 1970",
                quoted(text)
            )
        });
    };
    let local = written.date(order, text)?.to_datetime(written.time);
    let readings = match written.offset {
        Some(offset) => offset.to_timestamp(local).map(|time| [time; 2]),
        None => match zone.to_ambiguous_timestamp(local) {
            found if found.is_ambiguous() => found.compatible().and_then(|first| Ok([first, found.later()?])),
            found => found.compatible().map(|time| [time; 2]),
        },
    };
    let readings = readings.ok().map(|times| times.map(Time::from)).filter(|[first, _]| first.0 > 0);
    readings.ok_or_else(|| format!("{} is outside the years 1970 to 9999", quoted(text)))
}

pub(crate) fn read_day(text: &str, order: DateOrder) -> Result<Day, String> {
    let written = Written::parse(text).ok_or_else(|| format!("{} is not a date; write 2021-11-03", quoted(text)))?;
    written.date(order, text).map(Day::from)
}

/// What a date says about the order of day and month.
#[derive(PartialEq)]
pub(crate) enum OrderClue {
    /// It reads the same either way.
    None,
    Ambiguous,
    Proves(DateOrder),
}

#[inline]
pub(crate) fn order_clue(text: &str) -> OrderClue {
    let starts_with_year = text.as_bytes().get(..4).is_some_and(|start| start.iter().all(u8::is_ascii_digit));
    match if starts_with_year { None } else { Written::parse(text) } {
        Some(Written { swappable: true, day, month, .. }) if day != month => match (day, month) {
            (13..=31, 1..=12) => OrderClue::Proves(DateOrder::DayFirst),
            (1..=12, 13..=31) => OrderClue::Proves(DateOrder::MonthFirst),
            // ASPIRE's own form, with a colon after the year.
            (1..=12, 1..=12) if text.as_bytes().get(10) == Some(&b':') && !text.contains(' ') => {
                OrderClue::Proves(DateOrder::DayFirst)
            }
            (1..=12, 1..=12) => OrderClue::Ambiguous,
            _ => OrderClue::None,
        },
        _ => OrderClue::None,
    }
}

/// Seconds, milliseconds, microseconds or nanoseconds: from 1973 to 5138, only one of them is plausible.
fn since_1970(count: f64) -> Option<Time> {
    let millis = match count {
        1e8..1e11 => (count * 1e3).round(),
        1e11..1e14 => count,
        1e14..1e17 => count / 1e3,
        1e17..1e20 => count / 1e6,
        _ => return None,
    };
    Some(Time(millis as i64))
}

struct Written {
    year: u32,
    month: u32,
    day: u32,
    /// Nothing in the text says which is the month; `day` holds the first number.
    swappable: bool,
    time: civil::Time,
    offset: Option<Offset>,
}

impl Written {
    fn date(&self, order: DateOrder, text: &str) -> Result<Date, String> {
        let swap = self.swappable && order == DateOrder::MonthFirst;
        let (month, day) = if swap { (self.day, self.month) } else { (self.month, self.day) };
        Date::new(self.year as i16, month as i8, day as i8).map_err(|_| {
            let reading = match (self.swappable, swap) {
                (false, _) => "",
                (true, false) => " when read day first",
                (true, true) => " when read month first",
            };
            format!("{} is no day of the calendar{reading}", quoted(text))
        })
    }

    fn parse(text: &str) -> Option<Written> {
        let mut text = Cursor(text.trim().as_bytes());
        let mut written =
            Written { year: 0, month: 0, day: 0, swappable: false, time: civil::Time::midnight(), offset: None };
        text.skip_weekday();
        let leading_digits = text.0.iter().take_while(|byte| byte.is_ascii_digit()).count();
        match leading_digits {
            0 => {
                written.month = text.month_name()?;
                text.skip(b" .-");
                written.day = text.number(1, 2)?;
                text.skip(b" ,-");
                written.year = text.number(4, 4)?;
            }
            1 | 2 => {
                written.day = text.number(1, 2)?;
                let separator = text.one_of(b"/.- ")?;
                let named = text.month_name();
                written.month = named.or_else(|| text.number(1, 2))?;
                // No country that writes dates with dots puts the month first.
                written.swappable = named.is_none() && separator != b'.';
                text.one_of(&[separator])?;
                // `21-11-03` could as well start with the year.
                let may_be_short = named.is_some() || separator != b'-';
                written.year = text.number(4, 4).or_else(|| text.short_year().filter(|_| may_be_short))?;
            }
            4 => {
                written.year = text.number(4, 4)?;
                let separator = text.one_of(b"-/.")?;
                written.month = text.number(1, 2).or_else(|| text.month_name())?;
                text.one_of(&[separator])?;
                written.day = text.number(1, 2)?;
            }
            8 | 12 | 14 if text.0.starts_with(b"20") => {
                (written.year, written.month, written.day) =
                    (text.number(4, 4)?, text.number(2, 2)?, text.number(2, 2)?);
            }
            _ => return None,
        }
        text.skip(b"Tt :-_,");
        if !text.0.is_empty() {
            written.time = text.time_of_day()?;
            text.skip(b" ");
        }
        if !text.0.is_empty() {
            written.offset = Some(text.offset()?);
        }
        // Java appends the zone's name to the offset.
        (text.0.is_empty() || text.0.starts_with(b"[") && text.0.ends_with(b"]")).then_some(written)
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    fn number(&mut self, fewest: usize, most: usize) -> Option<u32> {
        let (mut value, mut digits) = (0, 0);
        while let Some(digit) = self.0.get(digits).filter(|byte| digits < most && byte.is_ascii_digit()) {
            value = value * 10 + u32::from(digit - b'0');
            digits += 1;
        }
        (digits >= fewest).then(|| {
            self.0 = &self.0[digits..];
            value
        })
    }

    #[inline]
    fn one_of(&mut self, allowed: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| allowed.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    #[inline]
    fn skip(&mut self, allowed: &[u8]) {
        while self.one_of(allowed).is_some() {}
    }

    fn word(&self) -> &'a [u8] {
        &self.0[..self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()]
    }

    /// Takes one of the names, whole or cut to three letters or more, and gives its place.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let word = Some(self.word()).filter(|word| !word.is_empty())?;
        let place = names.iter().position(|name| {
            word.len() >= name.len().min(3)
                && name.as_bytes().get(..word.len()).is_some_and(|n| n.eq_ignore_ascii_case(word))
        })?;
        self.0 = &self.0[word.len()..];
        Some(place)
    }

    fn month_name(&mut self) -> Option<u32> {
        self.name(&MONTHS).map(|place| place as u32 + 1)
    }

    fn skip_weekday(&mut self) {
        if self.name(&["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]).is_some() {
            self.skip(b", ");
        }
    }

    fn short_year(&mut self) -> Option<u32> {
        self.number(2, 2).map(|year| year + if year < 70 { 2000 } else { 1900 })
    }

    fn time_of_day(&mut self) -> Option<civil::Time> {
        let mut hour = self.number(1, 2)?;
        self.one_of(b":.");
        let minute = self.number(2, 2)?;
        self.one_of(b":.");
        let second = self.number(2, 2).unwrap_or(0);
        let mut millis = 0;
        if self.one_of(b".,:").is_some() {
            let before = self.0.len();
            millis = self.number(1, 3)?;
            millis *= 10u32.pow(3 - (before - self.0.len()) as u32);
            self.skip(b"0123456789");
        }
        self.skip(b" ");
        // Recent systems put a narrow no-break space before AM and PM.
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0);
        if let Some(half) = self.name(&["am", "pm"]) {
            hour = Some(hour).filter(|hour| (1..=12).contains(hour))? % 12 + 12 * half as u32;
        }
        let second = if second == 60 { 59 } else { second };
        civil::Time::new(hour as i8, minute as i8, second as i8, millis as i32 * 1_000_000).ok()
    }

    fn offset(&mut self) -> Option<Offset> {
        let is_utc = self.name(&["z", "utc", "gmt"]).is_some();
        let Some(sign) = self.one_of(b"+-") else { return is_utc.then_some(Offset::UTC) };
        let hours = self.number(1, 2).filter(|hours| *hours < 24)?;
        self.one_of(b":");
        let minutes = Some(self.number(2, 2).unwrap_or(0)).filter(|minutes| *minutes < 60)?;
        let seconds = (hours * 3600 + minutes * 60) as i32;
        Offset::from_seconds(if sign == b'-' { -seconds } else { seconds }).ok()
    }
}
