//! Operators' commands about a job: checked, stamped with who gave them, and put on the bus.

use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::Context;
use bus::{Bus, Start};
use engine::schedule::Span;
use engine::stats::History;
use events::{Action, Command, Id, Text, Time, Topic};
use serde::{Deserialize, Serialize};

use crate::{ApiError, Caller};

const LONGEST_TEXT: usize = 1024;
const ACTIONS: &str = "accept, exclude, rebuild, mute, unmute, retire";

/// The body of `POST /v1/commands`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobCommand {
    /// In any letter case.
    pub action: Text,
    #[serde(alias = "job", alias = "subject")]
    pub name: Text,
    pub reason: Option<Text>,
    pub metric: Option<Text>,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub run_id: Option<Text>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    /// In place of `until`: a length of time, such as `2h`.
    #[serde(rename = "for")]
    pub span: Option<Text>,
}

impl JobCommand {
    /// Returns the command once the bus has it. Exclude and rebuild first read the `runs` topic to its end.
    pub async fn give(self, bus: &Bus, caller: &Caller) -> Result<Command, ApiError> {
        let (mut command, bus) = (self.checked(&caller.name, Time::now()).map_err(ApiError::bad_request)?, bus.clone());
        let publish = move || {
            if matches!(command.action, Action::Exclude | Action::Rebuild) {
                let mut history = History::of(&command);
                let mut reader = bus.reader(&[Topic::Runs, Topic::Commands], Start::Beginning);
                reader.read_to_end(|entry| entry.record.into_iter().for_each(|record| history.add(record)))?;
                command.history = history.values().map_err(ApiError::not_found)?;
            }
            bus.publish(&[command.clone().into()])?;
            tracing::info!(job = ?command.subject, by = ?command.by, "given the command {}", command.action);
            Ok(command)
        };
        tokio::task::spawn_blocking(publish).await.context("the command was interrupted")?
    }

    fn checked(self, by: &Text, now: Time) -> Result<Command, String> {
        static GIVEN: AtomicI64 = AtomicI64::new(0);
        let action =
            self.action.parse().ok().filter(|action: &Action| *action != Action::Unknown && !action.concerns_rule());
        let action = action
            .ok_or_else(|| format!("action: {:?} is not a command for a job; allowed: {ACTIONS}", self.action))?;
        let narrows = matches!(action, Action::Accept | Action::Exclude | Action::Rebuild);
        let verb = self.action.to_lowercase();
        for (field, is_given, is_allowed) in [
            ("metric", self.metric.is_some(), narrows),
            ("stage", self.stage.is_some(), narrows),
            ("task", self.task.is_some(), narrows),
            ("run_id", self.run_id.is_some(), action == Action::Exclude),
            ("since", self.since.is_some(), action == Action::Rebuild),
            ("until", self.until.is_some(), action == Action::Mute),
            ("for", self.span.is_some(), action == Action::Mute),
        ] {
            if is_given && !is_allowed {
                return Err(format!("{field}: does not apply to {verb}"));
            }
        }
        let texts = [&self.reason, &self.metric, &self.stage, &self.task, &self.run_id];
        if texts.into_iter().flatten().chain([&self.name]).any(|text| text.len() > LONGEST_TEXT) {
            return Err(format!("no field may be longer than {LONGEST_TEXT} bytes"));
        }
        let span = self.span.map(|text| text.parse::<Span>()).transpose().map_err(|error| format!("for: {error}"))?;
        let until = self.until.xor(span.map(|span| now + span.0));
        match action {
            _ if self.name.is_empty() => Err("name: is empty".into()),
            Action::Exclude if self.run_id.is_none() => Err("run_id: exclude needs a run id or a run_key".into()),
            Action::Mute if until <= Some(now) => {
                Err("mute needs one of `for` and `until`, ending in the future".into())
            }
            _ => Ok(Command {
                event_id: Id::of(&*self.name)
                    .and_number(now.0)
                    .and_number(std::process::id())
                    .and_number(GIVEN.fetch_add(1, Ordering::Relaxed))
                    .text(),
                time: now,
                action,
                subject: self.name,
                by: by.clone(),
                reason: self.reason,
                metric: self.metric,
                stage: self.stage,
                task: self.task,
                run_id: self.run_id,
                since: self.since,
                until,
                ..Command::default()
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(json: &str) -> Result<Command, String> {
        serde_json::from_str::<JobCommand>(json).map_err(|error| error.to_string())?.checked(&"ops".into(), Time(1000))
    }

    #[test]
    fn a_command_is_stamped_with_who_gave_it_and_a_new_id() {
        let [first, second] = [(); 2].map(|()| checked(r#"{"action": "MUTE", "name": "load", "for": "1m"}"#).unwrap());
        assert_eq!((first.action, &*first.by, first.until), (Action::Mute, "ops", Some(Time(61_000))));
        assert_ne!(first.event_id, second.event_id);
    }

    #[test]
    fn a_command_that_would_not_do_what_it_says_is_refused() {
        for (fields, cause) in [
            (r#""action": "fire""#, "allowed: accept"),
            (r#""action": "mute""#, "needs one of"),
            (r#""action": "mute", "until": "1970-01-01T00:00:00Z""#, "in the future"),
            (r#""action": "mute", "for": "soon""#, "not a length of time"),
            (r#""action": "mute", "for": "1h", "metric": "rows""#, "metric: does not apply to mute"),
            (r#""action": "exclude""#, "needs a run id"),
            (r#""action": "retire", "by": "somebody else""#, "unknown field `by`"),
        ] {
            let error = checked(&format!(r#"{{"name": "load", {fields}}}"#)).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
