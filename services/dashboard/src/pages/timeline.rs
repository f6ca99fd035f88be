//! The stages and tasks of a run.

use anyhow::Result;
use events::{Run, Text, Time, words};
use foldhash::HashMap;
use maud::{Markup, html};
use serde::Serialize;

use super::run_rows::duration_of;
use crate::clock::run_time;
use crate::links::RunRef;
use crate::standing::Standing;
use crate::store::{Db, RunId};
use crate::ui::{self, Ui, percent};

const MOST_READ: i64 = 20_000;
const MOST_SHOWN: usize = 300;

/// A run with its stages and tasks.
pub(crate) struct Family {
    /// Absent when only stages and tasks were reported.
    pub job: Option<Run>,
    pub steps: Vec<Run>,
}

impl Family {
    pub fn of(db: &Db, member: &Run) -> Result<Family> {
        let mut runs: Vec<Run> = match member.run_id {
            Some(_) => db.records(
                "SELECT record FROM runs WHERE execution = ? LIMIT ?",
                (RunId::of(member).execution, MOST_READ),
            )?,
            None => paired_by_time(db, member)?,
        };
        runs.retain(|run| run.historical == member.historical && run.run_id == member.run_id);
        let job =
            if member.is_job_level() { Some(member) } else { runs.iter().find(|run| run.is_job_level()) }.cloned();
        runs.retain(|run| !run.is_job_level());
        Ok(Family { job, steps: runs })
    }
}

/// With no run id, a step belongs to the run of the job during which it began.
fn paired_by_time(db: &Db, member: &Run) -> Result<Vec<Run>> {
    let name = member.name.as_str();
    let job = if member.is_job_level() {
        Some(member.clone())
    } else {
        let before =
            "SELECT record FROM runs WHERE at <= ?2 AND step = (SELECT steps.id FROM steps JOIN jobs ON jobs.id = job
                      WHERE name = ?1 AND grp = 0 AND stage = '' AND task = '') ORDER BY at DESC LIMIT 1";
        db.records::<Run>(before, (name, run_time(member).0))?.pop()
    };
    let end_of = |job: &Run| job.ended_at.unwrap_or(Time(i64::MAX));
    let Some(job) = job.filter(|job| run_time(member) <= end_of(job)) else { return Ok(vec![member.clone()]) };
    let during = "SELECT record FROM jobs CROSS JOIN steps ON job = jobs.id CROSS JOIN runs ON step = steps.id
                  WHERE name = ? AND stage || task <> '' AND at BETWEEN ? AND ? LIMIT ?";
    let mut runs = db.records(during, (name, run_time(&job).0, end_of(&job).0, MOST_READ))?;
    runs.push(job);
    Ok(runs)
}

#[derive(Serialize)]
pub(crate) struct Timeline {
    rows: Vec<Row>,
    /// Steps left out: the shortest of those that went well.
    more: usize,
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    run: RunRef,
    stage: Option<Text>,
    task: Option<Text>,
    step_id: Option<Text>,
    standing: Standing,
    at: Time,
    ended_at: Option<Time>,
    duration_s: Option<f64>,
    expected_s: Option<f64>,
}

impl Timeline {
    pub fn of(family: &Family) -> Timeline {
        let mut rows: Vec<Row> = family.steps.iter().map(Row::of).collect();
        let more = rows.len().saturating_sub(MOST_SHOWN);
        if more > 0 {
            rows.sort_by_key(|row| (row.task.is_some(), row.standing, -row.duration_s.unwrap_or(0.0) as i64));
            rows.truncate(MOST_SHOWN);
        }
        rows.sort_by_key(|row| row.at);
        let mut stage_starts = HashMap::default();
        for row in rows.iter().filter(|row| row.stage.is_some()) {
            stage_starts.entry(row.stage.clone()).or_insert(row.at);
        }
        rows.sort_by_cached_key(|row| {
            (*stage_starts.get(&row.stage).unwrap_or(&row.at), row.stage.clone(), row.task.is_some())
        });
        if !rows.is_empty() {
            rows.splice(..0, family.job.iter().map(Row::of));
        }
        Timeline { rows, more }
    }

    /// `current` is the key of the run whose page this is.
    pub fn render(&self, current: &Text, ui: &Ui) -> Markup {
        let end_of = |row: &Row| row.ended_at.unwrap_or(ui.clock.now).max(row.at);
        let Some((start, end)) = self.rows.iter().map(|row| row.at).min().zip(self.rows.iter().map(end_of).max())
        else {
            return html! {};
        };
        let span = end.seconds_since(start).max(0.001);
        let has_row = |stage: &Option<Text>| self.rows.iter().any(|row| row.stage == *stage && row.task.is_none());
        let body = html! {
            div.timeline #timeline { @for row in &self.rows {
                @let nested = row.task.is_some() && row.stage.is_some() && has_row(&row.stage);
                @let left = (row.at.seconds_since(start) / span).min(0.995);
                a.step.nested[nested].whole[row.stage.is_none() && row.task.is_none()] href=(row.run.link())
                    aria-current=[(row.run.key.as_ref() == Some(current)).then_some("true")] {
                    span.name {
                        @match ui::step_name(if nested { &None } else { &row.stage }, &row.task) {
                            name if name.is_empty() => (row.run.job),
                            name => (name),
                        }
                        @if let Some(copy) = &row.step_id { span.muted { " [" (copy) "]" } }
                    }
                    svg class={ "span " (row.standing.tone()) } aria-hidden="true" {
                        @let width = (end_of(row).seconds_since(row.at) / span).max(0.005);
                        @let usual_end = row.expected_s.map(|usual| left + usual / span);
                        rect.fill x=(percent(left)) width=(percent(width)) y="20%" height="60%" rx="3" {}
                        @if let Some(usual) = usual_end.filter(|usual| *usual <= 1.0) {
                            line x1=(percent(usual)) x2=(percent(usual)) y1="5%" y2="95%" {}
                        }
                    }
                    span.num { (ui::duration(row.duration_s)) }
                    span.num.muted.usual {
                        @if let Some(usual) = row.expected_s { "usually " (words::duration(usual)) }
                    }
                    span.state { @if row.standing != Standing::OK { (ui::badge(row.standing)) } }
                }
            } }
            @if self.more > 0 { p.quiet { (ui::count(self.more)) " shorter steps are not shown." } }
        };
        ui::card("Timeline", html! { (ui.time(start)) " to " (ui.time(end)) " · a tick marks the usual end" }, body)
    }
}

impl Row {
    fn of(run: &Run) -> Row {
        Row {
            run: RunRef::of(run),
            stage: run.stage.clone(),
            task: run.task.clone(),
            step_id: run.step_id.clone(),
            standing: Standing::of_run(run),
            at: run_time(run),
            ended_at: run.ended_at,
            duration_s: duration_of(run),
            expected_s: run.metrics.get("duration_s").and_then(|took| took.expected),
        }
    }
}
