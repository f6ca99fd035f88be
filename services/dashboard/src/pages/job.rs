//! A job, or one of its stages or tasks, over a period.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use events::{Command, Day, NoteSubject, Run, Text, Time, format_text, words};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::entry::Entry;
use super::job_buttons::{baseline_buttons, service_buttons};
use super::job_history::{MOST_RUNS, Reliability, Step, Trend, runs_between, series_of};
use super::period::Period;
use super::run_rows::{RunRow, run_table};
use super::troubles::{Finding, Trouble, finding_list};
use super::{Page, Refusal};
use crate::clock::{Clock, day_in, run_time, start_of};
use crate::links;
use crate::store::{Db, Job, RunId, Totals};
use crate::ui::chart::{Series, control_chart, legend};
use crate::ui::forms::{command_history, recent_commands};
use crate::ui::{self, Ui};

const MOST_CHARTS: usize = 12;
const RUNS_LISTED: usize = 25;
const USUAL_DAYS: i32 = 30;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Query {
    name: Text,
    stage: Option<Text>,
    task: Option<Text>,
    /// `key=value`
    label: Option<Text>,
    metric: Option<Text>,
    from: Option<Day>,
    to: Option<Day>,
    before: Option<Time>,
}

#[derive(Serialize)]
pub(crate) struct JobPage {
    query: Query,
    job: Job,
    period: Period,
    /// The day on which the usual periods end: today, unless the job has not run lately.
    #[serde(skip)]
    anchor: Day,
    troubles: Vec<Trouble>,
    /// Whether the period has older runs than those that the charts and `reliability` cover.
    is_cut_short: bool,
    series: Vec<Series>,
    other_metrics: Vec<Text>,
    /// Labels with a few values, by which the runs can be told apart.
    labels: Vec<Text>,
    reliability: Reliability,
    trend: Option<Trend>,
    runs: Vec<RunRow>,
    /// The `before` that lists older runs.
    older: Option<Time>,
    steps: Vec<Step>,
    deadlines: Vec<Finding>,
    entry: Entry,
    commands: Vec<Command>,
}

impl Page for JobPage {
    type Query = Query;
    const SECTION: &str = "/catalogue";

    fn load(db: &Db, mut query: Query, clock: &Clock) -> Result<JobPage> {
        let entry = Entry::load(db, NoteSubject::Job, &query.name)?;
        // Notes outlive their job's runs.
        let noted = entry.edits.first().map(|note| Job { name: note.subject.clone(), ..Job::default() });
        let job = Job::named(db, &query.name)?.or(noted).ok_or_else(|| Refusal::missing("job", &query.name))?;
        let last_day = job.last_run.map(|at| day_in(&clock.home, at));
        let anchor = last_day.filter(|day| day.0 <= clock.today().0 - USUAL_DAYS).unwrap_or(clock.today());
        let period = Period::chosen(query.from, query.to, Period::ending(anchor, USUAL_DAYS))?;
        let end = start_of(&clock.home, Day(period.to.0 + 1)).min(query.before.unwrap_or(Time(i64::MAX)));

        let steps = Step::of_job(db, &job)?;
        if let (false, None, None, Some(first)) = (job.reports_itself, &query.stage, &query.task, steps.first()) {
            (query.stage, query.task) = (first.stage.clone(), first.task.clone());
        }
        let level = [&query.stage, &query.task].map(|name| name.as_deref().unwrap_or(""));
        let is_all_of_job = query.label.is_none() && (level == ["", ""] || (!job.reports_itself && steps.len() == 1));
        let (mut runs, mut attempts) = runs_between(db, &job, level, start_of(&clock.home, period.from), end)?;
        let oldest_read = runs.first().map(run_time).filter(|_| runs.len() == MOST_RUNS);
        let labels = telling_labels(&runs);
        if let Some((key, value)) = query.label.as_ref().and_then(|label| label.split_once('=')) {
            for runs in [&mut runs, &mut attempts] {
                runs.retain(|run| run.labels.get(key).is_some_and(|found| found == value));
            }
        }
        let mut series = series_of(&runs);
        series.sort_by_key(|series| Some(&series.metric) != query.metric.as_ref());
        let other_metrics = series.split_off(series.len().min(MOST_CHARTS));
        let (listed, unlisted) = newest_page(&runs);

        let mut deadlines = Finding::of_execution(db, RunId::whole_job(&job.name))?;
        deadlines.truncate(10);
        Ok(JobPage {
            period,
            anchor,
            troubles: Trouble::open_in_job(db, job.id, clock.now)?,
            is_cut_short: oldest_read.is_some(),
            series,
            other_metrics: other_metrics.into_iter().map(|series| series.metric).collect(),
            labels,
            reliability: Reliability::of(runs.iter().chain(&attempts)),
            trend: is_all_of_job.then(|| Trend::load(db, job.id, period)).transpose()?,
            runs: listed.iter().rev().map(RunRow::of).collect(),
            older: listed.first().filter(|_| unlisted).map(run_time).or(oldest_read),
            steps,
            deadlines,
            entry,
            commands: recent_commands(db, &job.name, false)?,
            job,
            query,
        })
    }

