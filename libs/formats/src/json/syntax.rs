//! Explains broken JSON in the terms of someone who typed or pasted it.

use crate::report::quoted;

const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

pub(super) fn characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte & 0xc0 != 0x80).count()
}

/// The line and the cause of an error in `value`, which starts on `first_line`, after `indent` characters.
pub(crate) fn explain(error: &serde_json::Error, value: &[u8], first_line: usize, indent: usize) -> (usize, String) {
    if error.is_eof() {
        return (first_line, "not valid JSON: the text ends before the event does; is it cut short?".into());
    }
    // An error at column 0 is about the line break before it.
    let lines_in = error.line().saturating_sub(if error.column() == 0 { 2 } else { 1 });
    let bytes = value.split(|byte| *byte == b'\n').nth(lines_in).unwrap_or_default();
    let at = error.column().checked_sub(1).unwrap_or(bytes.len()).min(bytes.len());
    let before = String::from_utf8_lossy(&bytes[..at]);
    let after = String::from_utf8_lossy(&bytes[at..bytes.len().min(at + 120)]);
    let line = first_line + lines_in;
    let column = |before: &str| if lines_in == 0 { indent } else { 0 } + before.chars().count() + 1;

    let curly_here = after.chars().next().filter(|next| CURLY_QUOTES.contains(next)).map(|quote| (before.len(), quote));
    let curly_before = || before.char_indices().find(|(_, quote)| CURLY_QUOTES[..3].contains(quote));
    if let Some((at, quote)) = curly_here.or_else(curly_before) {
        let column = column(&before[..at]);
        let cause =
            format!("not valid JSON: a curly quote {quote} at line {line}, column {column}; use a straight quote \"");
        return (line, cause);
    }
    if lines_in > 0 && at == 0 && after.starts_with('{') {
        return (first_line, format!("not valid JSON: the event is cut short by another on line {line}"));
    }
    let message = error.to_string();
    let reason = match message.split(" at line ").next().unwrap_or_default() {
        _ if after.starts_with('\'') => "a single quote where JSON needs a double one",
        _ if after.starts_with("NaN") || after.starts_with("Infinity") => "a number that is not finite",
        "recursion limit exceeded" => "nested over 127 levels deep",
        "invalid unicode code point" => "text that is not UTF-8",
        reason => reason,
    };
    let lead_in = before.char_indices().rev().nth(24).map_or(0, |(at, _)| at);
    let near = quoted(format!("{}{after}", &before[lead_in..]).trim());
    (line, format!("not valid JSON: {reason} at line {line}, column {}, near {near}", column(&before)))
}
