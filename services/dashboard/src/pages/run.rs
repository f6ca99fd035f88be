//! One run of a job, stage or task.

use anyhow::Result;
use events::{Action, Phase, Run, Text, words};
use maud::{Markup, html};
use serde::Serialize;

use super::job_history::earlier_attempts;
use super::run_rows::{RunRow, duration_of};
use super::timeline::{Family, Timeline};
use super::troubles::{Finding, finding_list};
use super::{Page, Refusal};
use crate::clock::{Clock, run_time};
use crate::links::{self, RunRef};
use crate::standing::Standing;
use crate::store::{Db, RunId};
use crate::ui::chart::gauge;
use crate::ui::forms::Button;
use crate::ui::{self, Ui};

/// Steps whose errors and findings are shown with their run.
const MOST_STEPS: usize = 10;

pub(crate) struct StoredRun {
    pub id: i64,
    pub step: i64,
    pub run: Run,
}

pub(crate) fn find_run(db: &Db, wanted: &RunRef) -> Result<StoredRun> {
    let name = wanted.run_id.as_ref().or(wanted.key.as_ref());
    let name = name.ok_or_else(|| Refusal::bad("Name the run by its run_id or its key."))?;
    let id = RunId::new(&wanted.job, wanted.run_id.as_deref(), wanted.key.as_deref().unwrap_or(""));
    let read = |row: &rusqlite::Row| Ok(StoredRun { id: row.get(0)?, step: row.get(1)?, run: db.record(row, 2)? });
    let by_key = "SELECT id, step, record FROM runs WHERE execution = ? AND key = ?";
    let job_level = "SELECT id, step, record FROM runs WHERE execution = ? ORDER BY cycle IS NULL, at DESC LIMIT 1";
    let found = match wanted.key {
        Some(_) => db.first(by_key, (id.execution, id.key), read)?,
        None => db.first(job_level, [id.execution], read)?,
    };
    Ok(found.ok_or_else(|| Refusal::missing("run", name))?)
}

#[derive(Serialize)]
pub(crate) struct RunPage {
    run: Run,
    standing: Standing,
    /// The job's own run, if this is a stage or task.
    parent: Option<RunRef>,
    /// Of the run and of its steps.
    findings: Vec<Finding>,
    step_errors: Vec<StepError>,
    timeline: Timeline,
    earlier_attempts: Vec<Run>,
}

#[derive(Serialize)]
struct StepError {
    step: String,
    run: RunRef,
    detail: Text,
}

impl Page for RunPage {
    type Query = RunRef;
    const SECTION: &str = "/cycles";

    fn load(db: &Db, wanted: RunRef, _: &Clock) -> Result<RunPage> {
        let StoredRun { id, run, .. } = find_run(db, &wanted)?;
        let family = Family::of(db, &run)?;
        let steps = || family.steps.iter().filter(|_| run.is_job_level());
        let mut findings = Finding::of_execution(db, RunId::of(&run).execution)?;
        for step in steps().filter(|step| step.run_id.is_none() && Standing::of_run(step).is_trouble()).take(MOST_STEPS)
        {
            findings.extend(Finding::of_execution(db, RunId::of(step).execution)?);
        }
        // Findings come newest first, and a metric's newest on each scale says all that the earlier ones did.
        let mut seen = foldhash::HashSet::default();
        findings.retain(|finding| {
            let key = finding.run.as_ref().and_then(|run| run.key.clone());
            (run.is_job_level() || key.as_ref() == Some(&run.run_key))
                && run.started_at.is_none_or(|start| finding.time >= start)
                && seen.insert((key, finding.metric.clone(), finding.standing == Standing::Abnormal))
                && finding.standing != Standing::OK
        });
        findings.sort_by_key(|finding| (finding.standing, ui::metric_order(&finding.metric), finding.time));
        let mut seen = foldhash::HashSet::default();
        findings.retain(|finding| {
            seen.insert((finding.run.as_ref().and_then(|run| run.key.clone()), finding.metric.clone()))
        });
        findings.truncate(2 * MOST_STEPS);
        let failed = steps().filter(|step| Standing::of_run(step).is_failure());
        let step_errors = failed.filter_map(|step| {
            Some(StepError {
                step: ui::step_name(&step.stage, &step.task),
                run: RunRef::of(step),
                detail: step.detail.clone()?,
            })
        });
        Ok(RunPage {
            standing: Standing::of_run(&run),
            parent: family.job.as_ref().filter(|_| !run.is_job_level()).map(RunRef::of),
            findings,
            step_errors: step_errors.take(MOST_STEPS).collect(),
            timeline: Timeline::of(&family),
            earlier_attempts: earlier_attempts(db, id)?,
            run,
        })
    }

