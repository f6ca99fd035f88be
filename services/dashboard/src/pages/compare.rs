//! Two runs side by side, with the stage that explains the difference first.

use std::collections::BTreeMap;

use anyhow::Result;
use events::{Run, Text, Time, words};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::Page;
use super::run::find_run;
use super::run_rows::{RunRow, duration_of};
use super::timeline::Family;
use crate::clock::{Clock, run_time};
use crate::links::{self, RunRef};
use crate::standing::Standing;
use crate::store::Db;
use crate::ui::{self, Ui};

const MOST_STEPS: usize = 300;

#[derive(Deserialize)]
pub(crate) struct Query {
    job: Text,
    run_id: Option<Text>,
    key: Option<Text>,
    with_run_id: Option<Text>,
    with_key: Option<Text>,
}

#[derive(Serialize)]
pub(crate) struct Compare {
    run: RunRow,
    /// The run asked for, or else the last good one before.
    with: Option<RunRow>,
    /// Stages by their share in the change of duration, each followed by its tasks in the same order.
    steps: Vec<StepChange>,
    metrics: Vec<Change<f64>>,
    /// Those that differ.
    labels: Vec<Change<Text>>,
    /// Nearby runs to compare with.
    others: Vec<RunRow>,
}

#[derive(Serialize)]
struct Change<T> {
    name: Text,
    value: Option<T>,
    with: Option<T>,
}

#[derive(Serialize)]
struct StepChange {
    stage: Option<Text>,
    task: Option<Text>,
    duration_s: Option<f64>,
    with_duration_s: Option<f64>,
    change_s: f64,
}

impl Page for Compare {
    type Query = Query;
    const SECTION: &str = "/cycles";

    fn load(db: &Db, query: Query, clock: &Clock) -> Result<Compare> {
        let stored = find_run(db, &RunRef { job: query.job.clone(), run_id: query.run_id, key: query.key })?;
        let (run, place) = (stored.run, (stored.step, stored.id));
        let near = |select| db.records::<Run>(select, (place.0, place.1, run_time(&run).0));
        let before = near("SELECT record FROM runs WHERE step = ? AND id <> ? AND at <= ? ORDER BY at DESC LIMIT 100")?;
        let after = near("SELECT record FROM runs WHERE step = ? AND id <> ? AND at > ? ORDER BY at LIMIT 4")?;
        let with = if query.with_run_id.is_some() || query.with_key.is_some() {
            Some(find_run(db, &RunRef { job: query.job, run_id: query.with_run_id, key: query.with_key })?.run)
        } else {
            let good = before.iter().find(|other| Standing::of_run(other) == Standing::OK);
            good.or(before.first()).or(after.first()).cloned()
        };
        let mut page = Compare {
            run: RunRow::of(&run),
            with: with.as_ref().map(RunRow::of),
            steps: Vec::new(),
            metrics: Vec::new(),
            labels: Vec::new(),
            others: after.iter().rev().chain(before.iter().take(12)).map(RunRow::of).collect(),
        };
        if let Some(with) = with {
            let faster = duration_of(&run).zip(duration_of(&with)).is_some_and(|(took, other)| took < other);
            page.steps =
                step_changes([step_durations(db, &run, clock.now)?, step_durations(db, &with, clock.now)?], faster);
            page.metrics =
                changes([&run, &with].map(|run| run.metrics.iter().map(|(name, measure)| (name, measure.value))));
            page.metrics.sort_by_key(|change| ui::metric_order(&change.name));
            page.labels =
                changes([&run, &with].map(|run| run.labels.iter().map(|(name, value)| (name, value.clone()))));
            page.labels.retain(|change| change.value != change.with);
        }
        Ok(page)
    }

    fn title(&self) -> String {
        format!("Compare runs of {}", self.run.run.job)
    }

    fn render(&self, ui: &Ui) -> Markup {
        let job = &self.run.run.job;
        let above = html! {
            a href=(links::job(job)) { (job) } " / " a href=(self.run.run.link()) { "Run of " (ui.time(self.run.at)) }
        };
        let Some(with) = &self.with else {
            let help = html! { "Come back when " (job) " has run again." };
            return html! {
                (ui::heading(above, "Compare runs", html! {}, html! {}))
                section.card { (ui::empty("There is no other run", help)) }
            };
        };
        let side = |title, row: &RunRow| {
            ui::figure(
                title,
                ui::duration(row.duration_s),
                html! { a href=(row.run.link()) { (ui.time(row.at)) } " " (row.badge()) },
            )
        };
        html! {
            (ui::heading(above, "Compare runs", html! {}, html! {}))
            @if let Some(verdict) = self.verdict(with) { p #verdict .lead { (verdict) } }
            div.figures { (side("This run", &self.run)) (side("Compared with", with)) }
            nav.chips aria-label="Compare with" { @for other in &self.others {
                a href=(self.run.run.compare_link(Some(&other.run)))
                    aria-current=[(other.run == with.run).then_some("true")] title=(other.standing.label()) {
                    span class={ "text " (other.standing.tone()) } { (ui::icon(other.standing)) }
                    (ui.clock.short(other.at))
                }
            } }
            @if !self.steps.is_empty() {
                (ui::card("Stages and tasks", "Largest share of the change first", self.step_table()))
            }
            @if !self.metrics.is_empty() { (ui::card("Metrics", "", self.metric_table())) }
            @if !self.labels.is_empty() { (ui::card("Labels that differ", "", self.label_table())) }
        }
    }
}

type Durations = BTreeMap<(Option<Text>, Option<Text>), f64>;

/// From first start to last end, so parallel copies count once, and a stage that only its tasks name has a duration.
fn step_durations(db: &Db, run: &Run, now: Time) -> Result<Durations> {
    let mut spans = BTreeMap::<_, (Time, Time)>::new();
    let is_within = |step: &&Run| run.is_job_level() || (run.task.is_none() && step.stage == run.stage);
    for step in Family::of(db, run)?.steps.iter().filter(is_within) {
        let (start, end) = (run_time(step), step.ended_at.unwrap_or(now));
        let stage = step.stage.is_some().then(|| (step.stage.clone(), None));
        for key in stage.into_iter().chain([(step.stage.clone(), step.task.clone())]) {
            let span = spans.entry(key).or_insert((start, end));
            *span = (span.0.min(start), span.1.max(end));
        }
    }
    Ok(spans.into_iter().map(|(key, (start, end))| (key, end.seconds_since(start))).collect())
}

fn step_changes([ours, theirs]: [Durations; 2], faster: bool) -> Vec<StepChange> {
    let change = |key: &_| ours.get(key).unwrap_or(&0.0) - theirs.get(key).unwrap_or(&0.0);
    let share = |key: &_| (change(key) * if faster { 1000.0 } else { -1000.0 }) as i64;
    let mut keys: Vec<_> = ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(key))).collect();
    keys.sort_by_cached_key(|key @ (stage, task)| {
        let of_group = if stage.is_some() { share(&(stage.clone(), None)) } else { share(key) };
        (of_group, stage, task.is_some(), share(key))
    });
    let changes = keys.into_iter().take(MOST_STEPS).map(|key| StepChange {
        stage: key.0.clone(),
        task: key.1.clone(),
        duration_s: ours.get(key).copied(),
        with_duration_s: theirs.get(key).copied(),
        change_s: change(key),
    });
    changes.collect()
}

