//! What stats says about runs: the `runs`, `outliers` and `sla` topics.

use serde::{Deserialize, Serialize};

use crate::symbols::symbols;
use crate::{Day, Edge, EventType, Map, Outcome, Phase, Text, Time};

symbols!(Level { OK, Warning, Alert });
symbols!(OutlierKind { High, Low, Shift, Drift, Stuck });

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    pub value: f64,
    pub expected: Option<f64>,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
    pub sla: Option<Level>,
    pub warning_limit: Option<f64>,
    pub alert_limit: Option<f64>,
    pub outlier: Option<OutlierKind>,
    pub crosses_limit_on: Option<Day>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub event_id: Text,
    pub time: Time,
    pub message: String,
    pub name: Text,
    pub owner: Option<Text>,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub step_id: Option<Text>,
    pub run_id: Option<Text>,
    pub labels: Map<Text>,
    pub historical: bool,
    pub run_key: Text,
    pub revision: i32,
    pub r#type: EventType,
    pub status: Phase,
    pub outcome: Option<Outcome>,
    pub source_to_target: Vec<Edge>,
    pub next_events: Vec<Text>,
    pub attempt: Option<i32>,
    pub business_date: Option<Day>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub metrics: Map<Measure>,
    pub missing_metrics: Vec<Text>,
    pub detail: Option<Text>,
    pub cycle_id: Option<Text>,
    pub environment: Option<Text>,
    pub expected_end: Option<Time>,
    pub deadline: Option<Time>,
}

impl Run {
    pub fn is_job_level(&self) -> bool {
        self.stage.is_none() && self.task.is_none()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Outlier {
    pub event_id: Text,
    pub time: Time,
    pub message: String,
    pub name: Text,
    pub owner: Option<Text>,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub step_id: Option<Text>,
    pub run_id: Option<Text>,
    pub labels: Map<Text>,
    pub historical: bool,
    pub run_key: Text,
    pub metric: Text,
    pub kind: OutlierKind,
    pub value: f64,
    pub expected: f64,
    pub lower: f64,
    pub upper: f64,
    pub samples: i32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sla {
    pub event_id: Text,
    pub time: Time,
    pub message: String,
    pub name: Text,
    pub owner: Option<Text>,
    pub stage: Option<Text>,
    pub task: Option<Text>,
    pub step_id: Option<Text>,
    pub run_id: Option<Text>,
    pub labels: Map<Text>,
    pub historical: bool,
    pub run_key: Text,
    pub metric: Text,
    pub status: Level,
    pub value: f64,
    pub warning_limit: Option<f64>,
    pub alert_limit: Option<f64>,
    pub seconds_in_status: f64,
    pub unusual: bool,
    pub pages: bool,
    pub running: bool,
    pub deadline: Option<Time>,
}
