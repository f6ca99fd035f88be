//! Charts. Places are percentages, so a chart fits any width while its text and dots keep their size.

use std::fmt::Write;

use events::{Day, Measure, Text, Time, words};
use maud::{Markup, html};
use serde::Serialize;

use super::axis::{Axis, tick_label};
use super::{Ui, metric_title, percent};
use crate::links::RunRef;
use crate::standing::Standing;

const MOST_POINTS: usize = 300;
/// With more points than this, only those out of their limits get a dot.
const MOST_DOTS: usize = 100;

#[derive(Clone, Serialize)]
pub(crate) struct Point {
    pub at: Time,
    pub run: RunRef,
    #[serde(flatten)]
    pub measure: Measure,
}

#[derive(Serialize)]
pub(crate) struct Series {
    pub metric: Text,
    /// How many runs the points stand for.
    pub runs: usize,
    pub points: Vec<Point>,
}

impl Series {
    /// Of too many points, each stretch keeps its lowest, its highest and its outliers.
    pub fn new(metric: Text, mut points: Vec<Point>) -> Series {
        let runs = points.len();
        if runs > MOST_POINTS {
            let stretches = points.chunks(runs.div_ceil(MOST_POINTS / 2)).flat_map(|stretch| {
                let by_value = |a: &&Point, b: &&Point| a.measure.value.total_cmp(&b.measure.value);
                let ends = [stretch.iter().min_by(by_value), stretch.iter().max_by(by_value)];
                stretch.iter().filter(move |point| {
                    point.measure.outlier.is_some() || ends.iter().flatten().any(|end| std::ptr::eq(*end, *point))
                })
            });
            points = stretches.cloned().collect();
        }
        Series { metric, runs, points }
    }
}

pub(crate) fn legend() -> Markup {
    html! {
        p.legend {
            @for (class, name) in [("value", "Value"), ("expected", "Expected"), ("warning", "SLA warning"),
                ("limit", "SLA alert")] {
                span { svg.key aria-hidden="true" { line class=(class) x2="100%" y1="50%" y2="50%" {} } (name) }
            }
            span { svg.key aria-hidden="true" { rect.band width="100%" height="100%" {} } "Control limits" }
            span { svg.key aria-hidden="true" { circle.ring cx="50%" cy="50%" r="5" {} } "Outlier" }
        }
    }
}

pub(crate) fn control_chart(series: &Series, ui: &Ui) -> Markup {
    let (Some(first), Some(last)) = (series.points.first(), series.points.last()) else { return html! {} };
    let (metric, points) = (series.metric.as_str(), &series.points);
    let measures = || points.iter().map(|point| &point.measure);
    let controlled = || measures().flat_map(|m| [Some(m.value), m.lower, m.upper]).flatten();
    // A far SLA limit would flatten the values, so it is left off the scale.
    let reach = controlled().fold(0.0, f64::max) * 2.0;
    let limits = measures().flat_map(|m| [m.warning_limit, m.alert_limit]).flatten().filter(|limit| *limit <= reach);
    let axis = Axis::over(metric, controlled().chain(limits));
    let span = last.at.seconds_since(first.at);
    let across = |at: Time| if span > 0.0 { 0.01 + 0.98 * at.seconds_since(first.at) / span } else { 0.5 };
    let places: Vec<f64> = points.iter().map(|point| across(point.at)).collect();
    let plot = Plot { axis: &axis, points, places: &places };

    let pattern = if span < 2.0 * 86_400.0 {
        "%a %H:%M"
    } else if span < 300.0 * 86_400.0 {
        "%-d %b"
    } else {
        "%b %Y"
    };
    let dates =
        [0.0, 1.0 / 3.0, 2.0 / 3.0, 1.0].map(|share| ui.clock.format(first.at.plus_seconds(span * share), pattern));
    let marks = html! {
        svg viewBox="0 0 1000 1000" preserveAspectRatio="none" {
            path.band d=(plot.band()) {}
            path.expected d=(plot.steps(|measure| measure.expected)) {}
            path.warning d=(plot.steps(|measure| measure.warning_limit)) {}
            path.limit d=(plot.steps(|measure| measure.alert_limit)) {}
            path.value d=(plot.line()) {}
        }
        @for (point, x) in points.iter().zip(&places) {
            @let standing = Standing::of_measure(&point.measure);
            @if points.len() <= MOST_DOTS || standing.is_trouble() {
                @let (x, y) = (percent(*x), percent(axis.place(point.measure.value)));
                a.point href=[ui.href(|| point.run.link())] tabindex=[(!standing.is_trouble()).then_some(-1)] {
                    title { (ui.clock.short(point.at)) ": " (describe(metric, &point.measure)) }
                    @if point.measure.outlier.is_some() { circle.ring cx=(x) cy=(y) r="6.5" {} }
                    circle class={ "dot " (standing.tone()) } cx=(x) cy=(y)
                        r=(if standing.is_trouble() { "3.2" } else { "2.2" }) {}
                }
            }
        }
    };
    let outliers = measures().filter(|measure| measure.outlier.is_some()).count();
    let aside = html! {
        @if let Some(day) = last.measure.crosses_limit_on {
            span.warn.text { "Reaches its limit on " (crate::clock::day_words(day)) } " · "
        }
        @if outliers > 0 { (super::counted(outliers, "outlier")) " · " }
        @if last.measure.expected.is_none() { "No limits yet · " }
        "last " strong { (words::metric_value(metric, last.measure.value)) }
    };
    frame(metric_title(metric), aside, metric, &axis, &dates, marks)
}

