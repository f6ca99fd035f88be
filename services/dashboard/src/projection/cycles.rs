//! Load cycles: their totals, and the failures in them that no rerun has repaired.

use anyhow::Result;
use events::{Day, Run, Text, Time, format_text};
use serde::{Deserialize, Serialize};

use super::Batch;
use crate::clock::run_time;
use crate::standing::Standing;
use crate::store::Totals;

/// What groups a cycle's runs: the first of these that they have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum CycleKind {
    CycleId,
    BusinessDate,
    Day,
}

impl CycleKind {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

#[derive(Default)]
pub(super) struct Change {
    pub totals: Totals,
    span: Option<(Time, Time)>,
}

/// How far to look for the rerun that repaired a failure reported after it.
const LATER_RUNS: i64 = 50;

impl Batch<'_> {
    pub(super) fn cycle_of(&mut self, run: &Run, day: Day) -> Result<i64> {
        let key = match (&run.cycle_id, run.business_date) {
            (Some(id), _) => (CycleKind::CycleId, id.clone()),
            (None, Some(date)) => (CycleKind::BusinessDate, date_text(date)),
            (None, None) => (CycleKind::Day, date_text(day)),
        };
        if let Some(id) = self.cycle_ids.get(&key) {
            return Ok(*id);
        }
        let (kind, name) = (key.0.as_str(), key.1.as_str());
        let id = match self.db.number("SELECT id FROM cycles WHERE name = ? AND kind = ?", (name, kind))? {
            Some(id) => id,
            None => self.db.insert(
                "INSERT INTO cycles VALUES (NULL, ?1, ?2, ?3, ?3, ?4)",
                (kind, name, run_time(run).0, Totals::default().to_bytes()?),
            )?,
        };
        self.cycle_ids.insert(key, id);
        Ok(id)
    }

    pub(super) fn count_in_cycle(
        &mut self,
        cycle: i64,
        step: i64,
        run: &Run,
        standing: Standing,
        totals: &Totals,
    ) -> Result<()> {
        let at = run_time(run);
        let end = run.ended_at.unwrap_or(at);
        let change = self.cycles.entry(cycle).or_default();
        change.totals.add(totals);
        change.span = Some(change.span.map_or((at, end), |(first, last)| (first.min(at), last.max(end))));

        if standing.is_failure() {
            self.db.execute(
                "INSERT INTO cycle_faults SELECT ?1, ?2, ?3 WHERE NOT EXISTS (
                     SELECT 1 FROM (SELECT cycle, standing FROM runs WHERE step = ?2 AND at > ?3 ORDER BY at LIMIT ?4)
                     WHERE cycle = ?1 AND standing > ?5 AND standing <> ?6)
                 ON CONFLICT DO UPDATE SET at = max(at, ?3)",
                (cycle, step, at.0, LATER_RUNS, Standing::Aborted as u8, Standing::Running as u8),
            )?;
        } else if standing != Standing::Running {
            self.db
                .execute("DELETE FROM cycle_faults WHERE cycle = ? AND step = ? AND at <= ?", (cycle, step, at.0))?;
        }
        Ok(())
    }

    /// Forgets the failure of a run that has been revised.
    pub(super) fn withdraw_fault(&self, cycle: i64, step: i64, at: Time) -> Result<()> {
        self.db.execute("DELETE FROM cycle_faults WHERE cycle = ? AND step = ? AND at = ?", (cycle, step, at.0))?;
        Ok(())
    }

    pub(super) fn save_cycles(&self) -> Result<()> {
        for (id, change) in &self.cycles {
            let stored = self.db.first("SELECT totals FROM cycles WHERE id = ?", [id], |row| Totals::read(row, 0))?;
            let mut totals = stored.unwrap_or_default();
            totals.add(&change.totals);
            if totals.runs == 0 {
                self.db.execute("DELETE FROM cycles WHERE id = ?", [id])?;
                self.db.execute("DELETE FROM cycle_faults WHERE cycle = ?", [id])?;
            } else {
                let (first, last) = change.span.map_or((i64::MAX, i64::MIN), |(first, last)| (first.0, last.0));
                self.db.execute(
                    "UPDATE cycles SET totals = ?, first = min(first, ?), last = max(last, ?) WHERE id = ?",
                    (totals.to_bytes()?, first, last, id),
                )?;
            }
        }
        Ok(())
    }
}

fn date_text(day: Day) -> Text {
    format_text!("{day}")
}
