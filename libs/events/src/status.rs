//! The `status` topic.

use serde::{Deserialize, Serialize};

use crate::symbols::symbols;
use crate::{Day, Map, Text, Time};

symbols!(EventType { ETL, DQ });
symbols!(Phase { Started, Running, Completed, Failed, Aborted });
symbols!(Outcome { Pass, Fail, Warning });

impl Phase {
    pub fn is_end(self) -> bool {
        matches!(self, Phase::Completed | Phase::Failed | Phase::Aborted)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Edge {
    pub source: Option<Text>,
    pub target: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub name: Text,
    pub owner: Option<Text>,
    pub r#type: EventType,
    pub status: Phase,
    pub outcome: Option<Outcome>,
    pub time: Time,
    pub source_to_target: Vec<Edge>,
    pub next_events: Vec<Text>,
    pub run_id: Option<Text>,
    pub attempt: Option<i32>,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub step_id: Option<Text>,
    pub business_date: Option<Day>,
    pub started_at: Option<Time>,
    pub metrics: Map<f64>,
    pub labels: Map<Text>,
    pub message: Option<Text>,
    pub cycle_id: Option<Text>,
    pub environment: Option<Text>,
    pub event_id: Text,
    pub received_at: Option<Time>,
    pub historical: bool,
}

impl Status {
    pub fn is_job_level(&self) -> bool {
        self.stage.is_none() && self.task.is_none()
    }
}
