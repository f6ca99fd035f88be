//! What a `[[job]]` block says about limits.

use std::fmt;

use serde::de::{Error, Unexpected, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Calendar;

#[derive(Clone, Debug)]
pub struct Settings {
    pub method: Method,
    /// Used by `three_sigma` only.
    pub window: Window,
    /// Nothing is judged until this many values have been learned.
    pub min_runs: u32,
    pub calendar: Calendar,
}

impl Default for Settings {
    fn default() -> Self {
        Settings { method: Method::default(), window: Window::default(), min_runs: 10, calendar: Calendar::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    #[default]
    Adaptive,
    ThreeSigma,
}

/// How many accepted values the mean and the deviation are taken over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Runs(u32),
    All,
}

impl Window {
    /// Every value of a window is stored, so its length needs a bound.
    pub const MAX_RUNS: u32 = 10_000;
}

impl Default for Window {
    fn default() -> Self {
        Window::Runs(100)
    }
}

impl<'de> Deserialize<'de> for Window {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(WindowVisitor)
    }
}

struct WindowVisitor;

impl Visitor<'_> for WindowVisitor {
    type Value = Window;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a number of runs from 2 to {}, or \"all\"", Window::MAX_RUNS)
    }

    fn visit_i64<E: Error>(self, runs: i64) -> Result<Window, E> {
        match u32::try_from(runs) {
            Ok(runs @ 2..=Window::MAX_RUNS) => Ok(Window::Runs(runs)),
            _ => Err(E::invalid_value(Unexpected::Signed(runs), &self)),
        }
    }

    fn visit_u64<E: Error>(self, runs: u64) -> Result<Window, E> {
        self.visit_i64(runs.try_into().unwrap_or(i64::MAX))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Window, E> {
        if text.eq_ignore_ascii_case("all") {
            Ok(Window::All)
        } else {
            Err(E::invalid_value(Unexpected::Str(text), &self))
        }
    }
}
