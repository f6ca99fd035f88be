//! Runs as lists show them.

use events::{Day, Outcome, Phase, Run, Text, Time, words};
use maud::{Markup, html};
use serde::Serialize;

use crate::clock::run_time;
use crate::links::{self, RunRef};
use crate::standing::Standing;
use crate::ui::{self, Ui};

#[derive(Serialize)]
pub(crate) struct RunRow {
    #[serde(flatten)]
    pub run: RunRef,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub owner: Option<Text>,
    pub standing: Standing,
    pub status: Phase,
    pub outcome: Option<Outcome>,
    pub attempt: Option<i32>,
    pub business_date: Option<Day>,
    /// The start, or else the end.
    pub at: Time,
    pub duration_s: Option<f64>,
    pub rows: Option<f64>,
    pub rows_rejected: Option<f64>,
    /// The start of the sender's message.
    pub detail: Option<String>,
}

pub(crate) fn duration_of(run: &Run) -> Option<f64> {
    let between = || Some(run.ended_at?.seconds_since(run.started_at?));
    run.metrics.get("duration_s").filter(|_| run.status.is_end()).map(|took| took.value).or_else(between)
}

impl RunRow {
    pub fn of(run: &Run) -> RunRow {
        let metric = |name| run.metrics.get(name).map(|measure| measure.value);
        RunRow {
            run: RunRef::of(run),
            stage: run.stage.clone(),
            task: run.task.clone(),
            owner: run.owner.clone(),
            standing: Standing::of_run(run),
            status: run.status,
            outcome: run.outcome,
            attempt: run.attempt,
            business_date: run.business_date,
            at: run_time(run),
            duration_s: duration_of(run),
            rows: metric("rows"),
            rows_rejected: metric("rows_rejected"),
            detail: run.detail.as_deref().map(|detail| ui::shortened(detail, 120)),
        }
    }

    pub fn badge(&self) -> Markup {
        match (self.standing, self.outcome) {
            (Standing::Failed, Some(Outcome::Fail)) => ui::badge_saying(self.standing, "Check failed"),
            (Standing::OK, Some(Outcome::Pass)) => ui::badge_saying(self.standing, "Passed"),
            _ => ui::badge(self.standing),
        }
    }
}

/// `of_many_jobs` names each run's job.
pub(crate) fn run_table(rows: &[RunRow], of_many_jobs: bool, ui: &Ui) -> Markup {
    let first = if of_many_jobs { "Job" } else { "Business date" };
    let body = html! { @for row in rows { tr {
        td.tight { a href=(row.run.link()) { (ui.time(row.at)) } }
        td.tight { (row.badge()) }
        @if of_many_jobs {
            td {
                a.plain href=(links::job(&row.run.job)) { (row.run.job) }
                " " span.muted { (ui::step_name(&row.stage, &row.task)) }
            }
        } @else {
            td.tight { (ui::or_dash(row.business_date.map(|date| date.to_string()))) }
        }
        td.num { (ui::duration(row.duration_s)) }
        td.num { (ui::or_dash(row.rows.map(words::number))) }
        td.num { (ui::or_dash(row.rows_rejected.map(words::number))) }
        td.muted {
            @if let Some(attempt) = row.attempt.filter(|attempt| *attempt > 1) { "Attempt " (attempt) ". " }
            @if let Some(detail) = &row.detail { (detail) }
        }
    } } };
    ui::table(&["Run", "Status", first, "#Duration", "#Rows", "#Rejected", "Message"], body)
}
