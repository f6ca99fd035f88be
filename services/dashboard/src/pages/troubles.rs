//! What is wrong, or lately was, with jobs and refreshes.

use anyhow::Result;
use events::{Level, Outlier, Refresh, Run, Sla, Text, Time};
use maud::{Markup, html};
use rusqlite::Row;
use serde::Serialize;

use crate::links::{self, RunRef};
use crate::standing::Standing;
use crate::store::{Db, Source, text, time};
use crate::ui::{self, Ui, metric_order, shortened};

#[derive(Serialize)]
pub(crate) struct Trouble {
    /// The job or rule.
    pub name: Text,
    pub is_refresh: bool,
    pub owner: Option<Text>,
    pub standing: Standing,
    /// An Alert that is ordinary for its job, and pages nobody.
    pub minor: bool,
    pub muted: bool,
    pub since: Time,
    pub cleared: Option<Time>,
    /// Absent for a failure.
    pub metric: Option<Text>,
    pub message: String,
    /// The start of the sender's own message.
    pub detail: Option<String>,
    pub run: Option<RunRef>,
}

/// A trouble of a running job counts only while that attempt goes on.
macro_rules! select_troubles {
    ($rest:literal) => {
        concat!(
            "SELECT source, troubles.record, time, cleared, jobs.name, owner, muted_until
             FROM troubles CROSS JOIN steps ON steps.id = troubles.step CROSS JOIN jobs ON jobs.id = job
             WHERE coalesce(time > retired_at, 1) AND (running = 0 OR EXISTS (
                 SELECT 1 FROM runs WHERE runs.execution = troubles.execution AND runs.key = troubles.key
                 AND runs.standing = ?1 AND at <= time)) AND ",
            $rest
        )
    };
}

impl Trouble {
    pub fn open(db: &Db, now: Time) -> Result<Vec<Trouble>> {
        let mut troubles =
            db.all(select_troubles!("cleared IS NULL"), [Standing::Running as u8], |row| Trouble::read(db, row, now))?;
        let steps = "SELECT record FROM refreshes WHERE open AND troubled UNION ALL
                     SELECT record FROM rules CROSS JOIN refreshes ON id = newest WHERE overdue AND NOT troubled";
        let of_rules: Vec<_> = db.records(steps, [])?.into_iter().map(Trouble::of_refresh).collect();
        // A refresh is also reported as a run of a job of its own name, and one failure is listed once.
        let failed: foldhash::HashSet<_> =
            of_rules.iter().filter(|rule| rule.standing.is_failure()).map(|rule| &rule.name).collect();
        troubles.retain(|job| !(job.standing.is_failure() && failed.contains(&job.name)));
        troubles.extend(of_rules);
        Ok(troubles)
    }

    pub fn open_in_job(db: &Db, job: i64, now: Time) -> Result<Vec<Trouble>> {
        let select =
            select_troubles!("+cleared IS NULL AND troubles.step IN (SELECT id FROM steps WHERE job = ?2) LIMIT 2000");
        let mut troubles = db.all(select, (Standing::Running as u8, job), |row| Trouble::read(db, row, now))?;
        troubles.sort_by_key(Trouble::rank);
        keep_telling(&mut troubles);
        Ok(troubles)
    }

    /// Newest first.
    pub fn cleared_since(db: &Db, since: Time, now: Time) -> Result<Vec<Trouble>> {
        let select = select_troubles!("cleared > ?2 ORDER BY cleared DESC LIMIT 2000");
        db.all(select, (Standing::Running as u8, since.0), |row| Trouble::read(db, row, now))
    }

    /// Worst first, then the one that has lasted longest.
    pub fn rank(&self) -> (bool, Standing, Time, usize) {
        (self.minor, self.standing, self.since, self.metric.as_deref().map_or(0, metric_order))
    }

    /// The message, for where the name stands above it.
    pub fn without_name(&self) -> &str {
        let rest = self.message.strip_prefix(self.name.as_str());
        rest.and_then(|rest| rest.strip_prefix(" / ").or(rest.strip_prefix(' '))).unwrap_or(&self.message)
    }

    pub fn page(&self) -> String {
        if self.is_refresh { links::refresh(&self.name) } else { links::job(&self.name) }
    }

    /// The page nearest to its cause.
    pub fn cause(&self) -> String {
        self.run.as_ref().map_or_else(|| self.page(), RunRef::link)
    }

