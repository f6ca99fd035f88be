//! Dropping what is old. Age counts from arrival, so imported history is kept as long as anything else.

use anyhow::Result;
use events::Time;
use jiff::SignedDuration;

use super::{Batch, Projection};

/// Rows of each table to drop in one transaction.
const PORTION: i64 = 5000;

/// A job that has stopped naming a table for this long no longer touches it. Monthly edges stay.
const EDGE_LIFE: SignedDuration = SignedDuration::from_hours(45 * 24);

/// A `group_by` value such as a file name may never run again, and nothing else would clear its trouble.
const GROUP_TROUBLE_LIFE: SignedDuration = SignedDuration::from_hours(7 * 24);

const CLEARED_LIFE: SignedDuration = SignedDuration::from_hours(48);

impl Projection {
    /// Drops a portion of what arrived more than `retention` ago, and returns whether more is left. Notes all stay.
    pub fn expire(&mut self, retention: SignedDuration, now: Time) -> Result<bool> {
        let cutoff = (now - retention).0;
        self.transact(now, |batch| {
            let mut more = batch.expire_runs(cutoff)? == PORTION;
            for table in ["findings", "refreshes", "commands"] {
                let oldest = format!("SELECT id FROM {table} ORDER BY id LIMIT {PORTION}");
                let delete = format!("DELETE FROM {table} WHERE id IN ({oldest}) AND stored < ?");
                more |= batch.db.execute(&delete, [cutoff])? as i64 == PORTION;
            }
            if !more {
                batch.expire_summaries(cutoff)?;
            }
            Ok(more)
        })
    }
}

impl Batch<'_> {
    fn expire_runs(&mut self, cutoff: i64) -> Result<i64> {
        let expired = self.db.all(
            "SELECT runs.id, day, cycle, record, job FROM (SELECT * FROM runs ORDER BY id LIMIT ?) AS runs
             JOIN steps ON steps.id = step WHERE stored < ?",
            (PORTION, cutoff),
            |row| Ok((self.counted(row)?, row.get(4)?)),
        )?;
        for (old, job) in &expired {
            self.uncount(*job, old);
            self.db.execute("DELETE FROM runs WHERE id = ?", [old.id])?;
            self.db.execute("DELETE FROM attempts WHERE run = ?", [old.id])?;
            self.db.execute("DELETE FROM errors WHERE rowid = ?", [old.id])?;
        }
        Ok(expired.len() as i64)
    }

    fn expire_summaries(&self, cutoff: i64) -> Result<()> {
        let db = self.db;
        db.execute("DELETE FROM troubles WHERE cleared < ?", [(self.now - CLEARED_LIFE).0])?;
        db.execute(
            "DELETE FROM troubles WHERE time < ? OR (time < ? AND step IN (SELECT id FROM steps WHERE grp <> 0))",
            [cutoff, (self.now - GROUP_TROUBLE_LIFE).0],
        )?;
        db.execute(
            "DELETE FROM steps WHERE NOT EXISTS (SELECT 1 FROM runs WHERE step = steps.id)
             AND NOT EXISTS (SELECT 1 FROM troubles WHERE step = steps.id)",
            [],
        )?;
        db.execute(
            "DELETE FROM jobs WHERE stored < ? AND NOT EXISTS (SELECT 1 FROM steps WHERE job = jobs.id)",
            [cutoff],
        )?;
        db.execute("DELETE FROM edges WHERE job NOT IN (SELECT id FROM jobs)", [])?;
        db.execute(
            "DELETE FROM edges WHERE (job, source, target, follower) IN (
                 SELECT job, source, target, follower FROM edges
                 JOIN (SELECT job, max(reported) AS newest FROM edges GROUP BY job) USING (job)
                 WHERE reported < newest - ?)",
            [EDGE_LIFE.as_millis() as i64],
        )?;
        db.execute(
            "DELETE FROM rules WHERE paused_as_of < ? AND NOT EXISTS (SELECT 1 FROM refreshes WHERE rule = name)",
            [cutoff],
        )?;
        Ok(())
    }
}
