//! The notes and attributes of a job or table.

use anyhow::Result;
use events::{Note, NoteSubject, Text};
use maud::{Markup, html};
use serde::Serialize;

use crate::standing::Standing;
use crate::store::Db;
use crate::ui::{self, Ui};

/// The attributes that have a box of their own in the form, with their labels and hints.
pub(crate) const ATTRIBUTES: [(&str, &str, &str); 4] = [
    ("source_id", "Source id", "POS-01"),
    ("source_type", "Source type", "flat file, relational database"),
    ("classification", "Classification", "fact, dimension, reference"),
    ("keys", "Keys", "primary, business, foreign"),
];

#[derive(Serialize)]
pub(crate) struct Entry {
    about: NoteSubject,
    subject: Text,
    /// Newest first. Each holds the whole entry.
    pub edits: Vec<Note>,
}

impl Entry {
    pub fn load(db: &Db, about: NoteSubject, subject: &Text) -> Result<Entry> {
        let select =
            "SELECT record FROM notes WHERE about = ? AND subject = ? ORDER BY time DESC, event_id DESC LIMIT 50";
        Ok(Entry { about, subject: subject.clone(), edits: db.records(select, (about.as_str(), subject.as_str()))? })
    }

    pub fn render(&self, ui: &Ui) -> Markup {
        let current = self.edits.first();
        let aside = html! { @if let Some(note) = current {
            @if note.reviewed { (ui::badge_saying(Standing::OK, "Reviewed")) }
            @else { (ui::badge_saying(Standing::Waiting, "Not reviewed")) }
            " " (note.by) ", " (ui.time(note.time))
        } };
        let body = html! {
            div #notes {
                @if let Some(note) = current { (content(note)) }
                @else { p.quiet { "Nothing is written yet. Say what it is for, and what to do when it goes wrong." } }
            }
            details.fold { summary { "Edit" } (self.form(current.cloned().unwrap_or_default())) }
            @if self.edits.len() > 1 { details.fold #edits {
                summary { "History (" (self.edits.len()) " edits)" }
                @for note in &self.edits {
                    p.padded.muted { strong { (note.by) } ", " (ui.time(note.time)) @if note.reviewed { ", reviewed" } }
                    (content(note))
                }
            } }
        };
        ui::card("Notes", aside, body)
    }

    fn form(&self, note: Note) -> Markup {
        let others = note.attributes.iter().filter(|(key, _)| ATTRIBUTES.iter().all(|(own, ..)| own != key));
        html! {
            form.editor method="post" action="/notes" {
                input type="hidden" name="about" value=(self.about);
                input type="hidden" name="subject" value=(self.subject);
                input type="hidden" name="replaces" value=(note.event_id);
                label.full { "Notes" textarea name="text" rows="5" { "\n" (note.text) } }
                @for (key, label, hint) in ATTRIBUTES {
                    label { (label) input name=(key) value=[note.attributes.get(key)] placeholder=(hint); }
                }
                label.full {
                    "Other attributes, one a line"
                    textarea name="attributes" rows="2" placeholder="growth per month: 3%" {
                        @for (key, value) in others { (key) ": " (value) "\n" }
                    }
                }
                label.check { input type="checkbox" name="reviewed" value="true"; "I have reviewed this entry" }
                div.full { button.primary { "Save" } }
            }
        }
    }
}

fn content(note: &Note) -> Markup {
    html! {
        @if !note.text.is_empty() { p.padded.written { (note.text) } }
        @if !note.attributes.is_empty() { (ui::pairs(&note.attributes)) }
    }
}
