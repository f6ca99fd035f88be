//! Control limits and forecasts for one series of numbers.
//!
//! A [`Baseline`] is all that a series remembers. It is pure: the same samples give the same verdicts, however often
//! it is stored and restored between them.

mod adaptive;
mod baseline;
mod calendar;
mod copies;
mod moments;
mod settings;
mod three_sigma;
mod trend;
mod verdict;

pub use baseline::{Baseline, Sample};
pub use calendar::{Calendar, Occasion};
pub use settings::{Method, Settings, Window};
pub use verdict::{Limits, Verdict};

/// This many outliers in a row, on one side, are a lasting change.
const SHIFT_RUNS: usize = 5;