    fn title(&self) -> String {
        match ui::step_name(&self.query.stage, &self.query.task) {
            step if step.is_empty() => self.job.name.to_string(),
            step => format!("{} › {step}", self.job.name),
        }
    }

    fn render(&self, ui: &Ui) -> Markup {
        let query = &self.query;
        let kept = [
            ("name", Some(&query.name)),
            ("stage", query.stage.as_ref()),
            ("task", query.task.as_ref()),
            ("label", query.label.as_ref()),
        ];
        let periods = [("7 days", 7), ("30 days", 30), ("90 days", 90), ("Year", 365)];
        html! {
            (self.heading(ui))
            @if !self.troubles.is_empty() { section.card { ul.list { @for trouble in &self.troubles { li.finding {
                (ui::badge(trouble.standing)) a.plain href=(trouble.cause()) { (trouble.message) }
                span.when { (ui.ago(trouble.since)) }
            } } } } }
            @if !self.entry.edits.is_empty() { (self.entry.render(ui)) }
            (self.period.picker("/job", &kept.map(|(key, value)| (key, value.map(Text::as_str))),
                &periods.map(|(name, days)| (name, Period::ending(self.anchor, days)))))
            (self.choices())
            (self.figures())
            (self.charts(ui))
            @if let Some(trend) = self.trend.as_ref().filter(|_| !self.runs.is_empty()) {
                (ui::card("Trends", self.period.words(), trend.render()))
            }
            @if !self.runs.is_empty() || self.older.is_some() {
                @let older = self.older.map(|before| Query { before: Some(before), ..query.clone() });
                @let aside = html! {
                    @if let Some(older) = older { a href=(links::to("/job", older)) { "Older runs" } }
                };
                (ui::card("Runs", aside, run_table(&self.runs, false, ui)))
            }
            @if !self.deadlines.is_empty() { (ui::card("Deadlines", "", finding_list(&self.deadlines, ui))) }
            @if self.entry.edits.is_empty() { (self.entry.render(ui)) }
            (command_history(&self.commands, ui))
        }
    }
}

/// The newest runs, with all that began at the same time as the oldest of them, and whether there are others.
fn newest_page(runs: &[Run]) -> (&[Run], bool) {
    let oldest = runs.get(runs.len().saturating_sub(RUNS_LISTED)).map(run_time);
    let first = runs.partition_point(|run| Some(run_time(run)) < oldest);
    (&runs[first..], first > 0)
}

fn telling_labels(runs: &[Run]) -> Vec<Text> {
    const MOST_VALUES: usize = 12;
    let mut values = BTreeMap::<&Text, BTreeSet<&Text>>::new();
    for (key, value) in
        runs.iter().flat_map(|run| run.labels.iter()).filter(|(_, value)| value.len() <= 40 && !value.contains("://"))
    {
        let seen = values.entry(key).or_default();
        if seen.len() <= MOST_VALUES {
            seen.insert(value);
        }
    }
    values.retain(|key, seen| !key.contains('=') && (2..=MOST_VALUES.min(runs.len() / 2)).contains(&seen.len()));
    values.iter().flat_map(|(key, seen)| seen.iter().map(move |value| format_text!("{key}={value}"))).take(40).collect()
}

