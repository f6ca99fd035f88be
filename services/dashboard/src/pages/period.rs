//! The period that a page covers.

use anyhow::{Result, ensure};
use events::Day;
use maud::{Markup, html};
use serde::Serialize;

use super::Refusal;
use crate::clock::day_words;
use crate::links;

pub(crate) const MOST_DAYS: i32 = 3660;

/// Both days are included.
#[derive(Clone, Copy, PartialEq, Serialize)]
pub(crate) struct Period {
    pub from: Day,
    pub to: Day,
}

impl Period {
    pub fn ending(to: Day, days: i32) -> Period {
        Period { from: Day(to.0 - days + 1), to }
    }

    /// What the request leaves open is taken from `usual`.
    pub fn chosen(from: Option<Day>, to: Option<Day>, usual: Period) -> Result<Period> {
        let to = to.unwrap_or(from.map_or(usual.to, |from| from.max(usual.to)));
        let period = Period { from: from.unwrap_or(Period::ending(to, usual.days()).from), to };
        ensure!(
            period.from <= to,
            Refusal::bad(format!("The period starts on {}, after its end on {to}.", period.from))
        );
        ensure!(period.days() <= MOST_DAYS, Refusal::bad("A period can be at most ten years long."));
        Ok(period)
    }

    pub fn days(self) -> i32 {
        self.to.0 - self.from.0 + 1
    }

    pub fn words(self) -> String {
        if self.days() == 1 {
            day_words(self.to)
        } else {
            format!("{} to {}", day_words(self.from), day_words(self.to))
        }
    }

    /// `kept` is the rest of the page's query.
    pub fn link(self, path: &str, kept: &[(&str, Option<&str>)]) -> String {
        let (from, to) = (self.from.to_string(), self.to.to_string());
        links::to(path, [kept, &[("from", Some(&from)), ("to", Some(&to))]].concat())
    }

    pub fn picker(self, path: &str, kept: &[(&str, Option<&str>)], choices: &[(&str, Period)]) -> Markup {
        html! {
            div.picker {
                nav.segments aria-label="Period" { @for (name, period) in choices {
                    a href=(period.link(path, kept)) aria-current=[(*period == self).then_some("true")] { (name) }
                } }
                form action=(path) {
                    @for (name, value) in kept {
                        @if let Some(value) = value { input type="hidden" name=(name) value=(value); }
                    }
                    input type="date" name="from" value=(self.from) aria-label="From";
                    input type="date" name="to" value=(self.to) aria-label="To";
                    button { "Show" }
                }
            }
        }
    }
}
