//! The records of every public topic, and their Avro codec.
//!
//! Each struct mirrors a schema in `schemas/`, which documents its fields. Fields stand in the schema's order, which
//! spares the encoder from buffering them.

pub mod avro;
mod command;
mod dead_letter;
mod id;
mod map;
mod note;
mod record;
mod refresh;
mod run;
mod status;
mod symbols;
mod time;
pub mod words;

pub use command::{Action, Command, PastValue};
pub use dead_letter::{Bytes, DeadLetter};
pub use id::Id;
pub use map::Map;
pub use note::{Note, NoteSubject};
pub use record::{Record, Topic};
pub use refresh::{InputState, Refresh, RefreshInput, RefreshStatus};
pub use run::{Level, Measure, Outlier, OutlierKind, Run, Sla};
pub use status::{Edge, EventType, Outcome, Phase, Status};
pub use time::{Day, Time};

/// Immutable text that clones without allocating.
pub type Text = smol_str::SmolStr;
pub use smol_str::format_smolstr as format_text;