impl JobPage {
    fn heading(&self, ui: &Ui) -> Markup {
        let (job, query) = (&self.job, &self.query);
        let above = html! {
            (if job.is_check { "Check" } else { "Job" })
            @if let Some(owner) = &job.owner { " · " a href=(links::to("/catalogue", [("owner", owner)])) { (owner) } }
            @if job.last_run.is_some() { " · last run " (ui.ago(job.last_run)) }
            @if job.deadline.is_some() { " · due " (ui.time(job.deadline)) }
        };
        let is_muted = job.is_muted(ui.clock.now);
        let beside = html! {
            @if let Some(standing) = self.troubles.first().map(|worst| worst.standing).or(job.standing) {
                (ui::badge(standing))
            }
            @if job.is_retired() { span.tag { "retired" } }
            @if is_muted { span.tag { "muted until " (ui.time(job.muted_until)) } }
        };
        let actions = html! {
            a.button href=(links::impact(&job.name)) { "Impact" }
            (baseline_buttons(&job.name, [query.stage.as_deref(), query.task.as_deref()], &self.series))
            (service_buttons(&job.name, is_muted))
        };
        ui::heading(above, &self.title(), beside, actions)
    }

    fn choices(&self) -> Markup {
        let query = &self.query;
        let chip = |name: &str, chosen: bool, query: Query| {
            let link = links::to("/job", Query { before: None, ..query });
            html! { a href=(link) aria-current=[chosen.then_some("true")] { (name) } }
        };
        html! {
            @if !self.steps.is_empty() { nav.chips aria-label="Stages and tasks" {
                @if self.job.reports_itself {
                    @let whole = Query { stage: None, task: None, ..query.clone() };
                    (chip("Whole job", query.stage.is_none() && query.task.is_none(), whole))
                }
                @for Step { stage, task } in &self.steps {
                    @let of_step = Query { stage: stage.clone(), task: task.clone(), ..query.clone() };
                    (chip(&ui::step_name(stage, task), (stage, task) == (&query.stage, &query.task), of_step))
                }
            } }
            @if !self.labels.is_empty() { nav.chips aria-label="Labels" {
                (chip("Any label", query.label.is_none(), Query { label: None, ..query.clone() }))
                @for label in &self.labels {
                    @let of_label = Query { label: Some(label.clone()), ..query.clone() };
                    (chip(label, query.label.as_ref() == Some(label), of_label))
                }
            } }
        }
    }

    fn figures(&self) -> Markup {
        let Reliability { attempts, failed, outages, mtbf_s, mttr_s } = self.reliability;
        let totals = self.trend.as_ref().map(Trend::totals);
        let succeeded =
            (attempts > 0).then(|| words::number(100.0 * (attempts - failed) as f64 / attempts as f64) + "%");
        html! {
            div.figures {
                (ui::figure("Succeeded", ui::or_dash(succeeded), format!("of {}", ui::counted(attempts, "attempt"))))
                @if let Some(totals) = totals {
                    (ui::figure("Mean duration", ui::duration(Totals::mean_duration_s(&totals)),
                        format!("of {}", ui::counted(totals.timed_runs, "completed run"))))
                    (ui::figure("Time in Alert", words::duration(totals.alert_ms as f64 / 1000.0),
                        ui::counted(totals.sla_alert, "run") + " in Alert"))
                }
                (ui::figure("MTBF", ui::duration(mtbf_s), ui::counted(outages, "outage")))
                (ui::figure("MTTR", ui::duration(mttr_s), "from failure to success"))
            }
        }
    }

    fn charts(&self, ui: &Ui) -> Markup {
        if self.series.is_empty() {
            let help =
                if self.steps.is_empty() { "Try a longer period." } else { "Try a longer period, or a stage or task." };
            return html! {
                section.card { (ui::empty("No completed run with metrics in this period", html! { (help) })) }
            };
        }
        let body = html! {
            div.charts { @for series in &self.series { (control_chart(series, ui)) } }
            @if self.is_cut_short {
                p.quiet {
                    "The charts, MTBF and MTTR cover the period's newest " (ui::count(MOST_RUNS))
                        " runs. Trends cover all of it."
                }
            }
            @if !self.other_metrics.is_empty() {
                nav.chips.padded aria-label="Other metrics" { @for metric in &self.other_metrics {
                    a href=(links::to("/job", Query { metric: Some(metric.clone()), ..self.query.clone() })) {
                        (metric)
                    }
                } }
            }
        };
        ui::card("Control charts", legend(), body)
    }
}
