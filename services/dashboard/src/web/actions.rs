//! What people change: notes and commands. Both go to the bus, and reach the store as any record does.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use axum::{Json, Router};
use bus::Bus;
use events::{Action, Command, Day, Id, Map, Note, NoteSubject, Record, Text, Time};
use serde::Deserialize;
use service::commands::JobCommand;
use service::{ApiError, Caller};

use super::{Site, parse_form, problem};
use crate::clock::start_of;
use crate::links;
use crate::pages::Refusal;
use crate::pages::entry::{ATTRIBUTES, Entry};

const MOST_TEXT: usize = 20_000;
const MOST_ATTRIBUTES: usize = 100;
const MOST_IN_FIELD: usize = 2000;

#[derive(Clone)]
struct Desk {
    site: Arc<Site>,
    bus: Bus,
}

pub(crate) fn routes(site: Arc<Site>, bus: Bus) -> Router {
    Router::new()
        .route("/notes", post(note_from_form))
        .route("/api/v1/notes", post(note_from_json))
        .route("/commands", post(command_from_form))
        .with_state(Desk { site, bus })
}

/// A whole entry, to replace the present one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    about: NoteSubject,
    subject: Text,
    #[serde(default)]
    text: String,
    #[serde(default)]
    attributes: Map<Text>,
    #[serde(default)]
    reviewed: bool,
    /// The event_id of the edit that its author saw; empty for none. If absent, it replaces whatever is there.
    replaces: Option<Text>,
}

impl Edit {
    fn from_form(form: &str) -> Result<Edit> {
        let mut fields: BTreeMap<String, String> = parse_form(form)?;
        let mut take = |name| fields.remove(name).unwrap_or_default();
        let mut attributes = Map::default();
        for line in take("attributes").lines().filter(|line| !line.trim().is_empty()) {
            let pair = line.split_once(':').filter(|(name, _)| !name.trim().is_empty());
            let unclear =
                || Refusal::bad(format!("Write the attribute “{line}” as name: value. Go back to change it."));
            let (name, value) = pair.ok_or_else(unclear)?;
            attributes.insert(name.trim(), value.trim().into());
        }
        for (name, ..) in ATTRIBUTES {
            if let Some(value) = Some(take(name).trim()).filter(|value| !value.is_empty()) {
                attributes.insert(name, value.into());
            }
        }
        Ok(Edit {
            about: take("about").parse().unwrap_or_default(),
            subject: take("subject").into(),
            text: take("text").replace("\r\n", "\n"),
            attributes,
            reviewed: take("reviewed") == "true",
            replaces: Some(take("replaces").into()),
        })
    }

    fn check(&self) -> Result<()> {
        ensure!(self.about != NoteSubject::Unknown, Refusal::bad("`about` must be Job or Table."));
        ensure!(!self.subject.is_empty(), Refusal::bad("`subject` must name the job or table."));
        ensure!(self.text.len() <= MOST_TEXT, Refusal::bad(format!("Notes can be at most {MOST_TEXT} bytes long.")));
        let many = format!("An entry can have at most {MOST_ATTRIBUTES} attributes.");
        ensure!(self.attributes.len() <= MOST_ATTRIBUTES, Refusal::bad(many));
        let mut fields = self.attributes.iter().flat_map(|(name, value)| [name, value]).chain([&self.subject]);
        let long = format!("A name or attribute can be at most {MOST_IN_FIELD} bytes long.");
        ensure!(fields.all(|field| field.len() <= MOST_IN_FIELD), Refusal::bad(long));
        // The form could not show these, so the next edit made in it would spoil them.
        let fits_form = |(name, value): (&Text, &Text)| !name.contains([':', '\n']) && !value.contains('\n');
        let unfit = "An attribute is one line, with no colon in its name.";
        ensure!(self.attributes.iter().all(fits_form), Refusal::bad(unfit));
        Ok(())
    }
}

#[derive(Deserialize)]
struct CommandForm {
    action: Action,
    subject: Text,
    reason: Option<Text>,
    metric: Option<Text>,
    stage: Option<Text>,
    task: Option<Text>,
    run_id: Option<Text>,
    business_date: Option<Day>,
    since: Option<Day>,
    #[serde(rename = "for")]
    span: Option<Text>,
}

async fn note_from_form(
    State(desk): State<Desk>,
    caller: Caller,
    uri: Uri,
    headers: HeaderMap,
    form: String,
) -> Response {
    let saved = async {
        let (note, _) = desk.save(Edit::from_form(&form)?, caller).await?;
        let page = if note.about == NoteSubject::Table { links::table } else { links::job };
        Ok(Redirect::to(&(page(&note.subject) + "#notes")))
    };
    desk.reply(saved.await, &uri, &headers)
}

