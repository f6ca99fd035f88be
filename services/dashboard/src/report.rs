//! One self-contained HTML file about a stream of records.

use std::path::Path;

use anyhow::Result;
use events::{Day, Record, Refresh, Time};
use jiff::tz::TimeZone;
use maud::{Markup, html};

use crate::Projection;
use crate::clock::{Clock, zone_name};
use crate::pages::job_history::{MOST_RUNS, Step, runs_between, series_of};
use crate::pages::period::{MOST_DAYS, Period};
use crate::pages::reports::{self, Reports, Usage};
use crate::pages::troubles::{Finding, finding_list};
use crate::standing::Standing;
use crate::store::{Db, Job};
use crate::ui::chart::{control_chart, legend};
use crate::ui::{self, Ui, layout};

const MOST_JOBS: usize = 50;
const MOST_STEPS: usize = 4;
const MOST_CHARTS: usize = 6;
const MOST_FINDINGS: usize = 15;

/// Records pass through the dashboard's own projection, in a temporary file, so memory does not grow with them.
pub struct Report {
    projection: Projection,
    zone: TimeZone,
    pending: Vec<Record>,
    newest: Time,
}

impl Report {
    pub fn new(zone: TimeZone) -> Result<Report> {
        let projection = Projection::open(Path::new(""), &[], zone.clone())?;
        Ok(Report { projection, zone, pending: Vec::new(), newest: Time::default() })
    }

    pub fn add(&mut self, record: &Record) -> Result<()> {
        self.newest = self.newest.max(record.time());
        self.pending.push(record.clone());
        if self.pending.len() == Projection::BATCH { self.apply() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<String> {
        self.apply()?;
        let db = self.projection.db();
        let ui =
            Ui { clock: Clock { now: self.newest, home: self.zone.clone(), local: self.zone.clone() }, served: false };
        let day =
            |select| Ok::<_, anyhow::Error>(db.number(select, [])?.map_or(ui.clock.today(), |day| Day(day as i32)));
        let to = day("SELECT max(first_day) FROM totals WHERE days = 1")?;
        let from = day("SELECT min(first_day) FROM totals WHERE days = 1")?.max(Period::ending(to, MOST_DAYS).from);
        let mut usage = Usage::load(db, &reports::Query { from: Some(from), to: Some(to), owner: None }, &ui.clock)?;
        usage.jobs.sort_by_cached_key(|(job, totals)| {
            (-(totals.abnormal + totals.failed + totals.checks_failed), job.name.clone())
        });

        let mut findings = findings_by_job(db)?;
        let refreshes = db.records::<Refresh>("SELECT record FROM refreshes ORDER BY id DESC LIMIT 100", [])?;
        let content = html! {
            @let above = html! { "ASPIRE check · times in " (zone_name(&self.zone)) };
            (ui::heading(above, &usage.period.words(), html! {}, html! {}))
            @if usage.jobs.is_empty() {
                section.card { (ui::empty("No runs", html! { "The input held no run of a job." })) }
            }
            @else { (Reports::of(&usage, None).body(&ui)) }
            @for (job, _) in usage.jobs.iter().take(MOST_JOBS) {
                (job_card(db, job, findings.remove(&job.name).unwrap_or_default(), &ui)?)
            }
            @if usage.jobs.len() > MOST_JOBS {
                p.muted {
                    "These are the " (MOST_JOBS) " jobs with the most failures and outliers, of "
                        (ui::count(usage.jobs.len())) "."
                }
            }
            @if !refreshes.is_empty() { (ui::card("Refreshes", "The newest steps", step_list(&refreshes, &ui))) }
        };
        Ok(layout::file(&format!("Check of {}", usage.period.words()), content).into_string())
    }

    fn apply(&mut self) -> Result<()> {
        self.projection.apply(&self.pending, &[], self.newest)?;
        self.pending.clear();
        Ok(())
    }
}

/// Each job's newest outliers and missed deadlines. The charts show its SLA status.
fn findings_by_job(db: &Db) -> Result<foldhash::HashMap<events::Text, Vec<Finding>>> {
    let mut by_job = foldhash::HashMap::<_, Vec<_>>::default();
    db.each(
        "SELECT source, record FROM findings WHERE source <> ? ORDER BY id DESC",
        [crate::store::Source::SLA],
        |row| {
            let finding = Finding::read(db, row)?;
            let of_job = by_job.entry(finding.job.clone()).or_default();
            if of_job.len() < MOST_FINDINGS && finding.standing.is_trouble() {
                of_job.push(finding);
            }
            Ok(())
        },
    )?;
    Ok(by_job)
}

fn job_card(db: &Db, job: &Job, findings: Vec<Finding>, ui: &Ui) -> Result<Markup> {
    let steps = if job.reports_itself { vec![Step { stage: None, task: None }] } else { Step::of_job(db, job)? };
    let body = html! {
        @for Step { stage, task } in steps.iter().take(MOST_STEPS) {
            @let level = [stage, task].map(|name| name.as_deref().unwrap_or(""));
            @let (runs, _) = runs_between(db, job, level, Time(i64::MIN), Time(i64::MAX))?;
            @if !job.reports_itself { h3.padded { (ui::step_name(stage, task)) } }
            div.charts { @for series in series_of(&runs).iter().take(MOST_CHARTS) { (control_chart(series, ui)) } }
            @if runs.len() == MOST_RUNS { p.quiet { "The charts cover the newest " (ui::count(MOST_RUNS)) " runs." } }
        }
        (finding_list(&findings, ui))
    };
    Ok(ui::card(&job.name, legend(), body))
}

fn step_list(steps: &[Refresh], ui: &Ui) -> Markup {
    html! {
        ul.list { @for step in steps { li.finding {
            (ui::badge_saying(Standing::of_refresh(step), step.status.as_str()))
            span { (step.message) }
            span.when { (ui.time(step.time)) }
        } } }
    }
}
