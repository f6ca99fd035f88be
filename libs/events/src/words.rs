//! Numbers and text as people read them, for messages, tables and pages.

/// `9,800`, `12.5`, `0.031`: whole from 100 up, and three significant digits below.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size >= 1e15 || (size < 1e-4 && size > 0.0) || !value.is_finite() {
        return format!("{value:.2e}");
    }
    if size < 99.95 && value.fract() != 0.0 {
        let decimals = (2 - size.log10().floor() as i32) as usize;
        return format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned();
    }
    let mut text = String::with_capacity(24);
    if value < 0.0 {
        text.push('-');
    }
    push_whole(&mut text, size.round() as u64, ",");
    text
}

/// `1 job`, `2,000 jobs`.
pub fn counted(count: impl TryInto<i64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(i64::MAX);
    format!("{} {noun}{}", number(count as f64), if count == 1 { "" } else { "s" })
}

/// An event's text must not be able to steer a terminal, or to forge a line of a log.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Every ended run's message has several of these, so they are written without `format!`.
fn push_whole(text: &mut String, whole: u64, between_thousands: &str) {
    let (mut digits, mut count, mut rest) = ([0; 20], 0, whole);
    while count == 0 || rest > 0 {
        (digits[count], count, rest) = (b'0' + (rest % 10) as u8, count + 1, rest / 10);
    }
    for (place, digit) in digits[..count].iter().enumerate().rev() {
        text.push(char::from(*digit));
        if place > 0 && place.is_multiple_of(3) {
            text.push_str(between_thousands);
        }
    }
}

/// `4.2 s`, `20 min`, `1 h 15 min`, `2 d 3 h`: the two largest units.
pub fn duration(seconds: f64) -> String {
    if seconds < 59.5 {
        return number(seconds) + " s";
    }
    let (large, small, per_large, small_seconds) = match seconds {
        ..3599.5 => (" min", " s", 60, 1.0),
        ..86_370.0 => (" h", " min", 60, 60.0),
        _ => (" d", " h", 24, 3600.0),
    };
    let smalls = (seconds / small_seconds).round() as u64;
    let mut text = String::with_capacity(24);
    push_whole(&mut text, smalls / per_large, "");
    text.push_str(large);
    if let rest @ 1.. = smalls % per_large {
        text.push(' ');
        push_whole(&mut text, rest, "");
        text.push_str(small);
    }
    text
}

/// `1.5 GB`, in powers of 1,000.
pub fn bytes(count: f64) -> String {
    const UNITS: [&str; 6] = ["B", "kB", "MB", "GB", "TB", "PB"];
    let power = ((count.abs().log10() / 3.0) as usize).min(UNITS.len() - 1);
    format!("{} {}", number(count / 1000f64.powi(power as i32)), UNITS[power])
}

/// A metric's value in the unit that its name implies.
pub fn metric_value(metric: &str, value: f64) -> String {
    if metric.ends_with("_s") || metric.starts_with("seconds_") {
        duration(value)
    } else if metric.ends_with("bytes") {
        bytes(value)
    } else if metric.ends_with("_pct") {
        number(value) + "%"
    } else {
        number(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_read_in_their_metrics_unit() {
        for (metric, value, text) in [
            ("rows", 9800.4, "9,800"),
            ("rows", -1234567.0, "-1,234,567"),
            ("rows", 0.0, "0"),
            ("rows", 10.001, "10"),
            ("rows", 1e300, "1.00e300"),
            ("reject_pct", 0.0312, "0.0312%"),
            ("duration_s", 4.2, "4.2 s"),
            ("duration_s", 1200.0, "20 min"),
            ("duration_s", 3599.9, "1 h"),
            ("duration_s", 4500.0, "1 h 15 min"),
            ("cpu_s", 183_600.0, "2 d 3 h"),
            ("memory_bytes", 1.5e9, "1.5 GB"),
            ("bytes", 0.0, "0 B"),
        ] {
            assert_eq!(metric_value(metric, value), text);
        }
    }
}
