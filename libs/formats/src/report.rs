//! What a reader says about its input.

use std::fmt;

use events::{Id, Text};
use serde::Serialize;

use crate::limits::{LISTED_PROBLEMS, NAME_BYTES};

#[derive(Debug, Default)]
pub struct Report {
    pub warnings: Vec<String>,
    pub problems: Problems,
    /// The objects or rows that were read, and how many of them had a problem.
    pub records: usize,
    pub refused_records: usize,
    /// Some of the input could not even be split into records.
    pub is_cut_short: bool,
}

impl Report {
    /// The warnings, if there was no problem.
    pub fn into_result(self) -> Result<Vec<String>, Problems> {
        if self.problems.count == 0 { Ok(self.warnings) } else { Err(self.problems) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Problem {
    /// The object's or row's place in the input, from 1.
    pub event: Option<usize>,
    pub line: Option<usize>,
    /// The job, if the event names one.
    pub name: Option<Text>,
    pub field: Option<Text>,
    /// What is wrong, and what is allowed.
    pub cause: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let place: Vec<String> = [
            self.event.map(|event| format!("event {event}")),
            self.name.as_deref().map(quoted),
            self.line.map(|line| format!("(line {line})")),
        ]
        .into_iter()
        .flatten()
        .collect();
        match (self.event, self.line) {
            (Some(_), _) => write!(f, "{}: ", place.join(" "))?,
            (None, Some(line)) => write!(f, "line {line}: ")?,
            (None, None) => {}
        }
        if let Some(field) = &self.field {
            write!(f, "{}: ", field.escape_debug())?;
        }
        f.write_str(&self.cause)
    }
}

/// Prints one problem a line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Problems {
    /// The first hundred.
    pub listed: Vec<Problem>,
    pub count: usize,
    /// An event is over [`crate::limits::EVENT_BYTES`]: 413 in HTTP, where the rest are 400.
    pub too_large: bool,
}

impl Problems {
    pub(crate) fn push(&mut self, problem: Problem) {
        self.count += 1;
        if self.listed.len() < LISTED_PROBLEMS {
            self.listed.push(problem);
        }
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines: Vec<String> = self.listed.iter().map(Problem::to_string).collect();
        if self.count > self.listed.len() {
            lines.push(format!("and {} more", self.count - self.listed.len()));
        }
        f.write_str(&lines.join("\n"))
    }
}

impl std::error::Error for Problems {}

/// The start of a sender's text, short enough for a problem.
pub(crate) fn excerpt(text: &str) -> Text {
    clip(text, 60)
}

/// Another tool's error text as a `message`. Its user cannot shorten it, so it must not get the event refused.
pub(crate) fn tool_message(text: &str) -> Text {
    clip(text, 4000)
}

/// A name that another tool made up, such as a dbt test's, which lists all of its arguments.
pub(crate) fn tool_name(name: &str) -> Text {
    let name = name.replace(|c: char| c.is_ascii_control(), " ");
    match name.len() > NAME_BYTES - 32 {
        true => events::format_text!("{}{}", clip(&name, 100), Id::of(&name).text()),
        false => name.into(),
    }
}

fn clip(text: &str, characters: usize) -> Text {
    match text.char_indices().nth(characters) {
        Some((end, _)) => events::format_text!("{}…", &text[..end]),
        None => text.into(),
    }
}

pub(crate) fn quoted(text: &str) -> String {
    format!("{:?}", excerpt(text))
}
