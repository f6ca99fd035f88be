//! The pages. Each is one view of the store, served as HTML and as JSON.

pub(crate) mod catalogue;
pub(crate) mod compare;
pub(crate) mod cycles;
pub(crate) mod entry;
pub(crate) mod exports;
pub(crate) mod job;
mod job_buttons;
pub(crate) mod job_history;
pub(crate) mod lineage;
pub(crate) mod now;
pub(crate) mod period;
pub(crate) mod refreshes;
pub(crate) mod reports;
pub(crate) mod run;
pub(crate) mod run_rows;
pub(crate) mod table;
pub(crate) mod timeline;
pub(crate) mod troubles;

use anyhow::Result;
use axum::http::StatusCode;
use maud::Markup;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::clock::Clock;
use crate::store::Db;
use crate::ui::Ui;

pub(crate) trait Page: Serialize + Sized + 'static {
    type Query: DeserializeOwned;
    /// The path of its entry in the navigation bar.
    const SECTION: &str;

    fn load(db: &Db, query: Self::Query, clock: &Clock) -> Result<Self>;
    fn title(&self) -> String;
    fn render(&self, ui: &Ui) -> Markup;

    /// Whether it keeps itself up to date.
    fn is_live(&self) -> bool {
        false
    }
}

/// An error that is the request's, and is shown to whoever made it.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    pub status: StatusCode,
    pub message: String,
}

impl Refusal {
    pub fn bad(message: impl ToString) -> Refusal {
        Refusal { status: StatusCode::BAD_REQUEST, message: message.to_string() }
    }

    pub fn missing(what: &str, name: &str) -> Refusal {
        let message = format!("No {what} “{name}” is known. It may not have been reported yet, or be past retention.");
        Refusal { status: StatusCode::NOT_FOUND, message }
    }
}

/// `rows` were read with one to spare, which tells whether there is a next page.
pub(crate) fn next_page<T>(rows: &mut Vec<T>, listed: u32, offset: u32) -> Option<u32> {
    let more = rows.len() > listed as usize;
    rows.truncate(listed as usize);
    more.then(|| offset.saturating_add(listed))
}