    fn read(db: &Db, row: &Row, now: Time) -> Result<Trouble> {
        let (standing, minor, metric, message, detail, run) = match row.get(0)? {
            Source::RUN => {
                let run: Run = db.record(row, 1)?;
                let detail = run.detail.as_deref().filter(|detail| !run.message.contains(detail));
                let (detail, link) = (detail.map(|detail| shortened(detail, 200)), RunRef::of(&run));
                (Standing::of_run(&run), false, None, run.message, detail, Some(link))
            }
            Source::OUTLIER => {
                let outlier: Outlier = db.record(row, 1)?;
                let run = RunRef::maybe(&outlier.name, &outlier.run_id, &outlier.run_key);
                (Standing::Abnormal, false, Some(outlier.metric), outlier.message, None, run)
            }
            _ => {
                let sla: Sla = db.record(row, 1)?;
                let (standing, run) = (standing_of_sla(&sla), RunRef::maybe(&sla.name, &sla.run_id, &sla.run_key));
                (
                    standing,
                    standing == Standing::Alert && !sla.pages && !sla.unusual,
                    Some(sla.metric),
                    sla.message,
                    None,
                    run,
                )
            }
        };
        Ok(Trouble {
            name: text(row, 4)?.unwrap_or_default(),
            is_refresh: false,
            owner: text(row, 5)?,
            standing,
            minor,
            muted: time(row, 6)? > Some(now),
            since: Time(row.get(2)?),
            cleared: time(row, 3)?,
            metric,
            message,
            detail,
            run,
        })
    }

    fn of_refresh(step: Refresh) -> Trouble {
        Trouble {
            standing: Standing::of_refresh(&step),
            name: step.refresh,
            is_refresh: true,
            owner: step.owner,
            minor: false,
            muted: false,
            since: step.time,
            cleared: None,
            metric: None,
            message: step.message,
            detail: None,
            run: None,
        }
    }
}

/// Of one job's ranked troubles, keeps the first few, and one for each metric. A slow task makes its stage and its job
/// slow too, and it ranks before them because it ended first.
pub(crate) fn keep_telling(troubles: &mut Vec<Trouble>) {
    let mut seen = foldhash::HashSet::default();
    troubles.retain(|trouble| trouble.metric.as_ref().is_none_or(|metric| seen.insert(metric.clone())));
    troubles.truncate(4);
}

fn standing_of_sla(sla: &Sla) -> Standing {
    match (sla.metric.as_str(), sla.status) {
        ("deadline", Level::Warning) if sla.running => Standing::AtRisk,
        ("deadline", Level::Warning | Level::Alert) => Standing::Late,
        (_, level) => Standing::of_level(level),
    }
}

/// An outlier or an SLA record.
#[derive(Serialize)]
pub(crate) struct Finding {
    pub job: Text,
    pub time: Time,
    pub standing: Standing,
    pub metric: Text,
    pub message: String,
    pub run: Option<RunRef>,
}

impl Finding {
    /// Reads the columns source and record.
    pub fn read(db: &Db, row: &Row) -> Result<Finding> {
        Ok(if row.get::<_, i64>(0)? == Source::OUTLIER {
            let Outlier { time, metric, message, name, run_id, run_key, .. } = db.record(row, 1)?;
            let run = RunRef::maybe(&name, &run_id, &run_key);
            Finding { job: name, time, standing: Standing::Abnormal, metric, message, run }
        } else {
            let sla: Sla = db.record(row, 1)?;
            let (standing, run) = (standing_of_sla(&sla), RunRef::maybe(&sla.name, &sla.run_id, &sla.run_key));
            Finding { job: sla.name, time: sla.time, standing, metric: sla.metric, message: sla.message, run }
        })
    }

    /// The newest hundred, newest first.
    pub fn of_execution(db: &Db, execution: i64) -> Result<Vec<Finding>> {
        let select = "SELECT source, record FROM findings WHERE id IN (
                          SELECT id FROM findings WHERE execution = ? ORDER BY +id DESC LIMIT 100) ORDER BY id DESC";
        db.all(select, [execution], |row| Finding::read(db, row))
    }
}

pub(crate) fn finding_list(findings: &[Finding], ui: &Ui) -> Markup {
    html! {
        ul.list { @for finding in findings { li.finding {
            (ui::badge(finding.standing))
            a.plain href=[finding.run.as_ref().and_then(|run| ui.href(|| run.link()))] { (finding.message) }
            span.when { (ui.time(finding.time)) }
        } } }
    }
}