async fn note_from_json(
    State(desk): State<Desk>,
    caller: Caller,
    uri: Uri,
    headers: HeaderMap,
    json: String,
) -> Response {
    let saved = async {
        let (note, shown) = desk.save(serde_json::from_str(&json).map_err(Refusal::bad)?, caller).await?;
        Ok((if shown { StatusCode::OK } else { StatusCode::ACCEPTED }, Json(note)))
    };
    desk.reply(saved.await, &uri, &headers)
}

async fn command_from_form(
    State(desk): State<Desk>,
    caller: Caller,
    uri: Uri,
    headers: HeaderMap,
    form: String,
) -> Response {
    let given = async {
        let command = desk.give(parse_form(&form)?, caller).await?;
        let page = if command.action.concerns_rule() { links::refresh } else { links::job }(&command.subject);
        desk.has_arrived("SELECT 1 FROM commands WHERE event_id = ?", &command.event_id).await?;
        Ok(Redirect::to(&(page + "#sent")))
    };
    desk.reply(given.await, &uri, &headers)
}

fn new_id(now: Time) -> Text {
    Id::of(fastrand::u128(..).to_le_bytes()).and_number(now.0).text()
}

impl Desk {
    fn reply(&self, result: Result<impl IntoResponse>, uri: &Uri, headers: &HeaderMap) -> Response {
        result.map_or_else(|error| problem::respond(&error, uri, &self.site.ui(headers)), IntoResponse::into_response)
    }

    /// Returns the note once the bus has it, and whether the store has it too.
    async fn save(&self, edit: Edit, caller: Caller) -> Result<(Note, bool)> {
        edit.check()?;
        let Edit { about, subject, text, attributes, reviewed, replaces } = edit;
        let name = subject.clone();
        let present = self.site.read(move |db| Entry::load(db, about, &name)).await?.edits.into_iter().next();
        if let Some(other) = present.as_ref().filter(|present| replaces.is_some_and(|seen| seen != present.event_id)) {
            let message =
                format!("{} changed this entry meanwhile. Go back, copy your text, and reload the page.", other.by);
            return Err(Refusal { status: StatusCode::CONFLICT, message }.into());
        }
        // The newest time wins, so an edit must follow the last one even if another replica's clock is ahead.
        let time = present.map_or(Time::now(), |present| Time::now().max(Time(present.time.0.saturating_add(1))));
        let event_id = new_id(time);
        let note = Note { event_id, time, about, subject, by: caller.name, text, attributes, reviewed };
        self.publish(note.clone().into()).await?;
        let shown = self.has_arrived("SELECT 1 FROM notes WHERE event_id = ?", &note.event_id).await?;
        Ok((note, shown))
    }

    async fn give(&self, form: CommandForm, caller: Caller) -> Result<Command> {
        let CommandForm { action, subject, reason, metric, stage, task, run_id, business_date, since, span } = form;
        if !action.concerns_rule() {
            let (action, since) = (action.as_str().into(), since.map(|day| start_of(&self.site.zone, day)));
            let command =
                JobCommand { action, name: subject, reason, metric, stage, task, run_id, since, until: None, span };
            let given = command.give(&self.bus, &caller).await;
            return Ok(given.map_err(|ApiError { status, message }| Refusal { status, message })?);
        }
        let long = format!("A reason can be at most {MOST_IN_FIELD} bytes long.");
        ensure!(reason.as_ref().is_none_or(|reason| reason.len() <= MOST_IN_FIELD), Refusal::bad(long));
        let rule = subject.clone();
        let known = self.site.read(move |db| db.number("SELECT 1 FROM rules WHERE name = ?", [rule.as_str()])).await?;
        ensure!(known.is_some(), Refusal::missing("refresh", &subject));
        let (time, by) = (Time::now(), caller.name);
        let command =
            Command { event_id: new_id(time), time, action, subject, by, reason, business_date, ..Command::default() };
        self.publish(command.clone().into()).await?;
        Ok(command)
    }

    async fn publish(&self, record: Record) -> Result<()> {
        let bus = self.bus.clone();
        tokio::task::spawn_blocking(move || bus.publish(&[record])).await?.map_err(|error| {
            tracing::warn!("cannot publish: {error:#}");
            let message = "The bus did not confirm it. Go back and try again.".into();
            Refusal { status: StatusCode::SERVICE_UNAVAILABLE, message }.into()
        })
    }

    /// Waits up to ten seconds for a record to come back from the bus, so that the next page shows it.
    async fn has_arrived(&self, select: &'static str, event_id: &Text) -> Result<bool> {
        for _ in 0..400 {
            let event_id = event_id.clone();
            if self.site.read(move |db| db.number(select, [event_id.as_str()])).await?.is_some() {
                return Ok(true);
            }
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
        Ok(false)
    }
}
