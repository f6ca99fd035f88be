//! Refresh rules and their steps.

use anyhow::Result;
use events::{Id, Refresh, RefreshStatus, Time};

use super::Batch;

impl Batch<'_> {
    pub(super) fn add_refresh(&mut self, step: &Refresh) -> Result<()> {
        let event = Id::of(&step.event_id).short() as i64;
        if self.db.number("SELECT id FROM refreshes WHERE event = ?", [event])?.is_some() {
            return Ok(());
        }
        let rule = step.refresh.as_str();
        if step.status == RefreshStatus::Removed {
            self.db
                .execute("UPDATE refreshes INDEXED BY refreshes_open SET open = 0 WHERE open AND rule = ?", [rule])?;
            let kept = (rule, event, self.now.0, &self.encoded);
            self.db.insert("INSERT INTO refreshes VALUES (NULL, ?, ?, NULL, 0, 0, ?, ?)", kept)?;
            return self.db.execute("DELETE FROM rules WHERE name = ?", [rule]).map(drop);
        }
        let date = step.business_date.map(|date| date.0);
        let succeeded = step.status == RefreshStatus::Succeeded;
        // A step with no date speaks of the rule as a whole, so any later step replaces it.
        self.db.execute(
            "UPDATE refreshes INDEXED BY refreshes_open SET open = 0
             WHERE open AND rule = ?1 AND (business_date IS NULL OR business_date = ?2 OR (?3 AND business_date < ?2))",
            (rule, date, succeeded),
        )?;
        let troubled = matches!(step.status, RefreshStatus::Blocked | RefreshStatus::Failed);
        let id = self.db.insert(
            "INSERT INTO refreshes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (rule, event, date, !succeeded, troubled, self.now.0, &self.encoded),
        )?;
        self.db.execute(
            "INSERT INTO rules (name, newest, described, succeeded_at, overdue) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET newest = ?2, overdue = ?5,
             described = coalesce(?3, described), succeeded_at = coalesce(?4, succeeded_at)",
            (
                rule,
                id,
                (!step.inputs.is_empty()).then_some(id),
                succeeded.then_some(step.time.0),
                step.overdue && !succeeded,
            ),
        )?;
        self.set_paused(rule, step.paused, step.time)
    }

    pub(super) fn set_paused(&self, rule: &str, paused: bool, as_of: Time) -> Result<()> {
        self.db.execute(
            "INSERT INTO rules (name, paused, paused_as_of) VALUES (?1, ?2, ?3)
             ON CONFLICT DO UPDATE SET paused = ?2, paused_as_of = ?3 WHERE paused_as_of <= ?3",
            (rule, paused, as_of.0),
        )?;
        Ok(())
    }
}
