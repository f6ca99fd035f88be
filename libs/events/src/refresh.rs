//! The `refreshes` topic.

use serde::{Deserialize, Serialize};

use crate::symbols::symbols;
use crate::{Day, Text, Time};

symbols!(RefreshStatus { Waiting, Blocked, Requested, Succeeded, Failed, Removed });
symbols!(InputState { Ready, Waiting, Blocking });

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RefreshInput {
    pub name: Text,
    pub check: bool,
    pub state: InputState,
    pub reason: Option<Text>,
    pub owner: Option<Text>,
    pub table: Option<Text>,
    pub run_id: Option<Text>,
    pub run_key: Option<Text>,
    pub attempt: Option<i32>,
    pub ended_at: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Refresh {
    pub event_id: Text,
    pub time: Time,
    pub message: String,
    pub refresh: Text,
    pub refresh_id: Option<Text>,
    pub status: RefreshStatus,
    pub business_date: Option<Day>,
    pub inputs: Vec<RefreshInput>,
    pub attempt: Option<i32>,
    pub owner: Option<Text>,
    pub deadline: Option<Time>,
    pub overdue: bool,
    pub paused: bool,
}
