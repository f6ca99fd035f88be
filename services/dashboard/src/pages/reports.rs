//! Which jobs were worst, and which used the most, in a period.

use anyhow::Result;
use events::{Day, Level, Sla, Text, words};
use foldhash::HashMap;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::Page;
use super::period::Period;
use crate::clock::{Clock, zone_name};
use crate::standing::Standing;
use crate::store::{Db, Job, Source, Totals, spans_covering};
use crate::ui::{self, Ui};

const TOP: usize = 10;

#[derive(Default, Deserialize)]
pub(crate) struct Query {
    pub from: Option<Day>,
    pub to: Option<Day>,
    pub owner: Option<Text>,
}

/// Every job that ran in a period, with its totals.
pub(crate) struct Usage {
    pub period: Period,
    pub jobs: Vec<(Job, Totals)>,
}

impl Usage {
    pub fn load(db: &Db, query: &Query, clock: &Clock) -> Result<Usage> {
        let newest =
            db.number("SELECT max(first_day) FROM totals WHERE days = 1 AND first_day <= ?", [clock.today().0])?;
        let usual = Period::ending(newest.map_or(clock.today(), |day| Day(day as i32)), 1);
        let period = Period::chosen(query.from, query.to, usual)?;
        let mut sums = HashMap::<i64, Totals>::default();
        for span in spans_covering(period.from, period.to) {
            db.each("SELECT job, totals FROM totals WHERE days = ? AND first_day = ?", span, |row| {
                sums.entry(row.get(0)?).or_default().add(&Totals::read(row, 1)?);
                Ok(())
            })?;
        }
        if (period.from..=period.to).contains(&clock.today()) {
            add_running_alerts(db, clock, &mut sums)?;
        }
        let jobs = Job::all(db)?.into_iter().filter(|job| query.owner.is_none() || job.owner == query.owner);
        Ok(Usage { period, jobs: jobs.filter_map(|job| sums.remove(&job.id).map(|totals| (job, totals))).collect() })
    }
}

/// A run that hangs has no duration yet, and is the very one that the report is read for.
fn add_running_alerts(db: &Db, clock: &Clock, sums: &mut HashMap<i64, Totals>) -> Result<()> {
    let select = "SELECT job, troubles.record
                  FROM troubles CROSS JOIN runs USING (execution, key) CROSS JOIN steps ON steps.id = runs.step
                  WHERE cleared IS NULL AND running <> 0 AND source = ? AND metric = 'duration_s'
                  AND +going AND at <= time";
    db.each(select, [Source::SLA], |row| {
        let sla: Sla = db.record(row, 1)?;
        let alert_ms = ((clock.now.seconds_since(sla.time) + sla.seconds_in_status).max(0.0) * 1000.0) as i64;
        sums.entry(row.get(0)?).or_default().add(&Totals { alert_ms, sla_alert: 1, ..Totals::default() });
        Ok(())
    })
}

#[derive(Serialize)]
pub(crate) struct Reports {
    period: Period,
    owner: Option<Text>,
    jobs: usize,
    totals: Totals,
    /// Each job is counted under the worst status of its runs.
    jobs_by_sla: JobsBySla,
    top_alert_s: Vec<Top>,
    top_failed_runs: Vec<Top>,
    top_cpu_s: Vec<Top>,
    top_memory_bytes: Vec<Top>,
    top_rows_read: Vec<Top>,
    top_duration_s: Vec<Top>,
}

#[derive(Serialize)]
struct JobsBySla {
    ok: usize,
    warning: usize,
    alert: usize,
    not_judged: usize,
}

#[derive(Serialize)]
struct Top {
    job: Text,
    owner: Option<Text>,
    value: f64,
}

impl Reports {
    pub fn of(Usage { period, jobs }: &Usage, owner: Option<Text>) -> Reports {
        let top = |value: fn(&Totals) -> i64, per_unit: f64| {
            let mut ranked: Vec<_> = jobs.iter().filter(|(_, totals)| value(totals) > 0).collect();
            let rank = |(job, totals): &&(Job, Totals)| (-value(totals), job.id);
            if ranked.len() > TOP {
                ranked.select_nth_unstable_by_key(TOP, rank);
                ranked.truncate(TOP);
            }
            ranked.sort_by_key(rank);
            let row = |(job, totals): &(Job, Totals)| Top {
                job: job.name.clone(),
                owner: job.owner.clone(),
                value: value(totals) as f64 / per_unit,
            };
            ranked.into_iter().map(row).collect()
        };
        let at = |level| jobs.iter().filter(|(_, totals)| totals.sla() == level).count();
        let mut totals = Totals::default();
        jobs.iter().for_each(|(_, job)| totals.add(job));
        Reports {
            period: *period,
            owner,
            jobs: jobs.len(),
            totals,
            jobs_by_sla: JobsBySla {
                ok: at(Some(Level::OK)),
                warning: at(Some(Level::Warning)),
                alert: at(Some(Level::Alert)),
                not_judged: at(None),
            },
            top_alert_s: top(|totals| totals.alert_ms, 1000.0),
            top_failed_runs: top(|totals| totals.failed + totals.checks_failed, 1.0),
            top_cpu_s: top(|totals| totals.cpu_ms, 1000.0),
            top_memory_bytes: top(|totals| totals.peak_memory_bytes, 1.0),
            top_rows_read: top(|totals| totals.rows_read, 1.0),
            top_duration_s: top(|totals| totals.duration_ms, 1000.0),
        }
    }