    fn title(&self) -> String {
        if self.run.is_job_level() { self.run.name.to_string() } else { ui::step_name(&self.run.stage, &self.run.task) }
    }

    fn is_live(&self) -> bool {
        self.standing == Standing::Running
    }

    fn render(&self, ui: &Ui) -> Markup {
        let run = &self.run;
        html! {
            (self.heading(ui))
            (self.figures(ui))
            @if run.detail.is_some() || !self.step_errors.is_empty() {
                (ui::card(if self.standing.is_failure() { "Error" } else { "Message" }, "", html! {
                    @if let Some(detail) = &run.detail { pre.bad[self.standing.is_failure()] { (detail) } }
                    @for error in &self.step_errors {
                        pre.bad { a href=(error.run.link()) { (error.step) } "\n" (error.detail) }
                    }
                }))
            }
            (self.timeline.render(&run.run_key, ui))
            @if !self.findings.is_empty() { (ui::card("Findings", "", finding_list(&self.findings, ui))) }
            @if !run.metrics.is_empty() || !run.missing_metrics.is_empty() {
                (ui::card("Metrics", "Limits as they stood at this run", self.metrics()))
            }
            @if !self.earlier_attempts.is_empty() { (ui::card("Attempts", "", self.attempts(ui))) }
            div.halves {
                (ui::card("Details", "", self.details()))
                @if !run.labels.is_empty() { (ui::card("Labels", "", ui::pairs(&run.labels))) }
            }
        }
    }
}

impl RunPage {
    fn heading(&self, ui: &Ui) -> Markup {
        let run = &self.run;
        let (stage, task) = (run.stage.as_deref(), run.task.as_deref());
        let above = html! {
            a href=(links::job(&run.name)) { (run.name) } " / "
            a href=[self.parent.as_ref().map(RunRef::link)] { "Run of " (ui.time(run_time(run))) }
            @if let Some(owner) = &run.owner { " · " (owner) }
        };
        let beside = html! { (RunRow::of(run).badge()) @if run.historical { span.tag { "historical" } } };
        let exclude = Button {
            label: "Leave out of baseline",
            effect: "The limits forget the values of this run.",
            action: Action::Exclude,
            subject: &run.name,
            narrowed: &[
                ("run_id", Some(run.run_id.as_ref().unwrap_or(&run.run_key))),
                ("stage", stage),
                ("task", task),
            ],
        };
        let actions = html! {
            a.button href=(RunRef::of(run).compare_link(None)) { "Compare" }
            a.button href=(links::step(&run.name, stage, task)) { "History" }
            a.button href=(links::impact(&run.name)) { "Impact" }
            @if run.status == Phase::Completed { (exclude) }
        };
        ui::heading(above, &self.title(), beside, actions)
    }

    fn figures(&self, ui: &Ui) -> Markup {
        let run = &self.run;
        let usually = |metric| {
            let expected = run.metrics.get(metric).and_then(|measure| measure.expected);
            expected.map_or(String::new(), |expected| format!("usually {}", words::metric_value(metric, expected)))
        };
        let so_far =
            run.started_at.filter(|_| !run.status.is_end()).map(|start| ui.clock.now.seconds_since(start).round());
        html! {
            div.figures {
                (ui::figure("Started", ui.time(run.started_at), html! {
                    @if run.started_at.is_some() { (ui.ago(run.started_at)) }
                }))
                @if run.status.is_end() { (ui::figure("Ended", ui.time(run.ended_at), run.status.as_str())) }
                @else {
                    (ui::figure("Expected to finish", ui.time(run.expected_end), html! {
                        @if run.deadline.is_some() { "due " (ui.time(run.deadline)) }
                    }))
                }
                (ui::figure("Duration", ui::duration(so_far.or(duration_of(run))), usually("duration_s")))
                @if let Some(rows) = run.metrics.get("rows") {
                    (ui::figure("Rows written", words::number(rows.value), usually("rows")))
                }
                @if let Some(outcome) = run.outcome { (ui::figure("Outcome", outcome.as_str(), "")) }
            }
        }
    }

