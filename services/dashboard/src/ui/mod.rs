//! The parts from which pages are made.

mod axis;
pub(crate) mod chart;
pub(crate) mod diagram;
pub(crate) mod forms;
pub(crate) mod layout;

pub(crate) use events::words::counted;
use events::{Map, Text, Time, words};
use maud::{Markup, Render, html};

use crate::clock::Clock;
use crate::links;
use crate::standing::Standing;

pub(crate) struct Ui {
    pub clock: Clock,
    /// False in a report file, whose links would lead nowhere.
    pub served: bool,
}

impl Ui {
    pub fn href(&self, link: impl FnOnce() -> String) -> Option<String> {
        self.served.then(link)
    }

    pub fn time(&self, time: impl Into<Option<Time>>) -> Markup {
        self.dated(time.into(), Clock::short)
    }

    pub fn ago(&self, time: impl Into<Option<Time>>) -> Markup {
        self.dated(time.into(), Clock::relative)
    }

    fn dated(&self, time: Option<Time>, words: fn(&Clock, Time) -> String) -> Markup {
        or_dash(time.map(|time| {
            let full = self.clock.format(time, "%A %-d %B %Y, %H:%M:%S %Z");
            html! { time datetime=(time) title=(full) { (words(&self.clock, time)) } }
        }))
    }
}

pub(crate) fn badge(standing: Standing) -> Markup {
    badge_saying(standing, standing.label())
}

/// Each colour comes with its own shape, and with words.
pub(crate) fn badge_saying(standing: Standing, words: &str) -> Markup {
    html! { span class={ "badge " (standing.tone()) } { (icon(standing)) (words) } }
}

pub(crate) fn icon(standing: Standing) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ "#" (icon_name(standing)) } {} } }
}

fn icon_name(standing: Standing) -> &'static str {
    match standing {
        Standing::Late | Standing::AtRisk => "late",
        Standing::Blocked => "blocked",
        _ => standing.tone(),
    }
}

pub(crate) fn or_dash(value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { (value) } @else { span.faint { "–" } } }
}

pub(crate) fn count(count: impl TryInto<i64>) -> String {
    words::number(count.try_into().unwrap_or(i64::MAX) as f64)
}

pub(crate) fn duration(seconds: Option<f64>) -> Markup {
    or_dash(seconds.map(words::duration))
}

pub(crate) fn metric_title(metric: &str) -> &str {
    match metric {
        "duration_s" => "Duration",
        "rows" => "Rows written",
        "rows_read" => "Rows read",
        "rows_rejected" => "Rows rejected",
        "rows_total" => "Rows in all",
        "bytes" => "Bytes",
        "cpu_s" => "CPU time",
        "memory_bytes" => "Peak memory",
        "seconds_per_million_rows" => "Time per million rows",
        "reject_pct" => "Rejects, of rows read",
        "reject_total_pct" => "Rejects, of all rows",
        other => other,
    }
}

/// Puts the metrics that people look for first.
pub(crate) fn metric_order(metric: &str) -> usize {
    const FIRST: [&str; 6] = ["duration_s", "rows", "rows_rejected", "reject_pct", "cpu_s", "memory_bytes"];
    FIRST.iter().position(|first| *first == metric).unwrap_or(FIRST.len())
}

/// `extract › orders`, or nothing for the job itself.
pub(crate) fn step_name(stage: &Option<Text>, task: &Option<Text>) -> String {
    [stage, task].into_iter().filter_map(Option::as_deref).collect::<Vec<_>>().join(" › ")
}

pub(crate) fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub(crate) fn heading(above: Markup, title: &str, beside: Markup, actions: Markup) -> Markup {
    html! {
        header.heading {
            div { p.crumbs { (above) } div.title { h1 { (title) } (beside) } }
            div.actions { (actions) }
        }
    }
}

pub(crate) fn card(title: &str, aside: impl Render, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } span.aside { (aside) } } (body) } }
}

pub(crate) fn empty(title: &str, help: Markup) -> Markup {
    html! { div.empty { strong { (title) } p { (help) } } }
}

pub(crate) fn figure(label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.figure { span.label { (label) } span.value { (value) } span.note { (note) } } }
}

/// A heading that starts with `#` is that of a column of numbers.
pub(crate) fn table(headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scroll { table {
            thead {
                tr {
                    @for heading in headings { th.num[heading.starts_with('#')] { (heading.trim_start_matches('#')) } }
                }
            }
            tbody { (rows) }
        } }
    }
}

/// A share of the width, as an SVG length. Pages may hold no inline styles.
pub(crate) fn percent(share: f64) -> String {
    format!("{:.2}%", if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) * 100.0 })
}

pub(crate) fn meter(share: f64, tone: &str) -> Markup {
    html! {
        svg class={ "meter " (tone) } aria-hidden="true" {
            rect.track width="100%" height="100%" rx="3" {}
            rect.fill width=(percent(share)) height="100%" rx="3" {}
        }
    }
}

pub(crate) fn pairs(pairs: &Map<Text>) -> Markup {
    html! {
        dl.pairs { @for (key, value) in pairs.iter() {
            dt { (key) }
            dd { @if links::is_web_address(value) { a href=(value) rel="noreferrer" { (value) } } @else { (value) } }
        } }
    }
}