    pub fn body(&self, ui: &Ui) -> Markup {
        let totals = &self.totals;
        let JobsBySla { ok, warning, alert, not_judged } = self.jobs_by_sla;
        let levels = [
            (Standing::Alert, "Alert", alert),
            (Standing::Warning, "Warning", warning),
            (Standing::OK, "OK", ok),
            (Standing::Waiting, "Not judged", not_judged),
        ];
        let share = |count: usize| ui::percent(count as f64 / self.jobs as f64);
        let by_sla = html! { div.padded #by-sla {
            svg.shares aria-hidden="true" { @for (at, (standing, _, count)) in levels.iter().enumerate() {
                rect class=(standing.tone()) x=(share(levels[..at].iter().map(|level| level.2).sum()))
                    width=(share(*count)) height="100%" {}
            } }
            p.legend {
                @for (standing, name, count) in levels {
                    span { (ui::badge_saying(standing, name)) strong { (ui::counted(count, "job")) } }
                }
            }
        } };
        let list = |title, metric, tone, none, tops: &[Top]| {
            ui::card(
                title,
                "",
                html! {
                    @if tops.is_empty() { p.quiet { (none) } }
                    ol.ranking { @for top in tops { li {
                        a.plain href=[ui.href(|| self.period.link("/job", &[("name", Some(&top.job))]))]
                            title=[top.owner.as_deref()] { (top.job) }
                        (ui::meter(top.value / tops[0].value, tone))
                        span.num { (words::metric_value(metric, top.value)) }
                    } } }
                },
            )
        };
        html! {
            div.figures {
                (ui::figure("Runs", ui::count(totals.runs), format!("of {}", ui::counted(self.jobs, "job"))))
                (ui::figure("Failed", ui::count(totals.failed),
                    format!("and {}", ui::counted(totals.checks_failed, "failed check"))))
                (ui::figure("Abnormal", ui::count(totals.abnormal), "runs with an outlier"))
                (ui::figure("Time in Alert", words::duration(totals.alert_ms as f64 / 1000.0),
                    ui::counted(totals.sla_alert, "run") + " in Alert"))
                (ui::figure("Rows written", ui::count(totals.rows), ui::count(totals.rows_rejected) + " rejected"))
            }
            (ui::card("Jobs by SLA status", "The worst of each job's runs", by_sla))
            div.halves {
                (list("Longest in Alert", "alert_s", "alert", "No job ran past its alert limit.", &self.top_alert_s))
                (list("Most failures", "runs", "bad", "No run failed.", &self.top_failed_runs))
                (list("Most CPU time", "cpu_s", "busy", "No job reported cpu_s.", &self.top_cpu_s))
                (list("Highest memory", "memory_bytes", "busy", "No job reported memory_bytes.",
                    &self.top_memory_bytes))
                (list("Most input rows", "rows", "busy", "No job reported rows.", &self.top_rows_read))
                (list("Most running time", "duration_s", "busy", "No run has a duration.", &self.top_duration_s))
            }
        }
    }
}

impl Page for Reports {
    type Query = Query;
    const SECTION: &str = "/reports";

    fn load(db: &Db, query: Query, clock: &Clock) -> Result<Reports> {
        Ok(Reports::of(&Usage::load(db, &query, clock)?, query.owner))
    }

    fn title(&self) -> String {
        format!("Report for {}", self.period.words())
    }

    fn render(&self, ui: &Ui) -> Markup {
        let today = ui.clock.today();
        let choices = [("Today", 0, 1), ("Yesterday", 1, 1), ("7 days", 0, 7), ("30 days", 0, 30), ("Year", 0, 365)];
        let kept = [("owner", self.owner.as_deref())];
        let above = html! {
            "Report" @if let Some(owner) = &self.owner { " for " (owner) } " · days in " (zone_name(&ui.clock.home))
        };
        html! {
            (ui::heading(above, &self.period.words(), html! {}, html! {
                a.button href=(self.period.link("/reports.csv", &kept)) { "Export CSV" }
            }))
            (self.period.picker("/reports", &kept,
                &choices.map(|(name, back, days)| (name, Period::ending(Day(today.0 - back), days)))))
            @if self.jobs == 0 {
                section.card {
                    (ui::empty("No runs in this period", html! { "Choose another day, or a longer period." }))
                }
            }
            @else { (self.body(ui)) }
        }
    }
}