    fn metrics(&self) -> Markup {
        let mut metrics: Vec<_> = self.run.metrics.iter().collect();
        metrics.sort_by_key(|(metric, _)| ui::metric_order(metric));
        let rows = html! {
            @for (metric, measure) in metrics { tr {
                @let words = |value| words::metric_value(metric, value);
                td { (ui::metric_title(metric)) }
                td.num { strong { (words(measure.value)) } }
                td { (gauge(measure)) }
                @let limits = measure.lower.zip(measure.upper);
                td.num { (ui::or_dash(limits.map(|(low, high)| format!("{} to {}", words(low), words(high))))) }
                td.num { (ui::or_dash(measure.warning_limit.map(words))) }
                td.num { (ui::or_dash(measure.alert_limit.map(words))) }
                td.tight {
                    @if let Some(kind) = measure.outlier { (ui::badge_saying(Standing::Abnormal, kind.as_str())) " " }
                    @if let Some(level) = measure.sla { (ui::badge(Standing::of_level(level))) }
                }
            } }
            @for metric in &self.run.missing_metrics { tr {
                td { (ui::metric_title(metric)) }
                td.muted colspan="5" { "Usually reported, but not by this run" }
                td { (ui::badge_saying(Standing::Warning, "Missing")) }
            } }
        };
        ui::table(&["Metric", "#Value", "", "#Control limits", "#SLA warning", "#SLA alert", "Status"], rows)
    }

    fn attempts(&self, ui: &Ui) -> Markup {
        let attempts = [&self.run].into_iter().chain(&self.earlier_attempts);
        let rows = html! { @for (back, attempt) in attempts.enumerate() { tr {
            td { (attempt.attempt.unwrap_or((self.earlier_attempts.len() + 1 - back) as i32)) }
            td.tight {
                @if back > 0 && !attempt.status.is_end() {
                    (ui::badge_saying(Standing::Aborted, "No end"))
                } @else { (RunRow::of(attempt).badge()) }
            }
            td.tight { (ui.time(attempt.started_at)) }
            td.num { (ui::duration(duration_of(attempt))) }
            td { @if let Some(detail) = &attempt.detail { code { (ui::shortened(detail, 2000)) } } }
        } } };
        ui::table(&["Attempt", "Status", "Started", "#Duration", "Message"], rows)
    }

    fn details(&self) -> Markup {
        let run = &self.run;
        let cycle = |kind: &str, name: &str| {
            html! {
                a href=(links::to("/cycle", [("kind", kind), ("name", name)])) { (name) }
            }
        };
        let table =
            |name: &Option<Text>| html! { @if let Some(name) = name { a href=(links::table(name)) { (name) } } };
        html! {
            dl.pairs {
                dt { "Summary" } dd { (run.message) }
                @let facts = [("Run id", &run.run_id), ("Copy", &run.step_id), ("Environment", &run.environment)];
                @for (name, value) in facts {
                    @if let Some(value) = value { dt { (name) } dd { (value) } }
                }
                @if let Some(id) = &run.cycle_id { dt { "Cycle" } dd { (cycle("cycle_id", id)) } }
                @if let Some(date) = run.business_date.map(|date| date.to_string()) {
                    dt { "Business date" }
                    dd { @if run.cycle_id.is_none() { (cycle("business_date", &date)) } @else { (date) } }
                }
                @if !run.source_to_target.is_empty() {
                    dt { "Tables" }
                    dd { @for edge in run.source_to_target.iter().take(100) { div {
                        (table(&edge.source))
                        @if edge.source.is_some() && edge.target.is_some() { " → " }
                        (table(&edge.target))
                    } } }
                }
                @if !run.next_events.is_empty() { dt { "Next" } dd { (run.next_events.join(", ")) } }
            }
        }
    }
}