fn describe(metric: &str, measure: &Measure) -> String {
    let words = |value| words::metric_value(metric, value);
    let limits =
        measure.lower.zip(measure.upper).map(|(low, high)| format!("{} to {} expected", words(low), words(high)));
    let outlier = measure.outlier.map(|kind| format!("outlier: {kind}"));
    let sla = measure.sla.map(|level| format!("SLA {level}"));
    [Some(words(measure.value)), limits, outlier, sla].into_iter().flatten().collect::<Vec<_>>().join("; ")
}

/// Paths in a box of 1,000 by 1,000. A limit holds from halfway to the run before until halfway to the next.
struct Plot<'a> {
    axis: &'a Axis,
    points: &'a [Point],
    places: &'a [f64],
}

impl Plot<'_> {
    fn y(&self, value: f64) -> i32 {
        (self.axis.place(value) * 1000.0).round() as i32
    }

    fn edge_before(&self, at: usize) -> i32 {
        match at {
            0 => 0,
            at if at == self.places.len() => 1000,
            at => ((self.places[at - 1] + self.places[at]) * 500.0).round() as i32,
        }
    }

    fn line(&self) -> String {
        let mut path = String::new();
        for (point, x) in self.points.iter().zip(self.places) {
            let pen = if path.is_empty() { 'M' } else { 'L' };
            let _ = write!(path, "{pen}{:.1} {}", x * 1000.0, self.y(point.measure.value));
        }
        path
    }

    fn steps(&self, limit: impl Fn(&Measure) -> Option<f64>) -> String {
        let (mut path, mut drawing) = (String::new(), false);
        for (at, point) in self.points.iter().enumerate() {
            let y = limit(&point.measure).map(|limit| self.y(limit));
            let _ = match y {
                Some(y) if drawing => write!(path, "V{y}H{}", self.edge_before(at + 1)),
                Some(y) => write!(path, "M{} {y}H{}", self.edge_before(at), self.edge_before(at + 1)),
                None => Ok(()),
            };
            drawing = y.is_some();
        }
        path
    }

    fn band(&self) -> String {
        let mut path = String::new();
        for (at, point) in self.points.iter().enumerate() {
            if let Some((lower, upper)) = point.measure.lower.zip(point.measure.upper) {
                let (left, right) = (self.edge_before(at), self.edge_before(at + 1));
                let _ = write!(path, "M{left} {}H{right}V{}H{left}Z", self.y(upper), self.y(lower));
            }
        }
        path
    }
}