fn changes<'a, T>([ours, theirs]: [impl Iterator<Item = (&'a Text, T)>; 2]) -> Vec<Change<T>> {
    let mut pairs: BTreeMap<_, _> = ours.map(|(name, value)| (name, (Some(value), None))).collect();
    theirs.for_each(|(name, value)| pairs.entry(name).or_insert((None, None)).1 = Some(value));
    pairs.into_iter().map(|(name, (value, with))| Change { name: name.clone(), value, with }).collect()
}

fn signed(metric: &str, change: f64) -> String {
    let sign = if change == 0.0 {
        ""
    } else if change < 0.0 {
        "−"
    } else {
        "+"
    };
    format!("{sign}{}", words::metric_value(metric, change.abs()))
}

impl Compare {
    fn verdict(&self, with: &RunRow) -> Option<Markup> {
        let change = self.run.duration_s? - with.duration_s?;
        let mut causes = self.steps.iter().take(2).take_while(|step| step.change_s * change > 0.0);
        let first = causes.next();
        let task = causes
            .next()
            .filter(|task| task.stage.is_some() && task.stage == first.and_then(|first| first.stage.clone()));
        Some(html! {
            @if change == 0.0 { "Both runs took the same time." } @else {
                "This run took " strong {
                    (words::duration(change.abs())) (if change > 0.0 { " longer" } else { " less" })
                }
                "."
            }
            @if let Some(first) = first {
                " The largest part is " strong { (ui::step_name(&first.stage, &first.task)) }
                " (" (signed("duration_s", first.change_s)) ")"
                @if let Some(task) = task {
                    ", and within it " strong { (ui::step_name(&None, &task.task)) }
                    " (" (signed("duration_s", task.change_s)) ")"
                }
                "."
            }
        })
    }

    fn step_table(&self) -> Markup {
        let largest = self.steps.iter().map(|step| step.change_s.abs()).fold(0.0, f64::max);
        let rows = html! { @for step in &self.steps { tr {
            @let nested = step.stage.is_some() && step.task.is_some();
            @let history = links::step(&self.run.run.job, step.stage.as_deref(), step.task.as_deref());
            td.nested[nested] { a.plain.name[!nested] href=(history) {
                (ui::step_name(if nested { &None } else { &step.stage }, &step.task))
            } }
            td.num { (ui::duration(step.duration_s)) }
            td.num { (ui::duration(step.with_duration_s)) }
            td.num { strong { (signed("duration_s", step.change_s)) } }
            td.wide { (ui::meter(step.change_s.abs() / largest, if step.change_s > 0.0 { "alert" } else { "good" })) }
        } } };
        html! { div #steps { (ui::table(&["Step", "#This run", "#Other run", "#Change", ""], rows)) } }
    }

    fn label_table(&self) -> Markup {
        let rows = html! { @for Change { name, value, with } in &self.labels { tr {
            td { (name) }
            @for value in [value, with] { td { (ui::or_dash(value.as_deref())) } }
        } } };
        ui::table(&["Label", "This run", "Other run"], rows)
    }

    fn metric_table(&self) -> Markup {
        let rows = html! { @for Change { name, value, with } in &self.metrics { tr {
            @let both = value.zip(*with);
            td { (ui::metric_title(name)) }
            @for value in [value, with] {
                td.num { (ui::or_dash(value.map(|value| words::metric_value(name, value)))) }
            }
            td.num { (ui::or_dash(both.map(|(value, with)| signed(name, value - with)))) }
            @let share = both.filter(|(_, with)| *with != 0.0).map(|(value, with)| (value - with) / with.abs());
            td.num { (ui::or_dash(share.map(|share| signed("change_pct", 100.0 * share)))) }
        } } };
        ui::table(&["Metric", "#This run", "#Other run", "#Change", "#In percent"], rows)
    }
}
