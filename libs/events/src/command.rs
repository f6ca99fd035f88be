//! The `commands` topic.

use serde::{Deserialize, Serialize};

use crate::symbols::symbols;
use crate::{Day, Map, Text, Time};

symbols!(Action { Accept, Exclude, Rebuild, Mute, Unmute, Retire, Fire, Retry, Release, Pause, Resume });

impl Action {
    /// Whether the command's subject is a refresh rule, and not a job.
    pub fn concerns_rule(self) -> bool {
        matches!(self, Action::Fire | Action::Retry | Action::Release | Action::Pause | Action::Resume)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PastValue {
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub labels: Map<Text>,
    pub metric: Text,
    pub time: Time,
    pub value: f64,
    pub business_date: Option<Day>,
    pub excluded: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    pub event_id: Text,
    pub time: Time,
    pub action: Action,
    pub subject: Text,
    pub by: Text,
    pub reason: Option<Text>,
    pub metric: Option<Text>,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub run_id: Option<Text>,
    pub business_date: Option<Day>,
    pub since: Option<Time>,
    pub until: Option<Time>,
    pub history: Vec<PastValue>,
}