pub(crate) struct Bar {
    pub day: Day,
    pub value: Option<f64>,
    /// The part of the value that is drawn as bad.
    pub failed: f64,
}

pub(crate) fn bar_chart(title: &str, aside: &str, metric: &str, bars: &[Bar]) -> Markup {
    let Some(last) = bars.len().checked_sub(1) else { return html! {} };
    let least_range = if metric == "runs" { [0.0, 4.0] } else { [0.0; 2] };
    let axis = Axis::over(metric, bars.iter().filter_map(|bar| bar.value).chain(least_range));
    let width = 1.0 / bars.len() as f64;
    let dates = [0, last / 2, last].map(|at| bars[at].day.date().strftime("%-d %b").to_string());
    let column = |at: usize, class: &str, value: f64| {
        let (top, base) = (axis.place(value), axis.place(0.0));
        let (x, y) = (percent((at as f64 + 0.15) * width), percent(top.min(base)));
        html! {
            rect class=(class) x=(x) y=(y) width=(percent(width * 0.7)) height=(percent((base - top).abs())) rx="1.5" {}
        }
    };
    let marks = html! {
        @for (at, bar) in bars.iter().enumerate() { @if let Some(value) = bar.value {
            g {
                title {
                    (bar.day) ": " (words::metric_value(metric, value)) @if bar.failed > 0.0 {
                        ", " (bar.failed) " failed"
                    }
                }
                (column(at, "bar", value))
                @if bar.failed > 0.0 { (column(at, "bar bad", bar.failed)) }
            }
        } }
    };
    frame(title, html! { (aside) }, metric, &axis, &dates, marks)
}

fn frame(title: &str, aside: Markup, metric: &str, axis: &Axis, dates: &[String], marks: Markup) -> Markup {
    let last = dates.len() - 1;
    html! {
        figure.chart data-metric=(metric) {
            figcaption { h3 { (title) } span.aside { (aside) } }
            div.plot { svg role="group" aria-label={ "Chart: " (title) } {
                @for tick in axis.ticks() {
                    @let y = percent(axis.place(tick));
                    line.grid x2="100%" y1=(y) y2=(y) {}
                    text x="-8" y=(y) dy="4" text-anchor="end" { (tick_label(metric, tick)) }
                }
                @for (at, date) in dates.iter().enumerate().filter(|(at, date)| *at == 0 || **date != dates[at - 1]) {
                    @let anchor = if at == 0 { "start" } else if at == last { "end" } else { "middle" };
                    text x=(percent(at as f64 / last as f64)) y="100%" dy="18" text-anchor=(anchor) { (date) }
                }
                (marks)
            } }
        }
    }
}

/// One value against its limits.
pub(crate) fn gauge(measure: &Measure) -> Markup {
    let marks = [measure.lower, measure.upper, measure.warning_limit, measure.alert_limit];
    if marks.iter().all(Option::is_none) {
        return html! {};
    }
    let (low, high) =
        marks.into_iter().flatten().fold((measure.value, measure.value), |(l, h), v| (l.min(v), h.max(v)));
    let across = |value: f64| if high > low { 0.05 + 0.9 * (value - low) / (high - low) } else { 0.5 };
    html! {
        svg.gauge aria-hidden="true" {
            line.grid x2="100%" y1="50%" y2="50%" {}
            @if let Some((lower, upper)) = measure.lower.zip(measure.upper) {
                rect.band x=(percent(across(lower))) width=(percent(across(upper) - across(lower))) y="15%"
                    height="70%" rx="3" {}
            }
            @for (class, limit) in [("warning", measure.warning_limit), ("limit", measure.alert_limit)] {
                @if let Some(x) = limit.map(|limit| percent(across(limit))) {
                    line class=(class) x1=(x) x2=(x) y2="100%" {}
                }
            }
            circle class={ "dot " (Standing::of_measure(measure).tone()) } cx=(percent(across(measure.value)))
                cy="50%" r="4.5" {}
        }
    }
}
