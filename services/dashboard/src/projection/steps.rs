//! The rows of jobs and of their levels, held for the length of a batch.

use std::collections::hash_map::Entry;

use anyhow::Result;
use events::{Id, Map, Text};
use rusqlite::params;

use super::Batch;
use crate::store::Job;

pub(super) struct OpenJob {
    pub row: Job,
    group_by: Vec<Text>,
    /// Those of its newest run, if the batch holds that.
    pub labels: Option<Map<Text>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Completion {
    pub at: i64,
    pub execution: i64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    pub id: i64,
    pub job: i64,
    /// Its newest live run that completed, backfills aside.
    pub completed: Option<Completion>,
    /// A run for an earlier business date than this is a backfill.
    pub newest_date: Option<i32>,
    /// A hash of the lineage last written, and of its week.
    pub lineage_print: Option<i64>,
    /// False spares a statement for each run of a healthy job.
    pub may_be_troubled: bool,
}

impl Batch<'_> {
    pub(super) fn job(&mut self, name: &Text) -> Result<&mut OpenJob> {
        let slot = match self.jobs.entry(name.clone()) {
            Entry::Occupied(job) => return Ok(job.into_mut()),
            Entry::Vacant(slot) => slot,
        };
        let row = match Job::named(self.db, name)? {
            Some(row) => row,
            None => {
                let id =
                    self.db.insert("INSERT INTO jobs (name, stored) VALUES (?, ?)", (name.as_str(), self.now.0))?;
                Job { id, name: name.clone(), ..Job::default() }
            }
        };
        Ok(slot.insert(OpenJob { row, group_by: self.settings.group_by(name), labels: None }))
    }

    /// The row to which runs belong.
    pub(super) fn step(&mut self, name: &Text, stage: &Option<Text>, task: &Option<Text>) -> Result<&mut Step> {
        self.step_of_group(name, stage, task, &Map::default())
    }

    /// The row that holds the troubles of runs with these labels.
    pub(super) fn step_of_group(
        &mut self,
        name: &Text,
        stage: &Option<Text>,
        task: &Option<Text>,
        labels: &Map<Text>,
    ) -> Result<&mut Step> {
        let OpenJob { row, group_by, .. } = self.job(name)?;
        let values = group_by.iter().filter_map(|key| Some((key, labels.get(key)?)));
        let (job, group) =
            (row.id, values.fold(Id::default(), |id, (key, value)| id.and(key).and(value)).short() as i64);
        let key = (job, group, stage.clone().unwrap_or_default(), task.clone().unwrap_or_default());
        let slot = match self.steps.entry(key) {
            Entry::Occupied(step) => return Ok(step.into_mut()),
            Entry::Vacant(slot) => slot,
        };
        let key = (job, group, slot.key().2.as_str(), slot.key().3.as_str());
        let select = "SELECT id, completed_at, completed_execution, newest_date, lineage_print,
                      EXISTS (SELECT 1 FROM troubles WHERE step = steps.id AND +cleared IS NULL)
                      FROM steps WHERE job = ? AND grp = ? AND stage = ? AND task = ?";
        let found = self.db.first(select, key, |row| {
            let completed = match row.get(1)? {
                Some(at) => Some(Completion { at, execution: row.get(2)? }),
                None => None,
            };
            Ok(Step {
                id: row.get(0)?,
                job,
                completed,
                newest_date: row.get(3)?,
                lineage_print: row.get(4)?,
                may_be_troubled: row.get(5)?,
            })
        })?;
        let step = match found {
            Some(step) => step,
            None => {
                let id = self.db.insert("INSERT INTO steps (job, grp, stage, task) VALUES (?, ?, ?, ?)", key)?;
                Step { id, job, ..Step::default() }
            }
        };
        Ok(slot.insert(step))
    }

    pub(super) fn save_jobs_and_steps(&self) -> Result<()> {
        for job in self.jobs.values() {
            job.row.save(self.db, job.labels.as_ref().map(super::operators::searchable).as_deref(), self.now)?;
        }
        for step in self.steps.values() {
            let done = step.completed;
            self.db.execute(
                "UPDATE steps SET completed_at = ?, completed_execution = ?, newest_date = ?, lineage_print = ?
                 WHERE id = ?",
                params![
                    done.map(|done| done.at),
                    done.map(|done| done.execution),
                    step.newest_date,
                    step.lineage_print,
                    step.id
                ],
            )?;
        }
        Ok(())
    }
}
