//! The `notes` topic.

use serde::{Deserialize, Serialize};

use crate::symbols::symbols;
use crate::{Map, Text, Time};

symbols!(NoteSubject { Job, Table });

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Note {
    pub event_id: Text,
    pub time: Time,
    pub about: NoteSubject,
    pub subject: Text,
    pub by: Text,
    pub text: String,
    pub attributes: Map<Text>,
    pub reviewed: bool,
}
