//! Runs, their attempts, and the lineage that they report.

use anyhow::Result;
use events::{Day, EventType, Id, Run};
use rusqlite::params;

use super::Batch;
use crate::clock::{day_in, run_time};
use crate::standing::Standing;
use crate::store::{RunId, Source, Totals};

/// A stored run, with the day and cycle in whose totals it counts.
pub(super) struct Counted {
    pub id: i64,
    pub day: i32,
    pub cycle: Option<i64>,
    pub run: Run,
}

impl Batch<'_> {
    pub(super) fn add_run(&mut self, run: &Run) -> Result<()> {
        let db = self.db;
        let id = RunId::of(run);
        let select = "SELECT id, day, cycle, record FROM runs WHERE execution = ? AND key = ?";
        let old = db.first(select, (id.execution, id.key), |row| self.counted(row))?;
        if old.as_ref().is_some_and(|old| old.run.revision >= run.revision) {
            return Ok(());
        }

        let step = *self.step(&run.name, &run.stage, &run.task)?;
        let at = run_time(run);
        let day = day_in(self.zone, run.ended_at.unwrap_or(at));
        let standing = Standing::of_run(run);
        let counts = self.stands_for_job(run, id)?;
        let cycle = counts.then(|| self.cycle_of(run, day)).transpose()?;
        let going = counts && !run.historical && !run.status.is_end();
        let row = match &old {
            None => db.insert(
                "INSERT INTO runs VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?)",
                params![
                    id.execution,
                    id.key,
                    run.revision,
                    step.id,
                    at.0,
                    day.0,
                    cycle,
                    standing as u8,
                    going,
                    self.now.0,
                    self.encoded
                ],
            )?,
            Some(old) => {
                let retried = is_new_attempt(&old.run, run);
                if retried {
                    db.execute("INSERT INTO attempts SELECT id, revision, record FROM runs WHERE id = ?", [old.id])?;
                }
                // Naming `at` in an update rewrites its index entry, on a page that is seldom in the cache.
                if run_time(&old.run) != at {
                    db.execute("UPDATE runs SET at = ? WHERE id = ?", (at.0, old.id))?;
                }
                db.execute(
                    "UPDATE runs SET revision = ?, day = ?, cycle = ?, standing = ?, going = ?, retried = retried OR ?,
                     record = ? WHERE id = ?",
                    params![run.revision, day.0, cycle, standing as u8, going, retried, self.encoded, old.id],
                )?;
                self.uncount(step.job, old);
                if let Some(cycle) = old.cycle.filter(|_| Standing::of_run(&old.run).is_failure()) {
                    self.withdraw_fault(cycle, step.id, run_time(&old.run))?;
                }
                old.id
            }
        };

        if let Some(cycle) = cycle {
            let totals = Totals::of(run);
            self.totals.entry((day.0, step.job)).or_default().add(&totals);
            self.count_in_cycle(cycle, step.id, run, standing, &totals)?;
        }
        if let Some(detail) = run.detail.as_ref().filter(|_| standing.is_failure()) {
            self.errors.insert(row, detail.clone());
        }
        self.describe_job(run, counts, standing, old.as_ref().map(|old| &old.run))?;
        self.record_lineage(run, day)?;
        self.update_troubles(run, id, counts, day)
    }

    /// Whether the run counts as one of its job's. A log of stages alone would otherwise leave every total empty.
    fn stands_for_job(&mut self, run: &Run, id: RunId) -> Result<bool> {
        let job = &mut self.job(&run.name)?.row;
        if job.reports_itself || !run.is_job_level() {
            return Ok(run.is_job_level() || (!job.reports_itself && (run.stage.is_none() || run.task.is_none())));
        }
        // The job's first run of its own takes over from those of its steps that arrived before it.
        (job.reports_itself, job.last_run) = (true, None);
        let job = job.id;
        let steps = "SELECT runs.id, day, cycle, record, step FROM steps CROSS JOIN runs ON step = steps.id
                     WHERE job = ? AND +cycle IS NOT NULL AND (+execution = ? OR +at >= ?)";
        let read = |row: &rusqlite::Row| Ok((self.counted(row)?, row.get::<_, i64>(4)?));
        for (old, step) in self.db.all(steps, (job, id.execution, run_time(run).0), read)? {
            self.uncount(job, &old);
            self.db.execute("UPDATE runs SET cycle = NULL, going = 0 WHERE id = ?", [old.id])?;
            self.db.execute("DELETE FROM cycle_faults WHERE cycle = ? AND step = ?", (old.cycle, step))?;
            self.db.execute(
                "DELETE FROM troubles WHERE step IN (SELECT id FROM steps WHERE job = ?) AND source = ? AND key = ?",
                (job, Source::RUN, RunId::of(&old.run).key),
            )?;
        }
        Ok(true)
    }

    /// Reads the columns id, day, cycle and record.
    pub(super) fn counted(&self, row: &rusqlite::Row) -> Result<Counted> {
        Ok(Counted { id: row.get(0)?, day: row.get(1)?, cycle: row.get(2)?, run: self.db.record(row, 3)? })
    }

    pub(super) fn uncount(&mut self, job: i64, old: &Counted) {
        if let Some(cycle) = old.cycle {
            let change = Totals::of(&old.run).negated();
            self.totals.entry((old.day, job)).or_default().add(&change);
            self.cycles.entry(cycle).or_default().totals.add(&change);
        }
    }

    fn describe_job(&mut self, run: &Run, counts: bool, standing: Standing, old: Option<&Run>) -> Result<()> {
        let job = self.job(&run.name)?;
        let at = Some(run_time(run));
        let newest = counts && (at >= job.row.last_run || old.map(run_time) == job.row.last_run);
        if run.owner.is_some() && (newest || job.row.owner.is_none()) {
            job.row.owner.clone_from(&run.owner);
        }
        if newest {
            job.row.last_run = at;
            job.row.standing = Some(standing);
            job.row.is_check = run.r#type == EventType::DQ;
            job.row.deadline = run.deadline;
            job.labels = Some(run.labels.clone());
        }
        Ok(())
    }

    fn record_lineage(&mut self, run: &Run, day: Day) -> Result<()> {
        if run.source_to_target.is_empty() && run.next_events.is_empty() {
            return Ok(());
        }
        let tables = run.source_to_target.iter().map(|edge| {
            let (source, target) = (edge.source.as_deref().unwrap_or(""), edge.target.as_deref().unwrap_or(""));
            // A check reads the table that it calls its target.
            if run.r#type == EventType::DQ && source.is_empty() { (target, "", false) } else { (source, target, false) }
        });
        let edges = tables.chain(run.next_events.iter().map(|next| ("", next.as_str(), true)));
        let week = Id::default().and_number(day.0 / 7);
        let print = edges.clone().fold(week, |id, (source, target, _)| id.and(source).and(target)).short() as i64;
        let step = self.step(&run.name, &run.stage, &run.task)?;
        if step.lineage_print.replace(print) == Some(print) {
            return Ok(());
        }
        let job = step.job;
        for (source, target, follower) in edges {
            self.db.execute(
                "INSERT INTO edges VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE SET reported = max(reported, ?5)",
                (job, source, target, follower, run_time(run).0.min(self.now.0)),
            )?;
        }
        Ok(())
    }
}

fn is_new_attempt(old: &Run, new: &Run) -> bool {
    let restarted = old.ended_at.zip(new.started_at).is_some_and(|(ended, started)| started > ended);
    restarted || new.attempt.is_some_and(|attempt| attempt > old.attempt.unwrap_or(1))
}
