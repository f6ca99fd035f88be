//! Findings, and what is wrong now: a trouble stands until a later run of its step completes.

use anyhow::Result;
use events::{Action, Command, Day, Id, Level, Map, Outlier, Phase, Run, Sla, Text, Time};
use rusqlite::params;

use super::Batch;
use super::steps::{Completion, Step};
use crate::standing::Standing;
use crate::store::{Db, RunId, Source};

/// Describes the record in hand.
struct Trouble<'a> {
    source: i64,
    metric: &'a str,
    time: Time,
    run: RunId,
    /// Whether it ends with its run.
    running: bool,
    /// Whether it is of one of a step's parallel copies, which the end of another does not clear.
    is_copy: bool,
    business_date: Option<i32>,
}

impl Batch<'_> {
    pub(super) fn update_troubles(&mut self, run: &Run, id: RunId, stands_for_job: bool, day: Day) -> Result<()> {
        let Some(ended) = run.ended_at.filter(|_| run.status.is_end() && !run.historical) else { return Ok(()) };
        let (db, failed) = (self.db, Standing::of_run(run).is_failure());
        let step = self.step_of_group(&run.name, &run.stage, &run.task, &run.labels)?;
        // One mistyped date far ahead must not make backfills of all later runs.
        let business_date = run.business_date.map(|date| date.0.min(day.0 + 1));
        let is_backfill = business_date.is_some() && business_date < step.newest_date;
        step.newest_date = step.newest_date.max(business_date);

        if step.may_be_troubled {
            db.execute(
                "DELETE FROM troubles WHERE step = ? AND running = ? AND time <= ?",
                (step.id, id.key, ended.0),
            )?;
            if !failed {
                db.execute(
                    "UPDATE troubles SET cleared = ?1 WHERE step = ?2 AND source = ?3 AND +cleared IS NULL
                     AND (key = ?4 OR (business_date = ?5 AND time < ?1))",
                    (ended.0, step.id, Source::RUN, id.key, business_date),
                )?;
            }
        }
        if run.status == Phase::Completed && !is_backfill {
            let completion = Completion { at: ended.0, execution: id.execution };
            if step.completed.is_none_or(|newest| newest.at <= completion.at) {
                step.completed = Some(completion);
            }
            if step.may_be_troubled {
                clear_older(db, step.id, completion)?;
            }
        }
        if failed && stands_for_job {
            step.may_be_troubled = true;
            let (step, source, metric) = (*step, Source::RUN, if is_backfill { "backfill" } else { "" });
            self.raise(
                step,
                &Trouble { source, metric, time: ended, run: id, running: false, is_copy: false, business_date },
            )?;
        }
        Ok(())
    }

    pub(super) fn add_outlier(&mut self, outlier: &Outlier) -> Result<()> {
        let run = RunId::new(&outlier.name, outlier.run_id.as_deref(), &outlier.run_key);
        if !self.add_finding(Source::OUTLIER, run.execution, &outlier.event_id)? || outlier.historical {
            return Ok(());
        }
        let Outlier { name, stage, task, labels, owner, .. } = outlier;
        let step = self.troubled_step(name, stage, task, labels, owner)?;
        let trouble = Trouble {
            source: Source::OUTLIER,
            metric: &outlier.metric,
            time: outlier.time,
            run,
            running: false,
            is_copy: outlier.step_id.is_some(),
            business_date: None,
        };
        self.raise(step, &trouble)
    }

    pub(super) fn add_sla(&mut self, sla: &Sla) -> Result<()> {
        let run = RunId::new(&sla.name, sla.run_id.as_deref(), &sla.run_key);
        let is_deadline = sla.metric == "deadline";
        let (source, execution) =
            if is_deadline { (Source::DEADLINE, RunId::whole_job(&sla.name)) } else { (Source::SLA, run.execution) };
        if !self.add_finding(source, execution, &sla.event_id)? || sla.historical {
            return Ok(());
        }
        let labels = if is_deadline { &Map::default() } else { &sla.labels };
        let step = self.troubled_step(&sla.name, &sla.stage, &sla.task, labels, &sla.owner)?;
        let metric = sla.metric.as_str();
        self.db.execute(
            "DELETE FROM troubles WHERE step = ? AND source = ? AND metric = ? AND running = ?",
            (step.id, source, metric, run.key),
        )?;
        let at_risk = is_deadline && sla.status == Level::Warning;
        if sla.status == Level::Alert || at_risk {
            let running = sla.running && !sla.run_key.is_empty() && (at_risk || !is_deadline);
            let is_copy = sla.step_id.is_some();
            self.raise(step, &Trouble { source, metric, time: sla.time, run, running, is_copy, business_date: None })?;
        } else if is_deadline {
            self.db.execute(
                "UPDATE troubles SET cleared = ? WHERE step = ? AND source = ? AND +cleared IS NULL",
                (sla.time.0, step.id, source),
            )?;
        }
        Ok(())
    }

    /// An accepted value is no longer trouble.
    pub(super) fn clear_accepted(&self, job: i64, command: &Command) -> Result<()> {
        if command.action == Action::Accept {
            let [metric, stage, task] = [&command.metric, &command.stage, &command.task].map(Option::as_deref);
            self.db.execute(
                "UPDATE troubles SET cleared = ?1
                 WHERE +cleared IS NULL AND source IN (?2, ?3) AND running = 0 AND time <= ?1
                 AND metric = coalesce(?4, metric) AND step IN (SELECT id FROM steps
                     WHERE job = ?5 AND stage = coalesce(?6, stage) AND task = coalesce(?7, task))",
                (command.time.0, Source::OUTLIER, Source::SLA, metric, job, stage, task),
            )?;
        }
        Ok(())
    }

    /// Returns false for a repeat.
    fn add_finding(&self, source: i64, execution: i64, event_id: &str) -> Result<bool> {
        let row = (execution, Id::of(event_id).short() as i64, self.now.0, source, &self.encoded);
        Ok(self.db.execute("INSERT OR IGNORE INTO findings VALUES (NULL, ?, ?, ?, ?, ?)", row)? == 1)
    }

    fn troubled_step(
        &mut self,
        job: &Text,
        stage: &Option<Text>,
        task: &Option<Text>,
        labels: &Map<Text>,
        owner: &Option<Text>,
    ) -> Result<Step> {
        let known = &mut self.job(job)?.row.owner;
        if known.is_none() {
            known.clone_from(owner);
        }
        let step = self.step_of_group(job, stage, task, labels)?;
        step.may_be_troubled = true;
        Ok(*step)
    }

    fn raise(&self, step: Step, trouble: &Trouble) -> Result<()> {
        self.db.execute(
            "INSERT INTO troubles VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, NULL, ?10) ON CONFLICT DO UPDATE
             SET time = ?5, execution = ?6, key = ?7, is_copy = ?8, business_date = ?9, cleared = NULL, record = ?10
             WHERE time <= ?5",
            params![
                step.id,
                trouble.source,
                trouble.metric,
                if trouble.running { trouble.run.key } else { 0 },
                trouble.time.0,
                trouble.run.execution,
                trouble.run.key,
                trouble.is_copy,
                trouble.business_date,
                self.encoded
            ],
        )?;
        // The command or run that clears it may have been read first, as topics are read side by side.
        let later = "SELECT record FROM commands WHERE subject = (SELECT name FROM jobs WHERE id = ?)
                     AND concerns_rule = 0 AND time >= ?";
        for command in self.db.records(later, (step.job, trouble.time.0))? {
            self.clear_accepted(step.job, &command)?;
        }
        step.completed
            .filter(|done| done.at > trouble.time.0)
            .map_or(Ok(()), |done| clear_older(self.db, step.id, done))
    }
}

/// Only stats can say that a deadline is met.
fn clear_older(db: &Db, step: i64, by: Completion) -> Result<()> {
    db.execute(
        "UPDATE troubles SET cleared = ?2 WHERE step = ?1 AND +cleared IS NULL AND running = 0 AND source <> ?4
         AND time < ?2 AND NOT (is_copy AND execution = ?3)",
        (step, by.at, by.execution, Source::DEADLINE),
    )?;
    Ok(())
}
