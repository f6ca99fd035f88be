//! The one scale on which runs, jobs, cycles and refreshes are ranked and shown.

use events::{Level, Measure, Outcome, Phase, Refresh, RefreshStatus, Run};
use serde::{Deserialize, Serialize};

/// Worst first. The numbers are stored.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::FromRepr,
    strum::IntoStaticStr,
)]
#[repr(u8)]
pub(crate) enum Standing {
    Failed = 10,
    Aborted = 20,
    Late = 30,
    Blocked = 40,
    Alert = 50,
    Abnormal = 60,
    #[strum(serialize = "At risk")]
    AtRisk = 70,
    Warning = 80,
    Running = 90,
    Waiting = 100,
    OK = 110,
}

impl Standing {
    pub fn of_run(run: &Run) -> Standing {
        match (run.status, run.outcome) {
            (Phase::Failed, _) | (Phase::Completed, Some(Outcome::Fail)) => Standing::Failed,
            (Phase::Aborted, _) => Standing::Aborted,
            (Phase::Completed, outcome) => {
                let check = if outcome == Some(Outcome::Warning) { Standing::Warning } else { Standing::OK };
                run.metrics.iter().map(|(_, measure)| Standing::of_measure(measure)).fold(check, Standing::min)
            }
            _ => Standing::Running,
        }
    }

    pub fn of_measure(measure: &Measure) -> Standing {
        let sla = measure.sla.map_or(Standing::OK, Standing::of_level);
        if measure.outlier.is_some() { sla.min(Standing::Abnormal) } else { sla }
    }

    pub fn of_level(level: Level) -> Standing {
        match level {
            Level::Alert => Standing::Alert,
            Level::Warning => Standing::Warning,
            Level::OK | Level::Unknown => Standing::OK,
        }
    }

    pub fn of_refresh(step: &Refresh) -> Standing {
        match step.status {
            RefreshStatus::Succeeded => Standing::OK,
            RefreshStatus::Failed => Standing::Failed,
            RefreshStatus::Blocked => Standing::Blocked,
            _ if step.overdue => Standing::Late,
            RefreshStatus::Requested => Standing::Running,
            RefreshStatus::Waiting | RefreshStatus::Removed | RefreshStatus::Unknown => Standing::Waiting,
        }
    }

    pub fn is_failure(self) -> bool {
        self <= Standing::Aborted
    }

    pub fn is_trouble(self) -> bool {
        self <= Standing::AtRisk
    }

    pub fn label(self) -> &'static str {
        self.into()
    }

    /// The CSS class of its colour.
    pub fn tone(self) -> &'static str {
        match self {
            Standing::Failed | Standing::Aborted | Standing::Late => "bad",
            Standing::Blocked | Standing::Alert => "alert",
            Standing::Abnormal => "odd",
            Standing::AtRisk | Standing::Warning => "warn",
            Standing::Running => "busy",
            Standing::Waiting => "idle",
            Standing::OK => "good",
        }
    }
}
