//! A row of `jobs`.

use anyhow::Result;
use events::{Text, Time};
use rusqlite::{Row, params};
use serde::Serialize;

use super::{Db, text, time};
use crate::standing::Standing;

#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Job {
    #[serde(skip)]
    pub id: i64,
    pub name: Text,
    pub owner: Option<Text>,
    pub is_check: bool,
    /// False while only its stages or tasks have sent events. They then stand in for its runs.
    pub reports_itself: bool,
    /// How its newest run stands.
    pub standing: Option<Standing>,
    pub last_run: Option<Time>,
    pub deadline: Option<Time>,
    pub muted_until: Option<Time>,
    pub retired_at: Option<Time>,
}

const SELECT: &str =
    "SELECT id, name, owner, is_check, standing, last_run, deadline, muted_until, retired_at, reports_itself FROM jobs";

impl Job {
    pub fn named(db: &Db, name: &str) -> Result<Option<Job>> {
        static SQL: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| format!("{SELECT} WHERE name = ?"));
        db.first(&SQL, [name], Job::read)
    }

    pub fn all(db: &Db) -> Result<Vec<Job>> {
        db.all(SELECT, [], Job::read)
    }

    fn read(row: &Row) -> Result<Job> {
        Ok(Job {
            id: row.get(0)?,
            name: text(row, 1)?.unwrap_or_default(),
            owner: text(row, 2)?,
            is_check: row.get(3)?,
            standing: row.get::<_, Option<u8>>(4)?.and_then(Standing::from_repr),
            last_run: time(row, 5)?,
            deadline: time(row, 6)?,
            muted_until: time(row, 7)?,
            retired_at: time(row, 8)?,
            reports_itself: row.get(9)?,
        })
    }

    /// `labels` replaces the searchable labels, if given.
    pub fn save(&self, db: &Db, labels: Option<&str>, now: Time) -> Result<()> {
        let times =
            [self.last_run, self.deadline, self.muted_until, self.retired_at].map(|time| time.map(|time| time.0));
        let standing = self.standing.map(|standing| standing as u8);
        let owner = self.owner.as_deref();
        db.execute(
            "UPDATE jobs SET owner = ?, is_check = ?, standing = ?, last_run = ?, deadline = ?, muted_until = ?,
             retired_at = ?, labels = coalesce(?, labels), reports_itself = ?, stored = ? WHERE id = ?",
            params![
                owner,
                self.is_check,
                standing,
                times[0],
                times[1],
                times[2],
                times[3],
                labels,
                self.reports_itself,
                now.0,
                self.id
            ],
        )?;
        Ok(())
    }

    pub fn is_muted(&self, now: Time) -> bool {
        self.muted_until.is_some_and(|until| until > now)
    }

    /// A retired job that runs again is back in service.
    pub fn is_retired(&self) -> bool {
        self.retired_at.is_some() && self.retired_at >= self.last_run
    }
}
