//! What people put on the bus: commands and notes.

use anyhow::Result;
use events::{Action, Command, Map, Note, Text};

use super::Batch;
use crate::store::encode;

impl Batch<'_> {
    pub(super) fn add_command(&mut self, command: &Command) -> Result<()> {
        if !command.history.is_empty() {
            encode(&Command { history: Vec::new(), ..command.clone() }.into(), &mut self.encoded);
        }
        let (subject, concerns_rule) = (command.subject.as_str(), command.action.concerns_rule());
        let row = (command.event_id.as_str(), concerns_rule, subject, command.time.0, self.now.0, &self.encoded);
        if self.db.execute("INSERT OR IGNORE INTO commands VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)? == 0 {
            return Ok(());
        }
        match command.action {
            Action::Mute => self.job(&command.subject)?.row.muted_until = command.until,
            Action::Unmute => self.job(&command.subject)?.row.muted_until = None,
            Action::Retire => self.job(&command.subject)?.row.retired_at = Some(command.time),
            Action::Accept => {
                let job = self.job(&command.subject)?.row.id;
                self.clear_accepted(job, command)?;
            }
            Action::Pause | Action::Resume => {
                self.set_paused(subject, command.action == Action::Pause, command.time)?
            }
            _ => {}
        }
        Ok(())
    }

    /// Edits of one entry lie on different partitions, so their times give their order.
    pub(super) fn add_note(&mut self, note: &Note) -> Result<()> {
        let (id, about, subject) = (note.event_id.as_str(), note.about.as_str(), note.subject.as_str());
        self.db.execute(
            "INSERT OR IGNORE INTO notes VALUES (?, ?, ?, ?, ?)",
            (id, about, subject, note.time.0, &self.encoded),
        )?;
        self.db.execute(
            "INSERT INTO entries VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE
             SET time = ?3, event_id = ?4, reviewed = ?5, text = ?6 WHERE (time, event_id) < (?3, ?4)",
            (
                about,
                subject,
                note.time.0,
                id,
                note.reviewed,
                format!("{}\n{}", note.text, searchable(&note.attributes)),
            ),
        )?;
        Ok(())
    }
}

/// A line for each label or attribute.
pub(super) fn searchable(pairs: &Map<Text>) -> String {
    pairs.iter().flat_map(|(key, value)| [key.as_str(), ": ", value.as_str(), "\n"]).collect()
}
